import CLinux
import CurfewCore
import Dispatch
import Glibc

/// This process and the machine that it runs on.
package enum Host {
    package static func variable(_ name: String) -> String? {
        getenv(name).map { String(cString: $0) }.flatMap { $0.isEmpty ? nil : $0 }
    }

    package static var name: String {
        var text = Bytes(repeating: 0, count: 256)
        _ = text.withUnsafeMutableBytes { $0.baseAddress.map { gethostname($0, 255) } }
        return String(decoding: text.prefix { $0 != 0 }, as: UTF8.self)
    }

    /// The maker's serial number, where the firmware gives one and this process may read it.
    package static func readSerial() -> String? {
        // Only root can read the first, so the service copies it for a daemon that is not root.
        let files = ["/sys/class/dmi/id/product_serial", variable("RUNTIME_DIRECTORY").map { "\($0)/serial" }]
        guard let bytes = files.compactMap({ try? Files.read($0 ?? "", limit: 128) }).last else { return nil }
        let text = String(decoding: bytes, as: UTF8.self).trimmed
        return text.isEmpty ? nil : text
    }

    package static func name(ofUser user: UInt32) -> String? { account(of: user)?.name }

    /// Where programs keep what they remember from one run to the next.
    package static var stateFolder: String? {
        variable("XDG_STATE_HOME") ?? (variable("HOME") ?? account(of: geteuid())?.home).map { "\($0)/.local/state" }
    }

    private static func account(of user: UInt32) -> (name: String, home: String)? {
        var entry = passwd()
        var found: UnsafeMutablePointer<passwd>?
        return withUnsafeTemporaryAllocation(of: CChar.self, capacity: 16 << 10) { text in
            guard let start = text.baseAddress, getpwuid_r(user, &entry, start, text.count, &found) == 0, found != nil
            else { return nil }
            return (String(cString: entry.pw_name), String(cString: entry.pw_dir))
        }
    }

    package static let cores = max(1, sysconf(Int32(_SC_NPROCESSORS_ONLN)))
    package static let unlockedMemoryWarning = "Memory cannot be locked, so keys may reach swap. Raise RLIMIT_MEMLOCK."
    package static func canLockMemory() -> Bool { LockedMemory.isAvailable() }

    /// Keeps this process's memory out of core dumps and away from debuggers of the same user.
    package static func forbidDumps() {
        var none = rlimit(rlim_cur: 0, rlim_max: 0)
        setrlimit(Int32(RLIMIT_CORE.rawValue), &none)
        _ = curfew_forbid_dumps()
    }

    package static func wipeWhatIsFreed() { curfew_wipe_on_free() }

    /// By itself the heap gives back only what is free at its end, so one busy moment would set a service's size for good.
    package static func giveBackFreeMemory() { _ = curfew_trim_heap(0) }

    /// Raises the limit on open files as far as allowed, and returns it.
    @discardableResult
    package static func raiseFileLimit() -> Int {
        var limit = rlimit()
        getrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
        limit.rlim_cur = limit.rlim_max
        setrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
        getrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
        return Int(clamping: limit.rlim_cur)
    }

    /// Threads that this one starts meanwhile never take a signal that is meant for an app. Returns what ends that.
    package static func blockSignals() -> () -> Void {
        var all = sigset_t()
        var before = sigset_t()
        sigfillset(&all)
        for fault in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS] { sigdelset(&all, fault) }
        pthread_sigmask(SIG_BLOCK, &all, &before)
        return { pthread_sigmask(SIG_SETMASK, &before, nil) }
    }

    /// Runs work that blocks for long on a thread of its own.
    package static func spawnThread(_ work: @escaping @Sendable () -> Void) throws {
        final class Box {
            let work: () -> Void
            init(_ work: @escaping () -> Void) { self.work = work }
        }
        let box = Unmanaged.passRetained(Box(work))
        var thread = pthread_t()
        let status = pthread_create(
            &thread, nil,
            { pointer in
                pointer.map { Unmanaged<Box>.fromOpaque($0).takeRetainedValue() }?.work()
                return nil
            }, box.toOpaque())
        guard status == 0 else {
            box.release()
            throw Failure.system("start a thread", errno: status)
        }
        pthread_detach(thread)
    }
}

/// Catches SIGTERM and SIGINT from its creation on, for a service that stops cleanly.
package final class StopSignal: Sendable {
    nonisolated(unsafe) private static var bell: Int32 = -1
    private let wakeup: Wakeup

    package init() throws {
        wakeup = try Wakeup()
        Self.bell = wakeup.descriptor.number
        for number in [SIGTERM, SIGINT] { signal(number) { _ in eventfd_write(StopSignal.bell, 1) } }
        for number in [SIGPIPE, SIGXFSZ, SIGHUP] { signal(number, SIG_IGN) }
    }

    @Sendable package func wait() { _ = waitUntilReady([wakeup.descriptor.number], until: .never) }

    /// The same, without holding a thread.
    package func arrival() async {
        let source = DispatchSource.makeReadSource(fileDescriptor: wakeup.descriptor.number)
        defer { source.cancel() }
        _ = try? await firstResult { finish in
            source.setEventHandler { finish(.success(())) }
            source.activate()
        }
    }
}

/// Runs a blocking call without holding up other tasks.
package func offload<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
    try await firstResult { finish in
        do {
            try Host.spawnThread { finish(Result(catching: work)) }
        } catch {
            finish(.failure(error))
        }
    }
}
