import CPostgres
import CurfewCore
import CurfewSQLite
import CurfewSystem
import Glibc

/// One connection to PostgreSQL. It is made again after a failure, but never inside a transaction.
final class Postgres: SQLConnection {
    private struct Statement: Hashable {
        let sql: String
        let types: [Oid]
    }

    /// A server that freezes or loses its power must keep no lock, and a commit must be on disk before it is answered.
    private static let settings = """
        SET idle_in_transaction_session_timeout = '30s'; SET jit = off;
        SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3;
        SET client_min_messages = error; SET default_transaction_isolation = 'read committed';
        SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') IN ('off', 'local', 'remote_write')
        """

    private static let certificateHint = """
        It must also have a TLS certificate for its name. For a private authority, add ?sslrootcert=FILE to the URL, \
        or choose another sslmode there.
        """

    private static let writersLock = 1_668_641_382
    private static let interruptible = "curfew-server, in a long write"

    let name = "The PostgreSQL database"
    private let url: String
    private let patienceSeconds: Int64?
    private let onlyHost: Candidates.Options?
    private var handle: OpaquePointer?
    private var statements: [Statement: String] = [:]
    /// Of the transaction that the caller takes to be open, whatever has become of the connection.
    private(set) var access: SQLAccess?
    /// It stays set, as a request to cancel can arrive late. A `statement_timeout` gives the same error.
    private var mayBeInterrupted = false

    /// `patienceSeconds` bounds the wait for an answer outside a transaction. Without `only`, it finds the primary.
    init(url: String, patienceSeconds: Int64? = nil, only host: Candidates.Options? = nil) throws {
        self.url = url
        self.patienceSeconds = patienceSeconds
        onlyHost = host
        try connect()
    }

    deinit { PQfinish(handle) }

    /// The error does not repeat the text, which may hold a password.
    static func check(url: String) throws(Failure) {
        let options = PQconninfoParse(url, nil)
        defer { PQconninfoFree(options) }
        guard options != nil, ["postgres://", "postgresql://"].contains(where: url.hasPrefix) else {
            throw .invalid(
                "The database is not a PostgreSQL URL.",
                hint: "Write it like postgres://USER@HOST/NAME. Put a password in ~/.pgpass, or percent-encode it.")
        }
        // libpq would take part of such a password for the host or the port, and name it in an error.
        let place = url.split(separator: "://", maxSplits: 1).last ?? ""
        if let last = place.lastIndex(of: "@"), place[..<last].contains(where: "@/?".contains) {
            throw .invalid(
                "The database's URL has an @, / or ? before its last @.", hint: "Write those as %40, %2F and %3F.")
        }
    }

    func requireFitForNewServer() throws {
        let encoding = try first("SELECT current_setting('server_encoding')") { $0.text() } ?? ""
        let hint = "Make one with: createdb --owner USER --encoding UTF8 --template template0 NAME"
        guard encoding == "UTF8" else {
            throw Failure.invalid("\(name) is in \(encoding), not UTF-8. Nothing was changed.", hint: hint)
        }
        let sql = "SELECT concat(tablename) FROM pg_tables WHERE schemaname = current_schema()"
        if try schemaVersion() == 0, let table = try first(sql, read: { $0.text() }) {
            throw Failure.invalid(
                "\(name) is not empty: it has the table \(table.quoted). Nothing was changed.", hint: hint)
        }
    }

    var isInTransaction: Bool { [PQTRANS_INTRANS, PQTRANS_INERROR].contains(PQtransactionStatus(handle)) }

    /// One lock for all servers gives writers the turns that SQLite gives them. Check-ins do without it.
    func begin(_ access: SQLAccess) throws {
        let script =
            switch access {
            case .reading: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            case .writing: "BEGIN; SELECT pg_advisory_xact_lock(\(Self.writersLock))"
            case .swapping: "BEGIN; SELECT pg_advisory_xact_lock_shared(\(Self.writersLock))"
            case .besideWriters: "BEGIN"
            }
        do {
            try execute(script)
        } catch {
            if isInTransaction { try? execute("ROLLBACK") }
            throw error
        }
        self.access = access
    }

