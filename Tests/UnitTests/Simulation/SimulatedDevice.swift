import CurfewGate
import CurfewProtocol

/// A machine that runs the real gate as the daemon does, and holds each step against the oracle.
final class SimulatedDevice {
    /// What a copy of the state folder holds.
    struct Folder {
        var state: GateState
        var oracle: DeviceOracle
        var milestones = 0
        var trust: Trust
        var keySet = 1
        var password: Int64 = 1
    }

    let stage: Stage
    var folder: Folder
    var clocks: TrueClocks
    var asleep: Int64 = 0
    var canStore = true
    var isAway = false
    var oracle: DeviceOracle
    private(set) var gate: Gate
    /// Set once the device has erased itself.
    private(set) var receipt: Receipt?
    private var hasKeys = false

    init(on stage: Stage, trust: Trust) {
        self.stage = stage
        clocks = TrueClocks(now: stage.now, boot: stage.nextSerial(), booted: stage.now, offset: 0)
        let reading = ClockReading(boot: String(clocks.boot), boottime: 0, wall: stage.now)
        oracle = DeviceOracle(at: clocks)
        gate = Gate(state: GateState(enrolment: Scenery.enrolment, at: reading), at: reading)
        folder = Folder(state: gate.state, oracle: oracle, trust: trust)
    }

    private var reading: ClockReading {
        ClockReading(
            boot: String(clocks.boot), boottime: stage.now - clocks.booted, asleep: asleep,
            wall: stage.now + clocks.offset)
    }

    /// Starts the daemon from what is on the disk.
    func start() throws {
        if oracle.attempt != .none { stage.note(.killedInAttempt) }
        (gate, oracle, hasKeys) = (Gate(state: folder.state, at: reading), folder.oracle, false)
        (oracle.lastUse, oracle.attempt) = (nil, .none)
        if oracle.ending != nil { stage.note(.erasureResumed) }
        try send(.started)
    }

    func loseState() throws {
        clocks.now = stage.now
        (folder.state, folder.oracle) = (GateState(enrolment: Scenery.enrolment, at: reading), DeviceOracle(at: clocks))
        try start()
    }

    /// Returns whether the gate allowed the event.
    @discardableResult
    func send(_ event: Gate.Event) throws -> Bool {
        guard receipt == nil else { return false }
        var step = gate.handle(event, at: reading)
        var isAllowed = step.refusal == nil
        if step.actions.contains(.wipeKeys) { hasKeys = false }
        if step.storage == .required, !canStore {
            (step, isAllowed) = (gate.handle(.unstored(event), at: reading), false)
        }
        gate = step.gate
        if case .attemptSucceeded = event, isAllowed { hasKeys = true }

        let duty = try consultOracle(on: event, erases: step.actions.contains(.erase(.eraseAfter)))
        try insist(duty != .refuse || !isAllowed, "The gate allows \(event.name), which it has to refuse.")
        try insist(duty == .refuse || isAllowed, "An honest \(event.name) is refused: \(step.refusal as Any).")
        try checkStanding(refusal: step.refusal)
        try store(step, duty: duty)
        if let ending = oracle.ending { try erase(ending, after: step) }
        return isAllowed
    }

    private func consultOracle(on event: Gate.Event, erases: Bool) throws -> DeviceOracle.Duty {
        let (wasCurrent, wasOpen) = (oracle.isCurrent, oracle.lastUse != nil)
        clocks.now = stage.now
        oracle.pass(to: clocks)
        if oracle.idleLeft ?? 1 <= 0 { oracle.lock() }
        oracle.settle()
        if wasOpen, oracle.lastUse == nil { stage.note(oracle.isCurrent ? .lockedByIdling : .lockedByStaleness) }
        let expires = wasCurrent && oracle.isExpired
        let duty = oracle.duty(for: event, canStore: canStore)
        if case .lastTryFailed = event {
            try insist(erases ? oracle.mayErase : !oracle.mustErase, "Silence erases when erase_after says so.")
            if erases { oracle.ending = .eraseAfter }
        }
        oracle.settle()
        return expires && duty != .refuse ? .storeForGood : duty
    }

    private func checkStanding(refusal: Refusal?) throws {
        let standing = gate.standing
        switch standing {
        case .ended(let ending):
            try insist(ending == oracle.ending, "Nothing ends an enrolment but a verdict, its user or erase_after.")
        case .stale(let staleness):
            let reason = oracle.ending == nil ? oracle.confirm(staleness) : nil
            try insist(reason != nil, "The device is stale for a reason that is not true: \(staleness.reason).")
            if let reason, refusal != nil { stage.note(reason) }
        case .locked, .unlocked:
            try insist(oracle.isCurrent, "The device is current, and has to be stale or erased.")
        }
        let isOpen = oracle.lastUse != nil
        try insist(hasKeys == isOpen && (standing == .unlocked) == isOpen, "Keys are held from an unlock to a lock.")
        try insist(gate.age == oracle.age, "The lease's age is \(oracle.age ?? 0) ms, not \(gate.age ?? 0).")
        guard isOpen else { return }
        let due = min(oracle.timeLeft.map { $0 + 1 } ?? .max, oracle.idleLeft.flatMap { $0 > 0 ? $0 : nil } ?? .max)
        try insist(gate.timeToNextTick <= due, "The timer locks an open device in time.")
    }

    private func store(_ step: Gate.Step, duty: DeviceOracle.Duty) throws {
        try insist(duty != .storeForGood || step.isMilestone, "Attempts, suspensions and expiry end older copies.")
        guard step.storage != .none else {
            try insist(duty == .allow || duty == .refuse, "What has to outlast a crash is stored.")
            return try insist(oracle.measured - oracle.storedAt < 60_000, "The state is stored every minute.")
        }
        oracle.storedAt = oracle.measured
        guard canStore else { return }
        (folder.state, folder.oracle) = (gate.state, oracle)
        if step.isMilestone { folder.milestones += 1 }
    }

    private func erase(_ ending: Ending, after step: Gate.Step) throws {
        try insist(step.actions.contains(.erase(ending)), "An enrolment that has ended is erased, even after a crash.")
        if canStore, stage.oneIn(4) { return try start() }
        let held = gate.state.held
        receipt = Receipt(nonce: "0", reason: ending, leaseId: held?.lease.id, leaseCounter: held?.counter)
        stage.note(ending == .revoked ? .erasedRevoked : ending == .signedOut ? .erasedSignedOut : .erasedForSilence)
    }
}

extension Gate.Event {
    fileprivate var name: Substring { "\(self)".prefix { $0 != "(" } }
}
