// CurfewGate decides whether a device may release data, with no I/O. Start at `handle`. Standing.swift says when a lease
// has ended, and Floor.swift is the clock that never goes back.
import CurfewCore
import CurfewProtocol

/// The one decision about whether keys may be released: state, event and clock reading in; state and actions out.
package struct Gate: Sendable {
    package enum Event: Sendable {
        case started
        case stopping
        case tick
        case requested(nonce: String)
        case requestedByFile(nonce: String)
        case verdict(Verified<Verdict>)
        /// The verdict that finishes a sign-in.
        case signedIn(Verified<Verdict>)
        /// More time by phone.
        case extend(PhoneCode)
        /// A check-in that began when erasure was due has brought no verdict.
        case lastTryFailed
        /// Asks whether a factor may be prompted for. Under `online_only`, `since` is the counter that the lease
        /// must be newer than.
        case prompt(Factor, since: Int64)
        case attemptBegan(Factor)
        case attemptFailed
        /// A fault ended the attempt before anything was learnt about the factor, so it does not count.
        case attemptVoided
        /// The epoch of the password wrapper that is on disk.
        case passwordFound(epoch: Int64)
        case chipPassed(GateState.ChipLimit, lease: String)
        case attemptSucceeded(unlocking: Scope?)
        /// The cache has stored this revision.
        case cacheChanged(revision: Int64, lostCollection: Bool)
        /// Nil once the cache has deleted all of them.
        case hiding(HiddenRecords?)
        /// Neither serial goes back.
        case outboxMoved(made: Int64, taken: Int64)
        case factorAdded(Factor, wrapper: String)
        case factorRemoved(Factor)
        case read
        /// A read that gives out only names.
        case readNames
        /// A read of a login, which either scope allows.
        case fill
        /// A read that lasts, and puts off the idle lock until it ends.
        case holdBegan
        case holdEnded(opening: Int)
        case lock
        case end(Ending)
        /// What is left of an event whose step had to be stored and could not be. It grants nothing, but a lock that it
        /// brings holds, and a verdict shows that the server is not silent.
        indirect case unstored(Event)
    }

    /// What an unlock opens.
    package enum Scope: String, Comparable, Sendable {
        case fill, all

        package static func < (left: Scope, right: Scope) -> Bool { left == .fill && right == .all }
    }

    package enum Action: Equatable, Sendable {
        case wipeKeys
        /// `first` marks the check-in after a start or a sleep, which an unlock briefly waits for.
        case checkIn(first: Bool)
        case erase(Ending)
        /// Of the factors that the gate no longer has.
        case deleteWrappers
    }

    package enum StorageNeed: Comparable, Sendable {
        case none
        /// The step only takes away or keeps time, so it holds even if it cannot be stored.
        case wanted
        /// The step grants something, and is void unless it is stored first.
        case required
    }

    package struct Step: Sendable {
        package var gate: Gate
        package var storage = StorageNeed.none
        package var actions: [Action] = []
        package var refusal: Refusal?
        /// How far the wall clock was set since the last step, in milliseconds.
        package fileprivate(set) var clockChange: Int64?
        package fileprivate(set) var isNewBoot = false

        /// Whether earlier copies of the state must become invalid. A chip wears, so this is kept for what matters.
        package private(set) var isMilestone = false

        mutating func store(_ need: StorageNeed) { storage = max(storage, need) }

        mutating func markMilestone() {
            isMilestone = true
            gate.state.sinceMilestone = 0
            store(.wanted)
        }
    }

    static let storeInterval: Int64 = 60_000
    static let milestoneInterval: Int64 = 3_600_000

    package internal(set) var state: GateState
    private(set) var now: ClockReading
    /// The boottime of the last read. Nil while locked.
    var lastUse: Int64?
    /// The `idle_lock` of a newer lease that could not be stored. It holds beside that of the lease that was.
    var unstoredIdleLockSeconds: Int64?
    /// Nil while locked.
    package internal(set) var scope: Scope?
    /// Tells one stretch of being unlocked from the next.
    package internal(set) var opening = 0
    var holds = 0
    package internal(set) var attempting: Factor?
    /// What the probes found just before this step.
    package var signals: [Signal] = []
    /// Whether a lock or a sleep came after the attempt began, and so wins over it.
    var isAttemptOvertaken = false
    /// Time since the state was last stored.
    private(set) var unstored: Int64 = 0

    package init(state: GateState, at now: ClockReading) {
        self.state = state
        self.now = now
    }

    /// The floor, as Unix time.
    package var seconds: Int64 { state.floor.time / 1000 }

    package func handle(_ event: Event, at reading: ClockReading) -> Step {
        var step = Step(gate: self)
        step.advance(to: reading)
        step.settle(from: self)
        let before = step.gate
        if case .ended(let ending) = before.standing {
            step.refusal = .ended(ending)
            if case .started = event { step.actions.append(.erase(ending)) }
        } else {
            do throws(Refusal) { try step.apply(event) } catch { step.refusal = error }
            step.settle(from: before)
        }
        if step.storage != .none { step.gate.unstored = 0 }
        return step
    }

    /// Moves every clock on, and says whether the machine slept or had its clock set.
    fileprivate mutating func advance(to reading: ClockReading) -> (slept: Bool, wasSet: Bool, mustStore: Bool) {
        let advance = state.floor.advance(to: reading)
        let slept = reading.hasSlept(since: now)
        let wasSet = abs(reading.wall - now.wall - (reading.boottime - now.boottime)) > ClockReading.noise
        now = reading
        unstored += advance.passed
        state.sinceMilestone += advance.passed + advance.jumped
        state.delay = max(0, state.delay - advance.passed)
        if let wait = state.held?.wrongCodes?.delay { state.held?.wrongCodes?.delay = max(0, wait - advance.passed) }
        state.silence += advance.passed
        if advance.isNewBoot {
            // A power cut hides the time since the state was stored, as far as the wall clock does not show it.
            if state.isRunning == true { state.charge(max(0, Self.storeInterval - advance.jumped)) }
            // Only the wall clock knows the time powered off. It is believed no further than the server's last
            // time allows, so that putting a wrong clock right does not erase the device.
            state.silence += min(advance.jumped, max(0, reading.wall - state.lastHeard - state.silence))
        }
        let mustStore = advance.isNewBoot || advance.jumped > ClockReading.noise || unstored >= Self.storeInterval
        return (slept || advance.isNewBoot, wasSet, mustStore)
    }
}

