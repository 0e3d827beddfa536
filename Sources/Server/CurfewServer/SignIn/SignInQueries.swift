import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewSQLite

struct StoredInvite: Sendable {
    var id: String
    var user: Int64
    var expires: Int64
    /// The enrolment that it made. The invite lasts until that device shows that it has its first lease.
    var enrolment: String?

    /// The enrolment whose named keys pass to the one that it makes.
    var replaces: String?

    init(id: String, user: Int64, expires: Int64, enrolment: String? = nil, replaces: String? = nil) {
        self.replaces = replaces
        self.id = id
        self.user = user
        self.expires = expires
        self.enrolment = enrolment
    }
}

/// A sign-in whose credentials were right, and which the device has yet to finish.
struct OpenSignIn: Sendable {
    var tokenHash: Bytes
    var expires: Int64
    var passwordEpoch: Int64
    var invite: String?

}

struct SignInQueries: Queries {
    let tables: Tables

    private func invite(where condition: String, _ value: any SQLValue, at now: Int64) throws -> StoredInvite? {
        let sql = "SELECT id, user, expires, enrolment, replaces FROM invites WHERE \(condition) AND expires > ?"
        return try database.first("\(sql) ORDER BY expires DESC \(database.holding("invites"))", value, now) {
            StoredInvite(
                id: $0.text(), user: $0.integer(), expires: $0.integer(), enrolment: $0.optionalText(),
                replaces: $0.optionalText())
        }
    }

    func invite(hash: Bytes, at now: Int64) throws -> StoredInvite? {
        try invite(where: "hash = ?", hash, at: now)
    }

    func invite(id: String, at now: Int64) throws -> StoredInvite? { try invite(where: "id = ?", id, at: now) }

    func unusedInvite(of user: User, at now: Int64) throws -> StoredInvite? {
        try invite(where: "user = ? AND enrolment IS NULL", user.id, at: now)
    }

    func unusedInviteEnds(of user: User, at now: Int64) throws -> [Int64] {
        try database.all(
            "SELECT expires FROM invites WHERE user = ? AND enrolment IS NULL AND expires > ? ORDER BY 1", user.id, now
        ) { $0.integer() }
    }

    func add(_ invite: StoredInvite, hash: Bytes, at now: Int64) throws {
        try database.run("DELETE FROM invites WHERE user = ? AND expires <= ?", invite.user, now)
        try database.run(
            "INSERT INTO invites VALUES (?, ?, ?, ?, NULL, ?, ?, NULL)", invite.id, hash, invite.user, invite.expires,
            invite.replaces, now)
    }

    func bind(_ invite: StoredInvite, to enrolment: Enrolment) throws {
        try database.run("UPDATE invites SET enrolment = ? WHERE id = ?", enrolment.id, invite.id)
    }

    func removeInvites(boundTo enrolment: Enrolment) throws {
        try database.run("DELETE FROM invites WHERE user = ? AND enrolment = ?", enrolment.user.id, enrolment.id)
    }

    /// False if a writer holds one, which then stays.
    func removeUnheldInvites(boundTo enrolment: Enrolment) throws -> Bool {
        let isBound = "user = ? AND enrolment = ?"
        try database.run(
            "DELETE FROM invites WHERE \(database.unheld(isBound, in: "invites", by: "id", toRemove: true))",
            enrolment.user.id, enrolment.id)
        return try database.first("SELECT 1 FROM invites WHERE \(isBound)", enrolment.user.id, enrolment.id) { _ in true
        }
            == nil
    }

    func removeInvites(of user: User) throws { try database.run("DELETE FROM invites WHERE user = ?", user.id) }

    /// The one that this token may finish, if there is one.
    func openSignIn(of enrolment: Enrolment, token: String) throws -> OpenSignIn? {
        guard let open = try openSignIn(of: enrolment), tables.now < open.expires,
            Hashing.areEqual(open.tokenHash, Hashing.sha256(Bytes(token.utf8))),
            open.passwordEpoch == enrolment.user.passwordEpoch
        else { return nil }
        return open
    }

    private func openSignIn(of enrolment: Enrolment) throws -> OpenSignIn? {
        let sql = "SELECT token_hash, expires, password_epoch, invite FROM open_signins WHERE enrolment = ?"
        return try database.first(sql, enrolment.id) {
            OpenSignIn(
                tokenHash: $0.bytes(), expires: $0.integer(), passwordEpoch: $0.integer(), invite: $0.optionalText())
        }
    }

    func save(_ signIn: OpenSignIn?, of enrolment: Enrolment) throws {
        try database.run("DELETE FROM open_signins WHERE enrolment = ?", enrolment.id)
        guard let signIn else { return }
        try database.run(
            "INSERT INTO open_signins VALUES (?, ?, ?, ?, ?)", enrolment.id, signIn.tokenHash, signIn.expires,
            signIn.passwordEpoch, signIn.invite)
    }

    /// Their rows stay for `ExpiredSignIns`, which tells the audit log.
    func expireAll() throws { try database.run("UPDATE open_signins SET expires = 0") }

    /// The ids of their enrolments.
    func someExpired() throws -> [String] {
        try database.all("SELECT enrolment FROM open_signins WHERE expires <= ? LIMIT 100", tables.now) { $0.text() }
    }

    /// An enrolment that never counted goes with it.
    func forgetSignIn(on enrolment: String) throws {
        let abandoned = "FROM enrolments WHERE id = ? AND signed_in IS NULL"
        try database.run("DELETE FROM reminders WHERE number IN (SELECT number \(abandoned))", enrolment)
        try database.run("DELETE \(abandoned)", enrolment)
        try database.run("DELETE FROM open_signins WHERE enrolment = ?", enrolment)
    }

    func sweepThrottles(at now: Int64) throws {
        try database.run("DELETE FROM throttles WHERE last < ?", now - SignInThrottle.memory)
    }

    func throttle(for means: Bytes) throws -> SignInThrottle {
        try database.first("SELECT failures, last FROM throttles WHERE means = ?", means) {
            SignInThrottle(failures: $0.integer(), last: $0.integer())
        } ?? SignInThrottle()
    }

    func save(_ throttle: SignInThrottle, for means: Bytes) throws {
        try database.run(
            "INSERT INTO throttles VALUES (?, ?, ?)" + orUpdate(["failures", "last"], by: "means"), means,
            throttle.failures, throttle.last)
    }
}
