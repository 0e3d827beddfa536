import CurfewAuthority
import CurfewCore
import CurfewProtocol

extension AuditLog {
    /// Takes each of a device's events once, and marks what never arrived.
    func take(_ batch: EventBatch, from enrolment: inout Enrolment) throws {
        guard CheckIn.counters.contains(batch.through) else { return }
        for event in batch.events where event.number > enrolment.activity.audited && event.number <= batch.through {
            try skip(to: event.number - 1, in: &enrolment)
            // A device can say only what happened on it, and cannot pass an event off as an administrator's.
            let kind = DeviceEvent.Kind(rawValue: event.type)
            let object = kind == .read ? name(ofObject: event.note) : nil
            let detail = kind == nil ? "\(event.type) \(event.note)" : object == nil ? event.note : nil
            try record(kind?.rawValue ?? "other", of: enrolment, object: object, detail: detail, at: event.time)
            enrolment.activity.audited = event.number
        }
        try skip(to: batch.through, in: &enrolment)
    }

    /// What a check-in or a receipt has changed that an administrator would want to know.
    func recordChanges(from before: Enrolment, to after: Enrolment) throws {
        for flag in after.activity.flags.subtracting(before.activity.flags).sorted() where flag != .eventsLost {
            try record("flag", of: after, detail: flag.rawValue)
        }
        let (old, new) = (before.facts.signals?.map(\.name) ?? [], after.facts.signals ?? [])
        if old != new.map(\.name) {
            try record(
                "signals", of: after,
                detail: new.isEmpty ? "none" : new.map { "\($0.name) (\($0.evidence))" }.joined(separator: ", "))
        }
        if let status = after.activity.acknowledgedStatus, status != .active,
            status != before.activity.acknowledgedStatus
        {
            try record(
                status == .revoked ? "erased" : "suspension_confirmed", of: after,
                detail: status == .revoked ? after.reason : nil)
        }
    }

    func skip(to number: Int64, in enrolment: inout Enrolment) throws {
        let lost = number - enrolment.activity.audited
        guard lost > 0 else { return }
        try record(
            "gap", of: enrolment, detail: lost < 1 << 32 ? "\(counted(Int(lost), "event")) lost" : "its queue was lost")
        enrolment.activity.audited = number
        enrolment.activity.flags.insert(.eventsLost)
    }

    private func name(ofObject id: String) -> String? {
        try? tables.object(id: id).flatMap(Library(master: master, tables: tables).loggedName)
    }
}
