import CPOSIX
import CSQLite
import CurfewCore

/// One connection, in WAL mode with full syncs. It is for one thread at a time.
package final class Database: SQLConnection, @unchecked Sendable {
    /// Each is the name of one of SQLite's file systems.
    package enum Access: String {
        case shared = "unix"
        /// Closed to other processes. Its WAL index is in memory, and its WAL outlives it, so that it opens on a full disk.
        case exclusive = "unix-excl"
        /// Connections share it by its path, and it goes with the last of them.
        case inMemory = "memdb"
    }

    private static let configured = curfew_configure_sqlite()

    private let handle: OpaquePointer?
    package let name: String
    private var checkpointer: Checkpointer?
    private var statements: [String: OpaquePointer] = [:]
    /// Spares hashing the text of a statement that is run again and again.
    private var last: (sql: String, statement: OpaquePointer)?
    private var mustStop: (() -> Bool)?
    private var hasStopped = false

    /// The file must exist. SQLite gives its side files the mode of this one, so its maker has to keep it private.
    package init(path: String, access: Access = .shared) throws {
        name = path
        _ = Self.configured
        var handle: OpaquePointer?
        let flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX
        let status = sqlite3_open_v2(path, &handle, flags, access.rawValue)
        self.handle = handle
        try check(status)
        var keepsWAL: Int32 = access == .exclusive ? 1 : 0
        sqlite3_file_control(handle, "main", SQLITE_FCNTL_PERSIST_WAL, &keepsWAL)
        sqlite3_busy_timeout(handle, 10_000)
        try execute(
            """
            PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
            PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216
            """)
    }

    deinit {
        for statement in statements.values { sqlite3_finalize(statement) }
        sqlite3_close(handle)
    }

    /// Moves the WAL into the database and empties it, unless a reader is in the way.
    package func checkpoint() { sqlite3_wal_checkpoint_v2(handle, nil, SQLITE_CHECKPOINT_TRUNCATE, nil, nil) }

    package func checkpointInBackground() { checkpointer = Checkpointer(of: handle, path: name) }

    /// Of the WAL, as of this connection's last commit. It is known only with checkpoints in the background.
    package var logSize: Int { checkpointer?.logSize ?? 0 }

    /// Moves what it can of the WAL into the database, and waits for nobody. True means that the WAL can start again.
    package func drainLog() -> Bool {
        var pages: Int32 = 0
        var moved: Int32 = 0
        return sqlite3_wal_checkpoint_v2(handle, nil, SQLITE_CHECKPOINT_PASSIVE, &pages, &moved) == SQLITE_OK
            && pages == moved
    }

    /// Once `mustStop` says so, every statement of `body` fails, as the transaction may have been rolled back.
    package func interruptibly<Value>(until mustStop: @escaping () -> Bool, _ body: () throws -> Value) throws -> Value
    {
        self.mustStop = mustStop
        sqlite3_progress_handler(
            handle, 1000,
            { $0.flatMap { Unmanaged<Database>.fromOpaque($0).takeUnretainedValue().mustStop?() } == true ? 1 : 0 },
            Unmanaged.passUnretained(self).toOpaque())
        defer {
            sqlite3_progress_handler(handle, 0, nil, nil)
            self.mustStop = nil
            hasStopped = false
        }
        let value = try body()
        if hasStopped { throw Failure.gaveWay }
        return value
    }

    /// For a large change, whose indexes would otherwise be read and written many times over.
    package func withLargeCache<Value>(_ body: () throws -> Value) throws -> Value {
        try execute("PRAGMA cache_size = -16384")
        defer { try? execute("PRAGMA cache_size = -2000; PRAGMA shrink_memory") }
        return try body()
    }

    package var isInTransaction: Bool { sqlite3_get_autocommit(handle) == 0 }

    package func schemaVersion() throws -> Int { try first("PRAGMA user_version") { Int($0.integer()) } ?? 0 }
    package func set(schemaVersion: Int) throws { try execute("PRAGMA user_version = \(schemaVersion)") }
    package func begin(_ access: SQLAccess) throws { try run(access == .reading ? "BEGIN" : "BEGIN IMMEDIATE") }
    package func end(committing: Bool) throws { try run(committing ? "COMMIT" : "ROLLBACK") }
    package func execute(_ script: String) throws { try check(sqlite3_exec(handle, script, nil, nil, nil)) }

    @discardableResult
    package func step(_ sql: String, _ values: [any SQLValue], visit: (inout Row) throws -> Bool) throws -> Int {
        try step(prepared(sql), values, visit: visit)
    }

    package func scan(_ sql: String, visit: (inout Row) throws -> Void) throws {
        try step(sql, []) {
            try visit(&$0)
            return true
        }
    }

    package func runEach(_ sql: String, _ lists: [[any SQLValue]]) throws -> [Int] {
        let statement = try prepared(sql)
        return try lists.map { try step(statement, $0) { _ in true } }
    }

    private func step(_ statement: OpaquePointer?, _ values: [any SQLValue], visit: (inout Row) throws -> Bool) throws
        -> Int
    {
        if hasStopped { throw Failure.gaveWay }
        defer {
            sqlite3_reset(statement)
            sqlite3_clear_bindings(statement)
        }
        for (index, value) in values.enumerated() {
            try check(value.storage.bind(to: statement, at: Int32(index + 1)))
        }
        while true {
            let status = sqlite3_step(statement)
            guard status == SQLITE_ROW else {
                try check(status)
                return Int(sqlite3_changes(handle))
            }
            var row = Row(statement: statement)
            guard try visit(&row) else { return 0 }
        }
    }

    private func prepared(_ sql: String) throws -> OpaquePointer? {
        if let last, last.sql == sql { return last.statement }
        var statement = statements[sql]
        if statement == nil {
            try check(sqlite3_prepare_v3(handle, sql, -1, UInt32(SQLITE_PREPARE_PERSISTENT), &statement, nil))
            statements[sql] = statement
        }
        last = statement.map { (sql, $0) }
        return statement
    }

    private func check(_ status: Int32) throws {
        guard status != SQLITE_OK, status != SQLITE_DONE else { return }
        let message = "Cannot use \(name): \(String(cString: sqlite3_errmsg(handle)))."
        switch status {
        case SQLITE_INTERRUPT:
            hasStopped = true
            throw Failure.gaveWay
        case SQLITE_FULL: throw Failure.diskFull(message)
        case SQLITE_IOERR where [ENOSPC, EDQUOT].contains(sqlite3_system_errno(handle)),
            SQLITE_CANTOPEN where [ENOSPC, EDQUOT].contains(sqlite3_system_errno(handle)):
            throw Failure.diskFull(message)
        case SQLITE_CORRUPT, SQLITE_NOTADB: throw Failure(.corrupt, message, hint: "Restore the file from a backup.")
        default: throw Failure(.failed, message, hint: "Check the disk and the permissions, and try again.")
        }
    }
}
