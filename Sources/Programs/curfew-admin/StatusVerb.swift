import CurfewCommandLine
import CurfewCore
import CurfewProtocol

/// The three commands that users and devices have in common.
enum StatusVerb: String, CaseIterable {
    case suspend, resume, revoke

    var options: [Option] {
        [Option("reason", "TEXT", help: "A note for other administrators.")]
            + (self == .revoke ? [Option("yes", help: "Do not ask for confirmation.")] : [])
    }

    func summary(of subject: String) -> String {
        switch self {
        case .suspend: "Lock \(subject) until resumed, keeping the data."
        case .resume: "End the suspension of \(subject)."
        case .revoke: "Erase \(subject), for good."
        }
    }

    /// The request, once a person at a terminal has confirmed a revocation of what `describe` names.
    func change(_ call: Invocation, describe: () throws -> String) throws -> StatusChange {
        if self == .revoke, call.console.isInteractive, !call.has("yes"),
            try !call.console.confirm("Revoke \(describe())? This cannot be undone.")
        {
            throw Failure(.failed, "Nothing was revoked.", hint: "To lock without erasing, use suspend.")
        }
        let status: AccessStatus = self == .suspend ? .suspended : self == .resume ? .active : .revoked
        return StatusChange(subject: call.operands[0], status: status, reason: call.value("reason"))
    }
}
