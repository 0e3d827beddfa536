import CurfewCore
import CurfewEnvelope
import CurfewPorts
import CurfewProtocol
import CurfewSQLite

/// A local user's edits, until the server has them. Each is signed and sealed as it is made, so it can be delivered by a
/// device that has since lost every key.
package final class Outbox: Sendable {
    /// How to reach the server for an enrolment that may be gone.
    package struct Origin: Codable, Equatable, Sendable {
        package let enrolment: String
        package let trust: Trust
        package let pass: String
        package let enrolmentCopy: Blob?

        package init(of file: EnrolmentFile, trust: Trust) {
            enrolment = file.id
            self.trust = trust
            pass = EditDelivery.pass(fromWitness: file.witness.bytes)
            enrolmentCopy = file.enrolmentCopy
        }
    }

    package struct Entry: Sendable {
        /// Counts the edits of its enrolment.
        package var serial: Int64 = 0
        package let id: String
        /// Of its record.
        package let tag: Bytes
        package let file: String?
        package let size: Int
        package let signed: String
        /// Why the server has put it off.
        package var reason: EditReason?

        package init(id: String, tag: Bytes, file: String?, size: Int, signed: String) {
            self.id = id
            self.tag = tag
            self.file = file
            self.size = size
            self.signed = signed
        }
    }

    package struct Tally: Sendable {
        package var unsent = 0
        package var unsentBytes = 0
        /// Those in conflict or held.
        package var waiting = 0
        /// Why the server has put one off.
        package var reason: EditReason?
    }

    private let file: OutboxFile
    private var counted: Guarded<Tally?> { file.tally }

    package init(folder: String, in storage: any Storage) { file = OutboxFile(folder: folder, in: storage) }

    package var overlays: Overlays { Overlays(file: file) }
    package var applied: AppliedEdits { AppliedEdits(file: file) }
    package var drafts: Drafts { Drafts(file: file) }

    package func close() { file.close() }

    /// Nil if there is no outbox.
    package func tally() throws -> Tally? {
        try counted.current
            ?? file.use { database in
                var tally =
                    try database.first("SELECT count(*), sum(size), max(reason) FROM edits WHERE is_taken = 0") {
                        Tally(
                            unsent: Int($0.integer()), unsentBytes: Int($0.integer()),
                            reason: $0.optionalText().flatMap(EditReason.init))
                    } ?? Tally()
                tally.waiting = try database.first("SELECT count(*) FROM \(Self.unsettled)") { Int($0.integer()) } ?? 0
                counted.withLock { $0 = tally }
                return tally
            }
    }

    // MARK: Making

    /// The caller removes it unless an edit takes it.
    package func newDocument(_ id: String) throws -> any StoredFile {
        try file.make()
        return try file.documents.create(id)
    }

    package func discardDocument(_ id: String) { _ = try? file.use { try file.removeUnused([id], $0) } }

    package func piece(_ number: Int, of entry: Entry) throws -> DocumentPiece? {
        try entry.file.flatMap { try file.documents.piece(number, of: $0, size: entry.size) }
    }

    package func reader(of document: DocumentKey) throws -> DocumentReader? {
        try file.documents.open(document.file).map { try DocumentReader($0, key: document) {} }
    }

    /// It is on the disk when this returns its serial, which is later than `last`.
    package func add(_ entry: Entry, from origin: Origin, after last: Int64, settling: String?, overlay: Overlays.Row?)
        throws -> Int64
    {
        var serial = last
        var replaced: [String] = []
        try file.write { database in
            let stored = try database.first("SELECT max(serial) FROM edits WHERE enrolment = ?", origin.enrolment) {
                $0.integer()
            }
            serial = max(last, stored ?? 0) + 1
            try database.run("INSERT OR REPLACE INTO origins VALUES (?, ?)", origin.enrolment, JSON.encode(origin))
            try database.run(
                "INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, NULL, 0, ?, ?)", origin.enrolment, serial, entry.id,
                entry.tag, entry.file, entry.size, settling, overlay == nil ? 0 : 1, entry.signed)
            replaced =
                try overlay.map { try Overlays.store($0, tag: entry.tag, of: origin.enrolment, in: database) } ?? []
            counted.withLock { tally in
                tally?.unsent += 1
                tally?.unsentBytes += entry.size
                if settling != nil { tally = nil }
            }
        }
        _ = try? file.use { try file.removeUnused(replaced, $0) }
        return serial
    }

    // MARK: Sending

    /// Of the enrolments that have something unsent.
    package func origins() throws -> [Origin] {
        let stored = try file.use {
            try $0.all(
                """
                SELECT origin FROM origins o
                WHERE EXISTS (SELECT 1 FROM edits WHERE is_taken = 0 AND enrolment = o.enrolment) ORDER BY rowid
                """
            ) { $0.bytes() }
        }
        return try (stored ?? []).map { try JSON.decode(Origin.self, from: $0) }
    }

    /// The oldest, up to about so many bytes.
    package func unsent(of enrolment: String, after serial: Int64, bytes: Int) throws -> [Entry] {
        var entries: [Entry] = []
        var size = 0
        let sql = """
            SELECT id, tag, file, size, signed, serial, reason FROM edits
            WHERE is_taken = 0 AND enrolment = ? AND serial > ? ORDER BY serial
            """
        _ = try file.use { database in
            try database.step(sql, [enrolment, serial]) { row in
                var entry = Entry(
                    id: row.text(), tag: row.bytes(), file: row.optionalText(), size: Int(row.integer()),
                    signed: row.text())
                entry.serial = row.integer()
                entry.reason = row.optionalText().flatMap(EditReason.init)
                entries.append(entry)
                size += entry.signed.utf8.count
                return size < bytes && entries.count < Limits.editsInDelivery
            }
        }
        return entries
    }

    /// Stores what the server has said of each. Returns the serial up to which it has all of them.
    package func note(_ answers: [(entry: Entry, outcome: EditsTaken.Outcome)], of enrolment: String, isByFile: Bool)
        throws -> Int64
    {
        var through: Int64 = 0
        var files = answers.compactMap(\.entry.file)
        try file.write { database in
            for (entry, outcome) in answers {
                if outcome.state == .applied {
                    files += try AppliedEdits.keep(entry, of: enrolment, isByFile: isByFile, in: database)
                }
                try note(outcome, for: entry, of: enrolment, in: database)
            }
            through =
                try database.first(
                    "SELECT coalesce((SELECT min(serial) - 1 FROM edits WHERE is_taken = 0 AND enrolment = ?1), max(serial)) FROM edits WHERE enrolment = ?1",
                    enrolment
                ) { $0.integer() } ?? 0
            counted.withLock { $0 = nil }
        }
        _ = try? file.use { try file.removeUnused(files, $0) }
        return through
    }

    package func forget(through serial: Int64, of enrolment: String) throws {
        try file.write {
            try $0.run("DELETE FROM edits WHERE is_taken = 1 AND enrolment = ? AND serial <= ?", enrolment, serial)
        }
    }

    /// How many of these serials it has.
    package func count(after first: Int64, through last: Int64, of enrolment: String) throws -> Int {
        try file.use {
            try $0.first(
                "SELECT count(*) FROM edits WHERE enrolment = ? AND serial > ? AND serial <= ?", enrolment, first, last
            ) { Int($0.integer()) } ?? 0
        } ?? 0
    }

    /// Of an enrolment that has ended, only what is unsent stays. With nothing left, the folder goes.
    package func tidy(keeping live: () -> String?) throws {
        _ = try file.use { database in
            let id = live() ?? ""
            let files = try database.transaction {
                for table in ["waiting", "waiting_marks", "drafts"] {
                    try database.run("DELETE FROM \(table) WHERE enrolment != ?", id)
                }
                try database.run("DELETE FROM edits WHERE is_taken = 1 AND enrolment != ?", id)
                try database.run(
                    "DELETE FROM origins WHERE enrolment != ?1 AND NOT EXISTS (SELECT 1 FROM edits WHERE enrolment = origins.enrolment)",
                    id)
                return try ["applied", "overlays"].flatMap { table in
                    try database.all("DELETE FROM \(table) WHERE enrolment != ? RETURNING file", id) {
                        $0.optionalText()
                    }
                }
            }
            counted.withLock { $0 = nil }
            try file.removeUnused(files.compactMap { $0 }, database)
        }
        try file.remove { try live() == nil && $0.first("SELECT 1 FROM edits", read: { _ in true }) == nil }
        counted.withLock { $0 = nil }
    }

    // MARK: What waits on the server

    private static let unsettled =
        "waiting WHERE NOT EXISTS (SELECT 1 FROM edits WHERE settles = waiting.id AND is_taken = 0)"

    /// Without those that an unsent edit settles.
    package func waiting(on enrolment: String) throws -> [WaitingEdits.Entry] {
        let stored = try file.use {
            try $0.all("SELECT entry FROM \(Self.unsettled) AND enrolment = ? ORDER BY rowid", enrolment) { $0.bytes() }
        }
        return try (stored ?? []).map { try JSON.decode(WaitingEdits.Entry.self, from: $0) }
    }

    /// The manifest's, as of the last time that they were fetched.
    package func waitingMark(of enrolment: String) throws -> String? {
        try file.use { try $0.first("SELECT mark FROM waiting_marks WHERE enrolment = ?", enrolment) { $0.text() } }
            ?? nil
    }

    package func replace(waiting entries: [WaitingEdits.Entry], mark: String?, on enrolment: String) throws {
        try file.write { database in
            for table in ["waiting", "waiting_marks"] {
                try database.run("DELETE FROM \(table) WHERE enrolment = ?", enrolment)
            }
            for entry in entries { try Self.add(waiting: entry, on: enrolment, in: database) }
            if let mark { try database.run("INSERT INTO waiting_marks VALUES (?, ?)", enrolment, mark) }
            counted.withLock { $0 = nil }
        }
    }

    private static func add(waiting entry: WaitingEdits.Entry, on enrolment: String, in database: Database) throws {
        try database.run("INSERT OR REPLACE INTO waiting VALUES (?, ?, ?)", entry.id, enrolment, JSON.encode(entry))
    }

    private func note(_ outcome: EditsTaken.Outcome, for entry: Entry, of enrolment: String, in database: Database)
        throws
    {
        let row = "WHERE enrolment = ?1 AND serial = ?2"
        guard outcome.state != .pending else {
            try database.run("UPDATE edits SET reason = ?3 \(row)", enrolment, entry.serial, outcome.reason?.rawValue)
            return
        }
        if outcome.state != .held {
            try database.run(
                "DELETE FROM waiting WHERE id = (SELECT settles FROM edits \(row))", enrolment, entry.serial)
        }
        try database.run(
            "UPDATE edits SET is_taken = 1, signed = NULL, file = NULL, reason = NULL \(row)", enrolment, entry.serial)
        try Overlays.note(outcome.state, of: entry, in: database)
        guard outcome.state.isWaiting, let edit = try? JWS(entry.signed).unverified(SignedEdit.self) else { return }
        try Self.add(
            waiting: .init(
                id: edit.id, device: enrolment, made: edit.made, state: outcome.state, reason: outcome.reason,
                sealed: edit.sealed),
            on: enrolment, in: database)
        // The next sync fetches the server's list.
        try database.run("INSERT OR REPLACE INTO waiting_marks VALUES (?, '')", enrolment)
    }
}
