import CurfewCore
import CurfewCrypto
import CurfewHTTP
import CurfewStore
import CurfewSystem

/// What every route works with.
package struct Server: Sendable {
    let configuration: ServerConfiguration
    let store: Store
    let master: MasterKey
    let identity: Identity
    let polls: LongPolls
    /// Signs hardware leases. Chips have it built into their keys, so it is never rotated.
    let approver: P256Key

    /// Serves until SIGTERM or SIGINT.
    package static func run(directory: String) async throws {
        let stop = try StopSignal()
        let folder = ServerFolder(path: directory)
        guard try Files.exists(folder.configuration) else {
            throw Failure.invalid(
                "There is no \(folder.configuration).",
                hint: "Make a server with: curfew-server init --dir \(directory.shellWord) --url https://HOST:PORT")
        }
        let configuration = try ServerConfiguration(file: folder.configuration)
        let claim = try folder.claim()
        defer { withExtendedLifetime(claim) {} }
        let listener = try Sockets.listen(on: configuration.listen)
        let server = try await Server(folder: folder, configuration: configuration)
        let http = HTTPServer(listener: listener, tls: configuration.tls, responder: Router(server))
        log("Listening on \(configuration.listen.text) for \(configuration.url.text).")
        let housekeeping = Task { await server.keepHouse() }
        await stop.wait()
        housekeeping.cancel()
        try await offload {
            http.stop()
            server.store.close()
        }
        log("Stopped.")
    }

    private init(folder: ServerFolder, configuration: ServerConfiguration) async throws {
        let polls = LongPolls()
        (self.configuration, self.polls) = (configuration, polls)
        master = MasterKey(try folder.read(.master))
        store = try Store(path: folder.database, create: false, onNews: polls.wake)
        guard try store.read({ try $0.setting(MasterKey.Purpose.check.rawValue) }) == master.tag(.check, of: "") else {
            throw Failure(
                .corrupt, "\(folder.file(of: .master)) does not belong to \(folder.database).",
                hint: "Restore the keys and the database from the same server.")
        }
        identity = try await Identity(folder: folder, store: store, url: configuration.url, pin: configuration.pin)
        approver = try await Self.approver(store, master)
    }

    private func keepHouse() async {
        while (try? await Task.sleep(for: .seconds(10))) != nil {
            do {
                while !Task.isCancelled, try store.read({ try $0.hasLeftovers(at: Clocks.wallSeconds) }) {
                    try await store.write { try $0.sweepLeftovers(at: Clocks.wallSeconds) }
                }
            } catch {
                log(Failure(error).message)
            }
        }
    }

    private static func approver(_ store: Store, _ master: MasterKey) async throws -> P256Key {
        let name = MasterKey.Purpose.approver.rawValue
        if let sealed = try store.read({ try $0.setting(name) }) {
            return try P256Key(exported: master.open(sealed, as: .approver, of: ""))
        }
        let key = try P256Key()
        try await store.write { try $0.save(setting: name, master.seal(key.exported(), as: .approver, of: "")) }
        return key
    }
}
