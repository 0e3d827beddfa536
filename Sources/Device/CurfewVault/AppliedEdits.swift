import CurfewCore
import CurfewSQLite

/// Edits that the server has applied, until a sync brings their results. Till then the cache has nothing to give back to
/// a server that has lost them, so they are kept to be sent again.
package struct AppliedEdits {
    package struct Row: Sendable {
        package let tag: Bytes
        let id: String
        /// Nil unless it has a document here.
        package let documentSize: Int64?
    }

    let file: OutboxFile

    private static let columns = "enrolment, serial, id, tag, size, settles, file, signed"

    /// A sync that starts now brings their results.
    package func all() throws -> [Row] {
        let sql = "SELECT tag, id, CASE WHEN file IS NOT NULL THEN size END FROM applied"
        return try file.use {
            try $0.all(sql) { Row(tag: $0.bytes(), id: $0.text(), documentSize: $0.optionalInteger()) }
        } ?? []
    }

    package func isEmpty() throws -> Bool {
        try file.use { try $0.first("SELECT 1 FROM applied") { _ in true } == true } != true
    }

    package func hasAnyToRepeat(of enrolment: String) throws -> Bool {
        let sql = "SELECT 1 FROM applied WHERE signed IS NOT NULL AND enrolment = ?"
        return try file.use { try $0.first(sql, enrolment) { _ in true } == true } == true
    }

    /// With the overlays that end in them.
    package func remove(_ synced: [Row]) throws {
        guard !synced.isEmpty else { return }
        var files: [String?] = []
        try file.write { database in
            for (tag, edit) in synced.map({ ($0.tag, $0.id) }) {
                files += try database.all("DELETE FROM overlays WHERE tag = ? AND edit = ? RETURNING file", tag, edit) {
                    $0.optionalText()
                }
                files += try database.all("DELETE FROM applied WHERE id = ? RETURNING file", edit) { $0.optionalText() }
            }
        }
        _ = try file.use { database in
            try file.removeUnused(files.compactMap { $0 }, database)
            // What was sent must not live on in the WAL.
            database.checkpoint()
        }
    }

    /// They are unsent again, in their old places.
    package func sendAgain(of enrolment: String) throws {
        guard try hasAnyToRepeat(of: enrolment) else { return }
        let repeated = "FROM applied WHERE signed IS NOT NULL AND enrolment = ?"
        try file.write { database in
            try database.run(
                "INSERT OR REPLACE INTO edits (\(Self.columns), is_taken, has_overlay) SELECT \(Self.columns), 0, 1 \(repeated)",
                enrolment)
            try database.run("UPDATE overlays SET is_sent = 0 WHERE edit IN (SELECT id \(repeated))", enrolment)
            try database.run("DELETE \(repeated)", enrolment)
            file.tally.withLock { $0 = nil }
        }
    }

    /// Before the edit is marked as taken. Returns the documents that it lets go of.
    ///
    /// A record's earlier document is let go, or a device that gets no sync would fill its disk with versions. So is all that
    /// came before an edit by file, which a restored server takes out of turn. An edit without an overlay, such as an undo,
    /// rests on the server's history, and would mean something else in another.
    static func keep(_ entry: Outbox.Entry, of enrolment: String, isByFile: Bool, in database: Database) throws
        -> [String]
    {
        let earlier = "WHERE signed IS NOT NULL AND tag = ? AND id != ?" + (isByFile ? "" : " AND file > ''")
        let files = try database.all("SELECT file FROM applied \(earlier)", entry.tag, entry.id) { $0.optionalText() }
        try database.run("UPDATE applied SET file = NULL, signed = NULL \(earlier)", entry.tag, entry.id)
        try database.run(
            """
            INSERT OR REPLACE INTO applied (\(columns))
            SELECT enrolment, serial, id, tag, size, settles, file, CASE WHEN has_overlay AND NOT ? THEN signed END
            FROM edits WHERE enrolment = ? AND serial = ? AND is_taken = 0
            """, isByFile ? 1 : 0, enrolment, entry.serial)
        return files.compactMap { $0 }
    }
}
