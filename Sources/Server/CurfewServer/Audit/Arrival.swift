import CurfewAuthority
import CurfewCore
import CurfewProtocol

/// What one check-in has for the audit log. It is stored in its commit, and joins the log's chain a moment later.
struct Arrival: Sendable {
    private enum Kind: UInt8 {
        case event, finding
    }

    let enrolment: String
    /// Of the enrolment's row, which puts a device's arrivals in order.
    let revision: Int64
    let received: Int64
    /// The user's name, and the observations.
    var sealed = Bytes()

    private var subject: String { "\(enrolment) \(revision) \(received)" }

    mutating func seal(_ observations: [Observation], of user: User, under master: MasterKey) throws {
        var packer = Packer()
        packer.add(text: user.name)
        for observation in observations {
            switch observation {
            case .event(let time, let type, let note):
                packer.add(number: Kind.event.rawValue)
                packer.add(number: time)
                packer.add(text: type)
                packer.add(text: note)
            case .finding(let type, let detail):
                packer.add(number: Kind.finding.rawValue)
                packer.add(text: type)
                packer.add(text: detail ?? "")
            }
        }
        sealed = try master.seal(SecretBytes(copying: packer.bytes), as: .auditArrival, of: subject)
    }

    /// Nil if it was changed.
    func open(under master: MasterKey) -> (user: String, observations: [Observation])? {
        var reader = Unpacker((try? master.open(sealed, as: .auditArrival, of: subject).revealed()) ?? [])
        guard let user = reader.text() else { return nil }
        var observations: [Observation] = []
        while !reader.rest.isEmpty {
            switch reader.number(UInt8.self).flatMap(Kind.init) {
            case nil: return nil
            case .event:
                guard let time = reader.number(Int64.self), let type = reader.text(), let note = reader.text()
                else { return nil }
                observations.append(.event(time: time, type: type, note: note))
            case .finding:
                guard let type = reader.text(), let detail = reader.text() else { return nil }
                observations.append(.finding(type: type, detail: detail))
            }
        }
        return (user, observations)
    }
}
