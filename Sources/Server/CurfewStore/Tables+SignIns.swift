import CurfewAuthority
import CurfewCore
import CurfewSQLite

package struct StoredInvite: Sendable {
    package var id: String
    package var user: Int64
    package var expires: Int64
    /// The enrolment that it made. The invite lasts until that device shows that it has its first lease.
    package var enrolment: String?

    /// The enrolment whose named keys pass to the one that it makes.
    package var replaces: String?

    package init(id: String, user: Int64, expires: Int64, enrolment: String? = nil, replaces: String? = nil) {
        self.replaces = replaces
        (self.id, self.user, self.expires, self.enrolment) = (id, user, expires, enrolment)
    }
}

/// A sign-in whose credentials were right, and which the device has yet to finish.
package struct OpenSignIn: Sendable {
    package var tokenHash: Bytes
    package var expires: Int64
    package var passwordEpoch: Int64
    package var invite: String?

    package init(tokenHash: Bytes, expires: Int64, passwordEpoch: Int64, invite: String?) {
        (self.tokenHash, self.expires, self.passwordEpoch, self.invite) = (tokenHash, expires, passwordEpoch, invite)
    }
}

extension Tables {
    private func invite(where condition: String, _ value: any SQLValue, at now: Int64) throws -> StoredInvite? {
        let sql = "SELECT id, user, expires, enrolment, replaces FROM invites WHERE \(condition) AND expires > ?"
        return try database.first(sql + " ORDER BY expires DESC", value, now) {
            StoredInvite(
                id: $0.text(), user: $0.integer(), expires: $0.integer(), enrolment: $0.optionalText(),
                replaces: $0.optionalText())
        }
    }

    package func invite(hash: Bytes, at now: Int64) throws -> StoredInvite? {
        try invite(where: "hash = ?", hash, at: now)
    }

    package func invite(id: String, at now: Int64) throws -> StoredInvite? { try invite(where: "id = ?", id, at: now) }

    package func unusedInvite(of user: User, at now: Int64) throws -> StoredInvite? {
        try invite(where: "user = ? AND enrolment IS NULL", user.id, at: now)
    }

    package func unusedInviteEnds(of user: User, at now: Int64) throws -> [Int64] {
        try database.all(
            "SELECT expires FROM invites WHERE user = ? AND enrolment IS NULL AND expires > ? ORDER BY 1", user.id, now
        ) { $0.integer() }
    }

    package func add(_ invite: StoredInvite, hash: Bytes, at now: Int64) throws {
        try database.run("DELETE FROM invites WHERE user = ? AND expires <= ?", invite.user, now)
        try database.run(
            "INSERT INTO invites VALUES (?, ?, ?, ?, NULL, ?)", invite.id, hash, invite.user, invite.expires,
            invite.replaces)
    }

    package func bind(_ invite: StoredInvite, to enrolment: Enrolment) throws {
        try database.run("UPDATE invites SET enrolment = ? WHERE id = ?", enrolment.id, invite.id)
    }

    package func removeInvites(boundTo enrolment: Enrolment) throws {
        try database.run("DELETE FROM invites WHERE user = ? AND enrolment = ?", enrolment.user.id, enrolment.id)
    }

    package func removeInvites(of user: User) throws { try database.run("DELETE FROM invites WHERE user = ?", user.id) }

    package func openSignIn(of enrolment: Enrolment) throws -> OpenSignIn? {
        let sql = "SELECT token_hash, expires, password_epoch, invite FROM open_signins WHERE enrolment = ?"
        return try database.first(sql, enrolment.id) {
            OpenSignIn(
                tokenHash: $0.bytes(), expires: $0.integer(), passwordEpoch: $0.integer(), invite: $0.optionalText())
        }
    }

    package func save(_ signIn: OpenSignIn?, of enrolment: Enrolment) throws {
        try database.run("DELETE FROM open_signins WHERE enrolment = ?", enrolment.id)
        guard let signIn else { return }
        try database.run(
            "INSERT INTO open_signins VALUES (?, ?, ?, ?, ?)", enrolment.id, signIn.tokenHash, signIn.expires,
            signIn.passwordEpoch, signIn.invite)
    }

    /// Forgets abandoned sign-ins with the enrolments that they began, and old failures.
    func sweepSignIns(at now: Int64) throws {
        try database.run(
            """
            DELETE FROM enrolments
            WHERE id IN (SELECT enrolment FROM open_signins WHERE expires <= ?) AND signed_in IS NULL
            """, now)
        try database.run("DELETE FROM open_signins WHERE expires <= ?", now)
        try database.run("DELETE FROM throttles WHERE last < ?", now - SignInThrottle.memory)
    }

    package func throttle(for means: Bytes) throws -> SignInThrottle {
        try database.first("SELECT failures, last FROM throttles WHERE means = ?", means) {
            SignInThrottle(failures: $0.integer(), last: $0.integer())
        } ?? SignInThrottle()
    }

    package func save(_ throttle: SignInThrottle, for means: Bytes) throws {
        try database.run(
            "INSERT INTO throttles VALUES (?, ?, ?)" + orUpdate(["failures", "last"], by: "means"), means,
            throttle.failures, throttle.last)
    }
}
