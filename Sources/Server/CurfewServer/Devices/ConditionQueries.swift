import CurfewAuthority
import CurfewCore
import CurfewProtocol

/// What check-ins have shown of a device, for administrators alone. No verdict depends on it, and a plain renewal
/// neither reads nor writes it.
struct Condition {
    var version: String?
    /// Why its last check-in brought no lease.
    var denial: Cause?
    /// Whether it has reported, since that, that it waits for a sign-in. To send a verdict proves nothing, as it can be lost.
    var isShut = false
}

struct ConditionQueries: Queries {
    let tables: Tables

    static let isDenied = "denied_counter >= counter"

    func condition(of enrolment: Enrolment) throws -> Condition {
        let sql = "SELECT version, denied_counter, denial, is_shut FROM enrolments WHERE id = ?"
        return try database.first(sql, enrolment.id) { row in
            var condition = Condition(version: row.optionalText())
            guard row.integer() >= enrolment.activity.counter else { return condition }
            condition.denial = row.optionalText().flatMap(Cause.init)
            condition.isShut = row.integer() == 1
            return condition
        } ?? Condition()
    }

    /// Before the decision's enrolment is saved.
    func note(_ decision: Authority.Decision) throws {
        let enrolment = decision.enrolment
        switch decision.verdict.verdict {
        case .lease:
            try database.run(
                "UPDATE enrolments SET denied_counter = -1 WHERE id = ? AND \(Self.isDenied)", enrolment.id)
        case .refused, .signInRequired:
            try database.run(
                """
                UPDATE enrolments SET is_shut = CASE WHEN \(Self.isDenied) THEN is_shut ELSE 0 END,
                    denial = ?, denied_counter = ? WHERE id = ?
                """, decision.verdict.cause, enrolment.activity.counter, enrolment.id)
        case .unknown, .revoked, .suspended, .replayed: break
        }
    }

    func note(_ observations: [Observation], of enrolment: Enrolment) throws {
        guard Self.showsShut(observations, enrolment) else { return }
        try database.run("UPDATE enrolments SET is_shut = 1 WHERE id = ? AND \(Self.isDenied)", enrolment.id)
    }

    /// An event from before its sign-in has only been late in coming.
    static func showsShut(_ observations: [Observation], _ enrolment: Enrolment) -> Bool {
        observations.contains {
            guard case .event(let time, let type, let note) = $0 else { return false }
            return type == DeviceEvent.Kind.stale.rawValue && note == Verdict.Kind.signInRequired.rawValue
                && time >= enrolment.signedIn ?? .max
        }
    }

    func noteVersion(in call: Call, of enrolment: Enrolment) throws {
        guard let version = call.deviceVersion else { return }
        try database.run(
            "UPDATE enrolments SET version = ?1 WHERE id = ?2 AND version IS DISTINCT FROM ?1", version, enrolment.id)
    }
}

extension Call {
    /// Every release of the device's software names itself in its requests.
    var deviceVersion: String? {
        guard let (product, version) = head.headers["user-agent"]?.cut(at: "/"), product == "curfew",
            (1...32).contains(version.utf8.count), version.utf8.allSatisfy({ $0 > 32 && $0 < 127 })
        else { return nil }
        return version
    }
}
