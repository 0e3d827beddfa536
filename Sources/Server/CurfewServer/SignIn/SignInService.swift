import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewSystem

/// The three steps of a sign-in: start, prove, finish.
struct SignInService: DeviceFacing {
    let server: Server

    private var admission: Admission { Admission(server: server) }

    func start(_ call: Call) async throws -> SignedReply {
        let (start, key) = try call.selfSigned(SignInStart.self)
        for text in [start.device.hostname, start.device.serial ?? ""] where text.utf8.count > Limits.name {
            throw Failure.invalid("The device's name is longer than \(Limits.name) bytes.", hint: "Shorten it.")
        }
        try await history.heed(Array((start.positions ?? []).prefix(2)), in: store)
        var ticket = Ticket(
            user: "", deviceKey: Blob(key), facts: start.device, expires: server.clock() + Ticket.lifetime)
        ticket.facts.signals = start.device.signals?.bounded
        let known = try store.read { tables in try start.enrolment.flatMap { try tables.enrolments.find($0) } }
            .flatMap { $0.publicKey == key ? $0 : nil }
        let challenge = try ticket.assessChip(in: start, known: known, roots: server.configuration.tpmRoots)
        let needsSuccessor = try store.read { tables in
            try complete(&ticket, for: start, known: known, tables, call)
            return try known?.needsSuccessor(under: admission.policy(of: known, tables)) == true
        }
        let exchange = try X25519Key()
        let handshake = try Handshake(server: exchange, device: start.exchangeKey.bytes)
        ticket.sealedHandshakeKey = Blob(try master.seal(handshake.key, as: .handshakeKey, of: ""))
        let totp = try ticket.sealedNewTotpSecret.map {
            try handshake.seal(master.open($0.bytes, as: .totpSecret, of: ticket.user.folded), as: .totpSecret)
        }
        var offer = SignInOffer(
            nonce: start.nonce, ticket: try ticket.sealed(under: master), exchangeKey: Blob(exchange.publicKey),
            user: ticket.user, known: ticket.enrolment != nil || ticket.lost != nil,
            salt: Blob(try master.tag(.salt, of: ticket.user.folded)), cost: .floor,
            needsNewPassword: ticket.setsPassword, totpSecret: totp)
        offer.challenge = challenge
        offer.needsSuccessor = needsSuccessor
        offer.kind = ticket.kind
        return try identity.reply(offer, known: call.keySet)
    }

    func prove(_ call: Call) async throws -> SignedReply {
        let (proof, key) = try call.selfSigned(SignInProof.self)
        var ticket = try Ticket(opening: proof.ticket, for: key, on: server)
        ticket.settleAttestation(answer: proof.challengeAnswer)
        guard !ticket.kind.isByInviteAlone else {
            let grant = try await store.write { [ticket] tables in
                guard ticket.invite != nil, let user = try tables.users.find(named: ticket.user),
                    user.kind == ticket.kind
                else {
                    throw Admission.inviteNeeded
                }
                return try admission.grant(to: user, with: ticket, nonce: proof.nonce, tables, call)
            }
            return try identity.reply(grant, known: call.keySet)
        }
        let handshake = try ticket.handshake(master)
        if ticket.sealedNewTotpSecret != nil, let earlier = proof.totpSecret {
            let secret = try handshake.open(earlier, as: .totpSecret)
            guard secret.count == TOTP.secretSize else { throw Ticket.expired }
            ticket.sealedNewTotpSecret = Blob(try master.seal(secret, as: .totpSecret, of: ticket.user.folded))
        }
        let attempt = Attempt(
            ticket: ticket,
            passwordHash: try master.hash(
                authenticationKey: handshake.open(proof.authenticationKey, as: .authenticationKey)),
            code: try handshake.open(proof.code, as: .code).revealed())
        let grant = try await CredentialService(server: server).judge(attempt) { [ticket] in
            try admission.grant(to: $0, with: ticket, nonce: proof.nonce, $1, call)
        }
        return try identity.reply(grant, known: call.keySet)
    }

    func finish(_ call: Call) async throws -> SignedReply {
        guard let (sender, request) = try authenticate(call.message(), as: CheckIn.self) else { throw Ticket.expired }
        let verdict = try await store.write { [self] tables in
            guard let enrolment = try tables.enrolments.find(sender.enrolment.id, unfinished: true),
                let open = try tables.signIns.openSignIn(of: enrolment, token: request.payload.signInToken ?? "")
            else { throw Ticket.expired }
            var decision = try authority(tables, call).signIn(request, of: enrolment)
            guard decision.verdict.verdict == .lease else { return decision.verdict }
            if let events = request.payload.events { try audit(tables).take(events, from: &decision.enrolment) }
            decision.verdict.audited = decision.enrolment.activity.audited
            try audit(tables).recordChanges(from: enrolment, to: decision.enrolment)
            try tables.conditions.note(decision)
            try tables.conditions.noteVersion(in: call, of: enrolment)
            try audit(tables).record(
                enrolment.signedIn == nil ? "enrol" : "signin", of: enrolment,
                detail: "\(enrolment.facts.hostname), from \(call.origin)")
            if let invite = open.invite { try spend(invite, on: enrolment, tables) }
            if let predecessor = enrolment.predecessor { try succeed(predecessor, with: enrolment, tables) }
            try tables.enrolments.save(decision.enrolment)
            try tables.signIns.save(nil, of: enrolment)
            return decision.verdict
        }
        return try reply(verdict, known: call.keySet)
    }

