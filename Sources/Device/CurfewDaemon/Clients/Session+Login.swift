import CurfewCore
import CurfewKit
import CurfewSystem

/// What `pam_curfew` asks. So that it needs no JSON parser, each answer is a raw frame of one letter and a message:
/// `Y` for yes, `N` for no, `I` for a user who is none of Curfew's business, and `P` to ask for the password.
extension Session {
    func login(_ command: WireRequest.Command) throws {
        func answer(_ letter: String, _ text: String = "") throws {
            try client.send(raw: SecretBytes(copying: Bytes((letter + text.printable).utf8.prefix(2000))))
        }
        // Someone who has signed out is not let off: that would be a way out of a suspension.
        guard !account.isUntouched else { return try answer("I") }
        do {
            let enrolment = try account.enrolment()
            if let objection = objection(to: enrolment) {
                return try command == .loginAccount ? answer("N", objection) : answer("I")
            }
            guard command != .loginAccount else {
                try enrolment.admitLogin()
                return try answer("Y")
            }
            guard enrolment.file.current.kind != .machine else { return try answer("I") }
            try enrolment.admitUnlock(with: .password)
            try answer("P", passwordNoun == "password" ? "Password: " : "Passcode: ")
            let password = try client.receiveRaw(upTo: Limits.secret).normalised()
            guard password.count > 0 else { return try answer("N", "Nothing was typed.") }
            _ = try enrolment.attempt(.password, answer: password, unlocking: command == .loginUnlock ? .all : nil)
            try answer("Y")
        } catch let failure as Failure {
            try answer("N", "\(failure.message) \(failure.hint)")
        }
    }

    /// Anyone can sign in to a server of their own, or as a colleague. Neither may vouch for this local account.
    private func objection(to enrolment: Enrolment) -> String? {
        guard let root = account.machine.configuration.server?.fingerprint, enrolment.link.trust.hasHad(root: root)
        else {
            return "Logins need a sign-in to the server that curfewd.yaml names. Ask your administrator."
        }
        let local = Host.name(ofUser: account.user)?.folded
        guard ![enrolment.user, enrolment.user.cut(at: "@")?.before ?? ""].map(\.folded).contains(local ?? "\u{0}")
        else { return nil }
        return
            "This account is signed in to Curfew under another name, \(enrolment.user.quoted). Ask your administrator."
    }
}
