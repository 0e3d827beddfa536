import CurfewAuthority
import CurfewCore
import CurfewProtocol

/// Something for the audit log that a device's request has brought to light.
enum Observation: Equatable, Sendable {
    /// What the device says, by its own clock.
    case event(time: Int64, type: String, note: String)
    /// What the server has seen for itself.
    case finding(type: String, detail: String?)

    /// Takes each of a device's events once, and marks what never arrived.
    static func taking(_ batch: EventBatch, from enrolment: inout Enrolment, atMost limit: Int = .max) -> [Observation]
    {
        guard CheckIn.counters.contains(batch.through), batch.after ?? 0 <= enrolment.activity.audited else {
            return []
        }
        var found: [Observation] = []
        for event in batch.events where event.number > enrolment.activity.audited && event.number <= batch.through {
            guard found.count < limit else { return found }
            found += skip(to: event.number - 1, in: &enrolment)
            found.append(.event(time: event.time, type: event.type, note: event.note))
            enrolment.activity.audited = event.number
        }
        return found + skip(to: batch.through, in: &enrolment)
    }

    /// What a check-in or a receipt has changed that an administrator would want to know.
    static func changes(from before: Enrolment, to after: Enrolment) -> [Observation] {
        var found = after.activity.flags.subtracting(before.activity.flags).filter { $0 != .eventsLost }.sorted().map {
            Observation.finding(type: "flag", detail: $0.rawValue)
        }
        let signals = after.facts.signals ?? []
        if !signals.elementsEqual(before.facts.signals ?? [], by: { $0.name == $1.name }) {
            let list = signals.map { "\($0.name) (\($0.evidence))" }.joined(separator: ", ")
            found.append(.finding(type: "signals", detail: signals.isEmpty ? "none" : list))
        }
        guard after.activity.acknowledgedStatus != before.activity.acknowledgedStatus else { return found }
        return switch after.activity.acknowledgedStatus {
        case .revoked: found + [.finding(type: "erased", detail: after.reason)]
        case .suspended: found + [.finding(type: "suspension_confirmed", detail: nil)]
        case .active, nil: found
        }
    }

    /// Returns the gap, if there is one.
    private static func skip(to number: Int64, in enrolment: inout Enrolment) -> [Observation] {
        let lost = number - enrolment.activity.audited
        guard lost > 0 else { return [] }
        enrolment.activity.audited = number
        enrolment.activity.flags.insert(.eventsLost)
        let detail = lost < 1 << 32 ? "\(counted(Int(lost), "event")) lost" : "its queue was lost"
        return [.finding(type: "gap", detail: detail)]
    }
}
