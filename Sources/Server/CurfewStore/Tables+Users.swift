import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewSQLite

/// What a user signs in with. Each part is nil until it is set, and after a reset.
package struct Credentials: Sendable {
    package var passwordHash: Bytes?
    package var sealedTotpSecret: Bytes?
    /// The last time step whose code was used.
    package var totpStep: Int64 = 0

    package init() {}
}

extension Tables {
    static let userColumns = "u.id, u.name, u.status, u.policy, u.password_epoch, u.stamp"

    static func user(from row: inout Row) throws -> User {
        User(
            id: row.integer(), name: row.text(), status: try row.choice(), policy: row.text(),
            passwordEpoch: row.integer(), stamp: row.integer())
    }

    /// The newest user of that name, as a revoked user's name can be given out again.
    package func user(named name: String) throws -> User? {
        let sql = "SELECT \(Self.userColumns) FROM users u WHERE folded = ? ORDER BY id DESC"
        return try database.first(sql, name.folded, read: Self.user)
    }

    package func user(id: Int64) throws -> User? {
        try database.first("SELECT \(Self.userColumns) FROM users u WHERE id = ?", id, read: Self.user)
    }

    package func users(after id: Int64, limit: Int) throws -> [User] {
        let sql = "SELECT \(Self.userColumns) FROM users u WHERE id > ? ORDER BY id LIMIT ?"
        return try database.all(sql, id, limit, read: Self.user)
    }

    package func addUser(named name: String, policy: String) throws {
        try database.run(
            """
            INSERT INTO users (name, folded, status, policy, password_epoch, stamp)
            VALUES (?, ?, 'active', ?, 1, random())
            """, name, name.folded, policy)
    }

    /// Stores the user, and tells their devices.
    package func save(_ user: User) throws {
        try database.run(
            "UPDATE users SET status = ?, policy = ?, password_epoch = ? WHERE id = ?", user.status.rawValue,
            user.policy, user.passwordEpoch, user.id)
        try notifyDevices(of: user)
    }

    package func notifyDevices(of user: User) throws { try touch("?", user.id) }

    package func credentials(of user: User) throws -> Credentials {
        try database.first("SELECT password_hash, totp_secret, totp_step FROM users WHERE id = ?", user.id) { row in
            var found = Credentials()
            (found.passwordHash, found.sealedTotpSecret) = (row.optionalBytes(), row.optionalBytes())
            found.totpStep = row.integer()
            return found
        } ?? Credentials()
    }

    package func save(_ credentials: Credentials, of user: User) throws {
        try database.run(
            "UPDATE users SET password_hash = ?, totp_secret = ?, totp_step = ? WHERE id = ?", credentials.passwordHash,
            credentials.sealedTotpSecret, credentials.totpStep, user.id)
    }

    package func groups(of user: User) throws -> [String] {
        try database.all("SELECT name FROM memberships WHERE user = ? ORDER BY folded", user.id) { $0.text() }
    }

    package func save(groups: [String], of user: User) throws {
        try database.run("DELETE FROM memberships WHERE user = ?", user.id)
        for group in groups {
            try database.run("INSERT OR IGNORE INTO memberships VALUES (?, ?, ?)", user.id, group.folded, group)
        }
        try notifyDevices(of: user)
    }

    package func hasMembers(group: String) throws -> Bool {
        try database.first("SELECT 1 FROM memberships WHERE folded = ?", group.folded) { _ in true } ?? false
    }

    /// How many users and devices that are not revoked have the policy.
    package func holders(ofPolicy name: String, at now: Int64) throws -> Int {
        try database.first(
            """
            SELECT (SELECT count(*) FROM users WHERE policy = ?1 AND status != 'revoked') + (
                SELECT count(*) FROM enrolments e JOIN users u ON u.id = e.user
                WHERE exception = ?1 AND coalesce(exception_ends > ?2, 1) AND 'revoked' NOT IN (e.status, u.status))
            """, name, now
        ) { Int($0.integer()) } ?? 0
    }
}
