import CurfewCore
import CurfewSQLite
import CurfewSystem

/// Where a server's database is.
enum StoreLocation: Equatable, Sendable {
    case file(String)
    case postgres(url: String)

    init(url: String) throws(Failure) {
        try Postgres.check(url: url)
        self = .postgres(url: url)
    }

    func connect(create: Bool = false, forReading: Bool = false) throws -> any SQLConnection {
        switch self {
        case .file(let path):
            if create, try !Files.exists(path) { _ = try Files.openOrCreate(path) }
            return try Database(path: path)
        case .postgres(let url):
            return try Postgres(url: url, patienceSeconds: forReading ? 10 : nil)
        }
    }

    /// With the schema up to date. One that is to be made must hold no server, and any other must hold one.
    func open(create: Bool) throws -> any SQLConnection {
        if create { try requireSafeFailOver() }
        let database = try connect(create: create)
        guard try create || database.schemaVersion() > 0 else {
            throw Failure.invalid("\(database.name) holds no server.", hint: "Check where it is, or restore a backup.")
        }
        if create { try (database as? Postgres)?.requireFitForNewServer() }
        try database.migrate(schema)
        if create { try Self.requireEmpty(database) }
        return database
    }

    func requireSafeFailOver() throws {
        if case .postgres(let url) = self { try Standbys.requireSynchronous(at: url) }
    }

    /// Throws unless a new server can be made here.
    func prepare() throws { _ = try open(create: true) }

    /// For a change that would leave the other servers on this database with old keys or old data.
    func requireNoServer() throws {
        guard case .postgres(let url) = self, ChangeListener.hasListeners(at: url) else { return }
        throw Failure(
            .failed, "Another server is running on this PostgreSQL database. Nothing was changed.",
            hint: "Stop every server first. Afterwards, give each a new copy of this one's keys and settings.")
    }

    /// Copies one snapshot, while writes go on. The copy has all of it or nothing, with the documents of a folder
    /// that it is to do without.
    func copy(to other: StoreLocation, emptying documents: DocumentStore? = nil) throws {
        if case .file(let path) = self, case .file(let copy) = other {
            _ = try Files.openOrCreate(copy)
            try Database(path: path).run("VACUUM INTO ?", copy)
            return
        }
        let source = try open(create: false)
        let target = try other.open(create: true)
        // Only the file itself is kept, so nothing may be left in a log beside it.
        if target is Database { try target.execute("PRAGMA journal_mode = DELETE") }
        try target.transaction {
            try Self.requireEmpty(target)
            try source.transaction(.reading) {
                // In this order no row comes before one that it refers to.
                for table in schema.scripts.joined().matches(of: /CREATE TABLE (\w+)/) {
                    try Self.copy(String(table.1), from: source, to: target)
                }
            }
            guard let documents else { return }
            try Tables(target, survey: Guarded(nil), documents: documents).pieces.takeBackFromFolder()
        }
        if target is Postgres { try target.execute("ANALYZE") }
    }

    private static func copy(_ table: String, from source: any SQLConnection, to target: any SQLConnection) throws {
        var names: [String] = []
        var rows: [[any SQLValue]] = []
        var size = 0
        func flush() throws {
            if !rows.isEmpty { _ = try target.runEach(insertion(into: table, names), rows) }
            rows = []
            size = 0
        }
        try source.scan("SELECT * FROM \(table)") { row in
            let columns = row.columns()
            if names.isEmpty { names = columns.map(\.name) }
            rows.append(columns.map(\.value))
            for case (_, .blob(let bytes)) in columns { size += bytes.count }
            if rows.count == Limits.rowsInPage || size > Limits.page { try flush() }
        }
        try flush()
    }

    private static func requireEmpty(_ database: any SQLConnection) throws {
        guard try database.first("SELECT 1 FROM settings", read: { _ in true }) != nil else { return }
        throw Failure.invalid(
            "\(database.name) already holds a server. Nothing was changed.",
            hint: "A new or restored server needs an empty database. To add a second, copy the first one's folder.")
    }
}

func insertion(into table: String, _ columns: [String]) -> String {
    "INSERT INTO \(table) (\(columns.joined(separator: ", "))) VALUES (\(columns.map { _ in "?" }.joined(separator: ", ")))"
}

/// Ends an insertion so that it changes the row that has the same `key`.
func orUpdate(_ columns: [String], by key: String) -> String {
    " ON CONFLICT (\(key)) DO UPDATE SET " + columns.map { "\($0) = excluded.\($0)" }.joined(separator: ", ")
}
