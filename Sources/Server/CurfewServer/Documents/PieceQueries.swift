import CurfewCore
import CurfewEnvelope
import CurfewSQLite

/// Where the pieces of documents are: in the database, or in the `DocumentStore`.
struct PieceQueries: Queries {
    let tables: Tables

    private static let markSetting = "documents folder"

    /// Nil while no document has gone to a folder.
    func folderMark() throws -> FolderMark? {
        try tables.setting(Self.markSetting).map { FolderMark(name: String(decoding: $0, as: UTF8.self)) }
    }

    func save(folderMark mark: FolderMark) throws { try tables.save(setting: Self.markSetting, Bytes(mark.name.utf8)) }

    func folderInUse() throws -> (folder: DocumentStore, mark: FolderMark)? {
        guard let mark = try folderMark() else { return nil }
        guard let folder = tables.documentStore else {
            throw Failure(
                .failed, "The documents are in a folder, and this server's settings name none.",
                hint: "Set documents in server.yaml to the folder that the servers share.", condition: .documentsAway)
        }
        return (folder, mark)
    }

    /// A row counts before the folder, so a reader need not know how far a move has got.
    func source(ofPiece number: Int, of file: StoredFile) throws -> PieceSource {
        if let stored = try stored(number, of: file.id) { return .database(stored) }
        guard (0..<file.pieces).contains(number), let (folder, mark) = try folderInUse() else { return .lost }
        return .folder(folder, mark, file: file.id, range: DocumentStream.range(ofPiece: number, size: file.size))
    }

    /// In the database.
    func stored(_ number: Int, of file: String) throws -> Bytes? {
        try database.first("SELECT bytes FROM pieces WHERE file = ? AND number = ?", file, number) { $0.bytes() }
    }

    func add(_ piece: SealedPiece) throws {
        try database.run(
            "INSERT INTO pieces VALUES (?, ?, ?) ON CONFLICT DO NOTHING", piece.file, piece.number, piece.bytes)
    }

    /// Of documents that a record or an edit has taken.
    func someToMove() throws -> [SealedPiece] {
        var room = Limits.parcel
        let sql = """
            SELECT file, number, length(bytes) FROM pieces p
            WHERE (SELECT expires IS NULL FROM files WHERE id = p.file) ORDER BY file, number LIMIT ?
            """
        return try database.all(sql, Limits.piecesInParcel) { ($0.text(), Int($0.integer()), Int($0.integer())) }
            .prefix { exchange(&room, with: room - $2) > 0 }
            .compactMap { file, number, _ in
                try stored(number, of: file).map { SealedPiece(file: file, number: number, bytes: $0) }
            }
    }

    func remove(moved pieces: [SealedPiece]) throws {
        _ = try database.runEach(
            "DELETE FROM pieces WHERE file = ? AND number = ?", pieces.map { [$0.file, $0.number] })
        try discard(Set(pieces.map(\.file)))
    }

    /// Whole documents in the order of their ids, each with the least size of its file. Nil is one that needs no file yet.
    func fileSizes(after id: String) throws -> [(id: String, size: Int?)] {
        try fileSizes(where: "id > ?", id, limit: Limits.rowsInPage)
    }

    func fileSize(of id: String) throws -> Int? { try fileSizes(where: "id = ?", id, limit: 1).first?.size }

    private func fileSizes(where condition: String, _ id: String, limit: Int) throws -> [(id: String, size: Int?)] {
        let sql = """
            SELECT id, size, (SELECT count(*) FROM pieces WHERE file = id) FROM files
            WHERE \(condition) AND is_whole = 1 AND coalesce(expires, 1) > 0 ORDER BY id LIMIT ?
            """
        return try database.all(sql, id, limit) { row in
            let id = row.text()
            let size = Int(row.integer())
            let inDatabase = row.integer()
            return (
                id, inDatabase == 0 ? DocumentStream.sealedSize(of: size) : inDatabase <= size / Limits.piece ? 0 : nil
            )
        }
    }

    /// For a database that is to have no folder.
    func takeBackFromFolder() throws {
        guard let (folder, mark) = try folderInUse() else { return }
        try folder.require(mark)
        try tables.documents.expire(.unfinishedOfFeeds)
        for id in try database.all("SELECT id FROM files WHERE is_whole = 1", read: { $0.text() }) {
            guard let file = try tables.documents.file(id) else { continue }
            for number in 0..<file.pieces {
                try source(ofPiece: number, of: file).read().map {
                    try add(SealedPiece(file: id, number: number, bytes: $0))
                }
            }
        }
        try database.run("DELETE FROM discarded")
        try database.run("DELETE FROM settings WHERE name = ?", Self.markSetting)
    }

    /// Has the folder's files of these documents deleted, if the database no longer knows them.
    func discard(_ files: some Collection<String>) throws {
        guard try folderMark() != nil else { return }
        _ = try database.runEach(
            """
            INSERT INTO discarded SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM files WHERE id = ?1) ON CONFLICT DO NOTHING
            """, files.map { [$0] })
    }

    /// A replay can bring a document back, which then keeps its file.
    func discardedFiles() throws -> [String] {
        try database.all("SELECT id FROM discarded d WHERE NOT EXISTS (SELECT 1 FROM files WHERE id = d.id) LIMIT 100")
        { $0.text() }
    }

    func forget(discarded files: [String]) throws {
        _ = try database.runEach("DELETE FROM discarded WHERE id = ?", files.map { [$0] })
    }
}
