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
        var (actions, attributes, none, pid) = (posix_spawn_file_actions_t(), posix_spawnattr_t(), sigset_t(), pid_t())
        posix_spawn_file_actions_init(&actions)
        posix_spawnattr_init(&attributes)
        posix_spawnattr_setsigmask(&attributes, &none)
        posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK))
        let pipes = try inputs.map { number, bytes in
            let pipe = try Self.pipe(holding: bytes)
            posix_spawn_file_actions_adddup2(&actions, pipe.number, number)
            return pipe
        }
        for (name, value) in environment { setenv(name, (value + [0]).map(CChar.init(bitPattern:)), 1) }
        let argv = arguments.map { strdup($0) } + [nil]
        let status = withExtendedLifetime(pipes) {
            posix_spawnp(&pid, arguments[0], &actions, &attributes, argv, environ)
        }
        guard status == 0 else { throw Failure.system("run \(arguments[0].quoted)", errno: status) }
        (self.pid, Self.child) = (pid, pid)

        // A terminal signals the program itself. This process must outlive it, or nothing would end it at a lock.
        let fromTerminal = Stream.input.isTerminal ? [SIGINT, SIGQUIT] : []
        for number in [SIGTERM, SIGHUP, SIGINT, SIGQUIT] { signal(number) { kill(Supervised.child, $0) } }
        for number in fromTerminal + [SIGPIPE] { signal(number, SIG_IGN) }
    }

    var isEnding: Bool { ending.current }

    /// Its exit status, or 128 and the signal that ended it.
    @Sendable func wait() -> Int32 {
        var raw: Int32 = 0
        while case let ended = waitpid(-1, &raw, 0), ended != pid, ended > 0 || errno == EINTR {}
        return raw & 127 == 0 ? raw >> 8 : 128 + raw & 127
    }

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

    /// Its number is above any that it may be copied to.
    private static func pipe(holding bytes: Bytes) throws -> Descriptor {
        var ends: [Int32] = [-1, -1]
        guard Glibc.pipe(&ends) == 0 else { throw Failure.system("make a pipe") }
        defer { for end in ends { close(end) } }
        guard write(ends[1], bytes, bytes.count) == bytes.count else { throw Failure.system("fill a pipe") }
        return try Descriptor(fcntl(ends[0], F_DUPFD_CLOEXEC, 64), name: "a pipe")
    }
}
