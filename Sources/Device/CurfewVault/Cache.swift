import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewSQLite
import CurfewSystem

/// One enrolment's records, as the server sealed them. Reads and a sync each have a connection, so neither waits.
package final class Cache: Sendable {
    /// What the last whole sync brought.
    package struct Mark: Equatable, Sendable {
        package var stamp: String
        package var time: Int64

        package init(stamp: String, time: Int64) { (self.stamp, self.time) = (stamp, time) }
    }

    private static let schema = [
        """
        CREATE TABLE mark (only INTEGER PRIMARY KEY, stamp TEXT NOT NULL, time INTEGER NOT NULL);
        CREATE TABLE collections (id TEXT PRIMARY KEY, cursor INTEGER NOT NULL, digest BLOB NOT NULL);
        CREATE TABLE records (
            id TEXT PRIMARY KEY, collection TEXT NOT NULL REFERENCES collections ON DELETE CASCADE,
            version INTEGER NOT NULL, tag BLOB NOT NULL, key BLOB NOT NULL, hash BLOB NOT NULL, name BLOB NOT NULL,
            body BLOB NOT NULL
        );
        CREATE INDEX records_by_tag ON records (tag);
        CREATE INDEX records_by_collection ON records (collection);
        """
    ]

    private let path: String
    private let reader = Guarded<Database?>(nil)
    private let writer = Guarded<Database?>(nil)
    private let condition = Guarded((isDamaged: false, isClosed: false))

    package init(path: String) { self.path = path }

    /// Nil until the first sync, and once damage has been seen.
    package var mark: Mark? {
        let found = try? read {
            try $0.first("SELECT stamp, time FROM mark") { Mark(stamp: $0.text(), time: $0.integer()) }
        }
        return condition.current.isDamaged ? nil : found
    }

    package func count() throws -> Int {
        try read { try $0.first("SELECT count(*) FROM records") { Int($0.integer()) } ?? 0 }
    }

    package func fields(of path: RecordPath, key vaultKey: VaultKey) throws -> [OpenField]? {
        try read { database in
            try database.first("SELECT id, version, key, body FROM records WHERE tag = ?", vaultKey.tag(for: path)) {
                row in
                let object = ObjectVersion(id: row.text(), version: row.integer())
                let key = try vaultKey.unwrap(row.bytes(), of: object)
                let record = try SealedRecord(row.bytes())
                // The row's tag only finds it. The sealed name says which record it is.
                guard try SealedRecord.path(record.name, of: object, key: key) == path else {
                    throw SealedRecord.damaged
                }
                return try record.open(as: object, key: key)
            }
        }
    }

    package func paths(key vaultKey: VaultKey) throws -> [RecordPath] {
        try read { database in
            try database.all("SELECT id, version, key, name FROM records") { row in
                let object = ObjectVersion(id: row.text(), version: row.integer())
                let key = try vaultKey.unwrap(row.bytes(), of: object)
                return try SealedRecord.path(row.bytes(), of: object, key: key)
            }
        }
    }

    /// Applies all of a sync or none of it. A cache that was found damaged is fetched anew.
    package func update(_ body: (CacheUpdate) throws -> Void) throws -> Bool {
        try writer.withLock { connection in
            do {
                return try update(&connection, body)
            } catch let failure as Failure where failure.code == .corrupt {
                try reader.withLock { other in
                    (connection, other) = (nil, nil)
                    for suffix in ["", "-wal", "-shm"] { try Files.remove(path + suffix) }
                }
                return try update(&connection, body)
            }
        }
    }

    /// Waits for a sync in progress. Nothing opens the files afterwards.
    package func close() {
        condition.withLock { $0.isClosed = true }
        writer.withLock { $0 = nil }
        reader.withLock { $0 = nil }
    }

    private func update(_ connection: inout Database?, _ body: (CacheUpdate) throws -> Void) throws -> Bool {
        let update = CacheUpdate(try open(&connection, create: true))
        let isDamaged = condition.current.isDamaged
        try update.database.transaction {
            if isDamaged { try update.keep(only: []) }
            try body(update)
        }
        if isDamaged { condition.withLock { $0.isDamaged = false } }
        // What was removed or replaced must not live on in the WAL.
        if update.isChanged { update.database.checkpoint() }
        return update.isChanged
    }

    private func read<Value>(_ body: (Database) throws -> Value) throws -> Value {
        do {
            return try reader.withLock { try body(open(&$0, create: false)) }
        } catch let failure as Failure where failure.code == .corrupt {
            condition.withLock { $0.isDamaged = true }
            throw SealedRecord.damaged
        }
    }

    private func open(_ connection: inout Database?, create: Bool) throws -> Database {
        guard !condition.current.isClosed else {
            throw Failure(.failed, "This device's data is being erased.", hint: "See why with: curfew status")
        }
        if let connection { return connection }
        guard try create || Files.exists(path) else { throw SealedRecord.damaged }
        let database = try Database(path: path, create: create, exclusive: true)
        try database.migrate(Self.schema)
        connection = database
        return database
    }
}