    func end(committing: Bool) throws {
        guard access != nil else { return }
        defer { access = nil }
        // PostgreSQL answers the COMMIT of a failed transaction with a rollback, and no error.
        let isSound = PQtransactionStatus(handle) == PQTRANS_INTRANS
        try execute(committing && isSound ? "COMMIT" : "ROLLBACK")
        if committing, !isSound { throw failure(("", "a statement of the transaction failed")) }
    }

    /// Marks this connection as one whose statements `interruptOthers` may cancel. The mark is gone before the commit.
    func interruptibly<Value>(_ body: () throws -> Value) throws -> Value {
        mayBeInterrupted = true
        try execute("SET LOCAL application_name = '\(Self.interruptible)'")
        let value = try body()
        try execute("SET LOCAL application_name TO DEFAULT")
        return value
    }

    func interruptOthers() throws {
        try execute(
            """
            SELECT pg_cancel_backend(pid) FROM pg_stat_activity
            WHERE application_name = '\(Self.interruptible)' AND datname = current_database()
            """)
    }

    func schemaVersion() throws -> Int {
        guard try first("SELECT to_regclass('schema_version') IS NOT NULL", read: { $0.integer() }) == 1 else {
            return 0
        }
        return try first("SELECT version FROM schema_version") { Int($0.integer()) } ?? 0
    }

    func set(schemaVersion: Int) throws {
        try execute(
            "DROP TABLE IF EXISTS schema_version; CREATE TABLE schema_version AS SELECT \(schemaVersion) AS version")
    }

    func execute(_ script: String) throws {
        try connected {
            try require(PQsendQuery(handle, inPostgresDialect(script)) == 1)
            // A writer waits for ever, as at a commit that no standby confirms, or for its turn behind one.
            if patienceSeconds == nil, waitUntilReady([PQsocket(handle)], until: .after(seconds: 10)).isEmpty {
                log("Changes have waited 10 s for PostgreSQL. Check its disk and its standby.")
            }
            _ = try results()
        }
    }

    @discardableResult
    func step(_ sql: String, _ values: [any SQLValue], visit: (inout Row) throws -> Bool) throws -> Int {
        let result = try connected {
            try require(PostgresParameters(values).send(to: handle, statement: prepared(sql, for: [values])))
            return try results()
        }
        _ = try result?.visitRows(visit)
        return result?.changes ?? 0
    }

    func scan(_ sql: String, visit: (inout Row) throws -> Void) throws {
        try require(PostgresParameters([]).send(to: handle, statement: prepared(sql, for: [])))
        PQsetSingleRowMode(handle)
        _ = try results { result in
            _ = try result.visitRows {
                try visit(&$0)
                return true
            }
        }
    }

    /// All are sent before the first answer is awaited.
    func runEach(_ sql: String, _ lists: [[any SQLValue]]) throws -> [Int] {
        guard !lists.isEmpty else { return [] }
        let statement = try prepared(sql, for: lists)
        try require(PQenterPipelineMode(handle) == 1)
        let isSent = lists.allSatisfy { PostgresParameters($0).send(to: handle, statement: statement) }
        if isSent, PQpipelineSync(handle) == 1 {
            let outcomes = lists.map { _ in Result { try results()?.changes ?? 0 } }
            _ = PostgresResult(PQgetResult(handle))
            if PQexitPipelineMode(handle) == 1, PQstatus(handle) == CONNECTION_OK {
                return try outcomes.map { try $0.get() }
            }
        }
        defer { PQfinish(handle.take()) }
        throw failure(nil)
    }

    /// It becomes readable when `notifications` may have some.
    var socket: Int32 { PQsocket(handle) }

    /// The payloads that have come. It does not wait.
    func notifications() throws -> [String] {
        try require(PQconsumeInput(handle) == 1)
        var payloads: [String] = []
        while let notification = PQnotifies(handle) {
            payloads.append(String(cString: notification.pointee.extra))
            PQfreemem(notification)
        }
        return payloads
    }

