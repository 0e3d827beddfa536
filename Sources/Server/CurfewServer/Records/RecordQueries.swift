import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewSQLite

struct StoredCollection: Sendable {
    let id: String
    let sealedName: Bytes
    /// The newest version of any of its objects. Each change to one takes the next.
    var revision: Int64 = 0
    var digest = CollectionDigest.empty
    /// The number of its newest `StoredRevision`.
    var changes: Int64 = 0
    var sealedTitle: Bytes?
    var isOwn = false

    init(id: String, sealedName: Bytes) {
        self.id = id
        self.sealedName = sealedName
    }
}

struct StoredObject: Sendable {
    struct Content: Sendable {
        var sealedKey: Bytes
        var hash: Bytes
        var sealedName: Bytes
        var document: Manifest.Document?
        /// Empty in a listing.
        var body: Bytes
    }

    let id: String
    var version: Int64
    var updated: Int64
    /// Nil once removed. The row stays, so that devices hear of it.
    var content: Content?
    /// Once removed, its name under the master key, for the audit log.
    var sealedLastName: Bytes?
    var sealedProvenance: Bytes?

    init(id: String, version: Int64, updated: Int64, content: Content?) {
        self.id = id
        self.version = version
        self.updated = updated
        self.content = content
    }
}

struct RecordQueries: Queries {
    let tables: Tables

    private static let collections = "SELECT id, name, revision, digest, changes, title, owner FROM collections"
    static let objectColumns = "o.id, version, updated, o.key, o.hash, name, file, f.size, f.hash, provenance"
    static let objects = "objects o LEFT JOIN files f ON f.id = file"

    private static func collection(from row: inout Row) -> StoredCollection {
        var found = StoredCollection(id: row.text(), sealedName: row.bytes())
        found.revision = row.integer()
        found.digest = row.bytes()
        found.changes = row.integer()
        found.sealedTitle = row.optionalBytes()
        found.isOwn = row.optionalInteger() != nil
        return found
    }

    static func object(from row: inout Row) -> StoredObject {
        let id = row.text()
        let version = row.integer()
        let updated = row.integer()
        let key = row.optionalBytes()
        let hash = row.bytes()
        let name = row.bytes()
        let file = row.optionalText()
        let size = row.integer()
        let fileHash = row.bytes()
        let provenance = row.optionalBytes()
        let body = row.bytes()
        let document = file.map { Manifest.Document(file: $0, size: Int(size), hash: Blob(fileHash)) }
        let content = key.map {
            StoredObject.Content(sealedKey: $0, hash: hash, sealedName: name, document: document, body: body)
        }
        var object = StoredObject(id: id, version: version, updated: updated, content: content)
        if content == nil { object.sealedLastName = name }
        object.sealedProvenance = provenance
        return object
    }

    func collection(tag: Bytes) throws -> StoredCollection? {
        try database.first(Self.collections + " WHERE tag = ?", tag, read: Self.collection)
    }

    /// All but the users' own.
    func allCollections() throws -> [StoredCollection] {
        try database.all(Self.collections + " WHERE owner IS NULL", read: Self.collection)
    }

    func collections(sharedWith user: User) throws -> [StoredCollection] {
        try database.all(
            """
            \(Self.collections) WHERE id IN (
                SELECT collection FROM user_shares WHERE user = ?1
                UNION SELECT collection FROM group_shares JOIN memberships USING (folded) WHERE user = ?1)
            ORDER BY id
            """, user.id, read: Self.collection)
    }

    func add(_ collection: StoredCollection, tag: Bytes, owner: User?) throws {
        try database.run(
            "INSERT INTO collections (id, tag, name, revision, digest, owner) VALUES (?, ?, ?, ?, ?, ?)", collection.id,
            tag, collection.sealedName,
            collection.revision, collection.digest, owner?.id)
        try tables.recordJournal.add(RecordSpan(collection: collection.id, after: 0, through: 0))
    }

    func object(tag: Bytes) throws -> StoredObject? {
        try database.first(
            "SELECT \(Self.objectColumns), body FROM \(Self.objects) WHERE tag = ?", tag, read: Self.object)
    }

    func save(sealedTitle: Bytes?, of collection: StoredCollection) throws {
        try database.run("UPDATE collections SET title = ? WHERE id = ?", sealedTitle, collection.id)
        try tables.recordJournal.add(RecordSpan(collection: collection.id, after: 0, through: 0))
    }

    func object(id: String, withBody: Bool = false) throws -> StoredObject? {
        try database.first(
            "SELECT \(Self.objectColumns), \(withBody ? "body" : "NULL") FROM \(Self.objects) WHERE o.id = ?", id,
            read: Self.object)
    }

    func collection(id: String) throws -> StoredCollection? {
        try database.first(Self.collections + " WHERE id = ?", id, read: Self.collection)
    }

    /// Visits the objects changed since `version`, oldest first, while `visit` returns true. With `presentThrough`, it
    /// ends at that version and leaves out those that are removed.
    func changes(
        in collection: StoredCollection, since version: Int64, presentThrough end: Int64? = nil, withBodies: Bool,
        visit: (StoredObject) throws -> Bool
    ) throws {
        let sql = """
            SELECT \(Self.objectColumns), \(withBodies ? "body" : "NULL") FROM \(Self.objects)
            WHERE collection = ? AND version > ? AND version <= ? \(end == nil ? "" : "AND o.key IS NOT NULL")
            ORDER BY version LIMIT ?
            """
        // PostgreSQL sends all that is asked for, and a body can be large.
        let limit = withBodies ? 16 : 500
        var last = version
        while case let objects = try database.all(sql, collection.id, last, end ?? .max, limit, read: Self.object),
            let newest = objects.last, try objects.allSatisfy(visit)
        {
            last = newest.version
        }
    }

    /// Oldest first.
    func removals(in collection: String, since version: Int64, limit: Int) throws -> [(id: String, version: Int64)] {
        try database.all(
            "SELECT id, version FROM objects WHERE collection = ? AND version > ? AND key IS NULL ORDER BY version LIMIT ?",
            collection, version, limit
        ) { ($0.text(), $0.integer()) }
    }

    /// Notes how long each record that was removed after a version had been there.
    func endStays(in collection: String, after version: Int64) throws {
        try database.run(
            "INSERT INTO stays SELECT collection, id, since, version FROM objects WHERE collection = ? AND version > ? AND key IS NULL",
            collection, version)
    }

    /// Of those that are not removed.
    func ids(in collection: StoredCollection) throws -> [String] {
        try database.all("SELECT id FROM objects WHERE collection = ? AND key IS NOT NULL", collection.id) { $0.text() }
    }

    /// Without documents.
    func plainRecordCount(in collection: StoredCollection) throws -> Int {
        try database.first(
            "SELECT count(*) FROM objects WHERE collection = ? AND key IS NOT NULL AND file IS NULL", collection.id
        ) {
            Int($0.integer())
        } ?? 0
    }

    /// Without their bodies.
    func editedPlainRecords(in collection: StoredCollection) throws -> [StoredObject] {
        try database.all(
            """
            SELECT \(Self.objectColumns), NULL FROM \(Self.objects)
            WHERE collection = ? AND o.key IS NOT NULL AND file IS NULL AND provenance IS NOT NULL
            """, collection.id, read: Self.object)
    }

    func recordCount(in collection: StoredCollection) throws -> Int64 {
        try database.first("SELECT count(*) FROM objects WHERE collection = ? AND key IS NOT NULL", collection.id) {
            $0.integer()
        } ?? 0
    }
}
