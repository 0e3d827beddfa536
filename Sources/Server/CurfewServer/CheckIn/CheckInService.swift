import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewSystem
import Dispatch

/// Answers a device's check-in. `Authority` decides the verdict, and this stores what follows before it is sent.
struct CheckInService: DeviceFacing {
    let server: Server

    func hello(_ call: Call) throws -> SignedReply {
        let hello = try JSON.decode(Hello.self, from: call.body)
        try requireShort(hello.nonce, named: "nonce")
        return try identity.reply(SignedTime(nonce: hello.nonce, time: server.clock()), known: call.keySet)
    }

    func checkIn(_ call: Call) async throws -> SignedReply {
        let message = try call.message()
        guard let (snapshot, request) = try authenticate(message, as: CheckIn.self) else {
            let request = try message.unverified(CheckIn.self)
            try await history.heed(request.positions, in: store)
            return try unknown(message, nonce: request.nonce, call)
        }
        let id = snapshot.enrolment.id
        let verdict: Verdict?
        do {
            try server.limiter.take(for: Bytes(id.utf8))
            // The position in a lease that is on record has been reached.
            if request.payload.position != nil || !snapshot.enrolment.activity.holds(request.payload.leaseId) {
                try await history.heed(request.payload.positions, in: store)
            }
            let deadline = deadline(for: snapshot.enrolment)
            let renewed = try await renew(request, snapshot, call, until: deadline)
            verdict = renewed == nil ? try await commit(request, of: id, call, until: deadline) : renewed
        } catch {
            // A revocation, suspension or reset is on disk already, so neither the rate nor a failed or slow write holds it.
            verdict = try store.read { tables in
                guard let enrolment = try tables.enrolments.find(id),
                    enrolment.status != .active || enrolment.passwordEpoch != enrolment.user.passwordEpoch
                else { throw error }
                return try authority(tables, call).checkIn(request, of: enrolment) { .invalid }.verdict
            }
        }
        guard let verdict else { return try unknown(message, nonce: request.payload.nonce, call) }
        server.metrics.count(verdict.verdict)
        return try reply(verdict, known: call.keySet)
    }

    /// Nil if it has to take its turn with the writers. One whose lease is not on record does, as the database may have gone back.
    private func renew(
        _ request: Verified<CheckIn>, _ snapshot: EnrolmentSnapshot, _ call: Call, until deadline: DispatchTime?
    ) async throws
        -> Verdict?
    {
        let enrolment = snapshot.enrolment
        guard enrolment.signedIn != nil, enrolment.activity.holds(request.payload.leaseId),
            let policies = store.writer.likelyPolicies,
            let decision = try? authority(under: policies, call).checkIn(request, of: enrolment, shown: { .invalid }),
            let renewal = try Renewal(
                snapshot, decision, events: request.payload.events, version: call.deviceVersion, under: policies, master
            )
        else { return nil }
        return try await store.renew(renewal, until: deadline) ? renewal.decision.verdict : nil
    }

    /// An unlock waits two seconds to hear of a revocation.
    private func deadline(for enrolment: Enrolment) -> DispatchTime? {
        enrolment.status == .active ? nil : .now() + .milliseconds(store.writer.isInLongWrite ? 100 : 1000)
    }

    private func commit(_ request: Verified<CheckIn>, of id: String, _ call: Call, until deadline: DispatchTime?)
        async throws -> Verdict?
    {
        try await store.write(until: deadline) { [self] tables in
            guard let before = try tables.enrolments.find(id) else { return nil }
            var decision = try authority(tables, call).checkIn(request, of: before) {
                request.payload.lease.map(identity.examine) ?? .invalid
            }
            try finish(&decision, of: before, with: request.payload, tables)
            if decision.enrolment.activity.counter > before.activity.counter {
                try tables.conditions.noteVersion(in: call, of: before)
            }
            try tables.enrolments.save(checkedIn: decision.enrolment, was: before)
            if before.activity.acknowledgedLease == nil, request.payload.leaseId != nil {
                try tables.signIns.removeInvites(boundTo: before)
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
        try tables.conditions.note(decision)
        decision.verdict.audited = decision.enrolment.activity.audited
    }
}
