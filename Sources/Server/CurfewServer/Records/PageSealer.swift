import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewSystem

/// Makes stored records into a page for one device. Only record keys and logins are encrypted for it; the records go out as
/// stored. That needs no database, so it goes on on every core.
struct PageSealer: Sendable {
    struct Change: Sendable {
        /// As the device knows it.
        let collection: String
        let object: StoredObject
    }

    struct Sealed: Sendable {
        let entry: Manifest.Entry
        /// Nil for a removal.
        let body: Blob?

        var size: Int { Manifest.entrySize + (body?.bytes.count ?? 0) + 2 * (entry.content?.login?.bytes.count ?? 0) }
    }

    struct Damage: Error {
        let object: StoredObject
    }

    let master: MasterKey
    let vaultKey: VaultKey
    let namesOnly: Bool

    func seal(_ changes: [Change]) throws -> [Sealed] {
        let fillKey = try FillKey(vaultKey)
        return try changes.mapOnAllCores { some in
            let keys = try vaultKey.recordKeys()
            return try some.map { change in
                let object = change.object
                let sent = try object.content.map { try seal($0, of: object, keys, fillKey) }
                let entry = Manifest.Entry(
                    id: object.id, collection: change.collection, version: object.version, content: sent?.content)
                return Sealed(entry: entry, body: sent?.body)
            }
        }
    }

    private func seal(_ content: StoredObject.Content, of object: StoredObject, _ keys: KeyWrapper, _ fillKey: FillKey)
        throws -> (content: Manifest.Content, body: Blob)
    {
        guard namesOnly || Hashing.sha256(content.body) == content.hash else { throw Damage(object: object) }
        let key = try master.key(of: object, content)
        let cipher = try RecordCipher(key: key, of: object.identity)
        let body = namesOnly ? SealedRecord(nameOnly: content.sealedName).bytes : content.body
        var sent = Manifest.Content(
            hash: Blob(content.hash), key: Blob(try keys.wrap(key, of: object.identity)),
            tag: Blob(try vaultKey.tag(for: cipher.path(content.sealedName[...]))), document: content.document)
        if namesOnly {
            sent.withheld = sent.hash
            sent.hash = Blob(Hashing.sha256(body))
            sent.document = nil
        } else if let login = try cipher.login(in: SealedRecord(body)) {
            sent.login = Blob(try fillKey.seal(login, of: object.identity))
        }
        return (sent, Blob(body))
    }
}
