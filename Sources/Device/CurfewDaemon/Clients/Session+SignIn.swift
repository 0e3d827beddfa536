import CurfewCore
import CurfewCrypto
import CurfewDeviceKey
import CurfewEnvelope
import CurfewGate
import CurfewKit
import CurfewProtocol
import CurfewSystem
import CurfewVault

extension Session {
    /// A device that the server knows keeps its enrolment. Any other gets a new one, which takes the place of
    /// what was here only once it is whole.
    func signIn() throws -> Bool {
        let invite = try request.invite.map(Invite.init)
        // A chip that was cleared under a running daemon must not stand in the way of the repair.
        try? account.enrolment().key.chip?.check()
        account.loadIfNeeded()
        var (link, predecessor): (ServerLink?, Enrolment?)
        if let enrolment = try currentEnrolment(for: invite) {
            link = enrolment.link
            let handshake = try enrolment.startSignIn(invite: invite)
            try requireSameUser(as: enrolment, request.user ?? handshake.offer.user)
            if handshake.offer.needsSuccessor {
                predecessor = enrolment
            } else if handshake.offer.known {
                guard handshake.offer.kind == enrolment.file.current.kind else {
                    throw Failure(
                        .untrusted, "The server gives this account another kind of sign-in than it enrolled with.",
                        hint: "Tell your administrator.")
                }
                let (grant, vaultKey, password) = try authenticate(handshake)
                let wrapper = try enrolment.wrap(vaultKey, under: .password, answer: password.bytes)
                try enrolment.finishSignIn(grant, wrapper: wrapper, password: password, reporting: report)
                return true
            }
        }
        let server =
            try predecessor.map { try ServerLink($0.link.trust, on: account.machine) }
            ?? meetServer(invite, known: link)
        try account.enrol { place, key in
            let handshake = try SignInHandshake(
                server, key: key, invite: invite, user: request.user, enrolment: nil,
                succession: predecessor?.sign(Succession(key: Blob(key.publicKey))))
            let (grant, vaultKey, password) = try authenticate(handshake)
            let custody = try Custody(
                of: vaultKey, approver: grant.approver?.bytes, device: key, enrolment: grant.enrolment)
            let wrapper = try Wrapper(
                custody.secretToWrap(vaultKey), under: .password, answer: password.bytes, cost: account.machine.cost(),
                device: key, enrolment: grant.enrolment)
            var file = EnrolmentFile(grant: grant, trust: server.trust, custody: custody, wrapper: wrapper)
            file.lostFactors = Set(predecessor?.keeper.gate.factors ?? []).subtracting([.password])
            let enrolment = try Enrolment(file, key: key, at: place, of: account)
            try enrolment.finishSignIn(grant, wrapper: wrapper, password: password, reporting: report)
            return enrolment
        }
        return true
    }

    /// The old password goes through the gate, so it counts like any other attempt.
    func changePassword() throws -> Bool {
        let enrolment = try account.enrolment()
        try requirePerson()
        guard enrolment.file.current.kind == .password else { return try signIn() }
        let since = try enrolment.keeper.apply(.tick).state.counter
        _ = try enrolment.renew()
        try enrolment.keeper.apply(.prompt(.password, since: since))
        let old = try client.askPassword()
        let new = try client.askNewPassword(again: isInteractive)
        let vaultKey = try enrolment.attempt(.password, answer: old, unlocking: nil)
        guard !old.isSame(as: new) else { return false }
        let wrapper = try enrolment.wrap(vaultKey, under: .password, answer: new)
        try enrolment.changePassword(from: old, to: new, wrapper: wrapper)
        return true
    }

    /// Checks in first, so that a revocation is applied before anything is asked.
    private func currentEnrolment(for invite: Invite?) throws -> Enrolment? {
        guard let enrolment = try account.enrolmentIfUsable() else { return nil }
        // The root may have changed while this device was away, or since the invite was made.
        let followed = Result { try invite.map(enrolment.link.follow) }
        if let invite, !enrolment.link.trust.hasHad(root: invite.fingerprint) {
            if case .failure(let failure as Failure) = followed, failure.code == .serverUnreachable { throw failure }
            throw Failure(
                .forbidden, "This invite is from another server than the one that you are signed in to.",
                hint: "To change servers, first run: curfew signout")
        }
        _ = try followed.get()
        try enrolment.checkInNow()
        if enrolment.keeper.gate.standing == .stale(.suspended) { throw Staleness.suspended.failure }
        return try account.enrolmentIfUsable()
    }

