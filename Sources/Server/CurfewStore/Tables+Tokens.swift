import CurfewCore
import CurfewProtocol
import CurfewSQLite

package struct StoredToken: Sendable {
    package var hash: Bytes
    package var name: String
    package var role: Role
    package var sealedCollections: Bytes?
    package var expires: Int64?

    package init(hash: Bytes, name: String, role: Role, sealedCollections: Bytes?, expires: Int64?) {
        (self.hash, self.name, self.role, self.sealedCollections, self.expires) = (
            hash, name, role, sealedCollections, expires
        )
    }
}

/// A visit to the console, or the link that starts one.
package struct StoredSession: Sendable {
    package var token: Bytes?
    package var person: String?

    package init(token: Bytes? = nil, person: String? = nil) { (self.token, self.person) = (token, person) }
}

extension Tables {
    private static let tokens = "SELECT hash, name, role, collections, expires FROM tokens"

    private static func token(from row: inout Row) throws -> StoredToken {
        StoredToken(
            hash: row.bytes(), name: row.text(), role: try row.choice(), sealedCollections: row.optionalBytes(),
            expires: row.optionalInteger())
    }

    package func token(hash: Bytes) throws -> StoredToken? {
        try database.first(Self.tokens + " WHERE hash = ?", hash, read: Self.token)
    }

    package func allTokens() throws -> [StoredToken] {
        try database.all(Self.tokens + " ORDER BY name", read: Self.token)
    }

    package func add(_ token: StoredToken) throws {
        try database.run(
            "INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", token.hash, token.name, token.role.rawValue,
            token.sealedCollections, token.expires)
        try journal("tokens", "hash", token.hash)
    }

    package func remove(_ token: StoredToken) throws {
        try database.run("DELETE FROM tokens WHERE hash = ?", token.hash)
        try journal("tokens", "hash", token.hash)
    }

    package func add(_ session: StoredSession, hash: Bytes, isLink: Bool, seconds: Int64, at now: Int64) throws {
        try database.run("DELETE FROM sessions WHERE expires <= ?", now)
        try database.run(
            "INSERT INTO sessions VALUES (?, ?, ?, ?, ?)", hash, isLink ? 1 : 0, session.token, session.person,
            now + seconds)
    }

    package func session(hash: Bytes, isLink: Bool, at now: Int64) throws -> StoredSession? {
        try database.first(
            "SELECT token, person FROM sessions WHERE hash = ? AND is_link = ? AND expires > ?", hash, isLink ? 1 : 0,
            now
        ) {
            StoredSession(token: $0.optionalBytes(), person: $0.optionalText())
        }
    }

    package func removeSession(hash: Bytes) throws { try database.run("DELETE FROM sessions WHERE hash = ?", hash) }
}