    /// A connection that PostgreSQL's restart has cut shows it only when it is used, so that use is made again.
    /// Nothing is changed outside a transaction.
    private func connected<Value>(_ body: () throws -> Value) throws -> Value {
        do { return try body() } catch {
            guard access == nil, PQstatus(handle) != CONNECTION_OK else { throw error }
            try connect()
            return try body()
        }
    }

    private func connect() throws {
        guard onlyHost == nil, let candidates = Candidates(url: url) else { return try connect(to: onlyHost ?? []) }
        do {
            try candidates.choose { host in
                try connect(to: host)
                // Not by `step`, which would connect again if this failed.
                let sql = "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)"
                try require(PostgresParameters([]).send(to: handle, statement: prepared(sql, for: [])))
                var timeline: Int64?
                _ = try results()?.visitRows { row in
                    timeline = Int64(row.text(), radix: 16)
                    return true
                }
                return timeline ?? 0
            }
        } catch {
            PQfinish(handle.take())
            throw error
        }
    }

    private func connect(to host: Candidates.Options) throws {
        PQfinish(handle)
        statements = [:]
        let options = ConnectionOptions(url: url, host: host)
        let keys = options.pairs.map { strdup($0.0) } + [nil]
        let values = options.pairs.map { strdup($0.1) } + [nil]
        defer { for text in keys + values { free(text) } }
        handle = PQconnectdbParams(keys.map { UnsafePointer($0) }, values.map { UnsafePointer($0) }, 1)
        PQsetNoticeProcessor(handle, { _, _ in }, nil)
        if PQstatus(handle) != CONNECTION_OK, options.isVerified {
            let cause = failure(nil)
            throw cause.with(hint: "\(cause.hint) \(Self.certificateHint)")
        }
        try require(PQstatus(handle) == CONNECTION_OK && PQsendQuery(handle, Self.settings) == 1)
        _ = try results()
    }

    private func prepared(_ sql: String, for lists: [[any SQLValue]]) throws -> String {
        let statement = Statement(sql: sql, types: PostgresParameters.types(of: lists))
        if let name = statements[statement] { return name }
        let name = "s\(statements.count)"
        try require(
            PQsendPrepare(handle, name, inPostgresDialect(sql), Int32(statement.types.count), statement.types) == 1)
        _ = try results()
        statements[statement] = name
        return name
    }

    /// Reads every result of one request, so that the connection is ready for the next, and returns the last.
    private func results(each: (PostgresResult) throws -> Void = { _ in }) throws -> PostgresResult? {
        if let patienceSeconds, access == nil {
            let deadline = Deadline.after(seconds: patienceSeconds)
            while PQisBusy(handle) == 1 {
                guard !waitUntilReady([PQsocket(handle)], until: deadline).isEmpty else {
                    PQfinish(handle.take())
                    throw failure(("", "it does not answer"))
                }
                if PQconsumeInput(handle) != 1 { break }
            }
        }
        var last: PostgresResult?
        var problem: (any Error)?
        while let result = PostgresResult(PQgetResult(handle)) {
            problem = problem ?? result.error.map(failure)
            if problem == nil { do { try each(result) } catch { problem = error } }
            last = result
        }
        if let problem { throw problem }
        try require(last != nil)
        return last
    }

    private func require(_ succeeded: Bool) throws { if !succeeded { throw failure(nil) } }

    private func failure(_ error: (state: String, message: String)?) -> Failure {
        let cause = error.flatMap { $0.message.isEmpty ? nil : $0.message } ?? String(cString: PQerrorMessage(handle))
        let message = "Cannot use PostgreSQL: \(cause.prefix { $0 != "\n" })."
        if error?.state == "57014", exchange(&mayBeInterrupted, with: false) { return .gaveWay }
        if error?.state == "53100" { return .diskFull(message) }
        guard PQstatus(handle) != CONNECTION_OK || error?.state.hasPrefix("57") == true || error?.state == "" else {
            return Failure(.failed, message, hint: "Check the database, and the rights of its user.")
        }
        return Self.away(message)
    }

    static func away(_ message: String) -> Failure {
        Failure(
            .failed, message,
            hint: "Check that it runs, is the primary and has this database, the URL, and the password in ~/.pgpass.",
            reason: "database_away", condition: .databaseAway)
    }
}
