import CurfewAuthority
import CurfewCore
import CurfewProtocol

extension AuditLog {
    func record(_ type: String, of enrolment: Enrolment, object: String? = nil, detail: String? = nil) throws {
        try record(
            type, by: enrolment.user.name, user: enrolment.user, device: enrolment.id, object: object, detail: detail)
    }

    func take(_ batch: EventBatch, from enrolment: inout Enrolment) throws {
        let observations = Observation.taking(batch, from: &enrolment)
        try tables.conditions.note(observations, of: enrolment)
        try record(observations.map { entry(for: $0, on: enrolment.id, of: enrolment.user.name) })
    }

    func recordChanges(from before: Enrolment, to after: Enrolment) throws {
        try record(
            Observation.changes(from: before, to: after).map { entry(for: $0, on: after.id, of: after.user.name) })
    }

    func entries(of arrival: Arrival) -> [Entry] {
        guard let (user, observations) = arrival.open(under: master) else {
            return [
                Entry(type: "gap", actor: Self.server, device: arrival.enrolment, detail: "stored events were changed")
            ]
        }
        return observations.map { entry(for: $0, on: arrival.enrolment, of: user, received: arrival.received) }
    }

    /// A device can say only what happened on it, and cannot pass an event off as an administrator's.
    private func entry(for observation: Observation, on device: String, of user: String, received: Int64? = nil)
        -> Entry
    {
        var entry = Entry(type: "other", actor: user, user: user, device: device, time: received, received: received)
        switch observation {
        case .finding(let type, let detail):
            entry.type = type
            entry.detail = detail
        case .event(let time, let type, let note):
            let kind = DeviceEvent.Kind(rawValue: type)
            if let kind { entry.type = kind.rawValue }
            entry.time = time
            entry.object = kind == .read ? name(ofObject: note) : nil
            entry.detail = kind == nil ? "\(type) \(note)" : entry.object == nil ? note : nil
        }
        return entry
    }

    private func name(ofObject id: String) -> String? {
        if let object = try? tables.records.object(id: id) {
            return RecordStore(master: master, tables: tables).loggedName(of: object)
        }
        // A record that the device has made is known by its edit.
        guard let edit = try? tables.edits.find(id) else { return id == Names.own ? id : nil }
        return edit.isOwn ? Names.own : try? EditStore(master: master, tables: tables).open(edit).path.text
    }
}
