import CurfewConfig
import CurfewCore
import CurfewCrypto
import CurfewHTTP
import CurfewProtocol
import CurfewSystem
import CurfewTransport

/// A real server and its administrator. Devices reach it through a gateway; the administrator goes direct.
package final class Site: Sendable {
    package let folder: Scratch
    package let server: Service
    package let place = Scratch.port()
    package let network: Gateway
    package let fingerprint: String
    package let token: String
    /// Nil is SQLite.
    private let database = Guarded<(cluster: Cluster, url: String)?>(nil)

    /// With `flags`, or without `shimmed`, the gateway stays off and devices go to `url`, or direct.
    package init(
        policy: String = "", url: String? = nil, flags: [String] = [], shimmed: Bool = true,
        onPostgres: Bool = Host.variable("CURFEW_TEST_STORE") == "postgres"
    ) throws {
        if onPostgres {
            let cluster = try Cluster()
            database.withLock { $0 = (cluster, cluster.url()) }
        }
        (folder, server) = try (Scratch(), Service(shimmed: shimmed))
        network = Gateway(target: place, keysIn: folder["server/keys"])
        let usesGateway = url == nil && flags.isEmpty && shimmed
        let url = url ?? "https://\((usesGateway ? network.place : place).text)"
        let arguments =
            [
                "init", "--dir", folder["server"], "--url", url, "--listen", place.text, "--allow-software-keys",
                "--json",
            ] + (database.current.map { ["--database", $0.url] } ?? [])
        fingerprint = try Child([Checkout.program("curfew-server")] + arguments + flags).finish().success().fingerprint
            .text
        try Files.move(folder["server/backup.key"], to: folder["backup.key"])
        let profile = try folder.read("server/admin.yaml")
        token = String(profile.split(separator: "\"").first { $0.hasPrefix("curfew_") } ?? "")
        try folder.write("admin.yaml", usesGateway ? profile.replacing(network.place.text, with: place.text) : profile)
        if !shimmed { try configure("rate_limit: off") }
        try start()
        if usesGateway { try network.connect() }
        if !policy.isEmpty { try admin("policy set default \(policy)") }
    }

    package func start() throws {
        try server.start([Checkout.program("curfew-server"), "run", "--dir", folder["server"]])
    }

    package var cluster: Cluster? { database.current?.cluster }

    /// Another server on the same database, from a copy of this one's folder.
    package func addServer(at other: HostAndPort) throws -> Service {
        let (name, service) = ("server-\(other.port)", try Service(shimmed: false))
        try Child.output("cp", "-a", folder["server"], folder[name])
        let settings = try folder.read("server/server.yaml")
        try folder.write(
            "\(name)/server.yaml", settings.replacing("listen: \"\(place.text)", with: "listen: \"\(other.text)"))
        try service.start([Checkout.program("curfew-server"), "run", "--dir", folder[name]])
        return service
    }

    /// Moves it to a new database there.
    package func move(to cluster: Cluster) throws {
        let url = try cluster.addDatabase()
        try server.stop()
        let move = try Child([Checkout.program("curfew-server"), "move", "--dir", folder["server"], "--database", url])
        try eventually("it is moved", seconds: 900) { !move.isRunning }
        try move.finish().success()
        database.withLock { $0 = (cluster, url) }
        try start()
    }

    package var databaseURL: String? { database.current?.url }

    /// Runs SQL on its database from outside.
    @discardableResult
    package func query(_ sql: String) throws -> String {
        try database.current.map { try Cluster.query(sql, at: $0.url) }
            ?? Child.output("sqlite3", "-cmd", ".timeout 9000", folder["server/curfew.db"], sql).trimmed
    }

    /// How many documents have content on the server, in its database or in its usual folder.
    package func storedDocuments() throws -> Int {
        let inDatabase = try query("SELECT DISTINCT file FROM pieces").split(separator: "\n").map(String.init)
        return try Set(inDatabase + Files.list(folder["server/documents"])).count { !$0.hasPrefix("curfew-") }
    }

    package func metric(_ name: String, at other: HostAndPort? = nil) throws -> Int {
        let page =
            try folder.read("server/server.yaml").contains(/\ntls: "?off/)
            ? Child.output("curl", "-sf", "--oauth2-bearer", token, "http://\((other ?? place).text)/metrics")
            : String(decoding: post("/metrics", nil, at: other).body, as: UTF8.self)
        let lines = page.split(separator: "\n")
        return lines.first { $0.hasPrefix(name + " ") }.flatMap { Int($0.dropFirst(name.count + 1)) } ?? 0
    }

    /// How many devices wait for news, by a stream or a long poll.
    package func listeners(at other: HostAndPort? = nil) throws -> Int {
        try metric("curfew_streams_open", at: other) + metric("curfew_polls_waiting", at: other)
    }

    package func answered(_ path: String) throws -> Int {
        try metric(#"curfew_requests_total{route="\#(path)",status="200"}"#)
    }

    /// Adds lines to `server.yaml`, for the next start.
    package func configure(_ lines: String) throws {
        try folder.write("server/server.yaml", folder.read("server/server.yaml") + lines + "\n")
    }

    /// Runs `curfew-server --json` on this server's folder.
    @discardableResult
    package func operate(_ words: String, _ more: String...) throws -> Outcome {
        try Child(
            [Checkout.program("curfew-server"), "--json", "--dir", folder["server"]]
                + words.split(separator: " ").map(String.init) + more
        ).finish()
    }

    /// The audit log, as `TYPE OBJECT DETAIL`.
    package func events(_ filter: String = "") throws -> [String] {
        try admin("audit \(filter)").events.items.map {
            [$0.type.text, $0.object.text, $0.detail.text].filter { !$0.isEmpty }.joined(separator: " ")
        }
    }

    package func launch(_ arguments: [String]) throws -> Child {
        try Child(
            [Checkout.program("curfew-admin")] + arguments,
            environment: ["CURFEW_ADMIN_PROFILE": folder["admin.yaml"], "XDG_STATE_HOME": folder["admin-state"]])
    }

    /// As if another administrator, who has heard nothing from this server, took over.
    package func forgetPosition() throws { try Files.remove(folder["admin-state"]) }

    /// The server's folder is lost, and made again from `backup`. The journal survives only if it was kept apart.
    @discardableResult
    package func loseAndRestore(withJournal: Bool) throws -> Tree {
        try server.stop()
        if withJournal { try Files.move(folder["server/journal"], to: folder["journal"]) }
        try Files.remove(folder["server"])
        let report = try restore(withJournal ? "--journal \(folder["journal"])" : "--require-signin").success()
        try start()
        return report
    }

    package func restore(_ options: String = "") throws -> Outcome {
        try operate("restore \(folder["backup"]) --key \(folder["backup.key"]) \(options)")
    }

    /// `words` is split at spaces. `more` is passed as it is.
    package func attempt(_ words: String, _ more: String...) throws -> Outcome { try attempt(words, more) }

    @discardableResult
    package func admin(_ words: String, _ more: String...) throws -> Tree { try attempt(words, more).success() }

    /// Adds a user who receives `ward/door`, and returns them with their invite.
    package func addUser(_ name: String = "amara") throws -> Person {
        let invite = try admin("user add", name).invite.text
        try admin("put ward/door code=4711 note=blue-door")
        try admin("share ward --user", name)
        return Person(name: name, invite: invite, site: self)
    }

    /// A locked device of a new user.
    package func enrolledDevice(_ name: String = "amara", fullKDF: Bool = false, chip: Emulator? = nil) throws -> Device
    {
        let device = try Device(fullKDF: fullKDF, chip: chip)
        try device.signIn(addUser(name)).success()
        return device
    }

    package func record(of device: Device) throws -> Tree { try admin("device show", device.id) }

    package func post(
        _ path: String, _ body: Bytes?, headers: [String] = [], client: HTTPClient? = nil, at other: HostAndPort? = nil
    ) throws
        -> HTTPReply
    {
        let trust = TLSTrust.pins([try Certificate(file: folder["server/keys/tls.crt"]).pin()])
        return try (client ?? HTTPClient()).post(
            "https://\((other ?? place).text)\(path)", body: body, headers: headers, trust: trust, seconds: 90)
    }

    /// An administrator's request without the cost of a process.
    @discardableResult
    package func send<Request, Reply>(_ route: Route<Request, Reply>, _ request: Request, client: HTTPClient? = nil)
        throws -> Reply
    {
        try post(route.path, JSON.encode(request), headers: ["Authorization: Bearer \(token)"], client: client)
            .value(Reply.self, from: place.text)
    }

    /// Copies the server's folder while it is stopped, and returns what puts that copy back.
    package func backUp() throws -> () throws -> Void {
        try server.stop()
        try Child.output("cp", "-a", folder["server"], folder["backup"])
        if let url = database.current?.url { try Child.output("pg_dump", "--clean", "-f", folder["dump"], url) }
        try start()
        return { [self] in
            try server.stop()
            try Files.remove(folder["server"])
            try Child.output("cp", "-a", folder["backup"], folder["server"])
            if let url = database.current?.url { try Child.output("psql", "-Xq", "-f", folder["dump"], url) }
            try start()
        }
    }

    private func attempt(_ words: String, _ more: [String]) throws -> Outcome {
        try launch(["--json"] + words.split(separator: " ").map(String.init) + more).finish()
    }
}

/// A user with their password and their authenticator app.
package final class Person {
    package let name: String
    package var invite: String
    package var password = "correct horse battery"
    package private(set) var totpSecret = ""
    let site: Site
    private var lastStep = 0

    package init(name: String, invite: String, site: Site) {
        (self.name, self.invite, self.site) = (name, invite, site)
    }

    package func scan(_ uri: String) {
        (totpSecret, lastStep) = (String(uri.cut(at: "=")?.after.prefix { $0 != "&" } ?? ""), 0)
    }

    /// A code works once, so the server's clock is moved on when this half minute's codes are spent.
    package func code() throws -> String {
        if lastStep > site.server.wallSeconds / 30 { try site.server.shift(wall: 30) }
        lastStep = max(lastStep + 1, site.server.wallSeconds / 30)
        return try Child.output("oathtool", "--totp", "--base32", "--now", "@\(lastStep * 30)", totpSecret).trimmed
    }

    /// For when the clock has gone back. The codes of this half minute may be spent.
    package func forgetCodes() { lastStep = site.server.wallSeconds / 30 }

    package func answer(_ prompt: Tree) throws -> String {
        if prompt.totp_uri != .missing { scan(prompt.totp_uri.text) }
        return try prompt.prompt == "code" ? code() : password
    }

    package func answerAll(_ signIn: Child) throws -> Outcome {
        while case let line = try signIn.nextLine(), line.prompt != .missing { try? signIn.type(answer(line)) }
        return try signIn.finish()
    }

    package func inviteAgain() throws { invite = try site.admin("user invite", name).invite.text }
}
