import CurfewAttestation
import CurfewCore
import CurfewProtocol

/// An enrolment whose chip releases the vault key only with an approval.
package struct ChipLease: Equatable, Sendable {
    /// The name of the chip object whose secret a factor gives.
    package var holder: Bytes
    /// False once an approval without an end was issued, which cannot be taken back, or the chip's clock was set.
    package var isBound: Bool

    /// The chip's clock in milliseconds as it was last believed, and the server's time then.
    package var clock: Int64?
    package var clockSeen: Int64 = 0

    package init(holder: Bytes, isBound: Bool = true) { (self.holder, self.isBound) = (holder, isBound) }

    /// False if the clock has outrun real time. Whoever set it forward may be able to cut the power before the chip
    /// has stored that, and would keep a deadline far in the future. The slack does not add up over check-ins.
    mutating func believe(_ reading: ChipClock, at now: Int64) -> Bool {
        let (quoted, slack) = (Int64(clamping: reading.milliseconds), Int64(600_000))
        let highest = clock.map { $0 + max(0, now - clockSeen) * 1200 } ?? quoted
        guard quoted <= highest + slack else { return false }
        (clock, clockSeen) = (min(quoted, highest), now)
        return true
    }
}

extension Enrolment {
    /// A key that was ever usable without a lease cannot be put under one, so the device enrols again.
    package func needsSuccessor(under policy: Policy) -> Bool {
        policy.hardwareLease && facts.protection != .software && chipLease?.isBound != true
    }

    /// Where the chip's clock will stand when a lease of this length ends, or why that cannot be said.
    mutating func chipDeadline(for request: CheckIn, under policy: Policy, seconds: Int64?, at now: Int64) -> Result<
        ChipClock, Cause
    > {
        guard policy.hardwareLease, let seconds else {
            chipLease?.isBound = false
            return .success(.never)
        }
        guard let key = facts.attestationKey,
            let reading = request.clock?.clock(signedBy: key.bytes, nonce: request.nonce),
            reading.milliseconds < ChipClock.never.milliseconds
        else { return .failure(.chipClock) }
        guard chipLease?.believe(reading, at: now) == true else {
            chipLease?.isBound = false
            activity.flags.insert(.chipClock)
            return .failure(.hardwareLease)
        }
        let resets = policy.terms.maxOfflineBoots.map { UInt32(clamping: Int64(reading.resets) + $0 + 1) }
        return .success(
            ChipClock(milliseconds: reading.milliseconds + UInt64(clamping: seconds) * 1000, resets: resets ?? .max))
    }
}
