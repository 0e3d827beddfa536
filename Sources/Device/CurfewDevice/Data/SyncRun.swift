import CurfewAPI
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewVault

/// One sync: pages of changes, then documents, and then all of it appears at once.
struct SyncRun {
    /// After the last two, it asks for pages again.
    private enum Outcome {
        case done, mismatch
        /// A `RemovalClient` has heard later news than the last page.
        case overtaken
    }

    private typealias Page = (reply: Verified<Manifest>, objects: [Blob])

    let store: EnrolmentStore
    let cache: Cache
    let device: Device
    /// It is asked for each request, as the lease can be renewed in between.
    let permit: () -> String
    let report: (Progress) throws -> Void
    /// Gets the last page once the cache shows it.
    var onPublish: (Manifest) -> Void = { _ in }
    /// Is called if the sync leaves nothing to tell the server.
    var onSettled: () -> Void = {}

    /// Returns whether the cache changed. Without `withDocuments`, a sync that has any to fetch stops after the records,
    /// and the next one carries on.
    @discardableResult
    func fetch(at position: String?, withDocuments: Bool) throws -> Bool {
        let isFirst = cache.mark() == nil
        return try cache.update { update in
            try GivingBack(from: store, to: position).records(in: update, on: device, permit: permit)
            let isResumed = try update.cursors() != update.publishedCursors()
            var mismatches = 0
            var hasRemovals = false
            while mismatches < RetryPolicy.syncsAtOnce {
                let last = try fetchPages(into: update, hasRemovals: &hasRemovals)
                switch try finish(update, after: last, withDocuments, isFirst: isFirst) {
                case .done:
                    // The server's account of this device lists a record until it hears that it has gone.
                    if hasRemovals, !isFirst {
                        if (try? fetchPage(request(after: update), limit: Limits.smallestPage)) != nil { onSettled() }
                    } else if !hasRemovals, !isResumed, mismatches == 0 {
                        onSettled()
                    }
                    return
                case .mismatch: mismatches += 1
                case .overtaken: break
                }
            }
            throw Failure(
                .untrusted, "The server's records do not match its own list.", hint: "Tell your administrator.")
        }
    }

    private func finish(_ update: CacheUpdate, after last: Verified<Manifest>, _ withDocuments: Bool, isFirst: Bool)
        throws -> Outcome
    {
        let plan = try update.unlessOvertaken(last) {
            try update.reconcile(with: last).map { ($0, try update.missingDocuments()) }
        }
        guard let plan else { return .overtaken }
        guard let (outcomes, missing) = plan else { return .mismatch }
        /// Without a stamp, the next sync carries on.
        func publish(stamp: String) throws -> Outcome {
            let mark = Cache.Mark(stamp: stamp, time: last.payload.time)
            guard try update.unlessOvertaken(last, { try update.publish(outcomes, as: mark) }) != nil else {
                return .overtaken
            }
            onPublish(last.payload)
            return .done
        }
        guard withDocuments || missing.isEmpty else { return isFirst ? try publish(stamp: "") : .done }
        do {
            let outcome = try download(missing, into: update, after: last)
            guard outcome == .done else { return outcome }
        } catch let failure as Failure where [.diskFull, .notFound].contains(failure.code) {
            // A download that may never work must not hold up the rest, or keep the room that replaced documents take.
            _ = try? publish(stamp: "")
            throw failure
        }
        return try publish(stamp: last.payload.stamp)
    }

    private func request(after update: CacheUpdate) throws -> SyncRequest {
        var request = SyncRequest(nonce: "", permit: "", cursors: try update.cursors())
        request.published = try update.publishedCursors()
        request.era = store.file.recordsEra ?? 0
        request.packed = true
        return request
    }

    private func fetchPage(_ wanted: SyncRequest, limit: Int) throws -> Page {
        var request = wanted
        request.nonce = Random.token()
        request.permit = permit()
        request.limit = limit
        var page = try store.link.exchange(DeviceRoutes.sync, request, from: store.sender, on: .sync)
        guard page.reply.payload.enrolment == store.id else { throw Failure.misplacedReply }
        // It would remove what has yet to be given back.
        guard page.reply.payload.era == nil else {
            throw Failure(.failed, "The server was restored after the last check-in.", hint: "Run: curfew sync")
        }
        return (try page.reply.withEntries(from: &page.objects), page.objects)
    }

