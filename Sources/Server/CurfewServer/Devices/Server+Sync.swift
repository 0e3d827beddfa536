import CurfewAuthority
import CurfewCore
import CurfewEnvelope
import CurfewProtocol
import CurfewStore
import CurfewSystem

extension Server {
    static let leaseNeeded = Failure(
        .forbidden, "The server sends no data without a current lease.", hint: "Run: curfew checkin")

    func vaultKey(of enrolment: Enrolment, _ tables: Tables) throws -> VaultKey {
        VaultKey(
            try master.open(tables.sealedVaultKey(of: enrolment), as: .vaultKey, of: enrolment.id),
            enrolment: enrolment.id)
    }

    /// One page of changes. Only the record keys are encrypted for this device; the records go out as stored.
    func sync(_ call: Call) throws -> SignedReply {
        guard let (id, verified) = try authenticate(call.message(), as: SyncRequest.self) else {
            throw Self.unknownDevice
        }
        let request = verified.payload
        let (manifest, bodies) = try store.read { tables in
            guard let enrolment = try tables.enrolment(id, unfinished: true), enrolment.status == .active,
                try authority(tables, call).maySync(enrolment, leaseId: request.permit)
                    || openSignIn(of: enrolment, token: request.permit, tables) != nil
            else { throw Self.leaseNeeded }
            return try page(for: request, of: enrolment, tables)
        }
        return try identity.reply(manifest, known: call.keySet, objects: bodies)
    }

    private func page(for request: SyncRequest, of enrolment: Enrolment, _ tables: Tables) throws -> (Manifest, [Blob])
    {
        let vaultKey = try vaultKey(of: enrolment, tables)
        let collections = try tables.collections(sharedWith: enrolment.user)
        var manifest = Manifest(
            enrolment: enrolment.id, nonce: request.nonce, time: Clocks.wallSeconds,
            stamp: try tables.policies().stamp(for: enrolment.user),
            collections: collections.map { .init(id: $0.id, digest: Blob($0.digest)) }, entries: [], more: false)
        var (bodies, size) = ([Blob](), 0)
        for collection in collections where !manifest.more {
            try tables.changes(in: collection, since: request.cursors[collection.id] ?? 0, withBodies: true) { object in
                manifest.more = manifest.entries.count == Limits.objectsInPage || size >= Limits.page
                guard !manifest.more else { return false }
                let content = try object.content.map { content in
                    let key = try master.key(of: object, content)
                    let path = try SealedRecord.path(content.sealedName, of: object.identity, key: key)
                    bodies.append(Blob(content.body))
                    size += content.body.count
                    return Manifest.Content(
                        hash: Blob(content.hash), key: Blob(try vaultKey.wrap(key, of: object.identity)),
                        tag: Blob(try vaultKey.tag(for: path)))
                }
                manifest.entries.append(
                    .init(id: object.id, collection: collection.id, version: object.version, content: content))
                return true
            }
        }
        return (manifest, bodies)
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
