import CurfewCore
import CurfewDeviceKey
import CurfewEnvelope
import CurfewGate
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

    private struct State {
        var gate: Gate
        var file: GateFile

        var storageFailure: Failure?
        var isClosed = false
    }

    let timer: BoottimeTimer
    private let machine: Machine
    private let state: Guarded<State>
    /// Apart from the rest, so that a slow disk or chip never keeps it in memory.
    private let vaultKey = Guarded<VaultKey?>(nil)
    private let observer = Guarded<(@Sendable (Effects) -> Void)?>(nil)

    /// Missing or invalid state gives a gate that opens nothing until a sign-in. A failed read throws.
    init(enrolment: String, key: any DeviceKey, path: String, on machine: Machine) throws {
        var file = GateFile(path: path, key: key, enrolment: enrolment)
        let now = machine.now
        let gate = Gate(state: try file.load() ?? GateState(enrolment: enrolment, at: now), at: now)
        (self.machine, state, timer) = (machine, Guarded(State(gate: gate, file: file)), try BoottimeTimer())
    }

    func observe(_ body: @escaping @Sendable (Effects) -> Void) { observer.withLock { $0 = body } }

    /// The gate as of now.
    var gate: Gate { step(.tick).gate }
    var storageFailure: Failure? { state.withLock { $0.storageFailure } }

    /// Returns the gate after the event, or throws its refusal. `key` is kept if the event unlocks.
    @discardableResult
    func apply(_ event: Gate.Event, key: VaultKey? = nil) throws -> Gate {
        let (gate, _, failure) = step(event, key: key)
        if let failure { throw failure }
        return gate
    }

    func releaseKey() throws -> VaultKey {
        let (_, key, failure) = step(.read)
        guard let key, failure == nil else { throw failure ?? Refusal.locked.failure }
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
    private func wipeKey() -> Bool { vaultKey.withLock { $0.take() != nil } }

    private func step(_ event: Gate.Event, key: VaultKey? = nil) -> (gate: Gate, key: VaultKey?, failure: Failure?) {
        let (result, effects) = state.withLock { state in
            let (before, now) = (state.gate, machine.now)
            var step = before.handle(event, at: now)
            var failure = step.refusal?.failure
            if step.actions.contains(.wipeKeys) { wipeKey() }
            if step.storage != .none, let problem = Self.store(step, in: &state), step.storage == .required {
                (step, failure) = (before.handle(event.voided, at: now), failure ?? problem)
            }
            state.gate = step.gate

            if let key, step.gate.standing == .unlocked, failure == nil, !state.isClosed {
                vaultKey.withLock { $0 = key }
            }
            timer.fire(afterMilliseconds: step.gate.timeToNextTick)
            let isNews = step.storage != .none || step.gate.warnings.count != before.warnings.count
            return ((step.gate, vaultKey.current, failure), Effects(actions: step.actions, isNews: isNews))
        }
        observer.current?(effects)
        return result
    }

    private static func store(_ step: Gate.Step, in state: inout State) -> Failure? {
        guard !state.isClosed else { return Failure(.failed, "curfewd is stopping.", hint: "Try again once it runs.") }
        do {
            try state.file.store(step.gate.state, isMilestone: step.isMilestone)
            state.storageFailure = nil
        } catch {
            if state.storageFailure == nil { log(Failure(error).message) }
            state.storageFailure = Failure(error)
        }
        return state.storageFailure
    }
}
