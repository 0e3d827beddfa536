import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewStore
import CurfewSystem

extension Administration {
    /// Replaces the whole record. The same fields again change nothing, and devices fetch nothing.
    func putRecord(_ request: RecordRequest) throws -> RecordChange {
        let path = try RecordPath(request.path)
        let fields = (request.fields ?? [:]).mapValues(\.bytes)
        try Self.check(fields)
        let collection = try findOrMakeCollection(path.collection)
        let tag = try master.tag(.recordTag, of: path.text)
        let old = try tables.object(tag: tag)
        let oldFields = try old.map(open) ?? [:]
        var change = try change(to: path, in: collection, changed: oldFields != fields)
        guard change.changed else { return change }
        var object = StoredObject(
            id: old?.id ?? Random.token(), version: collection.revision + 1, updated: now, content: nil)
        let key = Random.key()
        let record = try SealedRecord(path: path, fields: fields, as: object.identity, key: key)
        let body = record.bytes
        object.content = .init(
            sealedKey: try master.seal(key, as: .recordKey, of: object.keySubject), hash: Hashing.sha256(body),
            sealedName: record.name, body: body)
        try replace(old, with: object, tag: tag, in: collection)
        change.removedFields = oldFields.keys.filter { fields[$0] == nil }.sorted()
        return change
    }

    func removeRecord(_ request: RecordRequest) throws -> RecordChange {
        let path = try RecordPath(request.path)
        let collection = try collection(named: path.collection)
        let tag = try master.tag(.recordTag, of: path.text)
        guard let old = try tables.object(tag: tag), old.content != nil else {
            return try change(to: path, in: collection, changed: false)
        }
        let removed = StoredObject(id: old.id, version: collection.revision + 1, updated: now, content: nil)
        try replace(old, with: removed, tag: tag, in: collection)
        return try change(to: path, in: collection, changed: true)
    }

    func listRecords(_ listing: Listing) throws -> Page<RecordView> {
        let collection = try collection(named: Names.collection(listing.collection ?? ""))
        var page = Page<RecordView>(items: [], next: nil)
        try tables.changes(in: collection, since: listing.after.flatMap { Int64($0) } ?? 0, withBodies: false) {
            object in
            if let content = object.content {
                let path = try SealedRecord.path(
                    content.sealedName, of: object.identity, key: master.key(of: object, content))
                page.items.append(RecordView(path: path, updated: Timestamp(object.updated)))
            }
            if page.items.count == Limits.rowsInPage { page.next = String(object.version) }
            return page.next == nil
        }
        return page
    }

    private static func check(_ fields: [String: Bytes]) throws {
        guard (1...Limits.fieldsInRecord).contains(fields.count) else {
            throw Failure.invalid(
                "A record has 1 to \(Limits.fieldsInRecord) fields.", hint: "Give each as FIELD=VALUE.")
        }
        for name in fields.keys { try Names.check(name, of: "field") }
        guard fields.values.reduce(0, { $0 + $1.count }) <= Limits.record else { throw Failure.recordTooLarge }
    }

    private func open(_ object: StoredObject) throws -> [String: Bytes] {
        guard let content = object.content else { return [:] }
        let fields = try SealedRecord(content.body).open(as: object.identity, key: master.key(of: object, content))
        return Dictionary(fields.map { ($0.name, $0.value.revealed()) }) { $1 }
    }

    private func replace(_ old: StoredObject?, with new: StoredObject, tag: Bytes, in collection: StoredCollection)
        throws
    {
        var collection = collection
        collection.revision = new.version
        for object in [old, new] {
            collection.digest = CollectionDigest.toggling(object?.content?.hash, in: collection.digest)
        }
        try tables.save(new, tag: tag, in: collection)
    }

    private func change(to path: RecordPath, in collection: StoredCollection, changed: Bool) throws -> RecordChange {
        let (users, groups) = try tables.shares(of: collection)
        return RecordChange(path: path.text, changed: changed, shared: !(users + groups).isEmpty)
    }
}
