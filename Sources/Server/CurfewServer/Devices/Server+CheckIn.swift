import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewStore
import CurfewSystem

extension Server {
    func hello(_ call: Call) throws -> SignedReply {
        let hello = try JSON.decode(Hello.self, from: call.body)
        return try identity.reply(SignedTime(nonce: hello.nonce, time: Clocks.wallSeconds), known: call.keySet)
    }

    func checkIn(_ call: Call) async throws -> SignedReply {
        let message = try call.message()
        guard let id = message.keyId, let sighting = try store.glance({ try $0.sighting(of: id) }) else {
            return try unknown(message, nonce: message.unverified(CheckIn.self).nonce, call)
        }
        let request = try message.verify(CheckIn.self, .p256, key: sighting.enrolment.publicKey)
        let verdict: Verdict?
        do {
            try limiter.take(for: Bytes(id.utf8))
            let renewed = try await renew(request, sighting, call)
            verdict = renewed == nil ? try await commit(request, of: id, call) : renewed
        } catch {
            // A revocation or suspension is on disk already, so neither a failing disk nor the rate holds it back.
            verdict = try store.read { tables in
                guard let enrolment = try tables.enrolment(id), enrolment.status != .active else { throw error }
                return try authority(tables, call).checkIn(request, of: enrolment) { nil }.verdict
            }
        }
        guard let verdict else { return try unknown(message, nonce: request.payload.nonce, call) }
        metrics.count(verdict.verdict)
        return try identity.reply(verdict, known: call.keySet)
    }

    /// Nil unless it is the usual check-in, which takes no turn in the writer's transaction.
    private func renew(_ request: Verified<CheckIn>, _ sighting: Sighting, _ call: Call) async throws -> Verdict? {
        guard request.payload.events == nil, sighting.enrolment.signedIn != nil, let policies = store.likelyPolicies,
            var decision = try? authority(policies, call).checkIn(request, of: sighting.enrolment, shown: { nil }),
            decision.verdict.verdict == .lease,
            let renewal = Renewal(sighting, to: decision.enrolment, under: policies),
            try await store.renew(renewal)
        else { return nil }
        decision.verdict.audited = decision.enrolment.activity.audited
        return decision.verdict
    }

    private func commit(_ request: Verified<CheckIn>, of id: String, _ call: Call) async throws -> Verdict? {
        try await store.write { [self] tables in
            guard let before = try tables.enrolment(id) else { return nil }
            var decision = try authority(tables, call).checkIn(request, of: before) {
                request.payload.lease.flatMap { identity.own(Verdict.self, $0) }
            }
            try finish(&decision, of: before, with: request.payload, tables)
            if decision.enrolment != before { try tables.save(checkedIn: decision.enrolment) }
            if before.activity.acknowledgedLease == nil, request.payload.leaseId != nil {
                try tables.removeInvites(boundTo: before)
            }
            return decision.verdict
        }
    }

    /// Takes the request's events, and tells the device that it can drop them.
    func finish(_ decision: inout Authority.Decision, of before: Enrolment, with request: CheckIn, _ tables: Tables)
        throws
    {
        if let events = request.events { try audit(tables).take(events, from: &decision.enrolment) }
        try audit(tables).recordChanges(from: before, to: decision.enrolment)
        decision.verdict.audited = decision.enrolment.activity.audited
    }

    /// What a device had queued when it erased itself.
    func takeEvents(_ call: Call) async throws -> Empty {
        guard let (id, batch) = try authenticate(call.message(), as: EventBatch.self) else { return Empty() }
        try await store.write { [self] tables in
            guard var enrolment = try tables.enrolment(id) else { return }
            try audit(tables).take(batch.payload, from: &enrolment)
            try tables.save(checkedIn: enrolment)
        }
        return Empty()
    }

    func take(_ receipt: Verified<Receipt>, of enrolment: Enrolment, _ tables: Tables, _ call: Call) throws
        -> Authority.Decision
    {
        var decision = try authority(tables, call).take(receipt, of: enrolment)
        if let last = receipt.payload.lastEvent, CheckIn.counters.contains(last) {
            try audit(tables).skip(to: last, in: &decision.enrolment)
        }
        try audit(tables).recordChanges(from: enrolment, to: decision.enrolment)
        if decision.enrolment != enrolment { try tables.save(decision.enrolment) }
        try tables.removeInvites(boundTo: enrolment)
        return decision
    }

