import CurfewCommandLine
import CurfewCore
import CurfewProtocol
import CurfewRig
import CurfewSystem
import CurfewTransport

enum CheckInBench {
    private static let devices = 1000
    private static let rounds = 60

    static let command = Command(
        "checkin", summary: "Durable check-ins a second, beside tang's key recoveries.",
        example: "scripts/bench checkin"
    ) { call in
        let (curfew, tang, sync) = try await offload { try (measureCurfew(), measureTang(), measureSync()) }
        let json: JSONObject = [
            "curfew_per_second": curfew.perSecond, "curfew_p99_milliseconds": curfew.p99Milliseconds,
            "curfew_other_replies": curfew.bad, "tang_per_second": tang.perSecond,
            "tang_p99_milliseconds": tang.p99Milliseconds, "disk_sync_microseconds": sync, "cores": Host.cores,
        ]
        try call.console.result(json) {
            let rows = [("Curfew check-in (TLS, durable)", curfew), ("tang /rec (plain HTTP, stateless)", tang)]
            return Console.table(
                [["", "PER SECOND", "P99", "OTHER REPLIES"]]
                    + rows.map { [$0, "\($1.perSecond)", "\($1.p99Milliseconds) ms", "\($1.bad)"] })
                + [
                    "\(Load.connections) connections for \(Load.seconds) s on \(Host.cores) cores. One disk sync takes \(sync) µs."
                ]
        }
    }

    /// Requests are signed ahead, so each device keeps showing one lease, as it does after a lost reply.
    private static func measureCurfew() throws -> Load {
        let (site, client) = try (Site(shimmed: false), HTTPClient())
        let fleet = try (0..<devices).map { try FakeDevice(enrolledAt: site, as: "user\($0)", client: client) }
        let before = fleet.reduce(0) { $0 + Int($1.counter) }
        var bodies = ""
        for _ in 0..<rounds {
            for device in fleet {
                bodies += try JWS.sign(device.nextRequest(), with: device.key, keyId: device.id) + "\n"
            }
        }
        // The three ways in which base64 can spell the verdict, depending on where it starts.
        let spellings = (0..<3).map { String(Bytes(#""verdict":"lease""#.utf8.dropFirst($0)).base64URL.dropLast()) }
        let url = "https://\(site.place.text)\(DeviceRoutes.checkIn.path)?\(DeviceRoutes.keySetParameter)=1"
        let load = try Load(url: url, bodies: bodies, type: "application/jose", expecting: spellings)
        site.server.kill()
        let stored = try Child.output(
            "sqlite3", site.folder["server/curfew.db"], "SELECT sum(issued_counter) FROM enrolments")
        guard let after = Int(stored.trimmed), after - before >= load.good else {
            throw RigError("\(load.good) leases were sent, but a killed server has fewer on record.")
        }
        return load
    }

    private static func measureTang() throws -> Load {
        let (folder, place) = (try Scratch(), Scratch.port())
        try Files.makeFolder(folder["keys"])
        try Child.output("/usr/libexec/tangd-keygen", folder["keys"])
        let file = try folder.files(in: "keys").first { try folder.read($0).contains("ECMR") } ?? ""
        let thumbprint = try Child.output("jose", "jwk", "thp", "-i", folder[file]).trimmed
        let body = try Child.output("sh", "-c", #"jose jwk gen -i '{"alg":"ECMR","crv":"P-521"}' | jose jwk pub -i -"#)
        let listen = "TCP-LISTEN:\(place.port),bind=127.0.0.1,reuseaddr,fork,nodelay,backlog=128"
        let tang = try Neighbour(
            ["sh", "-c", "exec socat \(listen) 'EXEC:/usr/libexec/tangd \(folder["keys"]),nofork' 2>/dev/null"],
            at: place, in: folder)
        defer { tang.stop() }
        return try Load(
            url: "http://\(place.text)/rec/\(thumbprint)", bodies: body, type: "application/jwk+json",
            expecting: ["P-521"])
    }

    private static func measureSync() throws -> Int {
        let folder = try Scratch()
        let file = try Files.openOrCreate(folder["probe"])
        let start = Clocks.uptime
        for index in 0..<500 { try file.store(Bytes(repeating: 1, count: 4096), at: index * 4096) }
        return withExtendedLifetime(folder) { Int(Clocks.uptime - start) * 2 }
    }
}