extension Gate.Step {
    fileprivate mutating func advance(to reading: ClockReading) {
        let before = gate.now
        let boots = gate.state.floor.boots
        let (slept, wasSet, mustStore) = gate.advance(to: reading)
        isNewBoot = gate.state.floor.boots != boots
        if wasSet { clockChange = reading.wall - before.wall - (reading.boottime - before.boottime) }
        if mustStore { store(.wanted) }
        if gate.state.sinceMilestone >= Gate.milestoneInterval { markMilestone() }
        if slept || wasSet { actions.append(.checkIn(first: slept)) }
        if gate.holds > 0 { gate.lastUse = reading.boottime }
        if slept { lock() }
    }

    /// Draws the consequences of whatever changed since `before`.
    fileprivate mutating func settle(from before: Gate) {
        settleFactors()
        if gate.timeToIdleLock ?? 1 <= 0 { lock() }
        if gate.responses.contains(.stepUp), !gate.isRefused, gate.state.signInCause == nil {
            gate.state.signInCause = .risk
        }
        if gate.staleness != nil || gate.state.ending != nil || gate.isRefused { lock() }
        if gate.staleness?.reason != before.staleness?.reason {
            store(.wanted)
            switch gate.staleness {
            case nil, .clockRollback, .stateInvalid: break
            default: markMilestone()
            }
            if gate.staleness != nil, gate.state.held == before.state.held { actions.append(.checkIn(first: false)) }
        }
        if gate.isErasureDue, !before.isErasureDue { actions.append(.checkIn(first: false)) }
    }