    func revocations(_ call: Call) throws -> SignedReply {
        var list = RevocationList(time: Clocks.wallSeconds, after: call.head.parameter("after") ?? "")
        let page = try store.read { try $0.stoppedDevices(after: list.after, limit: 10 * Limits.rowsInPage) }
        list.next = page.count == 10 * Limits.rowsInPage ? page.last?.id : nil
        (list.revoked, list.suspended) = (
            page.filter { $0.status == .revoked }.map(\.id), page.filter { $0.status == .suspended }.map(\.id)
        )
        return try identity.reply(list, known: 0)
    }

    func wait(_ call: Call) async throws -> Hint {
        let message = try call.message()
        guard let enrolment = try store.glance({ try $0.enrolment(message.keyId ?? "") }) else {
            throw Self.unknownDevice
        }
        let (user, stamp) = (
            enrolment.user.id, try message.verify(Wait.self, .p256, key: enrolment.publicKey).payload.stamp
        )
        let isChanged = try await polls.wait(for: user, seconds: Wait.seconds) {
            try store.read { tables in try tables.user(id: user).map(tables.policies().stamp) != stamp }
        }
        let spread = polls.spreadSeconds
        // After an answer every device would come back at once, to whichever server is left.
        guard !Task.isCancelled else {
            throw Failure(
                .serverUnreachable, "The server is stopping.", hint: "Try again shortly.",
                retryAfterSeconds: .random(in: 0...spread))
        }
        return Hint(changed: isChanged, spreadSeconds: spread)
    }

    func takeReceipt(_ call: Call) async throws -> SignedReply {
        let message = try call.message()
        guard let (id, receipt) = try authenticate(message, as: Receipt.self) else {
            return try unknown(message, nonce: message.unverified(Receipt.self).nonce, call)
        }
        let verdict: Verdict? = try await store.write { [self] tables in
            try tables.enrolment(id, unfinished: true).map { try take(receipt, of: $0, tables, call).verdict }
        }
        guard let verdict else { return try unknown(message, nonce: receipt.payload.nonce, call) }
        return try identity.reply(verdict, known: call.keySet)
    }

    /// The reply is the same whether or not the report is believed.
    func takeCopyReport(_ call: Call) async throws -> Empty {
        let report = try JSON.decode(CopyReport.self, from: call.body)
        guard Hashing.areEqual(report.witness.bytes, try master.tag(.witness, of: report.enrolment)) else {
            return Empty()
        }
        try await store.write { [self] tables in
            guard var enrolment = try tables.enrolment(report.enrolment),
                enrolment.activity.flags.insert(.copied).inserted
            else { return }
            try audit(tables).record("flag", of: enrolment, detail: Flag.copied.rawValue)
            try tables.save(enrolment)
        }
        return Empty()
    }

    static let unknownDevice = Failure(
        .forbidden, "The server does not know this device.", hint: "Ask your administrator for an invite.")

    /// Checks a message against the key of the enrolment that it names. Nil if there is no such enrolment.
    func authenticate<Payload: Message>(_ message: JWS, as type: Payload.Type) throws -> (String, Verified<Payload>)? {
        guard let id = message.keyId, let key = try store.glance({ try $0.publicKey(ofEnrolment: id) }) else {
            return nil
        }
        return (id, try message.verify(type, .p256, key: key))
    }

    func authority(_ tables: Tables, _ call: Call) throws -> Authority { authority(try tables.policies(), call) }

    private func authority(_ policies: Policies, _ call: Call) -> Authority {
        Authority(
            policies: policies, now: Clocks.wallSeconds, address: call.address, leaseId: Random.token(),
            approver: approver)
    }

    private func unknown(_ message: JWS, nonce: String, _ call: Call) throws -> SignedReply {
        let verdict = Verdict(.unknown, enrolment: message.keyId ?? "", nonce: nonce, time: Clocks.wallSeconds)
        return try identity.reply(verdict, known: call.keySet)
    }
}
