import CurfewAuthority
import CurfewCore
import CurfewSQLite

struct StoredRenewals {
    /// For when they are committed.
    let answer: () -> Void
    /// Of one of them.
    let mark: CheckInMark?
    /// The enrolments that the journal must now be given.
    let unjournalled: [String]
}

struct RenewalQueries: Queries {
    let tables: Tables

    private static let selection =
        "SELECT number, revision, \(EnrolmentQueries.enrolmentColumns) \(EnrolmentQueries.enrolments) WHERE e.id = ?"

    /// Of an enrolment whose first sign-in may not be finished.
    func snapshot(of id: String) throws -> EnrolmentSnapshot? {
        try database.first(Self.selection, id) { row in
            let number = row.integer()
            let revision = row.integer()
            return EnrolmentSnapshot(
                enrolment: try EnrolmentQueries.enrolment(from: &row), number: number, revision: revision)
        }
    }

    /// Keeps every check-in out until the transaction ends, for a writer that puts rows back.
    func holdAll() throws { try database.hold(table: "enrolments") }

    func store(_ batch: [WaitingRenewal]) throws -> StoredRenewals {
        let outcomes = zip(batch, try store(batch.map(\.renewal)))
        let stored = outcomes.compactMap { $1 ? $0.renewal : nil }
        return StoredRenewals(
            answer: { for (waiting, isStored) in outcomes { waiting.answer(.success(isStored)) } },
            mark: stored.lazy.compactMap(\.mark).first,
            unjournalled: stored.filter(\.needsJournal).map(\.snapshot.enrolment.id))
    }

    /// Only for a writer.
    func journal(_ enrolments: [String]) throws {
        for id in enrolments { try tables.journal.add("enrolments", "id", id) }
    }

    /// Says for each whether it was stored. One is not if a writer holds its row, or if that has a new revision, as
    /// `EnrolmentQueries.updateStanding` gives it at a revocation.
    private func store(_ renewals: [Renewal]) throws -> [Bool] {
        guard !renewals.isEmpty else { return [] }
        let version = try tables.policies.current().book.version
        let current = renewals.indices.filter { renewals[$0].policyVersion == version }
        let plain = current.filter { renewals[$0].isPlain }
        var stored = renewals.map { _ in false }
        for (index, count) in try zip(plain, store(plain: plain.map { renewals[$0] })) { stored[index] = count == 1 }
        for index in current where !renewals[index].isPlain {
            stored[index] = try store(withMoreChanges: renewals[index])
        }
        try tables.arrivals.add(current.filter { stored[$0] }.compactMap { renewals[$0].arrival })
        return stored
    }

    /// It takes the row's number and revision.
    private var isAsRead: String { database.unheld("number = ? AND revision = ?", in: "enrolments", by: "number") }

    /// It sets no column that an index has.
    private func store(plain renewals: [Renewal]) throws -> [Int] {
        try database.runEach(
            """
            UPDATE enrolments SET revision = revision + 1, counter = ?, acknowledged_lease = ?, issued_lease = ?,
                issued_counter = ?, ends_by = ?, last_checked = ?, last_address = ?, chip_clock = ?, chip_clock_seen = ?,
                audited = ?, version = coalesce(?, version)
            WHERE \(isAsRead)
            """,
            renewals.map { renewal in
                let activity = renewal.decision.enrolment.activity
                let chip = renewal.decision.enrolment.chipLease
                return [
                    activity.counter, activity.acknowledgedLease, activity.issuedLease, activity.issuedCounter,
                    activity.endsBy, activity.lastChecked, activity.lastAddress, chip?.clock, chip?.clockSeen,
                    activity.audited, renewal.version, renewal.snapshot.number, renewal.snapshot.revision,
                ]
            })
    }

    private func store(withMoreChanges renewal: Renewal) throws -> Bool {
        let row = renewal.snapshot
        let claim = "UPDATE enrolments SET version = coalesce(?, version) WHERE \(isAsRead)"
        guard try database.run(claim, renewal.version, row.number, row.revision) == 1 else { return false }
        if renewal.spendsInvite, try !tables.signIns.removeUnheldInvites(boundTo: row.enrolment) { return false }
        try tables.conditions.note(renewal.observations, of: row.enrolment)
        try tables.conditions.note(renewal.decision)
        try tables.enrolments.save(checkedIn: renewal.decision.enrolment, was: row.enrolment)
        return true
    }
}
