import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewSQLite

/// A sync in progress. It needs no vault key, so it works while locked. Each page is stored as it comes, out of
/// sight, so that a sync resumes; `publish` shows all of them at once.
package final class CacheUpdate {
    /// A collection as it will be.
    package struct Outcome {
        fileprivate let id: String
        fileprivate var digest = CollectionDigest.empty
        fileprivate var records: Int64 = 0
    }

    private static let addRecord = "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    private static let addIncoming = "INSERT OR REPLACE INTO incoming VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"

    let database: Database
    package let documents: DocumentFolder
    private(set) var isChanged = false
    private let revision: CacheRevision
    private let removals: Guarded<CacheRemoval.Shared>

    init(
        _ database: Database, documents: DocumentFolder, revision: CacheRevision,
        removals: Guarded<CacheRemoval.Shared>
    ) {
        self.database = database
        self.documents = documents
        self.revision = revision
        self.removals = removals
    }

    /// For just before a page is asked for, which will then have all removals so far.
    package func expectPage() { removals.withLock { $0.removedThrough = [:] } }

    /// Runs `body` with no removal beside it. Nil means that one has overtaken the page, so another is needed.
    package func unlessOvertaken<Value>(_ page: Verified<Manifest>, _ body: () throws -> Value) rethrows -> Value? {
        try removals.withLock { $0.hasOvertaken(page.payload) ? nil : try body() }
    }

    package func cursors() throws -> [String: Int64] {
        let rows = try ["collections", "arrivals"].flatMap {
            try database.all("SELECT id, cursor FROM \($0)") { ($0.text(), $0.integer()) }
        }
        return Dictionary(rows) { $1 }
    }

    /// Of what can be read.
    package func publishedCursors() throws -> [String: Int64] {
        let rows = try database.all("SELECT id, cursor FROM collections WHERE is_shown") { ($0.text(), $0.integer()) }
        return Dictionary(rows) { $1 }
    }

    /// Stores one page. Each body must be the one that the signed manifest lists. A collection that is no longer
    /// shared goes at once.
    package func add(_ verified: Verified<Manifest>, bodies: [Blob]) throws {
        let manifest = verified.payload
        let unshared = Set(try cursors().keys).subtracting(manifest.collections.map(\.id))
        let revisions = Dictionary(manifest.collections.map { ($0.id, $0.revision) }) { $1 }
        var bodies = bodies[...]
        var new: Set<String> = []
        try revision.change(database, losingCollection: !unshared.isEmpty) {
            for id in unshared {
                for table in ["collections", "arrivals"] { try database.run("DELETE FROM \(table) WHERE id = ?", id) }
            }
            let cursors = Dictionary(manifest.entries.map { ($0.collection, $0.version) }, uniquingKeysWith: max)
            for (id, cursor) in cursors { try noteArrival(of: id, through: cursor, at: revisions[id] ?? 0) }
            new = try Set(cursors.keys.filter(isNew))
            for entry in manifest.entries {
                let body = entry.content == nil ? nil : bodies.popFirst()?.bytes
                try add(entry, body: body, isNew: new.contains(entry.collection))
            }
            if !manifest.more {
                try database.run("INSERT OR REPLACE INTO rights VALUES (1, ?)", manifest.rights?.bytes)
            }
            return !unshared.isEmpty
        }
        if !new.isEmpty { revision.noteHiddenChange(in: database) }
        guard !unshared.isEmpty else { return }
        isChanged = true
        try removeUnwantedDocuments()
    }

    /// After the last page. Nil means that a collection differs from the server's, and is to be fetched from its start.
    package func reconcile(with verified: Verified<Manifest>) throws -> [Outcome]? {
        let collections = verified.payload.collections
        let outcomes = try collections.map { try outcome(of: $0.id) }
        let drifted = zip(outcomes, collections).filter { $0.digest != $1.digest.bytes }.map(\.0.id)
        if !drifted.isEmpty { try restart(drifted) }
        return drifted.isEmpty ? outcomes : nil
    }

    /// The documents that must be here before `publish`.
    package func missingDocuments() throws -> [Manifest.Document] {
        try removeUnwantedDocuments()
        return try documents.missing(among: wantedDocuments(orHeld: false))
    }

    package func publish(_ outcomes: [Outcome], as mark: Cache.Mark) throws {
        let arrivals = Dictionary(
            try database.all("SELECT id, cursor, is_fresh FROM arrivals") {
                ($0.text(), ($0.integer(), $0.integer() == 1))
            }
        ) { $1 }
        try revision.change(database) {
            for outcome in outcomes {
                if let (cursor, isFresh) = arrivals[outcome.id] {
                    try publish(outcome, cursor: cursor, isFresh: isFresh)
                }
            }
            try database.run("DELETE FROM incoming")
            try database.run("DELETE FROM arrivals")
            try database.run("INSERT OR REPLACE INTO mark VALUES (1, ?, ?)", mark.stamp, mark.time)
            return !arrivals.isEmpty
        }
        guard !arrivals.isEmpty else { return }
        isChanged = true
        try removeUnwantedDocuments()
    }

    /// It sets no stamp, as the cache may just have been found damaged and emptied.
    package func confirmMark(at time: Int64) throws { try database.run("UPDATE mark SET time = ?", time) }

    /// What the collections hold stays readable until the new copy is whole.
    func restart(_ collections: [String]) throws {
        try database.transaction {
            try database.run("UPDATE mark SET stamp = ''")
            for id in collections {
                try database.run("DELETE FROM arrivals WHERE id = ?", id)
                try database.run("DELETE FROM collections WHERE id = ? AND NOT is_shown", id)
                try database.run("INSERT INTO arrivals VALUES (?, 0, 1, 0)", id)
            }
        }
        revision.noteHiddenChange(in: database)
    }

    private func noteArrival(of id: String, through cursor: Int64, at revision: Int64) throws {
        try database.run(
            """
            INSERT INTO collections SELECT ?1, 0, ?2, 0, FALSE WHERE NOT EXISTS (SELECT 1 FROM arrivals WHERE id = ?1)
            ON CONFLICT DO NOTHING
            """, id, CollectionDigest.empty)
        try database.run(
            "INSERT INTO arrivals VALUES (?1, ?2, 0, ?3) ON CONFLICT (id) DO UPDATE SET cursor = ?2", id, cursor,
            revision)
    }

    private func isNew(_ collection: String) throws -> Bool {
        try database.first("SELECT 1 FROM collections WHERE id = ? AND NOT is_shown", collection) { _ in true } ?? false
    }

    private func add(_ entry: Manifest.Entry, body: Bytes?, isNew: Bool) throws {
        let (content, document) = (entry.content, entry.content?.document)
        guard body.map(Hashing.sha256) == content?.hash.bytes, document.map(DocumentFolder.isPlausible) ?? true else {
            throw Failure.notAsSigned
        }
        if isNew, content == nil {
            try database.run("DELETE FROM records WHERE id = ? AND collection = ?", entry.id, entry.collection)
            return
        }
        try database.run(
            isNew ? Self.addRecord : Self.addIncoming, entry.id, entry.collection,
            entry.version, content?.tag.bytes, content?.key.bytes, (content?.withheld ?? content?.hash)?.bytes,
            document?.file, document?.size,
            document?.hash.bytes, body.map { Bytes(try SealedRecord($0).name) }, body, content?.login?.bytes)
    }

    private func outcome(of id: String) throws -> Outcome {
        let held = """
            SELECT digest, records FROM collections
            WHERE id = ?1 AND is_shown AND id NOT IN (SELECT id FROM arrivals WHERE is_fresh)
            """
        let changes =
            try isNew(id)
            ? "SELECT NULL, hash FROM records WHERE collection = ?"
            : "SELECT r.hash, i.hash FROM incoming i LEFT JOIN records r USING (id) WHERE i.collection = ?"
        let before = try database.first(held, id) { Outcome(id: id, digest: $0.bytes(), records: $0.integer()) }
        var outcome = before ?? Outcome(id: id)
        try database.step(changes, [id]) { row in
            let (stored, new) = (row.optionalBytes(), row.optionalBytes())
            let old = before == nil ? nil : stored
            for hash in [old, new] where hash != nil {
                outcome.digest = CollectionDigest.toggling(hash, in: outcome.digest)
            }
            outcome.records += (new == nil ? 0 : 1) - (old == nil ? 0 : 1)
            return true
        }
        return outcome
    }

    private func publish(_ outcome: Outcome, cursor: Int64, isFresh: Bool) throws {
        if isFresh { try database.run("DELETE FROM collections WHERE id = ?", outcome.id) }
        try database.run(
            """
            INSERT INTO collections VALUES (?1, ?2, ?3, ?4, TRUE)
            ON CONFLICT (id) DO UPDATE SET cursor = ?2, digest = ?3, records = ?4, is_shown = TRUE
            """, outcome.id, cursor, outcome.digest, outcome.records)
        try database.run("DELETE FROM records WHERE id IN (SELECT id FROM incoming WHERE collection = ?)", outcome.id)
        try database.run(
            "INSERT INTO records SELECT * FROM incoming WHERE collection = ? AND hash IS NOT NULL", outcome.id)
    }

    private func removeUnwantedDocuments() throws {
        let wanted = Set(try wantedDocuments(orHeld: true).map(\.file))
        try documents.remove { !wanted.contains($0) }
    }

    /// Those of the state that is arriving, and with `orHeld` those of the state before it too.
    private func wantedDocuments(orHeld: Bool) throws -> [Manifest.Document] {
        try database.all(
            """
            SELECT file, size, file_hash FROM incoming WHERE file IS NOT NULL
            UNION ALL SELECT file, size, file_hash FROM records WHERE file IS NOT NULL AND (
                ? OR id NOT IN (SELECT id FROM incoming) AND collection NOT IN (SELECT id FROM arrivals WHERE is_fresh))
            """, orHeld ? 1 : 0
        ) { Manifest.Document(file: $0.text(), size: Int($0.integer()), hash: Blob($0.bytes())) }
        .filter(DocumentFolder.isPlausible)
    }
}
