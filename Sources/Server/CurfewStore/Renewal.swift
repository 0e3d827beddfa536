import CurfewAuthority
import CurfewCore
import CurfewSQLite

/// An enrolment as it was read, outside any transaction.
package final class Sighting: Sendable {
    package let enrolment: Enrolment
    let number: Int64
    /// Grows with each change to the row or to its user.
    let revision: Int64

    fileprivate init(enrolment: Enrolment, number: Int64, revision: Int64) {
        (self.enrolment, self.number, self.revision) = (enrolment, number, revision)
    }
}

/// The usual check-in, which moves a lease on and changes nothing else. It is decided beside other work, and stored
/// only if what it was decided on still holds.
package final class Renewal: Sendable {
    fileprivate let sighting: Sighting
    fileprivate let activity: Activity
    fileprivate let chip: ChipLease?
    fileprivate let policyVersion: Int64

    /// Of the row once this is stored.
    var mark: CheckInMark { CheckInMark(enrolment: sighting.enrolment.id, revision: sighting.revision + 1) }

    /// Nil if more has changed.
    package init?(_ sighting: Sighting, to after: Enrolment, under policies: Policies) {
        var expected = sighting.enrolment
        let before = expected.activity
        expected.activity = after.activity
        expected.chipLease?.clock = after.chipLease?.clock
        expected.chipLease?.clockSeen = after.chipLease?.clockSeen ?? 0
        guard expected == after, before.flags == after.activity.flags, before.audited == after.activity.audited,
            before.acknowledgedStatus == after.activity.acknowledgedStatus, before.acknowledgedLease != nil
        else { return nil }
        (self.sighting, activity, chip, policyVersion) = (
            sighting, after.activity, after.chipLease, policies.book.version
        )
    }
}

extension Tables {
    private static let sighting = "SELECT number, revision, \(enrolmentColumns) \(enrolments) WHERE e.id = ?"

    /// Of an enrolment whose first sign-in may not be finished.
    package func sighting(of id: String) throws -> Sighting? {
        try database.first(Self.sighting, id) { row in
            let (number, revision) = (row.integer(), row.integer())
            return Sighting(enrolment: try Self.enrolment(from: &row), number: number, revision: revision)
        }
    }

    /// Says for each whether it was stored. It sets no column that an index has.
    func store(_ renewals: [Renewal]) throws -> [Bool] {
        guard !renewals.isEmpty else { return [] }
        let version = try policies().book.version
        // In one order, so that two servers never wait for each other's rows.
        let order = renewals.indices.filter { renewals[$0].policyVersion == version }.sorted {
            renewals[$0].sighting.number < renewals[$1].sighting.number
        }
        let changes = try database.runEach(
            """
            UPDATE enrolments SET revision = revision + 1, counter = ?, acknowledged_lease = ?, issued_lease = ?,
                issued_counter = ?, ends_by = ?, last_checked = ?, last_address = ?, chip_clock = ?, chip_clock_seen = ?
            WHERE number = ? AND revision = ?
            """,
            order.map { index in
                let (activity, chip, row) = (renewals[index].activity, renewals[index].chip, renewals[index].sighting)
                return [
                    activity.counter, activity.acknowledgedLease, activity.issuedLease, activity.issuedCounter,
                    activity.endsBy, activity.lastChecked, activity.lastAddress, chip?.clock, chip?.clockSeen,
                    row.number, row.revision,
                ]
            })
        var stored = renewals.map { _ in false }
        for (index, count) in zip(order, changes) { stored[index] = count == 1 }
        return stored
    }
}
