import CurfewAuthority
import CurfewCore
import CurfewSQLite
import CurfewSystem
import Dispatch
import Glibc

enum Urgency: Sendable {
    /// It takes access away. It waits for no long write, has a transaction of its own, and may use the `Reserve`.
    case withdrawal
    case usual
    /// It can take seconds. It is rolled back for a withdrawal, and run again after that.
    case long
}

/// Makes every change, on one serial queue. Those that are waiting share a commit, and are answered only after it.
final class Writer: @unchecked Sendable {
    /// Runs inside the transaction, and returns what to do once that is committed.
    private struct Job: Sendable {
        let run: @Sendable (Tables) throws -> () -> Void
        let fail: @Sendable (any Error) -> Void
    }

    private struct Batch {
        var jobs: [Job] = []
        var renewals: [WaitingRenewal] = []

        var isEmpty: Bool { jobs.isEmpty && renewals.isEmpty }

        func fail(_ error: any Error) {
            for job in jobs { job.fail(error) }
            for waiting in renewals { waiting.answer(.failure(error)) }
        }
    }

    private struct Waiting {
        var batches: [Urgency: Batch] = [:]
        var isInLongWrite = false
        var isClosing = false
    }

    private struct Times {
        /// Of the last transaction, and of the last for which the clock was noted.
        var last: Int64?
        var noted: Int64 = 0

        /// The writer notes the clock early, so that no check-in has to wait for that, even behind a long write.
        func needNote(at now: Int64, early seconds: Int64 = ClockWatch.interval / 2) -> Bool {
            now + seconds >= noted + ClockWatch.interval || now < (last ?? now) - ClockWatch.tolerance
        }
    }

    /// A commit costs as much as several check-ins. So after one that some have shared, more get this long to gather.
    private static let gatheringMicroseconds: UInt32 = 1000

    /// The last that this server stored in PostgreSQL. A write that finds it lost moves each "ends by".
    let lastCheckIn = Guarded<CheckInMark?>(nil)
    private let clock: ServerClock
    private let queue = DispatchQueue(label: "writes")
    private let waiting = Guarded(Waiting())
    private let recentPolicies = Guarded<Policies?>(nil)
    private let lastFailure = Guarded<Failure?>(nil)
    private let times = Guarded(Times())
    /// These three are for use on the queue.
    private var hooks: Store.Hooks
    private var tables: Tables?
    private var reserve: Reserve?

    init(_ tables: Tables, clock: @escaping ServerClock, hooks: Store.Hooks) throws {
        self.tables = tables
        self.clock = clock
        self.hooks = hooks
        if hooks.onNews != nil { reserve = try Reserve(in: tables.database) }
        (tables.database as? Database)?.checkpointInBackground()
    }

    var queueLength: Int { waiting.withLock { $0.batches[.usual].map { $0.jobs.count + $0.renewals.count } ?? 0 } }
    var isInLongWrite: Bool { waiting.withLock { $0.isInLongWrite } }
    var isClosing: Bool { waiting.withLock { $0.isClosing } }
    /// What a renewal is decided under. They may be out of date, which storing it then finds.
    var likelyPolicies: Policies? { recentPolicies.current }
    /// Of the last usual commit.
    var failure: Failure? { lastFailure.current }
    /// Whether a write should be made for its own sake: to note the clock, or to see whether writes work again.
    var wantsWrite: Bool { failure != nil || times.current.needNote(at: clock()) }

    func add<Value>(
        _ urgency: Urgency, _ body: @escaping @Sendable (Tables) throws -> Value,
        finish: @escaping @Sendable (Result<Value, any Error>) -> Void
    ) {
        let job = Job(
            run: { [clock] tables in
                tables.now = clock()
                // A long write has a transaction to itself, and a savepoint would keep in memory each page that it changes.
                let result: Result<Value, any Error> =
                    try urgency == .long ? .success(body(tables)) : tables.database.savepoint { try body(tables) }
                if case .failure(let failure as Failure) = result, failure.condition == .gaveWay { throw failure }
                return { finish(result) }
            }, fail: { finish(.failure($0)) })
        enqueue(Batch(jobs: [job]), urgency)
    }

    func add(_ renewals: [WaitingRenewal]) { enqueue(Batch(renewals: renewals), .usual) }

    /// Whether renewals may be stored on another connection. If not, the clock or the database has gone wrong, and that
    /// has to be put right first.
    func admitsRenewals(beside tables: Tables) throws -> Bool {
        guard failure == nil, try !tables.history.hasLost(lastCheckIn.current) else { return false }
        return times.withLock { times in
            guard !times.needNote(at: tables.now, early: 0) else { return false }
            times.last = tables.now
            return true
        }
    }

    /// After such a commit, so that its loss would be noticed. Nobody waits for the journal's entries, which need the
    /// writers' lock. Until they are made, `HistoryQueries.assumeLeasesIssued` stands in for them.
    func note(_ stored: StoredRenewals, beside tables: Tables) {
        if let mark = stored.mark { lastCheckIn.withLock { $0 = mark } }
        if !stored.unjournalled.isEmpty { journal(stored.unjournalled) }
        notePolicies(of: tables)
    }

    func noteFailure(_ error: any Error) { lastFailure.withLock { $0 = Failure(error) } }

    /// Lets the database's files shrink to what they hold. A reader can be in the way of that for a while.
    func shrinkFiles(after pause: Double = 0) {
        queue.asyncAfter(deadline: .now() + pause) {
            if (try? self.reserve?.restartLog()) == false { self.shrinkFiles(after: 1) }
        }
    }

