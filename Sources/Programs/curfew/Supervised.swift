import CLinux
import CurfewCore
import CurfewSystem
import Glibc

/// A child program that shares this one's terminal, and can be ended together with everything that it started.
final class Supervised: Sendable {
    nonisolated(unsafe) private static var child: pid_t = 0

    private let pid: pid_t
    private let ending = Guarded(false)

    /// Each of `inputs` is what it reads from that descriptor.
    init(_ arguments: [String], environment: [String: Bytes], inputs: [Int32: Bytes]) throws {
        // What the program leaves behind becomes a child of this process, and so can still be found.
        _ = curfew_adopt_orphans()
        for (name, value) in environment { setenv(name, (value + [0]).map(CChar.init(bitPattern:)), 1) }
        let pid = try Host.spawn(arguments, descriptors: inputs.mapValues(Host.pipe(holding:)))
        (self.pid, Self.child) = (pid, pid)

        // A terminal signals the program itself. This process must outlive it, or nothing would end it at a lock.
        let fromTerminal = Stream.input.isTerminal ? [SIGINT, SIGQUIT] : []
        for number in [SIGTERM, SIGHUP, SIGINT, SIGQUIT] { signal(number) { kill(Supervised.child, $0) } }
        for number in fromTerminal + [SIGPIPE] { signal(number, SIG_IGN) }
    }

    var isEnding: Bool { ending.current }

    @Sendable func wait() -> Int32 { Host.wait(for: pid, reapingOthers: true) }

    func end(graceSeconds: Int64) {
        ending.withLock { $0 = true }
        for process in Self.descendants() { kill(process, SIGTERM) }
        let deadline = Deadline.after(seconds: graceSeconds)
        while case let left = Self.descendants(), !left.isEmpty {
            // One that runs as another user cannot be signalled, and is not waited for.
            if deadline.hasPassed, left.count(where: { kill($0, SIGKILL) == 0 }) == 0 { return }
            usleep(50_000)
        }
    }

    private static func descendants() -> [pid_t] {
        var children: [pid_t: [pid_t]] = [:]
        for process in ((try? Files.list("/proc")) ?? []).compactMap({ pid_t($0) }) {
            // After the name in brackets come the state and the parent.
            guard let line = try? Files.read("/proc/\(process)/stat", limit: 4096),
                let name = line.lastIndex(of: UInt8(ascii: ")"))
            else { continue }
            let fields = String(decoding: line[name...], as: UTF8.self).split(separator: " ")
            if fields.count > 2, fields[1] != "Z", let parent = pid_t(fields[2]) {
                children[parent, default: []].append(process)
            }
        }
        func below(_ process: pid_t) -> [pid_t] {
            (children.removeValue(forKey: process) ?? []).flatMap { [$0] + below($0) }
        }
        return below(getpid())
    }
}
