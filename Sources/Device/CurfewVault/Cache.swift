// CurfewVault is what a device stores: records in `Cache`, documents, the `Wrapper` of each factor, and audit events. It
// knows the formats, and leaves it to the gate who may read them.
import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewGate
import CurfewPorts
import CurfewProtocol
import CurfewSQLite

/// One enrolment's records, as the server sealed them. Reads, removals and a sync each have a connection, so none
/// waits for another.
package final class Cache: Sendable {
    /// What the last whole sync brought.
    package struct Mark: Equatable, Sendable {
        package var stamp: String
        package var time: Int64

        package init(stamp: String, time: Int64) {
            self.stamp = stamp
            self.time = time
        }
    }

    package struct Item: Sendable {
        package let path: RecordPath
        /// Of a document.
        package let size: Int?
        /// The fields in which a search found something.
        package var fields: [String]?
        package var title: String?
        package var isUnsent = false
    }

    /// Stores a revision where an old copy of the cache does not bring an old one back.
    package typealias RevisionRecorder = @Sendable (_ revision: Int64, _ lostCollection: Bool) -> Void

    /// The index belongs to an unlock, and ends with it.
    private struct Searched {
        weak var index: SearchIndex?
    }

    /// Leaves out a collection that is still arriving.
    static let published = "records WHERE (SELECT is_shown FROM collections c WHERE c.id = collection)"
    /// Also leaves out what `?1` lists between spaces.
    private static let shown = """
        \(published) AND (?1 = '' OR NOT (instr(?1, ' \(HiddenRecords.everything) ')
            OR instr(?1, ' ' || id || ' ') OR instr(?1, ' ' || collection || ' ')))
        """

    private let storage: any Storage
    private let folder: String
    private let path: String
    private let documents: DocumentFolder
    private let revision: CacheRevision
    /// The second is for searches, so that they hold up no other read.
    private let readers = [Guarded<Database?>(nil), Guarded<Database?>(nil)]
    private let writer = Guarded<Database?>(nil)
    private let removals = Guarded(CacheRemoval.Shared())
    private let hidden = Guarded("")
    private let searched = Guarded(Searched())
    private let condition = Guarded((isDamaged: false, lacksDocument: false, isClosed: false))

    /// A file that is older than `revision` counts as damaged.
    package init(folder: String, in storage: any Storage, revision: Int64, record: @escaping RevisionRecorder) {
        self.revision = CacheRevision(atLeast: revision, record: record) { [searched] database in
            searched.current.index?.dropChanged(in: database)
        }
        self.storage = storage
        self.folder = folder
        path = "\(folder)/cache.db"
        documents = DocumentFolder(path: "\(folder)/documents", storage: storage)
    }

    /// Nil until the first sync, and once damage has been seen.
    package func mark() -> Mark? {
        let found = try? read {
            try $0.first("SELECT stamp, time FROM mark") { Mark(stamp: $0.text(), time: $0.integer()) }
        }
        return condition.withLock { $0.isDamaged || $0.lacksDocument } ? nil : found
    }

    package func count() throws -> Int {
        let hidden = hidden.current
        let sql =
            hidden.isEmpty ? "sum(records) FROM collections WHERE is_shown AND ?1 = ''" : "count(*) FROM \(Self.shown)"
        return try read { try $0.first("SELECT \(sql)", hidden) { Int($0.integer()) } ?? 0 }
    }

    package func record(at path: RecordPath, key vaultKey: VaultKey) throws -> (id: String, fields: [OpenField])? {
        let sql = "SELECT id, version, key, body, id FROM \(Self.shown) AND tag = ?2"
        return try read { database in
            try database.first(sql, hidden.current, vaultKey.tag(for: path)) { row in
                let cipher = try Self.cipher(of: &row, vaultKey.recordKeys())
                let record = try SealedRecord(row.bytes())
                // The row's tag only finds it. The sealed name says which record it is.
                guard try cipher.path(record.name) == path else { throw SealedRecord.damaged }
                guard !record.isNameOnly else {
                    throw Failure(
                        .forbidden, "Only the name of this record is here.",
                        hint: "Connect to a network and run: curfew sync")
                }
                return (row.text(), try cipher.fields(of: record))
            }
        }
    }

    /// A document that turns out damaged is deleted, and fetched again by the next sync.
    package func reader(of document: DocumentKey) throws -> DocumentReader {
        guard let file = try documents.open(document.file) else {
            condition.withLock { $0.lacksDocument = true }
            throw Failure(
                .notFound, "This document has not been downloaded yet.",
                hint: "Connect to a network and run: curfew sync")
        }
        return try DocumentReader(file, key: document) { [self] in
            try? documents.remove(document.file)
            condition.withLock { $0.lacksDocument = true }
        }
    }

    /// By the record's tag.
    package func sizesOfMissingDocuments() throws -> [Bytes: Int64] {
        let wanted = try read {
            try $0.all("SELECT file, tag, size FROM \(Self.published) AND file IS NOT NULL") {
                (file: $0.text(), tag: $0.bytes(), size: $0.integer())
            }
        }
        let files = try documents.files()
        return Dictionary(wanted.filter { !files.contains($0.file) }.map { ($0.tag, $0.size) }) { $1 }
    }

    /// As of the last sync.
    package func rights(key vaultKey: VaultKey) throws -> Rights {
        try read { database in
            let sealed = try database.first("SELECT sealed FROM rights") { $0.optionalBytes() } ?? nil
            return sealed.flatMap { try? vaultKey.open(Rights.self, from: Blob($0), as: Rights.purpose) } ?? Rights()
        }
    }

    /// As the server counts it.
    package func usage(of collection: String) throws -> (records: Int, bytes: Int) {
        try read {
            try $0.first(
                "SELECT count(*), sum(coalesce(size, length(body))) FROM \(Self.published) AND collection = ?",
                collection
            ) {
                (Int($0.integer()), Int($0.integer()))
            } ?? (0, 0)
        }
    }

    /// Of one collection, or of all. `titles` has the field for each collection that has one.
    package func items(in collection: String? = nil, key vaultKey: VaultKey, titles: [String: String] = [:]) throws
        -> [Item]
    {
        let ids = try collection.map { try collections(key: vaultKey)[$0] ?? [] }
        let keys = try vaultKey.recordKeys()
        let sql = "SELECT id, version, key, name, size, \(titles.isEmpty ? "NULL" : "body") FROM \(Self.shown)"
        let hidden = hidden.current
        func open(_ row: inout Row) throws -> Item {
            let cipher = try Self.cipher(of: &row, keys)
            var item = Item(path: try cipher.path(row.bytes()[...]), size: row.optionalInteger().map(Int.init))
            if let field = titles[item.path.collection] {
                item.title = try cipher.title(field, in: SealedRecord(row.bytes()))
            }
            return item
        }
        return try read { database in
            try ids?.flatMap { try database.all(sql + " AND collection = ?2", hidden, $0, read: open) }
                ?? database.all(sql, hidden, read: open)
        }
    }

    /// The ids of each collection's parts, by its name. Only its records tell that.
    package func collections(key vaultKey: VaultKey) throws -> [String: [String]] {
        let keys = try vaultKey.recordKeys()
        let sql = "SELECT id, version, key, name FROM \(Self.shown) AND collection = ?2 LIMIT 1"
        return try read { database in
            var found: [String: [String]] = [:]
            for id in try database.all("SELECT id FROM collections", read: { $0.text() }) {
                let path = try database.first(sql, hidden.current, id) {
                    try Self.cipher(of: &$0, keys).path($0.bytes()[...])
                }
                if let path { found[path.collection, default: []].append(id) }
            }
            return found
        }
    }

    /// The first `limit` that lie under a record or, without `parent`, under none. Memory does not grow with the rest.
    package func items(
        in collection: String, under parent: RecordPath?, limit: Int, key vaultKey: VaultKey, title: String?
    ) throws -> [Item] {
        let ids = try collections(key: vaultKey)[collection] ?? []
        let keys = try vaultKey.recordKeys()
        let sql = "SELECT id, version, key, name, size, body FROM \(Self.shown) AND collection = ?2"
        var found: [Item] = []
        try read(on: readers[1]) { database in
            func exists(_ path: RecordPath) throws -> Bool {
                try database.first("SELECT 1 FROM \(Self.shown) AND tag = ?2", hidden.current, vaultKey.tag(for: path))
                { _ in true } != nil
            }
            for id in ids where found.count < limit {
                _ = try database.step(sql, [hidden.current, id]) { row in
                    let cipher = try Self.cipher(of: &row, keys)
                    let path = try cipher.path(row.bytes()[...])
                    guard try path.lies(under: parent, exists: exists) else { return true }
                    var item = Item(path: path, size: row.optionalInteger().map(Int.init))
                    item.title = try title.flatMap { try cipher.title($0, in: SealedRecord(row.bytes())) }
                    found.append(item)
                    return found.count < limit
                }
            }
        }
        return found
    }

    /// What `pick` makes of each login that it wants. Without `id`, all are decrypted in turn, as there is no index of
    /// sites.
    package func logins<Value>(id: String?, key: FillKey, pick: (_ id: String, Login) -> Value?) throws -> [Value] {
        let sql = "SELECT id, version, login FROM \(Self.shown) AND login IS NOT NULL"
        let hidden = hidden.current
        func open(_ row: inout Row) throws -> Value? {
            let object = ObjectVersion(id: row.text(), version: row.integer())
            return pick(object.id, try key.open(row.bytes(), of: object))
        }
        return try read(on: readers[1]) { database in
            try id.map { try database.all(sql + " AND id = ?2", hidden, $0, read: open) }
                ?? database.all(sql, hidden, read: open)
        }.compactMap { $0 }
    }

    /// Opens each record that the index proposes. The content of documents is left out.
    package func search(
        for text: String, withValues: Bool, key vaultKey: VaultKey, index: SearchIndex, titles: [String: String],
        limit: Int
    ) throws -> [Item] {
        var words = try SearchWords(text)
        let keys = try vaultKey.recordKeys()
        let sql = "SELECT id, version, key, body, size FROM \(Self.shown) AND rowid = ?2"
        let hidden = hidden.current
        var found: [Item] = []
        func match(_ row: inout Row) throws {
            let cipher = try Self.cipher(of: &row, keys)
            let record = try SealedRecord(row.bytes())
            let size = row.optionalInteger().map(Int.init)
            let hasValues = withValues && size == nil && !record.isNameOnly
            guard let fields = try cipher.match(&words, in: record, withValues: hasValues) else { return }
            let path = try cipher.path(record.name)
            let title = try titles[path.collection].flatMap { try cipher.title($0, in: record) }
            found.append(Item(path: path, size: size, fields: fields, title: title))
        }
        searched.withLock { $0.index = index }
        try read(on: readers[1]) { database in
            try index.propose(for: text, withValues: withValues, in: database, keys: keys) { row in
                _ = try database.first(sql, hidden, row, read: match)
                return found.count < limit
            }
        }
        return found
    }

    /// Returns whether anything changed. A cache that was found damaged is fetched anew.
    package func update(_ body: (CacheUpdate) throws -> Void) throws -> Bool {
        try writer.withLock { connection in
            do {
                return try update(&connection, body)
            } catch let failure as Failure where failure.code == .corrupt {
                try removals.withLock { removals in
                    try readers[0].withLock { first in
                        try readers[1].withLock { second in
                            connection = nil
                            removals.connection = nil
                            first = nil
                            second = nil
                            for suffix in ["", "-wal", "-shm"] { try storage.remove(path + suffix) }
                        }
                    }
                }
                return try update(&connection, body)
            }
        }
    }

    /// For each collection, the last change of what can be read, or else the last that what has arrived allows for.
    package func heldCursors() throws -> [String: Int64] {
        let rows = try read { database in
            try ["max(cursor, began) FROM arrivals", "cursor FROM collections WHERE is_shown"].flatMap {
                try database.all("SELECT id, \($0)") { ($0.text(), $0.integer()) }
            }
        }
        return Dictionary(rows) { $1 }
    }

    /// Returns whether anything changed. It does not wait for a sync's network, and no sync brings them back.
    package func remove(_ verified: Verified<Removals>) throws -> Bool {
        try removals.withLock { shared in
            shared.note(verified.payload)
            let database = try open(&shared.connection, create: false)
            return try CacheRemoval(database: database, documents: documents, revision: revision).apply(
                verified.payload)
        }
    }

    /// Gives some unused space back to the disk. False means that there is none to give now.
    package func shrink() throws -> Bool {
        let free = storage.freeSpace(in: folder)
        // A cache that cannot be read is the sync's to mend.
        guard
            (try? readers[0].withLock { try CacheSpace(of: open(&$0, create: false)) })?
                .isWorthShrinking(freeOnDisk: free) == true
        else { return false }
        try removals.withLock { shared in
            let database = try open(&shared.connection, create: false)
            try CacheSpace(of: database).shrink(database)
        }
        return true
    }

    /// Reads leave these out. It needs no write.
    package func hide(_ records: HiddenRecords?) {
        hidden.withLock { $0 = records.map { " \($0.ids.joined(separator: " ")) " } ?? "" }
    }

    /// Waits for a sync in progress. Nothing opens the files afterwards.
    package func close() {
        condition.withLock { $0.isClosed = true }
        for connection in [writer] + readers { connection.withLock { $0 = nil } }
        removals.withLock { $0.connection = nil }
    }

    static func cipher(of row: inout Row, _ keys: KeyWrapper) throws -> RecordCipher {
        let object = ObjectVersion(id: row.text(), version: row.integer())
        return try keys.unwrap(row.bytes(), of: object)
    }

    private func update(_ connection: inout Database?, _ body: (CacheUpdate) throws -> Void) throws -> Bool {
        let update = CacheUpdate(
            try open(&connection, create: true), documents: documents, revision: revision, removals: removals)
        try revision.announce(update.database)
        let seen = condition.current
        if seen.isDamaged || seen.lacksDocument {
            try update.restart(seen.isDamaged ? Array(update.cursors().keys) : [])
            condition.withLock { condition in
                condition.isDamaged = false
                condition.lacksDocument = false
            }
        }
        // What was removed or replaced must not live on in the WAL.
        defer { if update.isChanged { update.database.checkpoint() } }
        try update.database.withLargeCache { try body(update) }
        return update.isChanged
    }

    private func read<Value>(on reader: Guarded<Database?>? = nil, _ body: (Database) throws -> Value) throws -> Value {
        do {
            return try (reader ?? readers[0]).withLock { try body(open(&$0, create: false)) }
        } catch let failure as Failure where failure.code == .corrupt {
            condition.withLock { $0.isDamaged = true }
            throw failure == CacheRevision.outdated ? failure : SealedRecord.damaged
        }
    }

    private func open(_ connection: inout Database?, create: Bool) throws -> Database {
        guard !condition.current.isClosed else {
            throw Failure(.failed, "This device's data is being erased.", hint: "See why with: curfew status")
        }
        let database = try connection ?? connect(create: create)
        connection = database
        try revision.check(database)
        return database
    }

    private func connect(create: Bool) throws -> Database {
        let isNew = try !storage.exists(path)
        guard create || !isNew else { throw SealedRecord.damaged }
        let database = try storage.openDatabase(path)
        if isNew { try CacheSpace.rewrite(database) }
        try database.migrate(cacheSchema)
        if isNew { try revision.start(database) }
        return database
    }
}

extension Cache.Item {
    package init(_ path: RecordPath, _ values: [OpenField], titles: [String: String]) {
        self.init(path: path, size: DocumentKey(values)?.size, title: titles[path.collection].flatMap(values.title))
    }
}
