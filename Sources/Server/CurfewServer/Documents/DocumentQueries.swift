import CurfewAuthority
import CurfewCore
import CurfewProtocol
import CurfewSQLite

/// A document's stream, whole or still arriving.
struct StoredFile: Sendable {
    let id: String
    /// The user, if a device sent it. Only Curfew then has it.
    let owner: Int64?
    let sealedKey: Bytes
    let header: Bytes
    var size = 0
    var isWhole = false
    /// The `PieceHash` of the stream so far, and that of the plaintext under the master key.
    var hash = PieceHash.empty
    var sealedDigest = Bytes()
    /// Made from what it is to become, so that a command which is run again finds it.
    var tag: Bytes?

    var pieces: Int { size / Limits.piece + (isWhole ? 1 : 0) }

    init(id: String, owner: Int64?, sealedKey: Bytes, header: Bytes) {
        self.id = id
        self.owner = owner
        self.sealedKey = sealedKey
        self.header = header
    }
}

struct DocumentQueries: Queries {
    let tables: Tables

    /// An upload that no record has taken yet.
    func upload(_ id: String, owner: Int64?, at now: Int64) throws -> StoredFile? {
        try file(id, where: "owner IS NOT DISTINCT FROM ? AND expires > ?", [owner, now])
    }

    /// One that has not been let go.
    func file(_ id: String) throws -> StoredFile? { try file(id, where: "coalesce(expires > ?, TRUE)", [tables.now]) }

    /// Even one that is about to go.
    func anyFile(_ id: String) throws -> StoredFile? { try file(id, where: "TRUE", []) }

    private func file(_ id: String, where condition: String, _ values: [any SQLValue]) throws -> StoredFile? {
        let sql = "SELECT owner, key, header, size, is_whole, hash, digest FROM files WHERE id = ? AND \(condition)"
        return try database.all(sql, values: [id] + values) { row in
            var file = StoredFile(id: id, owner: row.optionalInteger(), sealedKey: row.bytes(), header: row.bytes())
            file.size = Int(row.integer())
            file.isWhole = row.integer() == 1
            file.hash = row.bytes()
            file.sealedDigest = row.bytes()
            return file
        }.first
    }

    /// The latest, if it has an hour left.
    func upload(tagged tag: Bytes, at now: Int64) throws -> String? {
        try database.first(
            "SELECT id FROM files WHERE upload_tag = ? AND expires IS NOT NULL AND expires > ? ORDER BY expires DESC, size DESC",
            tag,
            now + 3600
        ) { $0.text() }
    }

    enum Uploads: String {
        case all = "TRUE"
        case ofFeeds = "owner IS NULL"
        /// After a restore, their claims may be lost.
        case unfinishedOfFeeds = "owner IS NULL AND is_whole = 0"
    }

    func expire(_ uploads: Uploads) throws {
        try database.run("UPDATE files SET expires = 0 WHERE expires > 0 AND \(uploads.rawValue)")
    }

    func save(_ file: StoredFile, expires: Int64) throws {
        try database.run(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                + orUpdate(["size", "is_whole", "hash", "digest", "expires"], by: "id"), file.id, file.owner,
            file.sealedKey,
            file.header, file.size, file.isWhole ? 1 : 0, file.hash, file.sealedDigest, expires, file.tag)
    }

    /// The record that has this stream.
    func object(holding file: String) throws -> (id: String, collection: String)? {
        try database.first(
            "SELECT id, collection FROM objects WHERE file = ?", file
        ) { ($0.text(), $0.text()) }
    }

    func markAsLost(_ file: String) throws { try database.run("UPDATE files SET is_whole = 0 WHERE id = ?", file) }

    func retain(_ file: String) throws { try database.run("UPDATE files SET expires = NULL WHERE id = ?", file) }

    /// It goes unless a record, an old version or an edit that is not applied still has it.
    func release(_ file: String) throws {
        try database.run("UPDATE files SET expires = 0 WHERE id = ? AND \(Self.isUnused)", file)
    }

    func releaseAllUnused() throws {
        try database.run("UPDATE files SET expires = 0 WHERE expires IS NULL AND \(Self.isUnused)")
    }

    /// The old versions stay, without their content.
    func forgetOldVersions(of file: String) throws {
        try database.run("UPDATE past SET file = '' WHERE file = ?", file)
        try release(file)
    }

    private static let isUnused = ["objects WHERE", "past WHERE", "edits WHERE state != 'applied' AND"].map {
        "NOT EXISTS (SELECT 1 FROM \($0) file = files.id)"
    }.joined(separator: " AND ")

    /// A document counts by its content alone.
    func usage(of collection: StoredCollection) throws -> (records: Int, bytes: Int) {
        try database.first(
            "SELECT count(o.key), CAST(coalesce(sum(coalesce(size, length(body))), 0) AS INTEGER) FROM \(RecordQueries.objects) WHERE collection = ?",
            collection.id
        ) { (Int($0.integer()), Int($0.integer())) } ?? (0, 0)
    }

    /// What a user's unfinished uploads take.
    func uploadedBytes(of user: User) throws -> Int {
        try database.first(
            "SELECT CAST(coalesce(sum(size), 0) AS INTEGER) FROM files WHERE owner = ? AND expires > ?", user.id,
            tables.now
        ) { Int($0.integer()) } ?? 0
    }

    func hasLeftovers(at now: Int64) throws -> Bool {
        let sql =
            ["files", "staged"].map { "SELECT 1 FROM \($0) WHERE expires <= ?1" }
            .joined(separator: " UNION ALL ") + " UNION ALL SELECT 1 FROM throttles WHERE last < ?2 LIMIT 1"
        return try database.first(sql, now, now - SignInThrottle.memory) { _ in true } ?? false
    }

    /// Deletes a little of what nothing needs, so that other writes never wait long.
    func sweepLeftovers(at now: Int64) throws {
        try tables.signIns.sweepThrottles(at: now)
        try database.run(
            "DELETE FROM staged WHERE rowid IN (SELECT rowid FROM staged WHERE expires <= ? LIMIT 1000)", now)
        var deleted: [String] = []
        var piecesLeft = 2
        for file in try database.all("SELECT id FROM files WHERE expires <= ? LIMIT 100", now, read: { $0.text() }) {
            piecesLeft -= try database.run(
                "DELETE FROM pieces WHERE file = ?1 AND number IN (SELECT number FROM pieces WHERE file = ?1 LIMIT ?2)",
                file, piecesLeft)
            guard piecesLeft > 0 else { break }
            try database.run("DELETE FROM claims WHERE file = ?", file)
            try database.run("DELETE FROM files WHERE id = ?", file)
            deleted.append(file)
        }
        if !deleted.isEmpty { try tables.pieces.discard(deleted) }
    }
}
