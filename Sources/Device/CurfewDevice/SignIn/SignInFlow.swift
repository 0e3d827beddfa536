import CurfewAPI
import CurfewCore
import CurfewCrypto
import CurfewGate
import CurfewPorts
import CurfewProtocol
import CurfewVault

/// A sign-in. A device that the server knows keeps its enrolment, and any other gets a new one.
struct SignInFlow {
    let device: Device
    let slot: EnrolmentSlot
    let loader: EnrolmentLoader
    let questions: Questions

    func run(invite: Invite?, user: String?) throws {
        // A chip that was cleared under a running daemon must not stand in the way of the repair.
        try? slot.enrolled?.store.key.check()
        loader.loadIfNeeded()
        guard let current = try currentEnrolment(for: invite) else {
            return try enrol(at: meetServer(invite, user: user, known: nil), invite: invite, user: user, after: nil)
        }
        let handshake = try SignInHandshake(again: current, invite: invite)
        try requireSameUser(as: current, user ?? handshake.offer.user)
        if handshake.offer.needsSuccessor {
            try enrol(at: ServerLink(current.store.link.trust, on: device), invite: invite, user: user, after: current)
        } else if handshake.offer.known {
            try signInAgain(current, handshake)
        } else {
            let server = try meetServer(invite, user: user, known: current.store.link)
            try enrol(at: server, invite: invite, user: user, after: nil)
        }
    }

    private func signInAgain(_ enrolment: Enrolment, _ handshake: SignInHandshake) throws {
        guard handshake.offer.kind == enrolment.kind else {
            throw Failure(
                .untrusted, "The server gives this account another kind of sign-in than it enrolled with.",
                hint: "Tell your administrator.")
        }
        let proven = try Authentication(handshake, questions: questions, clock: device.ports.clock)
        let wrapper = try enrolment.factors.wrap(proven.vaultKey, under: .password, answer: proven.password.bytes)
        try finish(enrolment, proven, wrapper: wrapper)
    }

    /// A `predecessor` vouches for the new key in an invite's place.
    private func enrol(at server: ServerLink, invite: Invite?, user: String?, after predecessor: Enrolment?) throws {
        try loader.enrol { paths, key in
            let handshake = try SignInHandshake(
                server, key: key, on: device, invite: invite, user: user,
                succession: predecessor?.store.sender.sign(Succession(key: Blob(key.publicKey))))
            let proven = try Authentication(handshake, questions: questions, clock: device.ports.clock)
            let grant = proven.grant
            let protection = try VaultKeyProtection(
                of: proven.vaultKey, approver: grant.approver?.bytes, device: key, enrolment: grant.enrolment)
            let wrapper = try Wrapper(
                protection.secretToWrap(proven.vaultKey), under: .password, answer: proven.password.bytes,
                binding: WrapperBinding(device: key, hasher: device.ports.hasher, enrolment: grant.enrolment))
            var file = EnrolmentFile(grant: grant, trust: server.trust, keyProtection: protection, wrapper: wrapper)
            file.lostFactors = Set(predecessor?.gate.tick().factors ?? []).subtracting([.password])
            let enrolment = try Enrolment(file, key: key, at: paths, on: device)
            try finish(enrolment, proven, wrapper: wrapper)
            return enrolment
        }
    }

    /// The server hears that the sign-in is done only when the records are in and the stored wrapper has opened.
    private func finish(_ enrolment: Enrolment, _ proven: Authentication, wrapper: Wrapper) throws {
        let grant = proven.grant
        let store = enrolment.store
        try store.paths.make()
        try GivingBack(from: store, to: grant.position).keys()
        try SyncRun(store: store, cache: enrolment.cache, device: device, permit: { grant.token }) {
            try questions.prompter.tell(.progress($0))
        }
        .fetch(at: grant.position, withDocuments: false)
        try enrolment.checkIns.exclusively {
            try store.update { file in
                file.wrapper = wrapper
                file.passwordEpoch = grant.passwordEpoch
                file.protection = grant.protection
                file.enrolmentCopy = grant.enrolmentCopy
            }
            let unwrapped = try readBack(proven.password, from: enrolment)
            try requireLease(enrolment.checkIns.verdict(signInToken: grant.token))
            enrolment.factors.notePassword()
            _ = try enrolment.factors.vaultKey(from: unwrapped)
        }
    }

    private func readBack(_ password: HeldSecret, from enrolment: Enrolment) throws -> HeldSecret {
        let store = enrolment.store
        guard let stored = try EnrolmentFile.load(store.paths.enrolment, in: store.paths.storage, device: store.key),
            stored.isAuthentic,
            let unwrapped = try stored.file.wrapper.open(answer: password.bytes, binding: enrolment.factors.binding)
        else { throw Failure(.corrupt, "The new key did not read back from the disk.", hint: "Check the disk.") }
        return unwrapped
    }

    private func requireLease(_ verdict: Verdict) throws {
        guard verdict.verdict != .signInRequired else {
            throw Failure(.forbidden, "Your policy changed during the sign-in.", hint: "Start it again.")
        }
        guard verdict.verdict == .lease else {
            throw verdict.obstacle
                ?? Failure(.forbidden, "Your access is \(verdict.verdict.rawValue).", hint: "Ask your administrator.")
        }
    }

    /// Checks in first, so that a revocation is applied before anything is asked.
    private func currentEnrolment(for invite: Invite?) throws -> Enrolment? {
        guard let enrolment = try slot.usable() else { return nil }
        let link = enrolment.store.link
        // The root may have changed while this device was away, or since the invite was made.
        let followed = Result { try invite.map(link.follow) }
        if let invite, !link.trust.hasHad(root: invite.fingerprint) {
            if case .failure(let failure as Failure) = followed, failure.code == .serverUnreachable { throw failure }
            throw Failure(
                .forbidden, "This invite is from another server than the one that you are signed in to.",
                hint: "To change servers, first run: curfew signout")
        }
        _ = try followed.get()
        try enrolment.checkIns.runNow()
        if enrolment.gate.tick().standing == .stale(.suspended) { throw Staleness.suspended.failure }
        return try slot.usable()
    }

    private func requireSameUser(as enrolment: Enrolment, _ name: String) throws {
        guard name.folded != enrolment.user.folded else { return }
        throw Failure(
            .forbidden, "\(enrolment.user.quoted) is signed in here, not \(name.quoted).",
            hint: "To change users, first run: curfew signout")
    }

    private func meetServer(_ invite: Invite?, user: String?, known: ServerLink?) throws -> ServerLink {
        let configured = device.settings.server
        if let invite {
            // The root in the settings vouches for any later one.
            let fingerprint = configured?.fingerprint ?? invite.fingerprint
            do {
                return try ServerLink(meeting: invite.url, fingerprint: fingerprint, keySet: invite.keySet, on: device)
            } catch let failure as Failure where failure.code == .untrusted && fingerprint != invite.fingerprint {
                throw Failure(
                    .untrusted, "This invite is not from the server that this device is set up for.",
                    hint: "Ask your administrator about it.")
            }
        }
        guard user != nil else { throw slot.inviteNeeded }
        if let known { return known }
        guard let configured else {
            throw Failure(
                .usage, "Signing in by name needs server and fingerprint in curfewd's configuration.",
                hint: "Or sign in with an invite: curfew signin INVITE")
        }
        return try ServerLink(meeting: configured.url, fingerprint: configured.fingerprint, keySet: 1, on: device)
    }
}
