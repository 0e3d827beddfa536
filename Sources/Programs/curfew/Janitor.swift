import CurfewCore
import CurfewSystem
import Glibc

/// A small shell that outlives this command. It waits on a loan from the daemon, and tidies up when that ends for any
/// reason: a lock, its time, or the daemon's death.
struct Janitor {
    private let pid: pid_t

    /// Both scripts get `arguments` from `$1`, and `extra` as descriptor 3.
    init(loan: Descriptor, starting start: String = ":", tidying tidy: String, arguments: [String], extra: Descriptor)
        throws
    {
        guard fcntl(loan.number, F_SETFL, 0) == 0 else { throw Failure.system("use \(loan.name)") }
        let script = "cd /; tidy() { \(tidy); }; trap 'tidy \"$@\"' EXIT; trap exit HUP INT TERM; \(start)\nread -r _"
        pid = try Host.spawn(
            ["/bin/sh", "-c", script, "curfew-janitor"] + arguments, descriptors: [0: loan, 3: extra], detached: true)
    }

    func dismiss() {
        kill(pid, SIGTERM)
        _ = Host.wait(for: pid)
    }
}
