import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol

/// A record's next version, before it is sealed. Sealing needs no database, so it can go on on any core.
struct NewVersion: Sendable {
    let identity: ObjectVersion
    let path: RecordPath
    let tag: Bytes
    /// Nil removes the record.
    let content: Content?
    let provenance: Provenance?

    /// In locked memory, where the shortest value takes 64 bytes.
    var size: Int { content?.fields.reduce(0) { $0 + max(64, $1.value.count) } ?? 0 }

    func sealed(at now: Int64, under master: MasterKey) throws -> StoredObject {
        let id = identity.id
        var object = StoredObject(id: id, version: identity.version, updated: now, content: nil)
        object.content = try content.map { try seal($0, as: object, under: master) }
        object.sealedProvenance = try provenance.map {
            try master.seal(SecretBytes(copying: JSON.encode($0)), as: .provenance, of: id)
        }
        if content == nil {
            object.sealedLastName = try master.seal(SecretBytes(copying: path.text.utf8), as: .lastName, of: id)
        }
        return object
    }

    private func seal(_ content: Content, as object: StoredObject, under master: MasterKey) throws
        -> StoredObject.Content
    {
        let document: Manifest.Document? =
            switch content {
            case .fields: nil
            case .document(let key, let hash): .init(file: key.file, size: key.size, hash: Blob(hash))
            case .digest:
                throw Failure.invalid("\(path.text.quoted) was changed meanwhile.", hint: "Run the command again.")
            }
        let key = Random.key()
        let record = try RecordCipher(key: key, of: identity).seal(path, fields: content.fields)
        let body = record.bytes
        return .init(
            sealedKey: try master.seal(key, as: .recordKey, of: object.keySubject), hash: Hashing.sha256(body),
            sealedName: Bytes(record.name), document: document, body: body)
    }
}
