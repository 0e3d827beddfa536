import CurfewAuthority
import CurfewCore
import CurfewSQLite
import CurfewSystem
import Dispatch

/// The server's database. Reads run side by side, and writes take their turn with the `Writer`.
final class Store: Sendable {
    static let stopping = Failure(.serverUnreachable, "The server is stopping.", hint: "Try again shortly.")
    static let slow = Failure(.serverUnreachable, "The server's database is slow.", hint: "Try again shortly.")

    struct Hooks: Sendable {
        /// After each commit, by any server, that gave devices something to learn. Only a running server has it.
        var onNews: (@Sendable (News) -> Void)?
        /// After each of this one's commits that added to the journal, before anyone is answered.
        var onJournal: @Sendable (Tables) -> Void = { _ in }
        /// At the start of each transaction that could add to the journal.
        var beforeWriting: @Sendable (Tables) -> Void = { _ in }
        /// At the start of a transaction for which the clock has to be noted, with the time of the one before.
        var onNewTime: @Sendable (Tables, _ previous: Int64?) throws -> Void = { _, _ in }
    }

    let clock: ServerClock
    let survey = Guarded<Survey?>(nil)
    let documentStore: DocumentStore?
    let writer: Writer
    private let renewer: Renewer?
    private let location: StoreLocation
    private let probing = DispatchQueue(label: "outage")
    private let readers = Guarded<[Tables]>([])
    private let swapper = Guarded<Tables?>(nil)
    private let outage = Guarded<Failure?>(nil)
    private let changeListener: ChangeListener?

    init(
        _ location: StoreLocation, create: Bool, documents: DocumentStore? = nil,
        clock: @escaping ServerClock = systemClock, hooks: Hooks = Hooks()
    ) throws {
        documentStore = documents
        self.location = location
        self.clock = clock
        // A backup must be possible whatever the standbys do.
        if hooks.onNews != nil { try location.requireSafeFailOver() }
        writer = try Writer(
            Tables(location.open(create: create), survey: survey, documents: documents), clock: clock, hooks: hooks)
        if case .postgres = location {
            renewer = Renewer(at: location, beside: writer, clock: clock)
        } else {
            renewer = nil
        }
        if case .postgres(let url) = location, let onNews = hooks.onNews {
            changeListener = ChangeListener(url: url, deliver: onNews)
        } else {
            changeListener = nil
        }
    }

    // MARK: Reading

    /// Runs `body` on one snapshot.
    func read<Value>(_ body: (Tables) throws -> Value) throws -> Value {
        try glance { tables in try tables.database.transaction(.reading) { try body(tables) } }
    }

    /// For a single query, which needs no transaction.
    func glance<Value>(_ body: (Tables) throws -> Value) throws -> Value {
        if let failure = outage.current { throw failure }
        do {
            let tables =
                try readers.withLock { $0.popLast() }
                ?? Tables(location.connect(forReading: true), survey: survey, documents: documentStore)
            defer { readers.withLock { if $0.count < Host.cores + 4 { $0.append(tables) } } }
            tables.now = clock()
            return try body(tables)
        } catch let failure as Failure where failure.condition == .databaseAway {
            if outage.withLock({ exchange(&$0, with: failure) }) == nil {
                readers.withLock { $0 = [] }
                probing.async(execute: probe)
            }
            throw failure
        }
    }

    /// Reads run on threads that serve others too, so while the database is away they fail at once, and only this waits.
    @Sendable private func probe() {
        guard !writer.isClosing,
            case .failure(let error) = Result(catching: { try location.connect(forReading: true) })
        else { return outage.withLock { $0 = nil } }
        if Failure(error).condition == .databaseAway { outage.withLock { $0 = Failure(error) } }
        probing.asyncAfter(deadline: .now() + 0.25, execute: probe)
    }

    // MARK: Writing

    /// Returns once the changes are on disk. If `body` throws, it changes nothing. At the `deadline` this throws, though
    /// the changes keep their place in the queue. Nobody waits for those, so a long queue refuses them at once.
    func write<Value: Sendable>(
        as urgency: Urgency = .usual, until deadline: DispatchTime? = nil,
        _ body: @escaping @Sendable (Tables) throws -> Value
    ) async throws -> Value {
        if deadline != nil, writer.queueLength >= Limits.requestsInHand { throw Self.slow }
        let interrupting = urgency == .withdrawal ? interruptLongWrites() : nil
        defer { interrupting?.cancel() }
        return try await result(by: deadline) { writer.add(urgency, body, finish: $0) }
    }

    /// Returns once it is on disk. False means that the enrolment, its user or a policy has changed since it was read, or is
    /// changing, and nothing was stored.
    func renew(_ renewal: Renewal, until deadline: DispatchTime? = nil) async throws -> Bool {
        if deadline != nil, writer.queueLength + (renewer?.queueLength ?? 0) >= Limits.requestsInHand {
            throw Self.slow
        }
        return try await result(by: deadline) { answer in
            let waiting = WaitingRenewal(renewal: renewal, answer: answer)
            if let renewer { renewer.add(waiting) } else { writer.add([waiting]) }
        }
    }

    private func result<Value: Sendable>(
        by deadline: DispatchTime?,
        of start: (@escaping @Sendable (Result<Value, any Error>) -> Void) -> Void
    ) async throws -> Value {
        try await firstResult { finish in
            start(finish)
            guard let deadline else { return }
            DispatchQueue.global().asyncAfter(deadline: deadline) { finish(.failure(Self.slow)) }
        }
    }

    /// For a change that guards its own rows, adds nothing to the journal and is news to nobody. On PostgreSQL it has a
    /// connection of its own, and no renewal on any server waits for it.
    func swap<Value: Sendable>(_ body: @escaping @Sendable (Tables) throws -> Value) async throws -> Value {
        guard case .postgres = location else { return try await write(body) }
        return try await WorkPool.swaps.run { [self] in
            if writer.isClosing { throw Self.stopping }
            let tables = try swapper.withLock { $0.take() } ?? Tables(location.connect(), survey: survey)
            defer { swapper.withLock { $0 = tables } }
            tables.now = clock()
            return try tables.database.transaction(.swapping) { try body(tables) }
        }
    }

    /// Blocks until the queued writes are done.
    @Sendable func close() {
        changeListener?.stop()
        readers.withLock { $0 = [] }
        swapper.withLock { $0 = nil }
        renewer?.close()
        writer.close()
    }

    /// On PostgreSQL a long write can be another server's, and can be stopped only while one of its statements runs.
    private func interruptLongWrites() -> Task<Void, any Error>? {
        guard case .postgres = location else { return nil }
        return Task {
            while true {
                try await Task.sleep(for: .milliseconds(25))
                try? await WorkPool.reads.run { try self.glance { try ($0.database as? Postgres)?.interruptOthers() } }
            }
        }
    }
}

/// Whose devices should check in.
struct News: Equatable, Sendable {
    var users: Set<Int64> = []
    var isForEveryone = false
}
