import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewSystem

/// Joins the records that a device gives back to its user's own collection. Nothing that was saved is lost: where both
/// histories changed a record, the device's goes beside the server's.
struct OwnRecordMerge {
    private let records: RecordStore
    private let request: RecordReturn
    private(set) var reply: ReturnTaken
    private(set) var stored = 0

    init(records: RecordStore, request: RecordReturn) {
        self.records = records
        self.request = request
        reply = ReturnTaken(nonce: request.nonce)
    }

    /// A record that does not open is passed over, or it would hold up the device's syncs for good.
    mutating func run(keys: KeyWrapper) throws {
        for record in request.records {
            let identity = ObjectVersion(id: record.id, version: record.version)
            guard let cipher = try? keys.unwrap(record.key.bytes, of: identity),
                let sealed = try? SealedRecord(record.body.bytes), let path = try? cipher.path(sealed.name),
                path.collection == Names.own
            else { continue }
            if sealed.isNameOnly {
                reply.wanted.append(record.id)
            } else if let fields = try? cipher.fields(of: sealed) {
                try merge(record, at: path, fields)
            }
        }
        // Both histories may have filled it.
        try records.requireRoom(times: 2)
    }

    private mutating func merge(_ record: RecordReturn.Record, at path: RecordPath, _ fields: [OpenField]) throws {
        let document = DocumentKey(fields)
        var content = try document.map { Content.digest($0.digest) } ?? Content(checking: fields)
        guard let place = try place(for: record, at: path, content) else { return }
        if let document {
            guard let piece = request.piece else { return reply.wanted.append(record.id) }
            guard
                let plaintext = try? document.open(piece.bytes.bytes, number: piece.number, header: piece.header.bytes)
            else { return }
            let file = try records.documents.receive(plaintext, number: piece.number, of: piece.upload)
            guard file.isWhole else {
                reply.upload = file.id
                return
            }
            content = try records.documents.content(ofUpload: file.id)
        }
        _ = try records.put(content, at: place)
        stored += 1
    }

    /// Nil if the server has it, or has what came after it.
    private func place(for record: RecordReturn.Record, at path: RecordPath, _ content: Content) throws -> RecordPath? {
        guard let collection = try records.collection(named: Names.own), let held = try object(at: path) else {
            return path
        }
        if (try? records.fields(of: held)).map(content.isSame) == true { return nil }
        let kept = try records.tables.history.keptRevision(of: collection, since: request.era)
        if held.id == record.id {
            if record.version <= kept, record.version < held.version { return nil }
            let isSameKind = held.content.map { ($0.document != nil) == content.isDocument } ?? true
            if held.version <= kept, held.version < record.version, isSameKind { return path }
        }
        // It is the same from every device that has this version.
        let beside = try path.beside(in: "restored", by: record.body.bytes)
        return try object(at: beside) == nil ? beside : nil
    }

    private func object(at path: RecordPath) throws -> StoredObject? {
        try records.tables.records.object(tag: records.tag(.recordTag, path.text))
    }
}