    fileprivate mutating func apply(_ event: Gate.Event) throws(Refusal) {
        switch event {
        case .started:
            gate.state.isRunning = true
            store(.wanted)
            actions.append(.checkIn(first: true))
        case .stopping:
            gate.state.isRunning = false
            store(.wanted)
            lock()
        case .tick:
            break
        case .requested(let nonce):
            gate.state.pending = request(nonce: nonce)
            store(.wanted)
        case .requestedByFile(let nonce):
            gate.state.pendingByFile = request(nonce: nonce)
            store(.required)
        case .verdict(let verdict):
            try apply(verdict)
        case .signedIn(let verdict):
            try signIn(with: verdict)
        case .extend(let code):
            try extend(with: code)
        case .lastTryFailed:
            if gate.isErasureDue { end(.eraseAfter) }
        case .prompt(let factor, let since):
            try requireCurrent()
            if gate.terms.onlineOnly, let held = gate.state.held, held.counter <= since {
                throw .stale(.offlineLimit(age: gate.age ?? 0, lease: held.lease))
            }
            try admitAttempt(with: factor)
        case .attemptBegan(let factor):
            try beginAttempt(with: factor)
        case .attemptFailed:
            failAttempt()
        case .attemptVoided:
            voidAttempt()
        case .passwordFound(let epoch):
            notePassword(epoch: epoch)
        case .chipPassed(let limit, let lease):
            if gate.state.held?.lease.id == lease { gate.state.held?.spentInChip = limit }
        case .cacheChanged(let revision, let lostCollection):
            gate.state.cacheRevision = max(revision, gate.state.cacheRevision ?? 0)
            if lostCollection { markMilestone() } else { store(.wanted) }
        case .hiding(let records):
            guard exchange(&gate.state.hidden, with: records) != records else { return }
            if records == nil { store(.wanted) } else { markMilestone() }
        case .outboxMoved(let made, let taken):
            let old = gate.state.outbox
            gate.state.outbox = .init(made: max(made, taken, old?.made ?? 0), taken: max(taken, old?.taken ?? 0))
            store(.wanted)
        case .factorAdded(let factor, let wrapper):
            try add(factor, wrapper: wrapper)
        case .factorRemoved(let factor):
            remove(factor)
        case .attemptSucceeded(let unlocking):
            try endAttempt(unlocking: unlocking)
        case .read:
            try apply(.readNames)
            if gate.isRestricted { throw .restricted }
        case .readNames:
            try use(.all)
        case .fill:
            try use(.fill)
            if gate.isRestricted { throw .restricted }
        case .holdBegan:
            try apply(.read)
            gate.holds += 1
        case .holdEnded(let opening):
            if opening == gate.opening { gate.holds -= 1 }
        case .lock:
            lock()
        case .end(let ending):
            end(ending)
        case .unstored(let event):
            let lost = gate.handle(event, at: gate.now)
            if lost.actions.contains(.wipeKeys) { lock() }
            let idleLock = lost.gate.terms.idleLockSeconds
            if idleLock != gate.terms.idleLockSeconds { gate.unstoredIdleLockSeconds = idleLock }
            if case .verdict(let verdict) = event { hear(at: verdict.payload.time) }
        }
    }

    mutating func lock() {
        gate.isAttemptOvertaken = true
        guard gate.lastUse != nil else { return }
        gate.lastUse = nil
        gate.scope = nil
        gate.holds = 0
        gate.opening = gate.opening + 1
        actions.append(.wipeKeys)
        store(.wanted)
    }

    mutating func end(_ ending: Ending) {
        gate.state.ending = ending
        lock()
        markMilestone()
        actions.append(.erase(ending))
    }

    func requireCurrent() throws(Refusal) {
        if let staleness = gate.staleness { throw .stale(staleness) }
        if gate.isRefused { throw .refusedForRisk }
    }

    private mutating func use(_ needed: Gate.Scope) throws(Refusal) {
        try requireCurrent()
        guard let scope = gate.scope, scope >= needed else { throw .locked }
        // A program that fetches with git every few minutes must not keep everything else open.
        if scope == needed { gate.lastUse = gate.now.boottime }
    }

    private mutating func request(nonce: String) -> GateState.Pending {
        gate.state.counter += 1
        return .init(
            nonce: nonce, floor: gate.state.floor.time, boots: gate.state.floor.boots, counter: gate.state.counter)
    }
}
