import CurfewCore
import CurfewKit
import CurfewSystem

/// One request of one local user.
struct Session {
    let request: WireRequest
    let client: Client
    let account: Account

    var isInteractive: Bool { request.interactive == true }

    func run() throws {
        guard let command = WireRequest.Command(rawValue: request.command) else {
            throw Failure(.usage, "curfewd has no command \(request.command.quoted).", hint: "Upgrade Curfew.")
        }
        switch command {
        case .status:
            try? account.enrolment().checkInIfStale()
            try client.send(WireReply(status: account.status()))
        case .watch: try watch()
        case .signin: try reply(changed: account.takingTurn(for: client, signIn))
        case .signout: try reply(changed: account.takingTurn(for: client, account.signOut))
        case .passwd: try reply(changed: account.takingTurn(for: client, changePassword))
        case .unlock: try unlock()
        case .addFactor: try addFactor()
        case .removeFactor: try reply(changed: removeFactor())
        case .doctor: try client.send(WireReply(findings: Doctor(account: account).examine()))
        case .lock: try reply(changed: (try? account.enrolment())?.keeper.lock() ?? false)
        case .checkin:
            let lease = try account.enrolment().renew()
            try reply(changed: true) { $0.lease = lease }
        case .sync:
            let enrolment = try account.enrolment()
            let isChanged = try enrolment.syncNow()
            try reply(changed: isChanged) { $0.records = try enrolment.cache.count() }
        case .list: try list()
        case .get: try get()
        case .key: try namedKey()
        case .hold: try hold()
        }
    }

    func reply(changed: Bool, adding details: (inout StatusReport) throws -> Void = { _ in }) throws {
        var report = account.status().with(changed: changed)
        try details(&report)
        try client.send(WireReply(status: report))
    }

    private func watch() throws {
        try account.watchers.watching { bell in
            var last: StatusReport?
            repeat {
                bell.drain()
                let now = account.status()
                if now.state != last?.state || now.reason != last?.reason || now.warningCodes != last?.warningCodes {
                    try client.send(WireReply(status: now))
                }
                last = now
            } while !waitUntilReady([bell.number, client.socket], until: .never).contains(client.socket)
        }
    }

    private func list() throws {
        let wanted = try request.collection.map(Names.collection)
        let enrolment = try account.enrolment()
        let all = try enrolment.read(enrolment.cache.paths)
        let paths = all.filter { wanted == nil || $0.collection == wanted }.map(\.text).sorted()
        if let wanted, paths.isEmpty {
            throw Self.missing("collection", wanted, among: Array(Set(all.map(\.collection))))
        }
        for start in stride(from: 0, to: paths.count, by: Limits.rowsInPage) {
            try enrolment.keeper.apply(.read)
            try client.send(WireReply(paths: Array(paths[start...].prefix(Limits.rowsInPage))))
        }
        try client.send(WireReply(paths: []))
    }

    private func get() throws {
        let path = try RecordPath(request.path ?? "")
        let enrolment = try account.enrolment()
        guard let record = try enrolment.read({ try enrolment.cache.fields(of: path, key: $0) }) else {
            if request.field == nil, let mark = path.text.lastIndex(of: "#") {
                let words = [path.text[..<mark], path.text[mark...].dropFirst()].map(\.shellWord)
                throw Self.missing("record", path.text, among: [])
                    .with(hint: "For one field, run: curfew get \(words.joined(separator: " "))")
            }
            let isSmall = try enrolment.cache.count() <= Limits.rowsInPage
            let others = isSmall ? try enrolment.read(enrolment.cache.paths) : []
            throw Self.missing("record", path.text, among: others.map(\.text))
        }
        let fields = record.filter { request.field == nil || $0.name == request.field }
        if let field = request.field, fields.isEmpty {
            let names = record.map(\.name)
            let hint = Spelling.hint(for: field, among: names, otherwise: "It has: \(names.joined(separator: ", ")).")
            throw Failure(.notFound, "\(path.text.quoted) has no field \(field.quoted).", hint: hint)
        }
        try client.send(WireReply(fields: fields.map(\.name)))
        for field in fields { try client.send(raw: field.value) }
    }

    private static func missing(_ kind: String, _ name: String, among names: [String]) -> Failure {
        let hint = Spelling.hint(
            for: name, among: names, otherwise: "See what is here with curfew ls, or run: curfew sync")
        return Failure(.notFound, "This device has no \(kind) \(name.quoted).", hint: hint)
    }
}
