import CurfewProtocol

/// Why a device releases nothing. Lengths are milliseconds.
package enum Staleness: Equatable, Sendable {
    case stateInvalid
    case suspended
    case signInRequired(Cause)
    case offlineLimit(age: Int64, lease: Lease)
    case bootLimit(allowed: Int64)
    case spentInChip(GateState.ChipLimit)
    case clockRollback(by: Int64)

    /// What users and scripts are told.
    package enum Reason: String, Sendable {
        case stateInvalid = "state_invalid"
        case suspended
        case signInRequired = "signin_required"
        case offlineLimit = "offline_limit"
        case bootLimit = "boot_limit"
        case clockRollback = "clock_rollback"
    }

    package var reason: Reason {
        switch self {
        case .stateInvalid: .stateInvalid
        case .suspended: .suspended
        case .signInRequired: .signInRequired
        case .offlineLimit, .spentInChip(.time): .offlineLimit
        case .bootLimit, .spentInChip(.boots): .bootLimit
        case .clockRollback: .clockRollback
        }
    }
}

package enum Standing: Equatable, Sendable {
    case locked
    case unlocked
    case stale(Staleness)
    case ended(Ending)
}

/// Why the gate said no to an event.
package enum Refusal: Error, Equatable, Sendable {
    case locked
    case stale(Staleness)
    case ended(Ending)
    case throttled(milliseconds: Int64)
    case noFactor(Factor)
    case notAllowed(Factor)
    case restricted, refusedForRisk, wrongCode
    case noExtension(NoExtension)
    /// The verdict is for another enrolment, or for another request than the one that is waiting.
    case unexpectedVerdict
}

package enum GateWarning: Equatable, Sendable {
    case leaseEnding(left: Int64)
    case signInEnding(left: Int64)
    case erasing(left: Int64)
    case unlimited
    case lastBoot
}

extension Gate {
    /// As of the last event. A vault that is open only for filling counts as locked.
    package var standing: Standing {
        if let ending = state.ending { return .ended(ending) }
        if let staleness { return .stale(staleness) }
        return scope == .all ? .unlocked : .locked
    }

    /// Time since the request that brought the lease.
    package var age: Int64? { state.held.map { state.floor.time - $0.start } }

    /// Nil without a lease or without a limit. Negative once the lease has ended.
    package var timeLeft: Int64? { remaining(state.held?.seconds) }

    package var terms: Terms { state.held?.lease.terms ?? Terms() }

    /// Whether it gives out only names.
    package var isRestricted: Bool { state.held?.lease.restricted == true || responses.contains(.restrict) }
    package var isRefused: Bool { state.isRefusedForRisk || responses.contains(.refuse) }

    var responses: Set<RiskRule.Response> {
        terms.onRisk.responses(to: signals, accepted: state.held?.lease.acceptedSignals ?? [])
    }

    /// Whether the device erases itself if one more check-in fails.
    package var isErasureDue: Bool { timeToErasure.map { $0 <= 0 } ?? false }

    package var warnings: [GateWarning] {
        guard state.ending == nil else { return [] }
        var warnings: [GateWarning] = []
        if staleness == nil {
            if let left = timeToLeaseWarning, left <= 0, let timeLeft { warnings.append(.leaseEnding(left: timeLeft)) }
            if let left = timeToSignInWarning, left <= 0, let signInLeft {
                warnings.append(.signInEnding(left: signInLeft))
            }
            if terms.maxOfflineSeconds == nil { warnings.append(.unlimited) }
            if terms.maxOfflineBoots == boots { warnings.append(.lastBoot) }
        }
        if let timeToErasure, staleness != nil || timeToLeaseWarning ?? 1 <= 0 {
            warnings.append(.erasing(left: max(0, timeToErasure)))
        }
        return warnings
    }

    /// How long the gate can go without an event before its standing or its warnings change, or it must be stored.
    package var timeToNextTick: Int64 {
        let times = [timeLeft.map { $0 + 1 }, timeToLeaseWarning, timeToSignInWarning, timeToErasure, timeToIdleLock]
        return times.compactMap { $0 }.filter { $0 > 0 }.reduce(max(1, Self.storeInterval - unstored), min)
    }

    var timeToIdleLock: Int64? {
        guard let lastUse, let seconds = [terms.idleLockSeconds, unstoredIdleLockSeconds].compactMap({ $0 }).min()
        else { return nil }
        return lastUse + milliseconds(seconds) - now.boottime
    }

    var staleness: Staleness? {
        guard !state.isInvalid, let held = state.held, let age else { return .stateInvalid }
        if state.isSuspended { return .suspended }
        if let cause = state.signInCause { return .signInRequired(cause) }
        if let timeLeft, timeLeft < 0 {
            var lease = held.lease
            lease.durationSeconds = held.seconds
            return lease.bound == .signIn ? .signInRequired(.signInAge) : .offlineLimit(age: age, lease: lease)
        }
        if let allowed = terms.maxOfflineBoots, boots > allowed { return .bootLimit(allowed: allowed) }
        if let limit = held.spentInChip { return .spentInChip(limit) }
        let behind = state.floor.time - now.wall
        if terms.onClockRollback == .lock, behind > milliseconds(terms.clockToleranceSeconds) {
            return .clockRollback(by: behind)
        }
        return nil
    }

    private var boots: Int64 { state.floor.boots - (state.held?.boots ?? 0) }
    private var signInLeft: Int64? { remaining(state.held?.lease.signinSecondsLeft) }
    private var timeToErasure: Int64? { terms.eraseAfterSeconds.map { milliseconds($0) - state.silence } }

    private var timeToLeaseWarning: Int64? {
        timeLeft.flatMap { left in terms.warningSeconds.map { left - milliseconds($0) } }
    }

    /// Warnings start a quarter of the sign-in's life before its end, and a week before at most.
    private var timeToSignInWarning: Int64? {
        signInLeft.flatMap { left in terms.maxSigninAgeSeconds.map { left - min(milliseconds($0) / 4, 7 * 86_400_000) }
        }
    }

    private func remaining(_ seconds: Int64?) -> Int64? {
        age.flatMap { age in seconds.map { milliseconds($0) - age } }
    }
}

extension Standing {
    package var isStale: Bool { if case .stale = self { true } else { false } }
}