    private func requireSameUser(as enrolment: Enrolment, _ name: String) throws {
        guard name.folded != enrolment.user.folded else { return }
        throw Failure(
            .forbidden, "\(enrolment.user.quoted) is signed in here, not \(name.quoted).",
            hint: "To change users, first run: curfew signout")
    }

    private func meetServer(_ invite: Invite?, known: ServerLink?) throws -> ServerLink {
        let machine = account.machine
        if let invite {
            // The root in the configuration vouches for any later one.
            let fingerprint = machine.configuration.server?.fingerprint ?? invite.fingerprint
            do {
                return try ServerLink(meeting: invite.url, fingerprint: fingerprint, keySet: invite.keySet, on: machine)
            } catch let failure as Failure
                where failure.code == .untrusted && fingerprint != invite.fingerprint
            {
                throw Failure(
                    .untrusted, "This invite is not from the server that this device is set up for.",
                    hint: "Ask your administrator about it.")
            }
        }
        guard request.user != nil else { throw account.inviteNeeded }
        if let known { return known }
        guard let (url, fingerprint) = machine.configuration.server else {
            throw Failure(
                .usage, "Signing in by name needs server and fingerprint in curfewd's configuration.",
                hint: "Or sign in with an invite: curfew signin INVITE")
        }
        return try ServerLink(meeting: url, fingerprint: fingerprint, keySet: 1, on: machine)
    }

    /// The passcode is this device's own. Nothing is wrapped under anything that the provider gives.
    private func authenticateAtProvider(_ handshake: SignInHandshake) throws -> (SignInGrant, VaultKey, Secret) {
        var isShown = false
        let (grant, vaultKey) = try handshake.proveAtProvider { progress in
            if !exchange(&isShown, with: true) {
                try client.send(WireReply(approval: SignInApproval(uri: progress.uri, code: progress.code)))
            }
            guard
                waitUntilReady([client.socket], until: .after(seconds: progress.waitSeconds.clamped(to: 1...120)))
                    .isEmpty
            else { throw SocketStream.Interruption.closed }
        }
        return (grant, vaultKey, Secret(taking: try client.askNewPassword("passcode", again: isInteractive)))
    }

    private func authenticate(_ handshake: SignInHandshake) throws -> (SignInGrant, VaultKey, Secret) {
        let offer = handshake.offer
        handshake.answerChallenge()
        if offer.kind == .sso { return try authenticateAtProvider(handshake) }
        if offer.kind == .machine {
            let (grant, vaultKey) = try handshake.prove(Blob([]), code: [])
            return (grant, vaultKey, Secret(Self.machinePassword))
        }
        let password = Secret(
            taking: try offer.needsNewPassword ? client.askNewPassword(again: isInteractive) : client.askPassword())
        let proof = try handshake.seal(password: password.bytes, as: .authenticationKey)
        let uri = try handshake.totpUri()
        // Starting over would bring another secret, so a person who has just scanned this one may try again.
        var (triesLeft, problem) = (isInteractive && uri != nil ? 3 : 1, String?.none)
        while true {
            let code = try client.ask(Prompt("code", totpUri: problem == nil ? uri : nil, problem: problem))
            do {
                let (grant, vaultKey) = try handshake.prove(proof, code: code.revealed().filter { $0 > 32 })
                return (grant, vaultKey, password)
            } catch let failure as Failure where failure.code == .wrongFactor {
                triesLeft -= 1
                guard uri != nil else { throw failure }
                guard triesLeft > 0, offer.needsNewPassword else {
                    throw failure.with(
                        hint: "Remove this entry from your authenticator app, and sign in again for a new one.")
                }
                problem = "\(failure.message) Type the one that the app shows now."
            }
        }
    }
}
