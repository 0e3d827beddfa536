import CurfewAuthority
import CurfewCore
import CurfewProtocol

/// An enrolment as it was read, outside any transaction.
final class EnrolmentSnapshot: Sendable {
    let enrolment: Enrolment
    let number: Int64
    /// Every change to a field of the enrolment, or to what a verdict needs of its user, must raise this.
    let revision: Int64

    init(enrolment: Enrolment, number: Int64, revision: Int64) {
        self.enrolment = enrolment
        self.number = number
        self.revision = revision
    }
}

/// A request to renew, granted or not, with what it changes of its own enrolment. It is decided beside other work, and
/// stored only if what it was decided on still holds.
final class Renewal: Sendable {
    let snapshot: EnrolmentSnapshot
    let decision: Authority.Decision
    let observations: [Observation]
    let policyVersion: Int64
    let arrival: Arrival?
    /// Whether it only moves a lease on, and at most brings events.
    let isPlain: Bool
    /// Whether the device shows its first lease.
    let spendsInvite: Bool
    /// Of the device's software. A plain one has it only with events, as the first check-in after an upgrade has some.
    let version: String?

    /// What a check-in changes is not worth a place in the journal, except that a restore must not take a chip for bound
    /// that no longer is, forget a machine, or promise too few restarts.
    var needsJournal: Bool {
        decision.enrolment.chipLease?.isBound != snapshot.enrolment.chipLease?.isBound
            || decision.enrolment.machine != snapshot.enrolment.machine
            || decision.enrolment.restarts.most > snapshot.enrolment.restarts.most
    }

    /// Of the row once this is stored. Nil if it changes nothing.
    var mark: CheckInMark? {
        guard isPlain || decision.enrolment != snapshot.enrolment else { return nil }
        return CheckInMark(enrolment: snapshot.enrolment.id, revision: snapshot.revision + 1)
    }

    init(
        _ snapshot: EnrolmentSnapshot, _ decided: Authority.Decision, for request: CheckIn, from version: String?,
        under policies: Policies, _ master: MasterKey
    ) throws {
        let before = snapshot.enrolment
        var decision = decided
        spendsInvite = before.activity.acknowledgedLease == nil && request.leaseId != nil
        // A revocation may have to chain them, and the device sends the rest again.
        let taken =
            request.events.map { Observation.taking($0, from: &decision.enrolment, atMost: Limits.eventsTakenAtOnce) }
            ?? []
        decision.verdict.audited = decision.enrolment.activity.audited
        observations = taken + Observation.changes(from: before, to: decision.enrolment)
        var arrival: Arrival?
        if !observations.isEmpty {
            arrival = Arrival(enrolment: before.id, revision: snapshot.revision, received: decision.verdict.time)
            try arrival?.seal(observations, of: before.user, under: master)
        }
        isPlain =
            !spendsInvite && Self.onlyMovesLease(decision, of: before) && !ConditionQueries.showsShut(taken, before)
        let isFresh = decision.enrolment.activity.counter > before.activity.counter
        self.version = isFresh && (!isPlain || arrival != nil) ? version : nil
        self.snapshot = snapshot
        self.decision = decision
        self.arrival = arrival
        policyVersion = policies.book.version
    }

    private static func onlyMovesLease(_ decision: Authority.Decision, of before: Enrolment) -> Bool {
        let after = decision.enrolment
        var expected = before
        expected.activity = after.activity
        expected.activity.flags = before.activity.flags
        expected.activity.acknowledgedStatus = before.activity.acknowledgedStatus
        expected.chipLease?.clock = after.chipLease?.clock
        expected.chipLease?.clockSeen = after.chipLease?.clockSeen ?? 0
        return decision.verdict.verdict == .lease && expected == after
    }
}

struct WaitingRenewal: Sendable {
    let renewal: Renewal
    /// Gets whether it was stored.
    let answer: @Sendable (Result<Bool, any Error>) -> Void
}