    /// Blocks until the queued writes are done.
    func close() {
        waiting.withLock { $0.isClosing = true }
        queue.sync {
            reserve = nil
            // They lead back to the store, which would never be freed.
            hooks = Store.Hooks()
            // It is not cut short, as a server that is running keeps its reserve there.
            _ = (tables.take()?.database as? Database)?.drainLog()
        }
    }

    /// It tries until that is done, or the server stops.
    private func journal(_ enrolments: [String]) {
        add(.usual) {
            try $0.renewals.journal(enrolments)
        } finish: { [self] result in
            guard case .failure = result, !isClosing else { return }
            queue.asyncAfter(deadline: .now() + 1) { self.journal(enrolments) }
        }
    }

    /// The first write of a batch asks the queue for a commit. Those that come before that starts share it.
    private func enqueue(_ more: Batch, _ urgency: Urgency) {
        let isTaken = waiting.withLock { waiting in
            guard !waiting.isClosing else { return false }
            if waiting.batches[urgency] == nil {
                queue.async { self.commitWaiting(withLong: urgency == .long) }
            }
            waiting.batches[urgency, default: Batch()].jobs += more.jobs
            waiting.batches[urgency]?.renewals += more.renewals
            return true
        }
        if !isTaken { more.fail(Store.stopping) }
    }

    private func commitWaiting(withLong: Bool) {
        // A grant that was asked for earlier must not land after its withdrawal, so the two are taken together.
        let short = waiting.withLock { waiting in
            [Urgency.usual, .withdrawal].map { ($0, waiting.batches.removeValue(forKey: $0)) }
        }
        for case (let urgency, let batch?) in short { commit(batch, urgency) }
        if short.contains(where: { $1?.renewals.count ?? 0 > 1 }) { usleep(Self.gatheringMicroseconds) }
        guard withLong, let batch = waiting.withLock({ $0.batches.removeValue(forKey: .long) }) else { return }
        waiting.withLock { $0.isInLongWrite = true }
        defer { waiting.withLock { $0.isInLongWrite = false } }
        let flushing = reserve?.startFlushing()
        defer { flushing?.cancel() }
        for job in batch.jobs { commit(Batch(jobs: [job]), .long) }
    }

    private func commit(_ batch: Batch, _ urgency: Urgency) {
        do {
            guard let tables else { throw Store.stopping }
            do { try reserve?.keep() } catch { if urgency != .withdrawal { throw error } }
            let answer = try transact(batch, urgency, with: tables)
            if urgency == .usual { lastFailure.withLock { $0 = nil } }
            notePolicies(of: tables)
            if tables.news != News() { hooks.onNews?(tables.news) }
            if tables.hasJournalled { hooks.onJournal(tables) }
            answer()
        } catch let failure as Failure where failure.condition == .gaveWay {
            enqueue(batch, urgency)
        } catch {
            if urgency == .usual { noteFailure(error) }
            batch.fail(error)
        }
    }

    /// Only a connection that has just read them can tell, as another server may have changed them.
    private func notePolicies(of tables: Tables) {
        guard tables.hasReadPolicies, let policies = tables.lastPolicies?.resolved else { return }
        recentPolicies.withLock { $0 = policies }
    }

    /// Returns what answers the batch.
    private func transact(_ batch: Batch, _ urgency: Urgency, with tables: Tables) throws -> () -> Void {
        let now = clock()
        tables.startBatch(at: now)
        let before = times.current
        let notesClock = before.needNote(at: now) || failure != nil
        let hasGoneBack = try tables.history.hasLost(lastCheckIn.current)
        let onlyRenews = batch.jobs.isEmpty && !batch.renewals.contains(where: \.renewal.needsJournal)
        let access: SQLAccess = onlyRenews && !hasGoneBack && !notesClock ? .swapping : .writing
        let (answer, mark) = try tables.database.transaction(access) {
            if hasGoneBack { try tables.history.assumeLeasesIssued(at: now) }
            if access == .writing { hooks.beforeWriting(tables) }
            if notesClock { try hooks.onNewTime(tables, before.last) }
            let answers = try batch.jobs.map { job in
                try urgency == .long ? givingWay(in: tables) { try job.run(tables) } : job.run(tables)
            }
            let renewed = try tables.renewals.store(batch.renewals)
            try tables.renewals.journal(renewed.unjournalled)
            let answer = { for answer in answers + [renewed.answer] { answer() } }
            guard let link = tables.database as? Postgres else { return (answer, CheckInMark?.none) }
            if tables.news != News() { try ChangeListener.send(tables.news, through: link) }
            return (answer, try renewed.mark ?? tables.checkedIn.flatMap(tables.history.mark))
        }
        times.withLock { $0 = Times(last: now, noted: notesClock ? now : $0.noted) }
        if hasGoneBack { log("The database has lost check-ins, so each lease is taken to have been renewed just now.") }
        if hasGoneBack || mark != nil { lastCheckIn.withLock { $0 = mark } }
        return answer
    }

    private func givingWay<Value>(in tables: Tables, _ body: () throws -> Value) throws -> Value {
        let isWanted = { self.waiting.withLock { $0.batches[.withdrawal] != nil } }
        if let link = tables.database as? Postgres { return try link.interruptibly(body) }
        guard let file = tables.database as? Database else { return try body() }
        return try file.withLargeCache { try file.interruptibly(until: isWanted, body) }
    }
}
