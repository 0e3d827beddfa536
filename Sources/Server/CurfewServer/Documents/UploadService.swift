import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol

/// Takes an administrator's documents. A piece is claimed in one short transaction and counted in another. The hashing, the
/// cipher and the disk come outside those, so several requests share the cores and no check-in waits for them.
struct UploadService: Sendable {
    /// A piece that is claimed, with what seals it.
    private struct Job: Sendable {
        let piece: Parcel.Piece
        let key: DocumentKey
        let header: Bytes
        let isNew: Bool

        func sealed(for folder: DocumentStore?) throws -> SealedPiece {
            // A database that was put back has forgotten its later claims, but the folder has not.
            if isNew, piece.file != nil, try folder?.hasBegun(piece.number, of: key.file) == true {
                throw Conflict(file: key.file)
            }
            let stream = try DocumentStream(file: key.file, key: key.key, header: header)
            return try SealedPiece(
                file: key.file, number: piece.number, bytes: stream.seal(slice: piece.bytes, number: piece.number))
        }
    }

    /// A piece's nonces may have sealed other content.
    private struct Conflict: Error {
        let file: String
    }

    let server: Server

    func take(upload: Upload, _ call: Call) async throws -> Uploaded {
        let piece = Parcel.Piece(file: upload.file, number: upload.number, bytes: upload.bytes.bytes)
        return try await Uploaded(file: store(Parcel(collection: upload.collection, pieces: [piece]), call).files[0])
    }

    func take(_ parcel: Parcel, _ call: Call) async throws -> ParcelTaken {
        // In JSON its pieces would be taken for empty ones.
        guard call.head.headers["content-type"] == Packing.contentType else {
            throw Failure.invalid("A parcel must be packed.", hint: "Send it as \(Packing.contentType).")
        }
        guard parcel.pieces.count <= Limits.piecesInParcel else {
            throw Failure.invalid("A parcel has at most \(Limits.piecesInParcel) pieces.", hint: "Send more parcels.")
        }
        return try await store(parcel, call)
    }

    private func store(_ parcel: Parcel, _ call: Call) async throws -> ParcelTaken {
        let leftovers = Leftovers(store: server.store)
        guard let folder = try await server.documentKeeper.folderForWriting(on: .documents) else {
            return try await leftovers.givingRoomBack { try await store(parcel, in: nil, call) }
        }
        do {
            return try await store(parcel, in: folder, call)
        } catch let failure as Failure where failure.code == .diskFull && failure.condition == nil {
            await leftovers.dropFeedsUploads()
            throw failure
        }
    }

    private func store(_ parcel: Parcel, in folder: DocumentStore?, _ call: Call) async throws -> ParcelTaken {
        let digests = try await WorkPool.documents.run {
            let more = (parcel.bytesLeft ?? 0).clamped(to: 0...1 << 60)
            if let folder { try RoomQueries.require(parcel.size, more: more, in: folder.room(), at: folder.path) }
            return parcel.pieces.map { Hashing.sha256(slice: $0.bytes) }
        }
        do {
            let jobs = try await server.store.write { tables in
                try claim(parcel, digests, by: Authorized(bearerOf: call, on: server, tables))
            }
            let (pieces, hashes) = try await WorkPool.documents.run {
                let pieces = try jobs.map { try $0.sealed(for: folder) }
                try folder?.store(pieces)
                return (pieces, pieces.map { Hashing.sha256($0.bytes) })
            }
            let outcome = try await server.store.write { try count(pieces, hashes, isInFolder: folder != nil, $0) }
            return try outcome.get()
        } catch let conflict as Conflict {
            try await server.store.write { try $0.documents.release(conflict.file) }
            throw Failure.invalid(
                "This piece was sent before with other content, so the upload is dropped.",
                hint: "Run the command again.")
        }
    }

    private func claim(_ parcel: Parcel, _ digests: [Bytes], by admin: Authorized<Feed>) throws -> [Job] {
        let tables = admin.tables
        let collection = try Names.collection(parcel.collection)
        try admin.principal.require(collection: collection)
        let documents = RecordStore(master: server.master, tables: tables).documents
        var jobs: [Job] = []
        for (piece, digest) in zip(parcel.pieces, digests) {
            var file = try piece.file.map(documents.upload) ?? documents.newFile()
            let earlier = try tables.claims.claim(on: piece.number, of: file.id)
            if let earlier {
                guard try Hashing.areEqual(self.digest(in: earlier, of: file), digest) else {
                    throw Conflict(file: file.id)
                }
            } else {
                try Self.check(piece, for: file)
                file.tag = try piece.size.map {
                    try documents.uploadTag(of: "\(collection)/\(piece.name ?? "")", size: $0)
                }
                try tables.documents.save(file, expires: tables.now + RecordStore.patience)
                let sealed = try server.master.seal(SecretBytes(copying: digest), as: .pieceDigest, of: file.id)
                try tables.claims.add(
                    Claim(size: piece.bytes.count, sealedDigest: sealed), on: piece.number, of: file.id)
            }
            jobs.append(
                Job(piece: piece, key: try documents.documentKey(of: file), header: file.header, isNew: earlier == nil))
        }
        return jobs
    }

    private static func check(_ piece: Parcel.Piece, for file: StoredFile) throws {
        let numbers = piece.file == nil ? 0...0 : file.pieces...file.pieces + Limits.piecesAhead
        guard !file.isWhole, numbers.contains(piece.number), piece.bytes.count <= Limits.piece else {
            throw StoredDocuments.misplacedPiece
        }
        guard piece.number * Limits.piece + piece.bytes.count <= Limits.document else { throw Failure.documentTooLarge }
    }

    /// Adds to each upload the pieces that now follow each other. If one was dropped meanwhile, what was written for it has to go.
    private func count(_ pieces: [SealedPiece], _ hashes: [Bytes], isInFolder: Bool, _ tables: Tables) throws -> Result<
        ParcelTaken, Failure
    > {
        let documents = RecordStore(master: server.master, tables: tables).documents
        for (piece, hash) in zip(pieces, hashes) {
            guard var file = try tables.documents.upload(piece.file, owner: nil, at: tables.now) else {
                try tables.pieces.discard(pieces.map(\.file))
                return .failure(StoredDocuments.unknownUpload)
            }
            if !isInFolder { try tables.pieces.add(piece) }
            try tables.claims.save(hash: hash, on: piece.number, of: file.id)
            while !file.isWhole, let next = try tables.claims.claim(on: file.pieces, of: file.id), let hash = next.hash
            {
                try documents.append(next.size, digest: digest(in: next, of: file), hash: hash, to: &file)
            }
            try tables.documents.save(file, expires: tables.now + RecordStore.patience)
        }
        return .success(ParcelTaken(files: pieces.map(\.file)))
    }

    private func digest(in claim: Claim, of file: StoredFile) throws -> Bytes {
        try server.master.open(claim.sealedDigest, as: .pieceDigest, of: file.id).revealed()
    }
}
