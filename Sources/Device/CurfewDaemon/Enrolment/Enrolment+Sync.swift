import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewSystem
import CurfewVault

extension Enrolment {
    /// Checks in and syncs. Returns whether the records changed.
    func syncNow() throws -> Bool {
        let before = news.current.changes
        _ = try renew()
        news.withLock { $0.isSyncForced = true }
        guard try syncs.wait(for: syncs.request()) else {
            try keeper.apply(.tick)
            throw Failure(.failed, "The sync was interrupted.", hint: "Try again.")
        }
        return news.current.changes != before
    }

    /// A lease with the stamp of the last sync says that nothing has changed, so nothing is asked.
    func syncIfBehind() throws -> Int64? {
        let (verdict, isForced) = news.withLock { news in
            defer { news.isSyncForced = false }
            return (news.verdict, news.isSyncForced)
        }
        guard let verdict, verdict.verdict == .lease, let stamp = verdict.stamp else { return nil }
        defer { account.watchers.ring() }
        if let mark = cache.mark, mark.stamp == stamp, !isForced {
            if verdict.time != mark.time {
                _ = try cache.update { try $0.set(Cache.Mark(stamp: stamp, time: verdict.time)) }
            }
        } else {
            try sync { self.keeper.gate.state.held?.lease.id ?? "" }
        }
        return nil
    }

    /// `permit` is asked for each page, as the lease can be renewed in between.
    func sync(permit: () -> String) throws {
        let isChanged = try cache.update { update in
            for _ in 0..<2 {
                let last = try fetch(into: update, permit: permit)
                guard try update.reconcile(with: last) else { continue }
                return try update.set(Cache.Mark(stamp: last.payload.stamp, time: last.payload.time))
            }
            throw Failure(
                .untrusted, "The server's records do not match its own list.", hint: "Tell your administrator.")
        }
        if isChanged { news.withLock { $0.changes += 1 } }
    }

    /// Returns the last page.
    private func fetch(into update: CacheUpdate, permit: () -> String) throws -> Verified<Manifest> {
        while true {
            let request = SyncRequest(nonce: Random.token(), permit: permit(), cursors: try update.cursors())
            let (page, bodies) = try link.exchange(DeviceRoutes.sync, signed: sign(request), lane: .sync)
            guard page.payload.nonce == request.nonce, page.payload.enrolment == id else { throw Failure.staleReply }
            try update.apply(page, bodies: bodies)
            guard page.payload.more else { return page }
        }
    }
}
