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

/// A request to renew, granted or not, that changes nothing but its own enrolment. It is decided beside other work, and
/// stored only if what it was decided on still holds.
final class Renewal: Sendable {
    let snapshot: EnrolmentSnapshot
    let decision: Authority.Decision
    let observations: [Observation]
    let policyVersion: Int64
    let arrival: Arrival?
    /// Whether it only moves a lease on, and at most brings events.
    let isPlain: Bool
    /// Of the device's software. A plain one has it only with events, as the first check-in after an upgrade has some.
    let version: String?

    /// Of the row once this is stored. Nil if it changes nothing.
    var mark: CheckInMark? {
        guard isPlain || decision.enrolment != snapshot.enrolment else { return nil }
        return CheckInMark(enrolment: snapshot.enrolment.id, revision: snapshot.revision + 1)
    }

    /// Nil if it spends an invite, belongs in the journal, or has more events than a revocation should have to chain.
    init?(
        _ snapshot: EnrolmentSnapshot, _ decided: Authority.Decision, events: EventBatch?, version: String?,
        under policies: Policies, _ master: MasterKey
    ) throws {
        let before = snapshot.enrolment
        guard before.activity.acknowledgedLease != nil,
            !EnrolmentQueries.needsJournal(checkedIn: decided.enrolment, was: before)
        else { return nil }
        var decision = decided
        let taken = events.map { Observation.taking($0, from: &decision.enrolment) } ?? []
        // A gap can come before each event, and after the last.
        guard taken.count <= 2 * Limits.eventsInCheckIn + 1 else { return nil }
        decision.verdict.audited = decision.enrolment.activity.audited
        observations = taken + Observation.changes(from: before, to: decision.enrolment)
        var arrival: Arrival?
        if !observations.isEmpty {
            arrival = Arrival(enrolment: before.id, revision: snapshot.revision, received: decision.verdict.time)
            try arrival?.seal(observations, of: before.user, under: master)
        }
        isPlain = Self.onlyMovesLease(decision, of: before) && !ConditionQueries.showsShut(taken, before)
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
