import CurfewCore
import CurfewGate
import CurfewKit
import CurfewProtocol
import CurfewSystem

/// One request of one local user.
struct Session {
    let request: WireRequest
    private(set) var client: Client
    let account: Account

    var isInteractive: Bool { request.interactive == true }

    var passwordNoun: String { (try? account.enrolment().noun(of: .password)) ?? Factor.password.noun }

    func run() throws {
        guard let command = WireRequest.Command(rawValue: request.command) else {
            throw Failure(.usage, "curfewd has no command \(request.command.quoted).", hint: "Upgrade Curfew.")
        }
        switch command {
        case .status:
            try? account.enrolment().checkInIfStale()
            try client.send(WireReply(status: account.status()))
        case .watch: try watch()
        case .signin:
            let isChanged = try account.takingTurn(for: client) { try attended.signIn() }
            // Documents follow the sign-in, as their download can be long and must be able to resume.
            if let enrolment = try? account.enrolment(), enrolment.cache.mark?.stamp.isEmpty != false {
                _ = try? enrolment.syncNow(reporting: report)
            }
            try reply(changed: isChanged)
        case .signout: try reply(changed: account.takingTurn(for: client, account.signOut))
        case .passwd: try reply(changed: account.takingTurn(for: client) { try attended.changePassword() })
        case .unlock: try unlock()
        case .addFactor: try attended.addFactor()
        case .removeFactor: try reply(changed: removeFactor())
        case .doctor: try client.send(WireReply(findings: Doctor(account: account).examine()))
        case .lock:
            let isChanged = account.lock()
            account.loans.waitUntilReturned()
            try reply(changed: isChanged)
        case .checkin:
            let lease = try account.enrolment().renew()
            try reply(changed: true) { $0.lease = lease }
        case .sync:
            let enrolment = try account.enrolment()
            let isChanged = try enrolment.syncNow(reporting: report)
            try reply(changed: isChanged) { $0.records = try enrolment.cache.count() }
        case .list: try list()
        case .get: try get()
        case .search: try search()
        case .logins: try listLogins()
        case .fill: try fill()
        case .inviteServer: try client.send(WireReply(notice: Invite(request.invite ?? "").url.text))
        case .cat: try cat()
        case .put: try put()
        case .remove: try remove()
        case .lend: try lend()
        case .loginCheck, .loginUnlock, .loginAccount: try login(command)
        case .writeRequest: try writeRequest()
        case .takeReply: try takeReply()
        case .key: try namedKey()
        case .hold: try hold()
        }
    }

    /// For a command that asks one question after another. A lock or a sleep ends it, or whoever came to the device next
    /// could finish it with what the user had already typed.
    private var attended: Session {
        var session = self
        let (locks, start) = (account.locks.current, account.machine.now)
        session.client.requireAttendance = { [account] in
            guard account.locks.current != locks || account.machine.now.hasSlept(since: start) else { return }
            throw Failure(
                .locked, "This device locked or slept meanwhile, so nothing was changed.", hint: "Start again.")
        }
        return session
    }

    func reply(changed: Bool, adding details: (inout StatusReport) throws -> Void = { _ in }) throws {
        var report = account.status().with(changed: changed)
        try details(&report)
        try client.send(WireReply(status: report))
    }

    func report(_ progress: Progress) throws { try client.send(WireReply(progress: progress)) }

    private func watch() throws {
        try account.watchers.watching { bell in
            var last: StatusReport?
            repeat {
                bell.drain()
                let now = account.status()
                if now.state != last?.state || now.scope != last?.scope || now.reason != last?.reason
                    || now.warningCodes != last?.warningCodes
                {
                    try client.send(WireReply(status: now))
                }
                last = now
            } while !waitUntilReady([bell.number, client.socket], until: .never).contains(client.socket)
        }
    }
}
