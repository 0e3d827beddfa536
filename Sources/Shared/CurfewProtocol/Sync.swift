import CurfewCore
import CurfewCrypto

package struct SyncRequest: Message {
    package static let type = "curfew-sync"

    package var nonce: String
    /// The id of the device's lease, or the token of its sign-in.
    package var permit: String
    /// For each collection id, the last change that the device has.
    package var cursors: [String: Int64]
    /// The last era to which the device has given back its user's own records. One of 0.1.0 cannot, and has none.
    package var era: Int64?
    /// About how many bytes of records it wants. A page has at least one.
    package var limit: Int?
    /// As `cursors`, for what can be read. What was removed up to there is gone from the device.
    package var published: [String: Int64]?
    /// Asks for a packed reply.
    package var packed: Bool?

    package init(nonce: String, permit: String, cursors: [String: Int64]) {
        (self.nonce, self.permit, self.cursors) = (nonce, permit, cursors)
    }
}

/// One page of changes. The ciphertext travels beside it, in the order of the entries that have `content`.
package struct Manifest: Message {
    package static let type = "curfew-manifest"
    /// Ends the stamp and the collections' ids while a device gets only names, so that it keeps the two kinds apart.
    package static let namesOnly = "~"
    /// What an entry counts for in a page's size, beside its body.
    package static let entrySize = 256

    /// A manifest's id for a part of a collection starts with that collection's, and then has a dot.
    package static func collection(behind id: String) -> String { String(id.prefix { $0 != "." && $0 != "~" }) }

    package struct Collection: Codable, Equatable, Sendable {
        package var id: String
        package var digest: Blob
        /// The version of its last change.
        package var revision: Int64

        package init(id: String, digest: Blob, revision: Int64) {
            (self.id, self.digest, self.revision) = (id, digest, revision)
        }
    }

    package struct Document: Codable, Equatable, Sendable {
        package var file: String
        /// Of the plaintext.
        package var size: Int
        /// The `PieceHash` of the stream.
        package var hash: Blob

        package init(file: String, size: Int, hash: Blob) { (self.file, self.size, self.hash) = (file, size, hash) }
    }

    package struct Content: Codable, Equatable, Sendable {
        package var hash: Blob
        /// The record's key under this enrolment's vault key.
        package var key: Blob
        /// What the device finds the record by.
        package var tag: Blob
        package var document: Document?
        /// Set if only the name is sent: the hash of the whole record, which the collection's digest has.
        package var withheld: Blob?
        /// Of a login: its three fields under this enrolment's fill key.
        package var login: Blob?

        package init(hash: Blob, key: Blob, tag: Blob, document: Document?) {
            (self.hash, self.key, self.tag, self.document) = (hash, key, tag, document)
        }
    }

    package struct Entry: Codable, Equatable, Sendable {
        package var id: String
        package var collection: String
        package var version: Int64
        /// Nil for a record that was removed.
        package var content: Content?

        package init(id: String, collection: String, version: Int64, content: Content?) {
            (self.id, self.collection, self.version, self.content) = (id, collection, version, content)
        }
    }

    package var enrolment: String
    package var nonce: String
    package var time: Int64
    package var stamp: String
    /// Every collection that the device may hold.
    package var collections: [Collection]
    package var entries: [Entry]
    /// The hash of the entries, if they travel packed.
    package var table: Blob?
    package var more: Bool
    /// On the last page: the sealed `Rights`, and a mark that changes with the user's edits that are waiting.
    package var rights: Blob?
    package var waiting: String?
    /// The server's, if that is later than the request's.
    package var era: Int64?

    package init(
        enrolment: String, nonce: String, time: Int64, stamp: String, collections: [Collection], entries: [Entry],
        more: Bool
    ) {
        (self.enrolment, self.nonce, self.time, self.stamp) = (enrolment, nonce, time, stamp)
        (self.collections, self.entries, self.more) = (collections, entries, more)
    }
}

/// The XOR of the ciphertext hashes in a collection. It shows a device that its copy has drifted, as after a
/// restore of the server. It is a consistency check; the manifest's signature is what authenticates.
package enum CollectionDigest {
    package static let empty = Bytes(repeating: 0, count: 32)

    /// Adds a hash that is not in the digest, or takes out one that is.
    package static func toggling(_ hash: Bytes?, in digest: Bytes) -> Bytes {
        zip(digest, hash ?? empty).map { $0 ^ $1 }
    }
}
