import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewSystem
import Dispatch

/// Answers a device's check-in. `Authority` decides the verdict, and this stores what follows before it is sent.
struct CheckInService: DeviceFacing {
    /// For a device whose row a writer holds.
    private static let patience = DispatchTimeInterval.seconds(10)

    let server: Server

    func hello(_ call: Call) throws -> SignedReply {
        let hello = try JSON.decode(Hello.self, from: call.body)
        try requireShort(hello.nonce, named: "nonce")
        return try identity.reply(SignedTime(nonce: hello.nonce, time: server.clock()), known: call.keySet)
    }

    func checkIn(_ call: Call) async throws -> SignedReply {
        let message = try call.message()
        guard let snapshot = try claimedSender(of: message) else {
            let request = try message.unverified(CheckIn.self)
            try await history.heed(request.positions, in: store)
            return try unknown(message, nonce: request.nonce, call)
        }
        // The check-ins of one turn of the queue take each step together. They then find that step's code in the processor's
        // cache, and share a commit.
        await Task.yield()
        let request = try message.verify(CheckIn.self, .p256, key: snapshot.enrolment.publicKey)
        await Task.yield()
        let id = snapshot.enrolment.id
        let verdict: Verdict?
        do {
            try server.limiter.take(for: Bytes(id.utf8))
            verdict = try await renew(request, snapshot, call)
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

    /// The position in a lease that is on record has been reached. Any other lease may mean that the database has gone back.
    private func heedHistory(shownBy request: CheckIn, of enrolment: Enrolment) async throws {
        if !enrolment.activity.holds(request.leaseId) {
            try await history.heed(request.positions + [history.signedPosition].compactMap(\.self), in: store)
        } else if request.position != nil {
            try await history.heed(request.positions, in: store)
        }
    }

    /// It decides again for as long as a change to the device or to a policy gets in first. Nil if the enrolment does not count.
    private func renew(_ request: Verified<CheckIn>, _ first: EnrolmentSnapshot, _ call: Call) async throws -> Verdict?
    {
        try await heedHistory(shownBy: request.payload, of: first.enrolment)
        var deadline = deadline(for: first.enrolment)
        if first.enrolment.signedIn != nil, let policies = store.writer.likelyPolicies,
            let renewal = try? decide(request, first, under: policies, call),
            try await store.renew(renewal, until: deadline)
        {
            return renewal.decision.verdict
        }
        let end = DispatchTime.now() + Self.patience
        var pause = 1
        while DispatchTime.now() < deadline ?? end {
            let (snapshot, policies) = try store.read {
                try ($0.renewals.snapshot(of: first.enrolment.id), $0.policies.current())
            }
            guard let snapshot, snapshot.enrolment.signedIn != nil else { return nil }
            try await heedHistory(shownBy: request.payload, of: snapshot.enrolment)
            deadline = deadline ?? self.deadline(for: snapshot.enrolment)
            let renewal = try decide(request, snapshot, under: policies, call)
            if try await store.renew(renewal, until: deadline) { return renewal.decision.verdict }
            // A client that has shut down its sending side cancels this task, and still wants the reply.
            try await Task { [pause] in try await Task.sleep(for: .milliseconds(pause)) }.value
            pause = min(2 * pause, 100)
        }
        throw Store.slow
    }

    private func decide(
        _ request: Verified<CheckIn>, _ snapshot: EnrolmentSnapshot, under policies: Policies, _ call: Call
    ) throws -> Renewal {
        let decision = try authority(under: policies, call).checkIn(request, of: snapshot.enrolment) {
            request.payload.lease.map(identity.examine) ?? .invalid
        }
        return try Renewal(snapshot, decision, for: request.payload, from: call.deviceVersion, under: policies, master)
    }

    /// An unlock waits two seconds to hear of a revocation.
    private func deadline(for enrolment: Enrolment) -> DispatchTime? {
        enrolment.status == .active ? nil : .now() + .milliseconds(store.writer.isInLongWrite ? 100 : 1000)
    }
}
