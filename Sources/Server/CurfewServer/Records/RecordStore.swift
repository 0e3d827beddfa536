import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewSystem

/// The records and documents that the server keeps, inside one transaction.
struct RecordStore {
    /// How long an upload or an unfinished import is kept.
    static let patience: Int64 = 86_400

    let master: MasterKey
    let tables: Tables
    /// The user whose own collection this is about, if it is.
    var owner: User?
    /// Whose revisions it makes.
    var author = AuditLog.server

    var now: Int64 { tables.now }
    var documents: StoredDocuments { StoredDocuments(records: self) }

    func collection(named name: String) throws -> StoredCollection? {
        try tables.records.collection(tag: tag(.collectionTag, name))
    }

    /// A collection that is stored only by `add`.
    func newCollection(named name: String, id: String = Random.token()) throws -> StoredCollection {
        try Names.checkVisible(name, of: "collection")
        guard owner != nil || name != Names.own else {
            throw Failure.invalid(
                "The collection name \"me\" is reserved for each user's own.", hint: "Choose another.")
        }
        guard try owner != nil || tables.records.allCollections().count < Limits.collections else {
            throw Failure.invalid(
                "There can be at most \(Limits.collections) collections.", hint: "Use one that exists.")
        }
        return StoredCollection(
            id: id, sealedName: try master.seal(SecretBytes(copying: name.utf8), as: .collectionName, of: id))
    }

    func findOrMakeCollection(_ name: String, id: String = Random.token()) throws -> StoredCollection {
        if let found = try collection(named: name) { return found }
        let collection = try newCollection(named: name, id: id)
        try tables.records.add(collection, tag: tag(.collectionTag, name), owner: owner)
        if let owner { _ = try tables.shares.set(Grant(can: .read, assignedBy: nil), on: collection, for: owner) }
        return collection
    }

    func name(of collection: StoredCollection) throws -> String {
        String(
            decoding: try master.open(collection.sealedName, as: .collectionName, of: collection.id).revealed(),
            as: UTF8.self)
    }

    /// The folded field that lists show beside a name.
    func title(of collection: StoredCollection) throws -> String? {
        try collection.sealedTitle.map {
            String(decoding: try master.open($0, as: .title, of: collection.id).revealed(), as: UTF8.self)
        }
    }

    /// An empty one is none.
    func set(title field: String, of collection: StoredCollection) throws {
        guard try title(of: collection) ?? "" != field.folded else { return }
        if !field.isEmpty { try Names.check(field, of: "field") }
        let sealed = try master.seal(SecretBytes(copying: field.folded.utf8), as: .title, of: collection.id)
        try tables.records.save(sealedTitle: field.isEmpty ? nil : sealed, of: collection)
        try tables.shares.notifyAudience(of: collection, wholeOnly: false)
    }

    func path(of object: StoredObject, _ content: StoredObject.Content) throws -> RecordPath {
        try RecordCipher(key: master.key(of: object, content), of: object.identity).path(content.sealedName[...])
    }

    /// What it is called, or was when it was removed.
    func lastName(of object: StoredObject) throws -> String? {
        try object.content.map { try path(of: object, $0).text }
            ?? object.sealedLastName.map {
                String(decoding: try master.open($0, as: .lastName, of: object.id).revealed(), as: UTF8.self)
            }
    }

    /// For logs. The names in a user's own collection are not for administrators, so only the collection is given.
    func loggedName(of object: StoredObject) -> String? {
        (try? lastName(of: object)).map { $0.hasPrefix(Names.own + "/") ? Names.own : $0 }
    }

    func damage(to object: StoredObject) -> Failure {
        let name = loggedName(of: object).flatMap { $0 == Names.own ? nil : $0.quoted }
        return Failure(
            .corrupt, "The record \(name ?? object.id) is damaged in the database, so its collection cannot be synced.",
            hint: "Put it again or remove it, or restore a backup.")
    }

    func fields(of object: StoredObject?) throws -> [OpenField]? {
        guard let object, let content = object.content else { return nil }
        return try RecordCipher(key: master.key(of: object, content), of: object.identity).fields(
            of: SealedRecord(content.body))
    }

    /// No name starts with a slash, so no user's own records have the tag of any other.
    func tag(_ purpose: MasterKey.Purpose, _ name: String) throws -> Bytes {
        try master.tag(purpose, of: owner.map { "/\($0.id)/\(name)" } ?? name)
    }
}

extension StoredObject {
    var identity: ObjectVersion { ObjectVersion(id: id, version: version) }

    /// What its key is bound to under the master key.
    var keySubject: String { "\(id) \(version)" }
}

extension MasterKey {
    func key(of object: StoredObject, _ content: StoredObject.Content) throws -> SecretBytes {
        try open(content.sealedKey, as: .recordKey, of: object.keySubject)
    }
}
