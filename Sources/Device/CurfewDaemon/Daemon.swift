import CSystemd
import CurfewCore
import CurfewDeviceKey
import CurfewKit
import CurfewSystem

/// Serves every local user, each on a thread for each connection.
package final class Daemon: Sendable {
    private let machine: Machine
    private let accounts = Guarded<[UInt32: Account]>([:])
    private let clients = Guarded<[UInt32: Int]>([:])

    /// Serves until SIGTERM or SIGINT.
    package static func run(_ configuration: DaemonConfiguration) throws {
        // Names pass through strings, and keys through tpm2-tss. Neither wipes what it frees.
        Host.wipeWhatIsFreed()
        let stop = try StopSignal()
        Host.raiseFileLimit()
        let daemon = Daemon(try Machine(configuration))
        // This matters only where daemon and user are one. The package leaves it to systemd-tmpfiles.
        Temporaries.sweep()
        try Files.makeFolder(Files.parent(of: configuration.socket), mode: 0o755)
        let listener = try Sockets.listen(atPath: configuration.socket)
        try Host.spawnThread { daemon.accept(from: listener) }
        // A slow chip must not hold up the boot, nor the logins of those who are not enrolled.
        sd_notify(1, "READY=1")
        for user in try daemon.machine.users() { _ = daemon.account(of: user) }
        try Host.spawnThread { Logind.follow(lock: daemon.lock) }
        if !Host.canLockMemory { log("Memory cannot be locked, so keys may reach swap. Raise RLIMIT_MEMLOCK.") }
        log("Listening on \(configuration.socket).")
        stop.wait()
        try? Files.remove(configuration.socket)
        for account in daemon.accounts.withLock({ Array($0.values) }) { account.stop() }
        log("Stopped.")
    }

    /// Destroys every local user's device key and files, for a machine that gives up Curfew. No server is told.
    package static func eraseEverything(_ configuration: DaemonConfiguration) throws {
        let machine = try Machine(configuration)
        for user in try machine.users() {
            for label in try Files.list(machine.folder(of: user)).compactMap(Label.init) {
                try machine.keys.destroy(label)
                try machine.place(label, of: user).remove()
            }
            for path in [machine.folder(of: user), machine.marker(of: user)] { try Files.remove(path) }
        }
    }

    private init(_ machine: Machine) { self.machine = machine }

    private func account(of user: UInt32) -> Account {
        let account = accounts.withLock { accounts in
            let account = accounts[user] ?? Account(user: user, on: machine)
            accounts[user] = account
            return account
        }
        account.loadIfNeeded()
        return account
    }

    private func lock(_ user: UInt32?) {
        let locking = accounts.withLock { Array($0.values) }.filter { $0.user == user ?? $0.user }
        for account in locking { account.lock() }
        for account in locking { account.loans.waitUntilReturned() }
        // Before a sleep, which logind delays for five seconds at most, `on_lock` gets a moment too.
        guard user == nil else { return }
        let deadline = Deadline.after(seconds: 3)
        for account in locking { account.hooks.finish(until: deadline) }
    }

    private func accept(from listener: Descriptor) {
        let rest = machine.rest
        machine.restSoon()
        while true {
            if waitUntilReady([listener.number, rest.descriptor.number], until: .never) != [listener.number] {
                rest.descriptor.drain()
                Host.giveBackMemory()
            }
            do {
                if let socket = try Sockets.accept(listener)?.socket { try admit(socket) }
            } catch {
                log(Failure(error).message)
                _ = waitUntilReady([], until: .after(milliseconds: 250))
            }
        }
    }

    /// The limit is for each user, so that one cannot use up another's share.
    private func admit(_ socket: Descriptor) throws {
        let (user, client) = (try Sockets.peerUser(of: socket), Client(socket))
        guard clients.withLock({ $0[user, default: 0] }) < Limits.clientsOfUser else {
            return client.refuse(
                Failure(
                    .daemonUnreachable, "You have \(Limits.clientsOfUser) connections to curfewd, which is the limit.",
                    hint: "Close programs that keep one open, such as curfew watch."))
        }
        clients.withLock { $0[user, default: 0] += 1 }
        let leave = { @Sendable in
            self.clients.withLock { $0[user, default: 0] -= 1 }
            self.machine.restSoon()
        }
        do {
            try Host.spawnThread {
                defer { leave() }
                client.serve { request in
                    // A login runs as root, on behalf of whoever logs in.
                    guard request.uid ?? user == user || user == 0 && request.command.hasPrefix("login_") else {
                        throw Failure(.forbidden, "Only a login may ask about another user.", hint: "Leave uid out.")
                    }
                    try Session(request: request, client: client, account: self.account(of: request.uid ?? user)).run()
                }
            }
        } catch {
            leave()
            throw error
        }
    }
}
