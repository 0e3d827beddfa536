import CurfewCore
import CurfewRig
import CurfewSystem
import Testing

/// Limits that take minutes to reach.
@Suite(.blocking, .enabled(if: Host.variable("HEAVY_LIMITS") != nil, "scripts/limits runs these."))
struct HeavyLimitTests {
    /// A slow machine only makes each wait longer, so the test is that none ends early and that each ends.
    @Test func waits() throws {
        let (proxied, site) = try (Site(flags: ["--behind-proxy"]), Site())
        let (device, start) = (try site.enrolledDevice(), Clocks.uptime)
        func send(_ text: String) throws -> SocketStream {
            let stream = try Scratch.connect(to: proxied.place)
            try stream.write(text)
            return stream
        }
        let unlock = try device.launch("unlock")
        let waits = [
            (Limits.frameSeconds, SocketStream(try Sockets.connect(toPath: device.folder["socket"])), "did not arrive"),
            (Limits.headSeconds, try send("G"), "408"),
            (Limits.bodySeconds, try send("POST /v1/hello HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{"), "408"),
            (Limits.idleSeconds, try send("GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"), "200"),
            (Limits.promptSeconds, unlock.output, "No answer came"),
        ]
        for (seconds, stream, answer) in waits {
            #expect(try String(decoding: stream.read(seconds: 2 * seconds + 60), as: UTF8.self).contains(answer))
            #expect(Clocks.uptime - start >= seconds * 1000, "the wait of \(seconds) s")
        }
        withExtendedLifetime(unlock) {}
    }
}
