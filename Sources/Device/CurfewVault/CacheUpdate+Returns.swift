import CurfewCore
import CurfewEnvelope
import CurfewPorts
import CurfewProtocol
import CurfewSQLite

/// Reads records as they are stored, for a server that has lost them. It needs no vault key.
extension CacheUpdate {
    package struct Held {
        package let record: RecordReturn.Record
        package let collection: String
        fileprivate let file: String?
        fileprivate let size: Int
    }

    private static let heldColumns = "id, version, key, collection, file, size"

    /// The name of one record from each collection.
    package func samples() throws -> [Held] {
        let sql = """
            SELECT \(Self.heldColumns), name FROM \(Cache.published)
            AND rowid IN (SELECT min(rowid) FROM records GROUP BY collection)
            """
        return try database.all(sql) { Self.held(from: &$0) { SealedRecord(nameOnly: $0).bytes } }
    }

    /// As many as fit one request, in the order of their ids.
    package func page(of collection: String, after id: String) throws -> [Held] {
        var page: [Held] = []
        var size = 0
        let sql = "SELECT \(Self.heldColumns), body FROM records WHERE collection = ? AND id > ? ORDER BY id"
        try database.step(sql, [collection, id]) { row in
            let held = Self.held(from: &row) { $0 }
            size += held.record.body.bytes.count
            guard page.isEmpty || size <= Limits.record else { return false }
            page.append(held)
            return page.count < Limits.objectsInPage
        }
        return page
    }

    /// Nil if the document's content is not here.
    package func piece(_ number: Int, of held: Held, upload: String?) throws -> RecordReturn.Piece? {
        try held.file.flatMap { try documents.piece(number, of: $0, size: held.size) }.map {
            RecordReturn.Piece(header: $0.header, number: number, bytes: $0.bytes, upload: upload)
        }
    }

    private static func held(from row: inout Row, body: (Bytes) -> Bytes) -> Held {
        let id = row.text()
        let version = row.integer()
        let key = Blob(row.bytes())
        let collection = row.text()
        let file = row.optionalText()
        let size = Int(row.integer())
        let record = RecordReturn.Record(id: id, version: version, key: key, body: Blob(body(row.bytes())))
        return Held(record: record, collection: collection, file: file, size: size)
    }
}
