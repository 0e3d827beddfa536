import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol

/// The documents of a `RecordStore`: their uploads, and their keys.
struct StoredDocuments {
    static let misplacedPiece = Failure.invalid("This is not the upload's next piece.", hint: "Run the command again.")
    static let unknownUpload = Failure.invalid("The upload is unknown, or has expired.", hint: "Run the command again.")

    let records: RecordStore

    private var master: MasterKey { records.master }
    private var tables: Tables { records.tables }
    private var owner: User? { records.owner }
    private var now: Int64 { tables.now }

    /// Encrypts the next piece of a document from a device or a form, into the database. A number is stored once, so no
    /// nonce ever seals two plaintexts. The last piece can come again, as its reply may have been lost.
    func receive(_ piece: Bytes, number: Int, of id: String?, tag: Bytes? = nil) throws -> StoredFile {
        var file = try id.map(upload) ?? newFile()
        let isRepeated = number >= 0 && number == file.pieces - 1
        guard isRepeated || !file.isWhole && number == file.pieces, piece.count <= Limits.piece else {
            throw Self.misplacedPiece
        }
        let sealed = try DocumentStream(file: file.id, key: documentKey(of: file).key, header: file.header)
            .seal(slice: piece[...], number: number)
        if isRepeated {
            guard try Hashing.areEqual(sealed, tables.pieces.stored(number, of: file.id) ?? []) else {
                throw Self.misplacedPiece
            }
            return file
        }
        guard file.size + piece.count <= Limits.document else { throw Failure.documentTooLarge }
        try tables.room.require(piece.count)
        file.tag = tag
        try append(piece.count, digest: Hashing.sha256(piece), hash: Hashing.sha256(sealed), to: &file)
        // An abandoned upload of 0.1.0's counts against its owner's space, so it goes sooner.
        try tables.documents.save(file, expires: now + (owner == nil || tag != nil ? RecordStore.patience : 600))
        try tables.pieces.add(SealedPiece(file: file.id, number: number, bytes: sealed))
        if owner != nil { try tables.journal.add(.piece, [file.id, number]) }
        return file
    }

    /// Counts a piece, by the SHA-256 of its plaintext and that of its ciphertext.
    func append(_ size: Int, digest: Bytes, hash: Bytes, to file: inout StoredFile) throws {
        let plain = PieceHash.adding(hashed: digest, to: try self.digest(of: file))
        file.sealedDigest = try master.seal(SecretBytes(copying: plain), as: .fileDigest, of: file.id)
        file.hash = PieceHash.adding(hashed: hash, to: file.hash)
        file.size += size
        file.isWhole = size < Limits.piece
    }

    func uploadTag(of path: String, size: Int) throws -> Bytes { try records.tag(.uploadTag, "\(size) \(path)") }

    func earlierUpload(of name: String, in collection: String, size: Int) throws -> EarlierUpload? {
        guard let file = try upload(tagged: uploadTag(of: "\(collection)/\(name)", size: size)) else { return nil }
        return EarlierUpload(name: name, file: file.id, pieces: file.pieces, digest: Blob(try digest(of: file)))
    }

    func content(ofUpload id: String) throws -> Content {
        let file = try upload(id)
        guard file.isWhole else { throw Failure.invalid("The upload is not finished.", hint: "Run the command again.") }
        return .document(try documentKey(of: file), hash: file.hash)
    }

    func upload(tagged tag: Bytes) throws -> StoredFile? {
        try tables.documents.upload(tagged: tag, at: now).map(upload)
    }

    /// Of a document whose key the server has stored.
    func content(ofKept key: DocumentKey) throws -> Content { .document(key, hash: try wholeFile(key.file).hash) }

    /// Returns what reads it, which can be after the transaction.
    func plaintext(ofPiece number: Int, of id: String, noting lost: LostDocuments) throws
        -> @Sendable () throws -> Bytes
    {
        let file = try wholeFile(id)
        guard (0..<file.pieces).contains(number) else {
            throw Failure.invalid("The document has no such piece.", hint: "Count them from 0.")
        }
        let source = try tables.pieces.source(ofPiece: number, of: file)
        let key = try documentKey(of: file)
        return {
            guard let piece = try source.read() else {
                try lost.add(id)
                throw Failure(
                    .notFound, "The document's content is missing from the server's folder of documents.",
                    hint: "Put the document again, or the file \(id) back there.")
            }
            return try key.open(
                Bytes(piece.dropFirst(number == 0 ? DocumentStream.headerSize : 0)), number: number, header: file.header
            )
        }
    }

    func upload(_ id: String) throws -> StoredFile {
        guard let file = try tables.documents.upload(id, owner: owner?.id, at: now) else { throw Self.unknownUpload }
        return file
    }

    func newFile() throws -> StoredFile {
        let id = Random.bytes(16).hex
        let key = Random.key()
        return StoredFile(
            id: id, owner: owner?.id, sealedKey: try master.seal(key, as: .fileKey, of: id),
            header: try DocumentStream(file: id, key: key).header)
    }

    func documentKey(of file: StoredFile) throws -> DocumentKey {
        try DocumentKey(
            file: file.id, size: file.size, digest: digest(of: file),
            key: master.open(file.sealedKey, as: .fileKey, of: file.id))
    }

    private func digest(of file: StoredFile) throws -> Bytes {
        try file.sealedDigest.isEmpty
            ? PieceHash.empty : master.open(file.sealedDigest, as: .fileDigest, of: file.id).revealed()
    }

    private func wholeFile(_ id: String) throws -> StoredFile {
        guard id.allSatisfy(\.isHexDigit), let file = try tables.documents.file(id), file.isWhole else {
            throw Failure(.notFound, "The document's content is no longer kept.", hint: "Put it again.")
        }
        return file
    }
}
