import CurfewAttestation
import CurfewCore
import CurfewProtocol

/// An enrolment whose chip releases the vault key only with an approval.
package struct ChipLease: Equatable, Sendable {
    /// The name of the chip object whose secret a factor gives.
    package var holder: Bytes
    /// False once an approval without an end was issued, which cannot be taken back.
    package var isBound: Bool

    package init(holder: Bytes, isBound: Bool = true) { (self.holder, self.isBound) = (holder, isBound) }
}

extension Enrolment {
    /// A key that was ever usable without a lease cannot be put under one, so the device enrols again.
    package func needsSuccessor(under policy: Policy) -> Bool {
        policy.hardwareLease && facts.protection != .software && chipLease?.isBound != true
    }

    /// Where the chip's clock will stand when a lease of this length ends. Nil without a true reading.
    func chipDeadline(for request: CheckIn, seconds: Int64, boots: Int64?) -> ChipClock? {
        guard let key = facts.attestationKey, let now = request.clock?.clock(signedBy: key.bytes, nonce: request.nonce),
            now.milliseconds < ChipClock.never.milliseconds
        else { return nil }
        return ChipClock(
            milliseconds: now.milliseconds + UInt64(clamping: seconds) * 1000,
            resets: boots.map { UInt32(clamping: Int64(now.resets) + $0 + 1) } ?? .max)
    }
}
