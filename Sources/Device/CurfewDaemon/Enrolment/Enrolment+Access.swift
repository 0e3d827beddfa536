import CurfewCore
import CurfewEnvelope
import CurfewGate
import CurfewKit
import CurfewProtocol
import CurfewSystem
import CurfewVault

extension Enrolment {
    /// Throws unless the device is current. It asks for no factor, so a wait after wrong ones does not matter.
    func admitLogin() throws {
        do { try admitUnlock(with: .password) } catch let failure as Failure where failure.code == .throttled {}
    }

    /// Throws unless the factor may be asked for.
    func admitUnlock(with factor: Factor) throws {
        consultChip()
        let gate = keeper.gate
        let run = checkIns.request()
        if gate.terms.onlineOnly {
            _ = try? checkIns.wait(for: run, until: .after(seconds: Int64(ServerLink.Lane.checkIn.seconds)))
        } else if gate.isRefused || gate.standing.isStale {
            _ = try? checkIns.wait(for: run, until: .after(seconds: Self.graceSeconds))
        } else if let first = news.current.first {
            _ = try? checkIns.wait(for: first.run, until: first.until)
        }
        do {
            try keeper.apply(.prompt(factor, since: gate.state.counter))
        } catch let failure as Failure {
            throw explained(failure)
        }
    }

    /// The chip also counts time and restarts that this daemon never saw, as under another system.
    func consultChip() {
        guard let lease = keeper.gate.state.held?.lease, let end = lease.approval?.end,
            let now = try? key.chip?.clock(),
            now.milliseconds >= end.milliseconds || now.resets >= end.resets
        else { return }
        _ = try? keeper.apply(.chipPassed(now.resets >= end.resets ? .boots : .time, lease: lease.id))
    }

    func notePassword() { _ = try? keeper.apply(.passwordFound(epoch: file.current.passwordEpoch)) }

    /// The gate is asked again before the KDF runs, and once more before the key is kept.
    func attempt(_ factor: Factor, answer: borrowing SecretBytes, unlocking scope: Gate.Scope?) throws -> VaultKey {
        let (wrapper, opened) = try wrapperChanges.withLock { _ in
            try keeper.apply(.attemptBegan(factor))
            do {
                let wrapper = try self.wrapper(of: factor)
                return (wrapper, try wrapper.open(answer: answer, device: key, enrolment: id))
            } catch {
                try keeper.apply(.attemptVoided)
                throw error
            }
        }
        guard let opened else { throw try wrongAnswer(to: wrapper) }
        let released = Result { try release(opened) }
        let kept = scope.flatMap { try? Keeper.Keys(released.get(), scope: $0) }
        try keeper.apply(.attemptSucceeded(unlocking: kept == nil ? nil : scope), key: kept)
        return try released.get()
    }

    func release(_ unwrapped: HeldSecret) throws -> VaultKey {
        let approval = keeper.gate.state.held?.lease.approval
        guard
            let vaultKey = try file.current.custody.vaultKey(
                for: unwrapped, approval: approval, device: key, enrolment: id)
        else { throw Staleness.spentInChip(.time).failure }
        return vaultKey
    }

    /// A sign-in resets the gate's count of PINs but not the chip's, so the lower of the two is what is left.
    private func wrongAnswer(to wrapper: Wrapper) throws -> Failure {
        var left = try keeper.apply(.attemptFailed).attemptsLeft(with: wrapper.factor)
        if left > 0, let lock = wrapper.lock, let inChip = try? key.chip?.triesLeft(at: lock) {
            left = min(left, inChip)
        }
        if left == 0, wrapper.factor != .password { try remove(wrapper.factor) }
        return wrong(wrapper.factor, attemptsLeft: left)
    }

    /// What was decrypted is dropped if the gate closed meanwhile.
    func read<Value>(_ body: (VaultKey) throws -> Value) throws -> Value { try read(\.vault, as: .read, body) }

    func readNames<Value>(_ body: (VaultKey) throws -> Value) throws -> Value {
        try read(\.vault, as: .readNames, body)
    }

    func readLogins<Value>(_ body: (FillKey) throws -> Value) throws -> Value { try read(\.fill, as: .fill, body) }

    private func read<Key, Value>(_ key: (Keeper.Keys) -> Key?, as event: Gate.Event, _ body: (Key) throws -> Value)
        throws -> Value
    {
        do {
            let value = try body(keeper.release(key, for: event))
            try keeper.apply(event)
            return value
        } catch let failure as Failure {
            if failure.code == .stale || failure.code == .corrupt { checkIns.requestIfIdle() }
            throw explained(failure)
        }
    }

    /// A read that belongs to one stretch of being unlocked. A lock counts even if an unlock has followed it.
    func readOn(since opening: Int) throws {
        guard try keeper.apply(.read).opening == opening else { throw Refusal.locked.failure }
    }

    /// Throws the reason if the vault has locked, even if it has opened again. Unlike a read, it is no sign of use.
    func requireOpen(since opening: Int) throws {
        let gate = keeper.gate
        guard gate.standing != .unlocked || gate.opening != opening || gate.isRestricted else { return }
        try keeper.apply(.read)
        throw Refusal.locked.failure
    }

    /// "Connect to a network" is no help to someone whom the server has just refused.
    func explained(_ failure: Failure) -> Failure {
        guard failure.code == .stale, checkIns.failure == nil, let obstacle = news.current.verdict?.obstacle else {
            return failure
        }
        var failure = failure.with(hint: "\(obstacle.message) \(obstacle.hint)")
        if case .stale(.offlineLimit) = keeper.gate.standing {
            failure.message = "This device's lease has ended. Your data is intact."
        }
        return failure
    }
}