    /// Says in the ticket whose sign-in this is.
    private func complete(
        _ ticket: inout Ticket, for start: SignInStart, known: Enrolment?, _ tables: Tables, _ call: Call
    ) throws {
        let now = server.clock()
        let predecessor = try start.succession.map { try self.predecessor(JWS($0), of: ticket.deviceKey, tables) }
        let invite = try start.invite.flatMap { try tables.signIns.invite(hash: Hashing.sha256($0.bytes), at: now) }
        guard let user = try (known ?? predecessor)?.user ?? invite.flatMap({ try tables.users.find(id: $0.user) })
        else {
            guard start.invite == nil else { throw Admission.spentInvite }
            try Names.check(start.user ?? "", of: "user")
            ticket.user = start.user ?? ""
            // A name without an account gets one kind or the other, always the same.
            let isDecoySSO = try server.provider != nil && master.tag(.decoyKind, of: ticket.user.folded)[0] < 128
            ticket.kind =
                try (tables.users.find(named: ticket.user)?.kind).flatMap { $0.isByInviteAlone ? nil : $0 }
                ?? (isDecoySSO ? .sso : .password)
            return
        }
        guard invite == nil || invite?.user == user.id else {
            throw Failure(
                .forbidden, "This invite is not for \(user.name.quoted), who is signed in here.",
                hint: "To change users, first run: curfew signout")
        }
        try admission.requireAccess(of: user, known ?? predecessor, with: ticket, tables, call)
        ticket.user = user.name
        ticket.passwordEpoch = user.passwordEpoch
        ticket.enrolment = known?.id
        ticket.invite = invite?.id
        ticket.predecessor = predecessor?.id
        ticket.kind = user.kind
        if known == nil, let copy = EnrolmentCopy(start.enrolmentCopy, of: ticket.deviceKey, under: master),
            copy.user == user.name.folded,
            try copy.hasChipLease || !admission.policy(of: nil, or: user.policy, tables).hardwareLease
        {
            ticket.lost = copy
        }
        guard user.kind != .app || invite != nil else {
            throw Failure(
                .forbidden, "An app's account needs an invite for each sign-in.", hint: "Sign in through the app.")
        }
        guard user.kind != .machine || invite != nil else {
            throw Failure(
                .forbidden, "A machine needs an invite for each sign-in.",
                hint: "Run: curfew-admin user invite \(user.name.shellWord)")
        }
        guard user.kind == .password else { return }
        let credentials = try tables.users.credentials(of: user)
        ticket.setsPassword = credentials.passwordHash == nil
        if credentials.sealedTotpSecret == nil {
            ticket.sealedNewTotpSecret = Blob(try master.seal(TOTP.makeSecret(), as: .totpSecret, of: user.name.folded))
        }
        // Whoever holds a device must not be able to choose the credentials that were reset to shut them out.
        guard invite != nil || !ticket.setsPassword && ticket.sealedNewTotpSecret == nil else {
            throw Failure(
                .forbidden, "Your administrator has reset your password or your authenticator.",
                hint: "Sign in with the new invite that they gave you: curfew signin INVITE")
        }
    }

    /// Only an enrolment that its policy has outgrown may name a successor.
    private func predecessor(_ message: JWS, of key: Blob, _ tables: Tables) throws -> Enrolment {
        guard let old = try tables.enrolments.find(message.keyId ?? ""),
            try message.verify(Succession.self, .p256, key: old.publicKey).payload.key == key,
            try old.needsSuccessor(under: admission.policy(of: old, tables))
        else { throw Admission.inviteNeeded }
        return old
    }

    /// An enrolment has one successor, or it could stand in for any number of invites.
    private func succeed(_ predecessor: String, with enrolment: Enrolment, _ tables: Tables) throws {
        for twin in try tables.enrolments.all(of: enrolment.user)
        where twin.predecessor == predecessor && twin.id != enrolment.id && twin.status != .revoked {
            try replace(twin, tables)
        }
        try tables.namedKeys.passNamedKeys(from: predecessor, to: enrolment)
    }

    private func replace(_ enrolment: Enrolment, _ tables: Tables) throws {
        var ended = enrolment
        ended.ownStatus = .revoked
        ended.reason = Ending.replaced.rawValue
        try tables.enrolments.save(ended)
        try tables.users.notifyDevices(of: ended.user)
        try audit(tables).record(
            "device_revoke", by: AuditLog.server, user: ended.user, device: ended.id, detail: ended.reason)
    }

    /// If the reply to a finished sign-in is lost, the invite works again, and the enrolment that nobody holds ends.
    private func spend(_ id: String, on enrolment: Enrolment, _ tables: Tables) throws {
        guard let invite = try tables.signIns.invite(id: id, at: server.clock()) else { throw Admission.spentInvite }
        if invite.enrolment != enrolment.id,
            let earlier = try invite.enrolment.flatMap({ try tables.enrolments.find($0) })
        {
            try replace(earlier, tables)
        }
        if let replaced = invite.replaces {
            guard try !tables.namedKeys.namedKeysClash(replaced, enrolment) else {
                throw Failure(
                    .forbidden, "This device has made its own key with the name of one that the invite passes on.",
                    hint: "To take the old keys in their place, run curfew signout, and use the invite again.")
            }
            try tables.namedKeys.passNamedKeys(from: replaced, to: enrolment)
        }
        try tables.signIns.bind(invite, to: enrolment)
        if enrolment.signedIn != nil { try tables.signIns.removeInvites(boundTo: enrolment) }
    }
}
