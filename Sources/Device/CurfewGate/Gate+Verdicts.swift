import CurfewCore
import CurfewProtocol

extension Gate.Step {
    mutating func apply(_ verified: Verified<Verdict>) throws(Refusal) {
        let verdict = verified.payload
        guard verdict.enrolment == gate.state.enrolment else { throw .unexpectedVerdict }
        // A revocation is for ever, so it holds whichever request it answers.
        if verdict.verdict == .revoked { return end(.revoked) }
        let isByFile = gate.state.pendingByFile?.nonce == verdict.nonce
        guard let pending = isByFile ? gate.state.pendingByFile : gate.state.pending, pending.nonce == verdict.nonce,
            verdict.verdict != .lease || verdict.lease != nil
        else { throw .unexpectedVerdict }

        let waited = gate.state.floor.time - pending.floor
        // An answer to an older request must not undo this one.
        let isRisk = verdict.verdict == .refused && verdict.cause == Cause.risk.rawValue
        let isDecisive = isRisk || [.lease, .suspended, .signInRequired].contains(verdict.verdict)
        for slot in [\GateState.pending, \.pendingByFile] {
            guard let other = gate.state[keyPath: slot] else { continue }
            if other == pending || isDecisive && other.counter < pending.counter {
                gate.state[keyPath: slot] = nil
            } else if verdict.verdict == .lease {
                let moved = other.floor + gate.now.wall - gate.state.floor.time
                gate.state[keyPath: slot]?.floor = moved
            }
        }
        if isRisk, !gate.state.isRefusedForRisk { markMilestone() }
        if isRisk || verdict.verdict == .lease { gate.state.isRefusedForRisk = isRisk }
        gate.state.counter = max(gate.state.counter, verdict.counter.clamped(to: CheckIn.counters))
        hear(at: verdict.time)
        let latest = Position.later(gate.state.position, verdict.position)
        let isInLease = verdict.verdict == .lease && !isByFile && latest == verdict.position
        gate.state.position = isInLease ? nil : latest
        store(.wanted)

        if verdict.verdict == .lease, let lease = verdict.lease {
            gate.state.floor.time = gate.now.wall
            var held = GateState.Held(
                lease: lease, signed: verified.compact, issued: verdict.time, counter: verdict.counter,
                start: gate.now.wall - waited, boots: pending.boots)
            // A lease by file brings time and terms. The place in the chain stays that of the last one by network.
            if isByFile, let old = gate.state.held {
                held.lease.id = old.lease.id
                held.signed = old.signed
                held.counter = old.counter
            }
            gate.state.held = held
            gate.unstoredIdleLockSeconds = nil
            // Only the server's clock says how old a sign-in is, and that may have been wrong.
            if gate.state.signInCause == .signInAge { gate.state.signInCause = nil }
            store(.required)
            setSuspended(false)
        } else if verdict.verdict == .suspended {
            setSuspended(true)
        } else if verdict.verdict == .signInRequired {
            let cause = verdict.cause.flatMap(Cause.init) ?? .other
            if cause != .signInAge || gate.state.signInCause == nil { gate.state.signInCause = cause }
            setSuspended(false)
        } else if verdict.verdict == .refused {
            setSuspended(false)
        }
    }

    mutating func hear(at time: Int64) {
        gate.state.silence = 0
        gate.state.lastHeard = milliseconds(time)
    }

    mutating func signIn(with verified: Verified<Verdict>) throws(Refusal) {
        try apply(verified)
        guard verified.payload.verdict == .lease else { return }
        gate.state.isInvalid = false
        // A restored server can be at an earlier password.
        gate.state.signInCause = nil
        gate.state.passwordEpoch = 0
        gate.state.failures = [:]
        gate.state.delay = 0
        lock()
    }

    /// The next check-in tells the server that the change is applied.
    private mutating func setSuspended(_ isSuspended: Bool) {
        guard gate.state.isSuspended != isSuspended else { return }
        gate.state.isSuspended = isSuspended
        actions.append(.checkIn(first: false))
    }
}
