import CurfewCore
import CurfewEnvelope
import CurfewGate
import CurfewKit
import CurfewProtocol
import CurfewSystem
import CurfewVault

extension Enrolment {
    /// Returns false if it was unlocked already.
    func unlock(asking client: Client) throws -> Bool {
        let gate = keeper.gate
        guard gate.standing != .unlocked else { return false }
        let run = checkIns.request()
        if gate.terms.onlineOnly {
            _ = try? checkIns.wait(for: run, until: .after(seconds: Int64(ServerLink.Lane.checkIn.seconds)))
        } else if gate.standing != .locked {
            _ = try? checkIns.wait(for: run, until: .after(seconds: Self.graceSeconds))
        } else if let first = news.current.first {
            _ = try? checkIns.wait(for: first.run, until: first.until)
        }
        do {
            try keeper.apply(.prompt(since: gate.state.counter))
        } catch let failure as Failure {
            throw explained(failure)
        }
        _ = try attempt(client.askPassword(), unlocking: true)
        polls.requestIfIdle()
        return true
    }

    /// The gate is asked again before the KDF runs, and once more before the key is kept.
    func attempt(_ password: borrowing SecretBytes, unlocking: Bool) throws -> VaultKey {
        try keeper.apply(.attemptBegan)
        let opened: VaultKey?
        do {
            opened = try file.current.wrapper.open(password: password, device: key, enrolment: id)
        } catch {
            try keeper.apply(.attemptAbandoned)
            throw error
        }
        guard let opened else {
            throw Failure.wrongPassword(attemptsLeft: try keeper.apply(.attemptFailed).attemptsLeft)
        }
        try keeper.apply(.attemptSucceeded(unlocking: unlocking), key: unlocking ? opened : nil)
        return opened
    }

    /// What was decrypted is dropped if the gate closed meanwhile.
    func read<Value>(_ body: (VaultKey) throws -> Value) throws -> Value {
        do {
            let value = try body(keeper.releaseKey())
            try keeper.apply(.read)
            return value
        } catch let failure as Failure {
            if failure.code == .stale || failure.code == .corrupt { checkIns.requestIfIdle() }
            throw explained(failure)
        }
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

    func startSignIn(invite: Invite?) throws -> SignInHandshake {
        try SignInHandshake(link, key: key, invite: invite, user: user, enrolment: id)
    }

    /// The server hears that the sign-in is done only when the data is in and the stored wrapper has opened.
    func finishSignIn(_ grant: SignInGrant, wrapper: Wrapper, password: Secret) throws {
        try place.make()
        try sync { grant.token }
        try flight.withLock { _ in
            try update { ($0.wrapper, $0.passwordEpoch) = (wrapper, grant.passwordEpoch) }
            guard let (stored, isAuthentic) = try EnrolmentFile.load(place.enrolment, device: key), isAuthentic,
                try stored.wrapper.open(password: password.bytes, device: key, enrolment: id) != nil
            else { throw Failure(.corrupt, "The new key did not read back from the disk.", hint: "Check the disk.") }
            let verdict = try exchange(DeviceRoutes.finishSignIn, signInToken: grant.token)
            guard verdict.verdict == .lease else {
                throw verdict.obstacle
                    ?? Failure(
                        .forbidden, "Your access is \(verdict.verdict.rawValue).", hint: "Ask your administrator.")
            }
        }
    }

    /// No check-in goes out between the server's change and the device's, as it would ask for a sign-in.
    func changePassword(from old: borrowing SecretBytes, to new: borrowing SecretBytes, wrapper: Wrapper) throws {
        let handshake = try startSignIn(invite: nil)
        let proof = try handshake.seal(password: old, as: .authenticationKey)
        let replacement = try handshake.seal(password: new, as: .newAuthenticationKey)
        // A disk that cannot take the new wrapper must fail before the server forgets the old password.
        try update { _ in }
        try flight.withLock { _ in
            do {
                let epoch = try handshake.changePassword(from: proof, to: replacement)
                try update { ($0.wrapper, $0.passwordEpoch) = (wrapper, epoch) }
            } catch let failure as Failure where ![.wrongFactor, .throttled, .forbidden].contains(failure.code) {
                throw failure.with(
                    hint: "The server may have taken the new password. Keep unlocking with the old one. "
                        + "If this device asks you to sign in, use the new one.")
            }
        }
    }
}
