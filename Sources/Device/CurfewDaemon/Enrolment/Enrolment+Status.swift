import CurfewAttestation
import CurfewCore
import CurfewGate
import CurfewKit
import CurfewProtocol

extension Enrolment {
    func describe(in report: inout StatusReport) {
        let gate = keeper.gate
        switch gate.standing {
        case .ended(let ending):
            report.state = .unenrolled
            return report.explain(Refusal.ended(ending).failure)
        case .stale(let staleness):
            report.state = .stale
            report.explain(explained(staleness.failure))
        case .locked: report.state = .locked
        case .unlocked: report.state = .unlocked
        }
        (report.user, report.device, report.factors) = (user, id, gate.factors.map(\.rawValue))
        (report.protection, report.allowedFactors) = (file.current.protection.rawValue, gate.terms.factors)
        report.scope = gate.scope?.rawValue
        report.hardwareLease = gate.state.held?.lease.approval.map { $0.end != .never } ?? false
        report.pinCountedByChip = (try? wrapper(of: .pin)).map { $0.lock != nil }
        (report.policy, report.onlineOnly) = (gate.state.held?.lease.policy, gate.terms.onlineOnly)
        report.secondsLeft = report.state == .stale ? 0 : gate.timeLeft.map { ($0 + 500) / 1000 }
        report.lastChecked = gate.state.held.map { Timestamp($0.issued) }
        report.lastSynchronized = cache.mark.map { Timestamp($0.time) }
        for warning in gate.warnings { report.warn(warning.code, warning.text) }
        report.account = file.current.kind.rawValue
        if file.current.kind == .machine { (report.factors, report.allowedFactors) = (["device"], ["device"]) }
        if let risk = gate.isRefused ? Cause.risk.refusal : gate.isRestricted ? RiskRule.restriction : nil {
            report.warn("risk", "\(risk.message) \(risk.hint)")
        } else if report.state != .stale, let obstacle = news.current.verdict?.obstacle {
            report.warn("not_renewed", "\(obstacle.message) \(obstacle.hint)")
        }
        for factor in Factor.allCases where file.current.lostFactors.contains(factor) {
            let verb =
                gate.terms.allows(factor)
                ? "replace it, run: curfew factor add" : "dismiss this, run: curfew factor remove"
            report.warn("factor_lost", "Your \(factor.noun) no longer opens this device. To \(verb) \(factor.rawValue)")
        }
        if let failure = syncs.failure, checkIns.failure == nil {
            report.warn("sync_failing", "Your data may be out of date. \(failure.message) \(failure.hint)")
        }
        if let failure = keeper.storageFailure { report.warn("storage", "\(failure.message) \(failure.hint)") }
    }
}
