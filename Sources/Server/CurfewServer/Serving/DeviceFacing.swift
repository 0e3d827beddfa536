import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol

/// A service that answers devices. Here is how each finds out who is calling, and whether they may have data.
protocol DeviceFacing: Sendable {
    var server: Server { get }
}

extension DeviceFacing {
    var store: Store { server.store }
    var master: MasterKey { server.master }
    var identity: Identity { server.identity }
    var journal: Journal { server.journal }
    var history: History { server.history }

    func audit(_ tables: Tables) -> AuditLog { server.audit(tables) }

    /// Checks a message against the key of the enrolment that it names. Nil if there is no such enrolment.
    func authenticate<Payload: Message>(_ message: JWS, as type: Payload.Type) throws -> (
        EnrolmentSnapshot, Verified<Payload>
    )? {
        try claimedSender(of: message).map { ($0, try message.verify(type, .p256, key: $0.enrolment.publicKey)) }
    }

    /// The enrolment that a message names. Nothing of the message is verified yet.
    func claimedSender(of message: JWS) throws -> EnrolmentSnapshot? {
        try message.keyId.flatMap { id in try store.glance { try $0.renewals.snapshot(of: id) } }
    }

    /// For a route that has no answer for a device that is not known.
    func sender<Payload: Message>(of call: Call, _ type: Payload.Type) throws -> (
        id: String, request: Verified<Payload>
    ) {
        guard let (snapshot, request) = try authenticate(call.message(), as: type) else { throw Failure.unknownDevice }
        return (snapshot.enrolment.id, request)
    }

    func authority(_ tables: Tables, _ call: Call) throws -> Authority {
        authority(under: try tables.policies.current(), call)
    }

    func authority(under policies: Policies, _ call: Call) -> Authority {
        Authority(
            policies: policies, now: server.clock(), address: call.address, leaseId: Random.token(),
            approver: server.approver, extender: Extender { [master] in try master.tag(.extensionChain, of: $0) })
    }

    /// For a verdict whose changes are committed.
    func reply(_ verdict: Verdict, known keySet: Int64) throws -> SignedReply {
        var placed = verdict
        placed.position = history.signedPosition
        return try identity.reply(placed, known: keySet)
    }

    func unknown(_ message: JWS, nonce: String, _ call: Call) throws -> SignedReply {
        try reply(
            Verdict(.unknown, enrolment: message.keyId ?? "", nonce: nonce, time: server.clock()), known: call.keySet)
    }

    /// The enrolment, if its lease lets it have more than names.
    func leaseHolder(_ id: String, permit: String, _ tables: Tables, _ call: Call) throws -> Enrolment {
        let authority = try authority(tables, call)
        guard let enrolment = try tables.enrolments.find(id), try authority.maySync(enrolment, leaseId: permit) else {
            throw Failure.leaseNeeded
        }
        if try authority.isRestricted(enrolment) { throw RiskRule.restriction }
        return enrolment
    }

    /// The enrolment, if its lease or its sign-in lets it sync.
    func receiver(_ id: String, permit: String, _ tables: Tables, _ call: Call) throws -> Enrolment {
        guard let enrolment = try tables.enrolments.find(id, unfinished: true), enrolment.status == .active,
            try authority(tables, call).maySync(enrolment, leaseId: permit)
                || tables.signIns.openSignIn(of: enrolment, token: permit) != nil
        else { throw Failure.leaseNeeded }
        return enrolment
    }
}

extension Failure {
    static let unknownDevice = Failure(
        .forbidden, "The server does not know this device.", hint: "Ask your administrator for an invite.")
    static let leaseNeeded = Failure(
        .forbidden, "The server sends no data without a current lease.", hint: "Run: curfew checkin")
}
