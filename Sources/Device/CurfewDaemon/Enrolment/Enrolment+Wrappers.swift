import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewGate
import CurfewProtocol
import CurfewSecurityKey
import CurfewSystem
import CurfewVault

extension Enrolment {
    /// The gate says which wrappers count, so an older file brings no removed factor back.
    func wrapper(of factor: Factor) throws -> Wrapper {
        let (file, id) = (file.current, keeper.gate.state.wrappers[factor.rawValue])
        guard let found = factor == .password ? file.wrapper : file.otherWrappers.first(where: { $0.id == id }) else {
            throw Refusal.noFactor(factor).failure
        }
        return found
    }

    func wrap(
        _ vaultKey: VaultKey, under factor: Factor, answer: borrowing SecretBytes,
        id wrapperId: String = Random.token(),
        credential: KeyCredential? = nil
    ) throws -> Wrapper {
        try Wrapper(
            file.current.custody.secretToWrap(vaultKey), under: factor, answer: answer, cost: account.machine.cost(),
            id: wrapperId, credential: credential, device: key, enrolment: id)
    }

    /// The earlier wrapper of that factor holds until the gate has stored the change.
    func add(_ factor: Factor, answer: HeldSecret, credential: KeyCredential?, vaultKey: VaultKey) throws {
        try changingWrappers {
            let wrapper = try wrap(vaultKey, under: factor, answer: answer.bytes, credential: credential)
            try update { $0.otherWrappers.append(wrapper) }
            try keeper.apply(.factorAdded(factor, wrapper: wrapper.id))
            if file.current.lostFactors.contains(factor) { try update { $0.lostFactors.remove(factor) } }
        }
    }

    func remove(_ factor: Factor) throws {
        try changingWrappers {
            try keeper.apply(.factorRemoved(factor))
            if let failure = keeper.storageFailure { throw failure }
            try update { file in
                file.otherWrappers.removeAll { $0.factor == factor }
                file.lostFactors.remove(factor)
            }
        }
    }

    /// Raises the cost of a guess once this machine manages half as much again.
    func upgrade(_ old: Wrapper, answer: HeldSecret, vaultKey: VaultKey) throws {
        guard try account.machine.cost().work >= old.cost.work * 3 / 2 else { return }
        try changingWrappers {
            let new = try wrap(
                vaultKey, under: old.factor, answer: answer.bytes, id: old.id, credential: old.credential)
            try update { file in
                if file.wrapper == old { file.wrapper = new }
                file.otherWrappers = file.otherWrappers.map { $0 == old ? new : $0 }
            }
        }
    }

    /// Deletes the wrappers that the gate does not know, and their counters in the chip.
    func deleteSpentWrappers() throws -> Int64? {
        try wrapperChanges.withLock { _ in
            let (gate, all) = (keeper.gate, file.current.otherWrappers)
            let kept = all.filter { gate.state.wrappers.values.contains($0.id) }
            let lost = Set(all.map(\.factor)).subtracting(gate.factors)
            if kept != all { try update { ($0.otherWrappers, $0.lostFactors) = (kept, $0.lostFactors.union(lost)) } }
            try key.chip?.removeLocks(except: kept.compactMap(\.lock))
        }
        return nil
    }

    private func changingWrappers(_ change: () throws -> Void) throws {
        defer { _ = try? tidying.wait(for: tidying.request()) }
        try wrapperChanges.withLock { _ in try change() }
    }
}
