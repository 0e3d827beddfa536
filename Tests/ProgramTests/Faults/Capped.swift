import CurfewCore
import CurfewRig
import CurfewSystem
import Testing

/// A server, an unlocked device and their commands, each under a cap on memory and on processor time.
final class Capped {
    let site: Site
    let device: Device
    private let caps: [String]
    private let seconds: Int

    /// The cap on memory is on all that is private and writable, so each thread's stack counts with 8 MiB.
    init(mebibytes: Int = 512, seconds: Int = 60) throws {
        (caps, self.seconds) = (["prlimit", "--data=\(mebibytes << 20)", "--cpu=\(seconds)"], seconds)
        site = try Site(policy: "factors=password,pin")
        try site.configure("rate_limit: off")
        try site.start()
        device = try Device()
        try device.daemon.set(.kdfMilliseconds, "0")
        for service in [site.server, device.daemon] { try Child(caps + ["--pid=\(service.pid)"]).finish().success() }
        try device.signIn(site.addUser()).success()
        try device.unlock().success()
    }

    /// `words` is split at spaces, and `more` is passed as it is.
    func run(_ program: String, _ words: String, _ more: [String] = [], typing: [String] = []) throws -> Outcome {
        let arguments = [Checkout.program(program), "--json"] + words.split(separator: " ").map(String.init) + more
        let child = try Child(
            caps + ["--"] + arguments,
            environment: ["CURFEW_ADMIN_PROFILE": site.folder["admin.yaml"], "CURFEW_SOCKET": device.folder["socket"]])
        if typing.isEmpty {
            _ = waitUntilReady([child.output.socket.number], until: .after(seconds: Int64(10 * seconds)))
        }
        return try child.finish(typing: typing)
    }

    /// This and `curfew` return what was wrong, or nothing.
    func admin(_ words: String, _ more: [String] = []) throws -> String { try run("curfew-admin", words, more).refusal }

    func curfew(_ words: String, _ more: [String] = [], typing: [String] = []) throws -> String {
        try run("curfew", words, more, typing: typing).refusal
    }

    /// Writes a file, with `filler` after the text if it is to have a size.
    func file(_ text: String, size: Int = 0, filler: Unicode.Scalar = " ") throws -> String {
        let padding = Bytes(repeating: UInt8(ascii: filler), count: max(0, size - text.utf8.count))
        return try site.folder.write("input", bytes: Bytes(text.utf8) + padding)
    }

    /// Tries each limit, and then one step past it.
    func expect(_ edges: [Edge]) throws {
        for edge in edges {
            let within = try edge.attempt(edge.limit)
            #expect(
                edge.then.map(within.contains) ?? within.isEmpty, "\(edge.name) at its limit: \(within.prefix(300))")
            let past = try edge.attempt(edge.limit + edge.step)
            #expect(past.contains(edge.refusal), "\(edge.name) past its limit: \(past.prefix(300))")
        }
        try site.admin("user show amara")
        try device.run("status").success()
    }
}

struct Edge {
    let name: String
    let limit: Int
    let step: Int
    let refusal: String
    /// The later objection that shows the limit was passed, where no valid input is so large.
    let then: String?
    /// Returns what was wrong, or nothing.
    let attempt: (Int) throws -> String

    init(
        _ name: String, _ limit: some BinaryInteger, step: Int = 1, _ refusal: String, then: String? = nil,
        attempt: @escaping (Int) throws -> String
    ) {
        (self.name, self.limit, self.step, self.refusal) = (name, Int(limit), step, refusal)
        (self.then, self.attempt) = (then, attempt)
    }
}

extension Outcome {
    var refusal: String { status == 0 ? "" : "exit \(status): \(error.message.text) \(error.hint.text) \(errors)" }
}

func letters(_ count: Int) -> String { String(repeating: "a", count: count) }

func numbered(_ count: Int, _ word: (Int) -> String) -> [String] { (0..<count).map(word) }

/// What `body` throws, or nothing.
func refusal(of body: () throws -> Void) -> String {
    do { try body() } catch { return Failure(error).message }
    return ""
}
