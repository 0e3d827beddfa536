import CurfewCore
import CurfewDeviceKey
import CurfewEnvelope
import CurfewGate
import CurfewProtocol
import CurfewSystem
import CurfewVault

/// Runs the gate and holds the vault key. Each step is stored before it is adopted, under one lock.
final class Keeper: Sendable {
    /// What the rest of the daemon has to do about a step.
    struct Effects {
        var actions: [Gate.Action]
        /// Whether the standing or the warnings may have changed.
        var isNews: Bool
    }

    /// What an unlock leaves in memory.
    struct Keys {
        let fill: FillKey
        /// Nil in the fill scope.
        let vault: VaultKey?

        init(_ vaultKey: VaultKey, scope: Gate.Scope) throws {
            (fill, vault) = (try FillKey(vaultKey), scope == .all ? vaultKey : nil)
        }
    }

    private struct State {
        var gate: Gate
        var file: GateFile
        var storageFailure: Failure?
        var isClosed = false
    }

    let timer: BoottimeTimer
    let events: EventQueue
    private let machine: Machine
    private let state: Guarded<State>
    /// Apart from the rest, so that a slow disk or chip never keeps it in memory.
    private let keys = Guarded<Keys?>(nil)
    private let observer = Guarded<(@Sendable (Effects) -> Void)?>(nil)

    /// Missing or invalid state gives a gate that opens nothing until a sign-in. A failed read throws.
    init(enrolment: String, key: any DeviceKey, at place: Place, on machine: Machine) throws {
        var file = GateFile(path: place.gate, key: key, enrolment: enrolment)
        let now = machine.now
        var gate = Gate(state: try file.load() ?? GateState(enrolment: enrolment, at: now), at: now)
        gate.signals = machine.probes.signals
        events = try EventQueue(path: place.events, device: key, known: Files.exists(place.enrolment) ? file.events : 0)
        (self.machine, state, timer) = (machine, Guarded(State(gate: gate, file: file)), try BoottimeTimer())
    }

    func observe(_ body: @escaping @Sendable (Effects) -> Void) { observer.withLock { $0 = body } }

    /// The gate as of now.
    var gate: Gate { step(.tick).gate }
    var storageFailure: Failure? { state.withLock { $0.storageFailure } }

    /// Returns the gate after the event, or throws its refusal. `key` is kept if the event unlocks.
    @discardableResult
    func apply(_ event: Gate.Event, key: Keys? = nil) throws -> Gate {
        let (gate, _, failure) = step(event, key: key)
        if let failure { throw failure }
        return gate
    }

    func note(_ kind: DeviceEvent.Kind, _ note: String = "") { events.add(kind, note) }

    func release<Key>(_ pick: (Keys) -> Key?, for event: Gate.Event) throws -> Key {
        let (_, keys, failure) = step(event)
        guard let key = keys.flatMap(pick), failure == nil else { throw failure ?? Refusal.locked.failure }
        return key
    }

    /// Returns whether it was unlocked.
    func lock() -> Bool {
        let wasUnlocked = wipeKey()
        _ = step(.lock)
        return wasUnlocked
    }

    /// Nothing is written afterwards, so an erased file does not come back.
    func close() {
        state.withLock { $0.isClosed = true }
        wipeKey()
    }

    @discardableResult
    private func wipeKey() -> Bool { keys.withLock { $0.take() != nil } }

    private func step(_ event: Gate.Event, key: Keys? = nil) -> (gate: Gate, keys: Keys?, failure: Failure?) {
        let (result, effects) = state.withLock { state in
            let hasNewSignals = !exchange(&state.gate.signals, with: machine.probes.signals).elementsEqual(
                state.gate.signals
            ) { $0.name == $1.name }
            let (before, now) = (state.gate, machine.now)
            var step = before.handle(event, at: now)
            var failure = step.refusal?.failure
            if step.actions.contains(.wipeKeys) { wipeKey() }
            if !state.isClosed { note(step, of: event, after: before) }
            if hasNewSignals { step.actions.append(.checkIn(first: false)) }
            if step.storage != .none, let problem = store(step, in: &state), step.storage == .required {
                (step, failure) = (before.handle(.unstored(event), at: now), failure ?? problem)
            }
            state.gate = step.gate
            if case .factorAdded(let factor, _) = event, failure == nil { note(.factorAdd, factor.rawValue) }

            if let key, step.gate.scope != nil, failure == nil, !state.isClosed {
                keys.withLock { if $0?.vault == nil { $0 = key } }
            }
            timer.fire(afterMilliseconds: step.gate.timeToNextTick)
            let isNews = hasNewSignals || step.storage != .none || step.gate.warnings.count != before.warnings.count
            return ((step.gate, keys.current, failure), Effects(actions: step.actions, isNews: isNews))
        }
        observer.current?(effects)
        return result
    }

    private func note(_ step: Gate.Step, of event: Gate.Event, after before: Gate) {
        if step.isNewBoot { note(.restart) }
        if let change = step.clockChange {
            note(.clockChange, "\(change < 0 ? "back" : "forward") \(Durations.spoken((abs(change) + 500) / 1000))")
        }
        if step.actions.contains(.wipeKeys) { note(.lock) }
        if case .stale(let new) = step.gate.standing, step.gate.state.held != nil {
            if case .stale(let old) = before.standing, old.reason == new.reason {} else { note(.stale, new.reason) }
        }
        switch event {
        case .attemptFailed: note(.unlockFailed, before.attempting?.rawValue ?? "")
        case .attemptSucceeded(let scope?) where step.refusal == nil:
            note(.unlock, (before.attempting?.rawValue ?? "") + (scope == .fill ? ", for filling" : ""))
        case .factorRemoved(let factor): note(.factorRemove, factor.rawValue)
        default: break
        }
    }

    private func store(_ step: Gate.Step, in state: inout State) -> Failure? {
        guard !state.isClosed else { return Failure(.failed, "curfewd is stopping.", hint: "Try again once it runs.") }
        do {
            events.sync()
            try state.file.store(step.gate.state, events: events.last, isMilestone: step.isMilestone)
            state.storageFailure = nil
        } catch {
            if state.storageFailure == nil { log(Failure(error).message) }
            state.storageFailure = Failure(error)
        }
        return state.storageFailure
    }
}
