import CurfewAuthority
import CurfewCore
import CurfewProtocol
import CurfewSQLite

/// Where the database is in its history, and what it must assume once it has gone back.
struct HistoryQueries: Queries {
    let tables: Tables

    private static let currentEra = "(SELECT coalesce(max(era), 0) FROM eras)"
    private static let markColumn = "substr(entry, 2, \(JournalQueries.markSize))"

    func position() throws -> Position {
        try database.first("SELECT \(Self.currentEra), seq, \(Self.markColumn) FROM journal ORDER BY seq DESC LIMIT 1")
        {
            Position(era: $0.integer(), seq: $0.integer(), mark: $0.bytes().hex)
        } ?? Position(era: 0, seq: 0, mark: "")
    }

    func hasLost(_ position: Position) throws -> Bool {
        let sql = """
            SELECT \(Self.currentEra), coalesce((SELECT \(Self.markColumn) FROM journal WHERE seq = ?1),
                (SELECT \(Self.markColumn) FROM journal_marks WHERE seq = ?1))
            """
        return try database.first(sql, position.seq) {
            position.isLost(inEra: $0.integer(), whereMarkIs: $0.optionalBytes()?.hex)
        } ?? true
    }

    /// Makes every device sign in. With an `era`, which must be later than any before, nobody can until they are
    /// confirmed.
    func doubtEveryone(era: Int64?) throws {
        try applyDoubt(era: era)
        try tables.journal.add(.doubt, [era])
    }

    func applyDoubt(era: Int64?) throws {
        try database.run(
            """
            UPDATE enrolments SET revision = revision + 1, owes_signin = 1, flags = flags || ',' || ?
            WHERE standing != 'revoked' AND owes_signin = 0
            """, Flag.restored.rawValue)
        guard let era else { return }
        try database.run("INSERT INTO eras VALUES (?)", era)
        try database.run("UPDATE users SET is_confirmed = 0 WHERE status != 'revoked'")
        try database.run(
            "INSERT INTO kept_revisions SELECT id, ?, revision FROM collections WHERE owner IS NOT NULL", era)
    }

    /// How far a user's own collection went in the history that the server shares with a device of that era.
    func keptRevision(of collection: StoredCollection, since era: Int64) throws -> Int64 {
        let sql = "SELECT min(revision) FROM kept_revisions WHERE collection = ? AND era > ?"
        return try database.first(sql, collection.id, era) { $0.integer() } ?? 0
    }

    /// The active users who wait to be confirmed.
    func unconfirmedUserCount() throws -> Int {
        try database.first("SELECT count(*) FROM users WHERE is_confirmed = 0 AND status = 'active'") {
            Int($0.integer())
        } ?? 0
    }

    /// Leases may have been issued that the database does not know of, so no "ends by" is earlier than a new one's end.
    func assumeLeasesIssued(at now: Int64, to user: Int64? = nil) throws {
        for (name, policy) in try tables.policies.current().book.resolveAll() {
            let longest = policy.terms.maxOfflineSeconds
            try database.run(
                """
                UPDATE enrolments SET revision = revision + 1, ends_by = ?1,
                    longest_lease = CASE WHEN longest_lease < ?4 THEN ?4 ELSE longest_lease END
                WHERE ends_by < ?1 AND acknowledged_status IS DISTINCT FROM 'revoked'
                AND \(user == nil ? "?3 IS NULL" : "user = ?3")
                AND (exception = ?2 OR (SELECT policy FROM users WHERE id = enrolments.user) = ?2)
                """, longest.map { now + 1 + $0 } ?? .max, name, user, longest ?? 0)
            try assumeTerms(of: policy, named: name, at: now, for: user)
        }
    }

    /// Such a lease may have allowed more restarts, or given a chip an approval without an end. An exception that
    /// ended before the last check-in on record has given none since.
    private func assumeTerms(of policy: Policy, named name: String, at now: Int64, for user: Int64?) throws {
        let bindsChip = policy.hardwareLease && policy.terms.maxOfflineSeconds != nil
        try database.run(
            """
            UPDATE enrolments SET revision = revision + 1, is_chip_bound = is_chip_bound * ?5,
                newest_restarts = CASE WHEN newest_restarts < ?1 THEN ?1 ELSE newest_restarts END,
                most_restarts = CASE WHEN most_restarts < ?1 THEN ?1 ELSE most_restarts END
            WHERE (newest_restarts < ?1 OR is_chip_bound > ?5) AND acknowledged_status IS DISTINCT FROM 'revoked'
            AND \(user == nil ? "?3 IS NULL" : "user = ?3")
            AND (exception = ?2 AND (exception_ends IS NULL OR exception_ends > coalesce(last_checked, 0))
                OR (exception IS NULL OR exception_ends <= ?4)
                    AND (SELECT policy FROM users WHERE id = enrolments.user) = ?2)
            """, policy.terms.maxOfflineBoots ?? .max, name, user, now, bindsChip ? 1 : 0)
    }

    /// Codes by phone are in the journal. Where that is lost, any lease may have been lengthened.
    func assumeCodesGiven() throws {
        for (name, policy) in try tables.policies.current().book.resolveAll() {
            try database.run(
                """
                UPDATE enrolments SET revision = revision + 1, ends_by = ends_by + ?1, longest_lease = longest_lease + ?1
                WHERE ends_by < ?3 AND acknowledged_status IS DISTINCT FROM 'revoked'
                AND (exception = ?2 OR (SELECT policy FROM users WHERE id = enrolments.user) = ?2)
                """, policy.extensionDays * 86_400, name, Int64.max)
        }
    }

    /// After a clock that was behind, any lease or code that a device has had may be as new as this moment.
    func assumeLongestLeasesIssued(at now: Int64) throws {
        try database.run(
            """
            UPDATE enrolments SET revision = revision + 1, ends_by = ?1 + longest_lease
            WHERE ends_by < ?1 + longest_lease AND acknowledged_status IS DISTINCT FROM 'revoked'
            """, now + 1)
    }

    /// Invites and sessions may have been used or withdrawn since the copy was made, and mail sent.
    func forgetWhatIsPending() throws {
        for table in ["mail", "invites", "sessions"] { try database.run("DELETE FROM \(table)") }
        try tables.signIns.expireAll()
        try database.run("UPDATE users SET stamp = ?", UserQueries.newStamp)
        try tables.enrolments.updateStanding(where: "number > ?", 0)
        tables.news.isForEveryone = true
    }

    func mark(of enrolment: String) throws -> CheckInMark? {
        try database.first("SELECT revision FROM enrolments WHERE id = ? AND signed_in IS NOT NULL", enrolment) {
            CheckInMark(enrolment: enrolment, revision: $0.integer())
        }
    }

    func hasLost(_ mark: CheckInMark?) throws -> Bool {
        guard let mark else { return false }
        return try self.mark(of: mark.enrolment)?.revision ?? -1 < mark.revision
    }
}
