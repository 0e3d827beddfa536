import CurfewAuthority
import CurfewCore
import CurfewSQLite
import CurfewSystem

/// The server's database. Reads run side by side. Writes queue for one thread, which commits all that are waiting
/// at once and only then answers them.
package final class Store: Sendable {
    /// Runs inside the transaction, and returns what to do once that is committed.
    private struct Job: Sendable {
        let run: @Sendable (Tables) throws -> () -> Void
        let fail: @Sendable (any Error) -> Void
    }

    private struct Queue {
        var jobs: [Job] = []
        var isClosing = false
        var isClosed = false
    }

    private let path: String
    private let queue = Guarded(Queue())
    private let readers = Guarded<[Tables]>([])

    /// `onNews` is called after each commit that gave devices something to learn, and `onJournal` after each that added
    /// to the journal, before anyone is answered.
    package init(
        path: String, create: Bool, onNews: @escaping @Sendable (News) -> Void = { _ in },
        onJournal: @escaping @Sendable () -> Void = {}
    ) throws {
        self.path = path
        let database = try Database(path: path, create: create)
        try database.migrate(schema)
        let writer = Tables(database)
        try Host.spawnThread { [queue] in
            while let batch = queue.wait(for: Self.nextBatch), !batch.isEmpty {
                Self.commit(batch, with: writer, onNews: onNews, onJournal: onJournal)
            }
            writer.database.checkpoint()
            queue.withLock { $0.isClosed = true }
        }
    }

    /// Runs `body` on one snapshot.
    package func read<Value>(_ body: (Tables) throws -> Value) throws -> Value {
        let tables = try readers.withLock { $0.popLast() } ?? Tables(Database(path: path, create: false))
        defer { readers.withLock { $0.append(tables) } }
        return try tables.database.transaction(writing: false) { try body(tables) }
    }

    /// Returns once the changes are on disk. If `body` throws, it changes nothing.
    package func write<Value: Sendable>(_ body: @escaping @Sendable (Tables) throws -> Value) async throws -> Value {
        try await withCheckedThrowingContinuation { (continuation: CheckedContinuation<Value, any Error>) in
            let job = Job(
                run: { tables in
                    let result = try tables.database.savepoint { try body(tables) }
                    return { continuation.resume(with: result) }
                }, fail: { continuation.resume(throwing: $0) })
            let isTaken = queue.withLock { queue in
                if !queue.isClosing { queue.jobs.append(job) }
                return !queue.isClosing
            }
            if !isTaken { job.fail(Failure(.serverUnreachable, "The server is stopping.", hint: "Try again shortly.")) }
        }
    }

    /// Copies one snapshot into a new file, while writes go on.
    package static func copy(_ path: String, to copy: String) throws {
        _ = try Files.openOrCreate(copy)
        try Database(path: path, create: false).run("VACUUM INTO ?", copy)
    }

    /// Blocks until the queued writes are done.
    package func close() {
        readers.withLock { $0 = [] }
        queue.withLock { $0.isClosing = true }
        _ = queue.wait { $0.isClosed ? true : nil }
    }

    private static func nextBatch(_ queue: inout Queue) -> [Job]? {
        guard !queue.jobs.isEmpty || queue.isClosing else { return nil }
        defer { queue.jobs = [] }
        return queue.jobs
    }

    private static func commit(_ batch: [Job], with tables: Tables, onNews: (News) -> Void, onJournal: () -> Void) {
        (tables.news, tables.hasJournalled) = (News(), false)
        do {
            let answers = try tables.database.transaction { try batch.map { try $0.run(tables) } }
            if tables.news != News() { onNews(tables.news) }
            if tables.hasJournalled { onJournal() }
            for answer in answers { answer() }
        } catch {
            for job in batch { job.fail(error) }
        }
    }
}

/// Whose devices should check in.
package struct News: Equatable, Sendable {
    package var users: Set<Int64> = []
    package var isForEveryone = false
}