    private func fetchPacedPage(_ request: SyncRequest) throws -> Page {
        try store.link.pace.measure({ try fetchPage(request, limit: $0) }, size: Self.size)
    }

    private func fetchPages(into update: CacheUpdate, hasRemovals: inout Bool) throws -> Verified<Manifest> {
        var done = 0
        var received = 0
        var next: (asked: SyncRequest, page: Page)?
        while true {
            if next == nil { update.expectPage() }
            var request = try request(after: update)
            let (asked, page) = try next.take() ?? (request, fetchPacedPage(request))
            let manifest = page.reply.payload
            if manifest.entries.contains(where: { $0.content == nil }) { hasRemovals = true }
            // The server hears that a collection is gone from here by one more request, and only once it is.
            let losesCollection = !Set(asked.cursors.keys).isSubset(of: manifest.collections.map(\.id))
            guard manifest.more || losesCollection else {
                try update.add(page.reply, bodies: page.objects)
                return page.reply
            }
            let waiting = manifest.collections.map {
                Int(($0.revision &- (asked.cursors[$0.id] ?? 0)).clamped(to: 0...1 << 32))
            }
            var progress = Progress(.records, done: done + manifest.entries.count, total: done + waiting.reduce(0, +))
            done = progress.done
            received += Self.size(of: page)
            progress.secondsLeft = store.link.pace.seconds(for: received / max(1, done) * min(progress.left, 1 << 32))
            try report(progress)
            request.cursors.merge(manifest.entries.map { ($0.collection, $0.version) }) { $1 }
            update.expectPage()
            try device.ports.clock.together([
                { try update.add(page.reply, bodies: page.objects) },
                { if !losesCollection { next = try (request, fetchPacedPage(request)) } },
            ])
        }
    }

    private static func size(of page: Page) -> Int {
        page.objects.reduce(page.reply.payload.entries.count * Manifest.entrySize) { $0 + $1.bytes.count }
    }

    private func download(_ missing: [Manifest.Document], into update: CacheUpdate, after page: Verified<Manifest>)
        throws -> Outcome
    {
        let (fitting, shortfall) = try update.documents.arrivals(of: missing)
        var arrivals = fitting[...]
        var progress = Progress(.bytes, done: 0, total: fitting.reduce(0) { $0 + $1.document.size })
        var last: Delivery?
        var lost = 0
        while !arrivals.isEmpty || last != nil {
            progress.done = arrivals.reduce(progress.total) { $0 - $1.bytesLeft }
            progress.secondsLeft = store.link.pace.seconds(for: progress.left)
            try report(progress)
            var reply: Result<Bytes, any Error>?
            try device.ports.clock.together([
                { [last] in try last?.store() }, { [last] in last?.hash() },
                { if !arrivals.isEmpty { reply = Result { try fetchMore(of: arrivals, progress) } } },
            ])
            // A removal may have deleted the files meanwhile.
            guard try update.unlessOvertaken(page, { try last.take()?.finish() ?? () }) != nil else {
                return .overtaken
            }
            guard let reply = try reply?.get() else { break }
            // The server no longer has it, and a page will say why.
            guard !reply.isEmpty else { return .mismatch }
            last = try update.documents.delivery(of: reply, to: &arrivals)
            lost += last?.lost ?? 0
        }
        guard lost == 0 else {
            throw Failure(
                .notFound, "The server has lost the content of \(counted(lost, "document")).",
                hint: "The rest is up to date. Tell your administrator.")
        }
        guard shortfall == 0 else {
            throw Failure(
                .diskFull, "The disk has no room for \(counted(missing.count - fitting.count, "document")).",
                hint: "The rest is up to date. Free \(spoken(bytes: shortfall)), then run: curfew sync")
        }
        return .done
    }

    private func fetchMore(of arrivals: ArraySlice<Arrival>, _ progress: Progress) throws -> Bytes {
        do {
            return try store.link.pace.measure(
                { limit in
                    var room = limit
                    let fitting = arrivals.prefix(Limits.filesInDownload).prefix {
                        exchange(&room, with: room - $0.bytesLeft) > 0
                    }
                    let request = Download(permit: permit(), starts: fitting.map(\.start), limit: limit)
                    return try store.link.download(signed: store.sender.sign(request))
                }, size: \.count)
        } catch let failure as Failure where failure.code == .serverUnreachable {
            throw failure.with(
                hint: "\(failure.hint) What has come is kept, and \(spoken(bytes: progress.left)) is left to fetch.")
        }
    }
}
