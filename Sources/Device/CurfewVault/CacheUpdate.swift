import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewSQLite

/// A sync in progress. It needs no vault key, so it works while locked.
package final class CacheUpdate {
    let database: Database
    private(set) var isChanged = false

    init(_ database: Database) { self.database = database }

    package func cursors() throws -> [String: Int64] {
        Dictionary(try database.all("SELECT id, cursor FROM collections") { ($0.text(), $0.integer()) }) { $1 }
    }

    /// Stores one page. Each body must be the one that the signed manifest lists.
    package func apply(_ verified: Verified<Manifest>, bodies: [Blob]) throws {
        let manifest = verified.payload
        try keep(only: manifest.collections.map(\.id))
        var bodies = bodies[...]
        for entry in manifest.entries {
            let old = try database.first("SELECT hash FROM records WHERE id = ?", entry.id) { $0.bytes() }
            var digest = try digest(of: entry.collection)
            for hash in [old, entry.content?.hash.bytes] { digest = CollectionDigest.toggling(hash, in: digest) }
            try database.run(
                "INSERT INTO collections VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET cursor = ?2, digest = ?3",
                entry.collection, entry.version, digest)
            try database.run("DELETE FROM records WHERE id = ?", entry.id)
            isChanged = isChanged || old != entry.content?.hash.bytes
            guard let content = entry.content else { continue }
            guard let body = bodies.popFirst()?.bytes, Hashing.sha256(body) == content.hash.bytes else {
                throw Failure(
                    .untrusted, "A record arrived that is not the one the server signed for. Nothing was changed.",
                    hint: "Try another network. If this goes on, tell your administrator.")
            }
            try database.run(
                "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)", entry.id, entry.collection, entry.version,
                content.tag.bytes, content.key.bytes, content.hash.bytes, SealedRecord(body).name, body)
        }
    }

    /// After the last page. False means that a collection differed from the server's and was dropped, to be fetched
    /// again from its start.
    package func reconcile(with verified: Verified<Manifest>) throws -> Bool {
        let collections = verified.payload.collections
        let matching = try collections.filter { try digest(of: $0.id) == $0.digest.bytes }
        try keep(only: matching.map(\.id))
        return matching.count == collections.count
    }

    package func set(_ mark: Cache.Mark) throws {
        try database.run("INSERT OR REPLACE INTO mark VALUES (1, ?, ?)", mark.stamp, mark.time)
    }

    func keep(only collections: [String]) throws {
        for id in Set(try cursors().keys).subtracting(collections) {
            try database.run("DELETE FROM collections WHERE id = ?", id)
            isChanged = true
        }
    }

    private func digest(of collection: String) throws -> Bytes {
        try database.first("SELECT digest FROM collections WHERE id = ?", collection) { $0.bytes() }
            ?? CollectionDigest.empty
    }
}
