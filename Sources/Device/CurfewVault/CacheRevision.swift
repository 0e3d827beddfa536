import CurfewCore
import CurfewSQLite

/// Keeps an old copy of the cache from opening. Each change moves the cache's revision on, and the gate's state
/// names it afterwards. A crash between the two leaves the cache ahead, which opens.
final class CacheRevision: Sendable {
    static let outdated = Failure(
        .corrupt, "The data on this device is an old copy, so it does not open.",
        hint: "Connect to a network and run: curfew sync")

    private let least: Guarded<Int64>
    private let record: Cache.RevisionRecorder
    private let afterChange: @Sendable (Database) -> Void

    init(
        atLeast least: Int64, record: @escaping Cache.RevisionRecorder,
        afterChange: @escaping @Sendable (Database) -> Void
    ) {
        self.afterChange = afterChange
        self.least = Guarded(least)
        self.record = record
    }

    func check(_ database: Database) throws {
        // Read first, so that a change which is stored meanwhile does not count against this reader.
        let least = least.current
        guard try Self.stored(in: database) >= least else { throw Self.outdated }
    }

    /// For a cache that was just made, and holds nothing.
    func start(_ database: Database) throws { try database.run("UPDATE revision SET number = ?", least.current) }

    /// Runs `body` in a transaction, which makes a new revision if `body` says that it changed what can be read.
    func change(_ database: Database, losingCollection: Bool = false, _ body: () throws -> Bool) throws {
        let isChanged = try database.transaction {
            guard try body() else { return false }
            try database.run("UPDATE revision SET number = number + 1")
            return true
        }
        defer { if isChanged { afterChange(database) } }
        try announce(database, lostCollection: losingCollection)
    }

    /// For a change to records that no read shows yet, which needs no revision.
    func noteHiddenChange(in database: Database) { afterChange(database) }

    /// Tells the gate of a revision that it does not know yet.
    func announce(_ database: Database, lostCollection: Bool = false) throws {
        let revision = try Self.stored(in: database)
        guard revision > least.current else { return }
        least.withLock { $0 = max($0, revision) }
        record(revision, lostCollection)
    }

    static func stored(in database: Database) throws -> Int64 {
        try database.first("SELECT number FROM revision") { $0.integer() } ?? 0
    }
}
