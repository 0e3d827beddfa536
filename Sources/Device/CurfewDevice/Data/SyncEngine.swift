import CurfewAPI
import CurfewCore
import CurfewCrypto
import CurfewPorts
import CurfewProtocol
import CurfewVault

/// Decides when the cache is brought up to date. A `SyncRun` does it.
final class SyncEngine: Sendable {
    private struct State {
        var isForced = false
        /// Whether a person has asked, for whom the stamp in the cache is not enough.
        var isAsked = false
        /// The stamp at which this run of the engine has compared each collection with the server's, and told it all.
        var settled: String?
        var progress: Progress?
        /// In a row, since the last check-in that failed.
        var failures = 0
        /// How many syncs have changed the cache.
        var changes = 0
    }

    /// After this many syncs have failed in a row while leases renew, the server is told.
    private static let failuresToFlag = 3

    private let store: EnrolmentStore
    private let gate: GateRunner
    private let cache: Cache
    private let checkIns: CheckInClient
    private let removals: RemovalClient
    private let device: Device
    private let listeners: ChangeListeners
    private let job: RetryingJob
    private let state = Guarded(State())

    init(
        _ store: EnrolmentStore, gate: GateRunner, cache: Cache, checkIns: CheckInClient, removals: RemovalClient,
        on device: Device
    ) {
        self.store = store
        self.gate = gate
        self.cache = cache
        self.checkIns = checkIns
        self.removals = removals
        self.device = device
        listeners = device.listeners
        job = RetryingJob(device.ports)
    }

    /// Of the last sync.
    var failure: Failure? { job.failure }

    func start() throws { try job.start("Device \(store.id) could not sync", syncIfBehind) }
    func stop() { job.stop() }
    func request() { job.request() }

    /// Whatever the last verdict's stamp.
    func requestAnyway() {
        state.withLock { $0.isForced = true }
        job.request()
    }

    func waitForAMoment() { _ = try? job.wait(for: job.request(), upTo: RetryPolicy.grace) }

    /// A sync that fails along with the check-ins is only an outage.
    func forgetFailures() { state.withLock { $0.failures = 0 } }

    /// Checks in and syncs. Returns whether the records changed.
    func now(telling caller: any Prompter) throws -> Bool {
        let before = state.current.changes + removals.changes
        _ = try checkIns.renew()
        state.withLock { $0.isAsked = true }
        let run = job.request()
        defer { removals.finishNow() }
        while try !job.wait(for: run, upTo: 150) {
            guard !job.isStopped else {
                try gate.apply(.tick)
                throw Failure(.failed, "The sync was interrupted.", hint: "Try again.")
            }
            if let progress = state.current.progress { try caller.tell(.progress(progress)) }
        }
        return state.current.changes + removals.changes != before
    }

    /// A lease with the stamp of the last sync says that nothing has changed, so nothing is asked.
    @Sendable private func syncIfBehind() throws -> Int64? {
        let isForced = state.withLock { exchange(&$0.isForced, with: false) }
        let isAsked = state.withLock { exchange(&$0.isAsked, with: false) }
        guard let verdict = checkIns.lastVerdict, verdict.verdict == .lease, let stamp = verdict.cacheStamp else {
            return nil
        }
        let outcome = Result {
            guard let mark = cache.mark(), mark.stamp == stamp, !isForced, try device.outbox.applied.isEmpty(),
                !isAsked || isSettled(at: stamp)
            else { return try fetch(after: verdict) }
            if verdict.time != mark.time { _ = try cache.update { try $0.confirmMark(at: verdict.time) } }
        }
        note(hasFailed: (try? outcome.get()) == nil)
        try outcome.get()
        return nil
    }

    /// A sync also mends a document that was deleted, and whatever else cannot be read.
    private func isSettled(at stamp: String) -> Bool {
        state.current.settled == stamp && (try? cache.sizesOfMissingDocuments())?.isEmpty == true
    }

    private func fetch(after verdict: Verdict) throws {
        state.withLock { $0.settled = nil }
        let sent = try GivingBack(from: store, to: verdict.position).owesRecords ? [] : device.outbox.applied.all()
        let published = Guarded<Manifest?>(nil)
        var run = SyncRun(store: store, cache: cache, device: device, permit: gate.permit) {
            [state] progress in
            state.withLock { $0.progress = progress }
        }
        run.onPublish = { page in published.withLock { $0 = page } }
        run.onSettled = { [state] in
            let stamp = published.current?.stamp
            state.withLock { $0.settled = stamp }
        }
        let outcome = Result { try run.fetch(at: verdict.position, withDocuments: true) }
        if (try? outcome.get()) == true { state.withLock { $0.changes += 1 } }
        let followed = Result {
            guard let page = published.current else { return }
            try device.outbox.applied.remove(unneeded(among: sent, after: outcome))
            try fetchWaitingEdits(as: page.waiting)
        }
        _ = try outcome.get()
        do { try followed.get() } catch {
            // The cache has the stamp by now.
            state.withLock { $0.isForced = true }
            throw error
        }
    }

    /// The outbox may have the only copy of a document that the server has lost. Without a key, only its size tells that from
    /// a later version.
    private func unneeded(among sent: [AppliedEdits.Row], after sync: Result<Bool, any Error>) throws -> [AppliedEdits
        .Row]
    {
        guard case .failure(let failure as Failure) = sync, failure.code == .notFound else { return sent }
        let lost = try cache.sizesOfMissingDocuments()
        return sent.filter { $0.documentSize == nil || $0.documentSize != lost[$0.tag] }
    }

    private func fetchWaitingEdits(as mark: String?) throws {
        guard try device.outbox.waitingMark(of: store.id) != mark else { return }
        var entries: [WaitingEdits.Entry] = []
        while mark != nil {
            let request = WaitingRequest(nonce: Random.token(), permit: gate.permit(), after: entries.last?.seq ?? 0)
            let page = try store.link.send(DeviceRoutes.waitingEdits, request, from: store.sender, on: .sync)
            entries += page.edits
            guard page.more, !page.edits.isEmpty else { break }
        }
        try device.outbox.replace(waiting: entries, mark: mark, on: store.id)
    }

    private func note(hasFailed: Bool) {
        let failures = state.withLock { state in
            state.progress = nil
            state.failures = hasFailed ? state.failures + 1 : 0
            return state.failures
        }
        if !hasFailed || failures >= Self.failuresToFlag { checkIns.report(isSyncFailing: hasFailed) }
        removals.request()
        listeners.notify()
    }
}

extension Verdict {
    /// What the cache is marked with once it has all the news of this verdict.
    var cacheStamp: String? { stamp.map { $0 + (lease?.restricted == true ? Manifest.namesOnly : "") } }
}
