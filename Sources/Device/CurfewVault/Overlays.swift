import CurfewCore
import CurfewEnvelope
import CurfewSQLite

/// For each record that the user has edited, all that lies over the cache's version, so that a read takes one lookup
/// however many edits there are. One stays until a sync has brought the server's result.
package struct Overlays {
    package struct Row: Sendable {
        /// The id of the last edit.
        package let edit: String
        package let sealed: Bytes
        package var isSent = false
        package var file: String?
        /// The id of the cache's record.
        package var object: String?
        /// What it adds to the user's own collection.
        package var growth = (records: 0, bytes: 0)
        /// Under the fill key.
        package var login: Bytes?

        /// `sum` is an edit that does what all of them do. One that saw no record is the whole record.
        package init(_ sum: Edit, after edit: String, under key: VaultKey) throws {
            self.edit = edit
            sealed = try sum.sealed(under: key.key(ofEdit: "overlay \(edit)"))
            file = DocumentKey(sum.fields)?.file
        }

        fileprivate init(from row: inout CurfewSQLite.Row) {
            edit = row.text()
            sealed = row.bytes()
            isSent = row.integer() == 1
        }

        package func open(under key: VaultKey) throws -> Edit {
            try Edit(sealed: sealed, under: key.key(ofEdit: "overlay \(edit)"))
        }
    }

    let file: OutboxFile

    private static let selection = "SELECT edit, sealed, is_sent FROM overlays WHERE enrolment = ?"

    package func find(tag: Bytes, of enrolment: String) throws -> Row? {
        try file.use { try $0.first(Self.selection + " AND tag = ?", enrolment, tag, read: Row.init) } ?? nil
    }

    package func all(of enrolment: String) throws -> [Row] {
        try file.use { try $0.all(Self.selection, enrolment, read: Row.init) } ?? []
    }

    /// Each takes the place of the cache's login for that object, if it had one.
    package func logins(of enrolment: String) throws -> [(edit: String, object: String?, sealed: Bytes?)] {
        try file.use {
            try $0.all("SELECT edit, object, login FROM overlays WHERE enrolment = ?", enrolment) {
                ($0.text(), $0.optionalText(), $0.optionalBytes())
            }
        } ?? []
    }

    package func ownGrowth() throws -> (records: Int, bytes: Int) {
        let sql = "SELECT sum(own_records), sum(own_bytes) FROM overlays WHERE is_sent IN (0, 1)"
        return try file.use { try $0.first(sql) { (Int($0.integer()), Int($0.integer())) } ?? (0, 0) } ?? (0, 0)
    }

    /// Returns the document that the one before had.
    static func store(_ row: Row, tag: Bytes, of enrolment: String, in database: Database) throws -> [String] {
        let old = try database.all("SELECT file FROM overlays WHERE tag = ? AND file IS NOT NULL", tag) { $0.text() }
        try database.run(
            "INSERT OR REPLACE INTO overlays VALUES (?, ?, ?, 0, ?, ?, ?, ?, ?, ?)", tag, enrolment, row.edit, row.file,
            row.object, row.growth.records, row.growth.bytes, row.login, row.sealed)
        return old
    }

    /// The server's value stands unless the edit was applied.
    static func note(_ state: EditState, of entry: Outbox.Entry, in database: Database) throws {
        let change = state == .applied ? "UPDATE overlays SET is_sent = 1" : "DELETE FROM overlays"
        try database.run("\(change) WHERE tag = ? AND edit = ?", entry.tag, entry.id)
    }
}
