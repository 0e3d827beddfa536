import CurfewCore
import CurfewCrypto
import CurfewPorts
import CurfewSQLite

/// A released version is never edited.
private let outboxSchema = Schema(
    firstVersion: 1,
    scripts: [
        """
        CREATE TABLE origins (enrolment TEXT PRIMARY KEY, origin BLOB NOT NULL);
        -- One that the server has taken loses its content, and stays until all before it are taken too.
        CREATE TABLE edits (
            enrolment TEXT NOT NULL, serial INTEGER NOT NULL, id TEXT NOT NULL, tag BLOB NOT NULL, file TEXT,
            size INTEGER NOT NULL, settles TEXT, reason TEXT, is_taken INTEGER NOT NULL,
            has_overlay INTEGER NOT NULL, signed TEXT,
            PRIMARY KEY (enrolment, serial)
        );
        CREATE INDEX edits_unsent ON edits (is_taken, enrolment, serial, size, reason);
        CREATE INDEX edits_settling ON edits (settles) WHERE settles IS NOT NULL;
        CREATE INDEX edits_by_file ON edits (file) WHERE file IS NOT NULL;
        -- One that is not to be sent again has no content.
        CREATE TABLE applied (
            enrolment TEXT NOT NULL, serial INTEGER NOT NULL, id TEXT PRIMARY KEY, tag BLOB NOT NULL, file TEXT,
            size INTEGER NOT NULL, settles TEXT, signed TEXT
        );
        CREATE INDEX applied_by_tag ON applied (tag, file) WHERE signed IS NOT NULL;
        CREATE INDEX applied_by_file ON applied (file) WHERE file IS NOT NULL;
        CREATE TABLE overlays (
            tag BLOB PRIMARY KEY, enrolment TEXT NOT NULL, edit TEXT NOT NULL, is_sent INTEGER NOT NULL, file TEXT,
            object TEXT, own_records INTEGER NOT NULL, own_bytes INTEGER NOT NULL, login BLOB, sealed BLOB NOT NULL
        );
        CREATE INDEX overlays_sent ON overlays (is_sent, own_records, own_bytes);
        CREATE INDEX overlays_by_file ON overlays (file) WHERE file IS NOT NULL;
        CREATE TABLE waiting (id TEXT PRIMARY KEY, enrolment TEXT NOT NULL, entry BLOB NOT NULL);
        CREATE TABLE waiting_marks (enrolment TEXT PRIMARY KEY, mark TEXT NOT NULL);
        CREATE TABLE drafts (enrolment TEXT PRIMARY KEY, sealed BLOB NOT NULL);
        """
    ])

/// The outbox's folder: a database and the documents. It is made at the first edit, and an erasure leaves it alone.
final class OutboxFile: Sendable {
    let documents: DocumentFolder
    /// Nil until it is counted again.
    let tally = Guarded<Outbox.Tally?>(nil)
    /// A write whose sync has failed can come back after a crash, until a later one has taken its place in the WAL.
    private let isInDoubt = Guarded(false)
    private let folder: String
    private let storage: any Storage
    private let state = Guarded((connection: Database?.none, isSwept: false))

    init(folder: String, in storage: any Storage) {
        self.folder = folder
        self.storage = storage
        documents = DocumentFolder(path: "\(folder)/documents", storage: storage)
    }

    private var path: String { "\(folder)/outbox.db" }

    /// Nil if there is no outbox.
    func use<Value>(_ body: (Database) throws -> Value) throws -> Value? { try use(creating: false, body) }

    func write(_ body: (Database) throws -> Void) throws {
        _ = try use(creating: true) { database in
            do {
                try database.transaction { try body(database) }
                isInDoubt.withLock { $0 = false }
            } catch {
                if Failure(error).code != .diskFull { isInDoubt.withLock { $0 = true } }
                throw error
            }
        }
    }

    /// With its documents' folder.
    func make() throws { _ = try use(creating: true) { _ in try storage.makeFolder(documents.path) } }

    /// Of those, the ones that no edit, unsent or applied, and no overlay has. While that is in doubt they stay, until the next start.
    func removeUnused(_ files: [String], _ database: Database) throws {
        guard !isInDoubt.current else { return }
        let sql = ["edits", "applied", "overlays"].map { "SELECT 1 FROM \($0) WHERE file = ?1" }
            .joined(separator: " UNION ALL ")
        for file in files where try database.first(sql, file, read: { _ in true }) == nil { try documents.remove(file) }
    }

    func remove(if isUnwanted: (Database) throws -> Bool) throws {
        try state.withLock { state in
            guard try state.connection.map(isUnwanted) == true else { return }
            state.connection = nil
            try storage.remove(folder)
        }
    }

    func close() { state.withLock { $0.connection = nil } }

    /// One that is damaged is put aside, so that reading and editing go on. The gate's state shows what is lost with it.
    private func use<Value>(creating: Bool, _ body: (Database) throws -> Value) throws -> Value? {
        try state.withLock { state in
            do {
                guard let database = try state.connection ?? open(creating: creating) else { return nil }
                state.connection = database
                // A crash can leave a document whose edit was never made.
                if !exchange(&state.isSwept, with: true) { try? removeUnused(storage.list(documents.path), database) }
                return try body(database)
            } catch {
                tally.withLock { $0 = nil }
                guard let failure = error as? Failure, failure.code == .corrupt else { throw error }
                state.connection = nil
                let aside = "\(folder)-damaged-\(Random.bytes(4).hex)"
                try storage.move(folder, to: aside)
                try? salvage(from: aside)
                throw failure.with(
                    hint: "What could be read of the outbox is saved. Tell your administrator, and try again.")
            }
        }
    }

    /// A table is read from each end, as far as the damage.
    private func salvage(from aside: String) throws {
        let old = try storage.openDatabase("\(aside)/outbox.db")
        guard let new = try open(creating: true) else { return }
        try? storage.move("\(aside)/documents", to: documents.path)
        try new.transaction {
            for table in ["origins", "edits", "applied", "overlays", "drafts"] {
                for order in ["ASC", "DESC"] {
                    _ = try? old.step("SELECT * FROM \(table) ORDER BY rowid \(order)", []) { row in
                        let values = row.columns().map(\.value)
                        let marks = values.map { _ in "?" }.joined(separator: ", ")
                        try new.step("INSERT OR IGNORE INTO \(table) VALUES (\(marks))", values) { _ in true }
                        return true
                    }
                }
            }
            try new.run(
                "DELETE FROM overlays WHERE edit NOT IN (SELECT id FROM edits WHERE is_taken = 0 UNION SELECT id FROM applied)"
            )
        }
    }

    private func open(creating: Bool) throws -> Database? {
        guard try creating || storage.exists(path) else { return nil }
        try storage.makeFolder(folder)
        let database = try storage.openDatabase(path)
        try database.migrate(outboxSchema)
        return database
    }
}
