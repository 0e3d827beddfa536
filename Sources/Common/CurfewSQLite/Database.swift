import CSQLite
import CurfewCore
import CurfewSystem
import Glibc

/// One connection, in WAL mode with full syncs. It is for one thread at a time.
package final class Database: @unchecked Sendable {
    private let handle: OpaquePointer?
    private let path: String
    private var statements: [String: OpaquePointer] = [:]

    /// An `exclusive` database is closed to other processes. Its WAL index is in memory, and its WAL outlives it,
    /// so that it opens on a full disk.
    package init(path: String, create: Bool, exclusive: Bool = false) throws {
        self.path = path
        // SQLite gives its side files the mode of this one, so it is made here as a private file.
        if create, try !Files.exists(path) { _ = try Files.openOrCreate(path) }
        var handle: OpaquePointer?
        let flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX
        let status = sqlite3_open_v2(path, &handle, flags, exclusive ? "unix-excl" : "unix")
        self.handle = handle
        try check(status)
        var keepsWAL: Int32 = exclusive ? 1 : 0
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

    /// For a large change, whose indexes would otherwise be read and written many times over.
    package func withLargeCache<Value>(_ body: () throws -> Value) throws -> Value {
        try execute("PRAGMA cache_size = -16384")
        defer { try? execute("PRAGMA cache_size = -2000; PRAGMA shrink_memory") }
        return try body()
    }

    /// Runs the scripts that this database has not had yet. A released script is never edited.
    package func migrate(_ scripts: [String]) throws {
        func version() throws -> Int { try first("PRAGMA user_version") { Int($0.integer()) } ?? 0 }
        guard try version() != scripts.count else { return }
        try transaction {
            let done = try version()
            guard (0...scripts.count).contains(done) else { throw Failure.newerFormat(path, version: done) }
            for script in scripts.dropFirst(done) { try execute(script) }
            try execute("PRAGMA user_version = \(scripts.count)")
        }
    }

    package func transaction<Value>(writing: Bool = true, _ body: () throws -> Value) throws -> Value {
        try run(writing ? "BEGIN IMMEDIATE" : "BEGIN")
        do {
            let value = try body()
            try run("COMMIT")
            return value
        } catch {
            if isInTransaction { _ = try? run("ROLLBACK") }
            throw error
        }
    }

    /// Undoes the changes of `body` if it fails. It throws if the enclosing transaction is lost too.
    package func savepoint<Value>(keeping: Bool = true, _ body: () throws -> Value) throws -> Result<Value, any Error> {
        try run("SAVEPOINT step")
        let result = Result(catching: body)
        if case .failure(let error) = result {
            guard isInTransaction else { throw error }
            try run("ROLLBACK TO step")
        } else if !keeping {
            try run("ROLLBACK TO step")
        }
        try run("RELEASE step")
        return result
    }

    /// Returns the number of rows changed.
    @discardableResult
    package func run(_ sql: String, _ values: any SQLValue...) throws -> Int {
        try step(sql, values) { _ in true }
        return Int(sqlite3_changes(handle))
    }

    package func first<Value>(_ sql: String, _ values: any SQLValue..., read: (inout Row) throws -> Value) throws
        -> Value?
    {
        var value: Value?
        try step(sql, values) {
            value = try read(&$0)
            return false
        }
        return value
    }

    package func all<Value>(_ sql: String, _ values: any SQLValue..., read: (inout Row) throws -> Value) throws
        -> [Value]
    {
        try all(sql, values: values, read: read)
    }

    package func all<Value>(_ sql: String, values: [any SQLValue], read: (inout Row) throws -> Value) throws -> [Value]
    {
        var found: [Value] = []
        try step(sql, values) {
            found.append(try read(&$0))
            return true
        }
        return found
    }

    /// Visits rows while `visit` returns true.
    package func step(_ sql: String, _ values: [any SQLValue], visit: (inout Row) throws -> Bool) throws {
        let statement = try prepared(sql)
        defer {
            sqlite3_reset(statement)
            sqlite3_clear_bindings(statement)
        }
        for (index, value) in values.enumerated() {
            try check(value.storage.bind(to: statement, at: Int32(index + 1)))
        }
        while true {
            let status = sqlite3_step(statement)
            guard status == SQLITE_ROW else { return try check(status) }
            var row = Row(statement: statement)
            guard try visit(&row) else { return }
        }
    }

    private var isInTransaction: Bool { sqlite3_get_autocommit(handle) == 0 }

    private func execute(_ script: String) throws { try check(sqlite3_exec(handle, script, nil, nil, nil)) }

    private func prepared(_ sql: String) throws -> OpaquePointer? {
        if let statement = statements[sql] { return statement }
        var statement: OpaquePointer?
        try check(sqlite3_prepare_v3(handle, sql, -1, UInt32(SQLITE_PREPARE_PERSISTENT), &statement, nil))
        statements[sql] = statement
        return statement
    }

    private func check(_ status: Int32) throws {
        guard status != SQLITE_OK, status != SQLITE_DONE else { return }
        let message = "Cannot use \(path): \(String(cString: sqlite3_errmsg(handle)))."
        switch status {
        case SQLITE_FULL: throw Failure.diskFull(message)
        case SQLITE_IOERR where [ENOSPC, EDQUOT].contains(sqlite3_system_errno(handle)),
            SQLITE_CANTOPEN where [ENOSPC, EDQUOT].contains(sqlite3_system_errno(handle)):
            throw Failure.diskFull(message)
        case SQLITE_CORRUPT, SQLITE_NOTADB: throw Failure(.corrupt, message, hint: "Restore the file from a backup.")
        default: throw Failure(.failed, message, hint: "Check the disk and the permissions, and try again.")
        }
    }
}
