import CurfewAPI
import CurfewCore
import CurfewDevice
import CurfewGate
import CurfewProtocol
import CurfewRig
import CurfewSimulation
import CurfewTesting
import CurfewTraits
import Testing

/// The real engine against the real server, in virtual time. The simulation has the lease, and these have the schedule.
@Suite(.blocking) final class EngineTests: Sendable {
    private let machine = MemoryMachine(at: ClockReading(boot: "a", boottime: 0, wall: 1_800_000_000_000))
    private let isOffline = Guarded(false)
    /// The boottime of each try to check in.
    private let tries = Guarded<[Int64]>([])
    private let server: LocalServer
    private let user: User
    private let engine: DeviceEngine

    init() throws {
        server = try LocalServer { [machine] in machine.clock.read().wall / 1000 }
        user = User(clock: server.clock)
        let ports = machine.ports { [server, isOffline, tries, machine] request in
            if request.path == DeviceRoutes.checkIn.path { tries.withLock { $0.append(machine.clock.read().boottime) } }
            // A poll would wait for real time.
            guard !isOffline.current, request.path != DeviceRoutes.wait.path else {
                throw TransportError.unreachable("down")
            }
            return try server.answer(request)
        }
        engine = DeviceEngine(settings: DeviceSettings(stateFolder: "/state", localUser: "1000"), ports: ports)
        engine.load()
        let invite = try server.send(AdminRoutes.addUser, UserRequest(name: "amara")).invite
        try put(code: "4711")
        try server.send(AdminRoutes.share, ShareRequest(collection: "ward", users: ["amara"], groups: [], shared: true))
        try engine.signIn(invite: invite, user: nil, prompter: user.prompter())
        machine.clock.runDueAlarms()
    }

    deinit {
        engine.shutDown()
        machine.clock.forgetAlarms()
    }

    private func put(code: String) throws {
        try server.send(
            AdminRoutes.putRecord, RecordRequest(path: "ward/door", fields: ["code": Blob(Bytes(code.utf8))]))
    }

    private func doorCode() throws -> String {
        String(decoding: try engine.reader().fields(of: "ward/door", named: "code")[0].value.revealed(), as: UTF8.self)
    }

    private func unlock(with factor: Factor = .password, typing answer: String = User.password) throws {
        try engine.unlock(with: factor, scope: .all, prompter: ScriptedPrompter { _ in answer })
    }

    /// Nobody calls the engine meanwhile.
    private func leaveAlone(minutes: Int64) {
        var left = minutes * 60_000
        while left > 0 {
            let step = (machine.clock.timeToNextAlarm ?? left).clamped(to: 1...left)
            machine.clock.pass(step)
            machine.clock.runDueAlarms()
            left -= step
        }
    }

    @Test func itLocksByItselfAndSaysSo() throws {
        try unlock()
        isOffline.withLock { $0 = true }
        let states = Guarded<[Status.State]>([])
        let hasChanged = Guarded(false)
        let note: @Sendable () -> Void = { hasChanged.withLock { $0 = true } }
        engine.observing(note) {
            for _ in 0..<20 {
                leaveAlone(minutes: 1)
                if hasChanged.withLock({ exchange(&$0, with: false) }) {
                    states.withLock { $0.append(engine.status().state) }
                }
            }
        }
        #expect(states.current.last == .locked)
        #expect(failure { _ = try doorCode() }?.code == .locked)
    }

    @Test func itFetchesChangesAndHearsOfARevocationByItself() throws {
        try put(code: "0815")
        leaveAlone(minutes: 70)
        isOffline.withLock { $0 = true }
        try unlock()
        #expect(try doorCode() == "0815")
        isOffline.withLock { $0 = false }
        try server.send(AdminRoutes.setUserStatus, StatusChange(subject: "amara", status: .revoked, reason: nil))
        leaveAlone(minutes: 70)
        #expect(machine.keys.all.isEmpty && engine.status().reason == "revoked")
        #expect(engine.examine().contains { $0.status == .failed && $0.message.contains("revoked") })
    }

    /// Nothing is stored once the key is gone, as after a power cut at that moment.
    @Test(arguments: 1...4) func aReceiptOutlivesOneFailedWriteOfTheLedger(number: Int) throws {
        let writes = Guarded(0)
        machine.storage.beforeEachWrite { [keys = machine.keys] path in
            guard path.hasSuffix("/ledger") else { return }
            if keys.all.isEmpty
                || writes.withLock({
                    $0 += 1
                    return $0
                }) == number
            {
                throw Failure(.failed, "The write failed.", hint: "Try again.")
            }
        }
        isOffline.withLock { $0 = true }
        _ = try engine.signOut(prompter: user.prompter())
        engine.shutDown()
        #expect(machine.keys.all.isEmpty && writes.current > number)

        machine.storage.beforeEachWrite { _ in }
        let next = DeviceEngine(
            settings: DeviceSettings(stateFolder: "/state", localUser: "1000"),
            ports: machine.ports { [server] in try server.answer($0) })
        defer { next.shutDown() }
        next.load()
        machine.clock.runDueAlarms()
        let device = try server.send(AdminRoutes.listDevices, Listing()).items[0]
        #expect(device.status == .revoked && device.confirmed == true)
    }

    @Test func pausesBetweenTriesGrowToTwoMinutesAndANewNetworkEndsThem() throws {
        isOffline.withLock { $0 = true }
        tries.withLock { $0 = [] }
        engine.networkChanged()
        leaveAlone(minutes: 12)
        let pauses = zip(tries.current.dropFirst(), tries.current).map(-)
        #expect(pauses == pauses.sorted() && pauses.first ?? 0 <= 1500 && pauses.last == 120_000)
        isOffline.withLock { $0 = false }
        engine.networkChanged()
        machine.clock.runDueAlarms()
        #expect(engine.status().lastChecked?.seconds == server.clock())
    }

    @Test func aSecurityKeyOpensAndAnotherCountsAsAnAttempt() throws {
        machine.securityKeys.pluggedIn.withLock { $0 = [1] }
        _ = try engine.addFactor(.securityKey, prompter: user.prompter())
        engine.lock()
        machine.securityKeys.pluggedIn.withLock { $0 = [2] }
        #expect(failure { try unlock(with: .securityKey) }?.attemptsLeft != nil)
        machine.securityKeys.pluggedIn.withLock { $0 = [1] }
        try unlock(with: .securityKey)
        #expect(try doorCode() == "4711")
    }

    @Test func aLockEndsACallThatAsksSeveralQuestions() throws {
        try server.send(
            AdminRoutes.changePolicies,
            PolicyChange(policies: ["default": ["factors": "password,pin"]], replace: false, dryRun: false))
        _ = try engine.checkIn()
        let prompter = ScriptedPrompter { [engine] prompt in
            guard prompt.name == "new_pin" else { return User.password }
            engine.lock()
            return "830271"
        }
        #expect(failure { _ = try engine.addFactor(.pin, prompter: prompter) }?.code == .locked)
        #expect(prompter.prompts.contains("new_pin") && !engine.status().factors.contains("pin"))
    }
}
