import CurfewAuthority
import CurfewCore
import CurfewEnvelope
import CurfewProtocol

/// Whose edits these are, and what stands against them.
struct EditAuthor {
    /// Of the enrolment.
    let id: String
    let user: User
    let publicKey: Bytes
    let vaultKey: VaultKey
    let objection: EditReason?

    /// A server that has lost the enrolment goes by the copy that it once gave the device. Nil if there is neither.
    init?(_ id: String, copy sealed: Blob?, _ master: MasterKey, _ tables: Tables) throws {
        self.id = id
        if let enrolment = try tables.enrolments.find(id) {
            user = enrolment.user
            publicKey = enrolment.publicKey
            vaultKey = try master.vaultKey(of: id, tables)
            objection = EditJudge.objection(to: enrolment, hasLeft: try tables.enrolments.hasLeft(id))
        } else if let copy = EnrolmentCopy(sealed, under: master), copy.id == id,
            let named = try tables.users.find(named: copy.user)
        {
            user = named
            publicKey = copy.deviceKey.bytes
            vaultKey = VaultKey(try master.open(copy.sealedVaultKey.bytes, as: .vaultKey, of: id), enrolment: id)
            objection = .deviceUnknown
        } else {
            return nil
        }
    }
}

/// Devices' side of edits.
struct DeliveryService: DeviceFacing {
    let server: Server

    /// It needs no lease, and gives nothing. Only Curfew has an edit, so the journal has it before the device lets go.
    func take(_ call: Call) async throws -> SignedReply {
        let delivery = try JSON.decode(EditDelivery.self, from: call.body)
        guard delivery.edits.count <= (delivery.piece == nil ? Limits.editsInDelivery : 1) else {
            throw Failure.invalid("The request has too many edits.", hint: "Send fewer at a time.")
        }
        try await journal.require(history.position)
        let outcomes = try await store.write { [master] tables in
            try Self.take(delivery, from: call.head.lease?.enrolment ?? "", master, tables)
        }
        try await journal.require(history.position)
        return try identity.reply(EditsTaken(outcomes), known: call.keySet)
    }

    static func take(_ delivery: EditDelivery, from id: String, _ master: MasterKey, _ tables: Tables) throws
        -> [EditsTaken.Outcome]
    {
        guard let author = try EditAuthor(id, copy: delivery.enrolmentCopy, master, tables) else {
            return delivery.edits.map { EditsTaken.Outcome(for: $0, .pending, .deviceUnknown) }
        }
        if let era = delivery.era, try era < tables.history.position().era {
            let reason: EditReason = author.user.isConfirmed ? .restored : .unconfirmed
            return delivery.edits.map { EditsTaken.Outcome(for: $0, .pending, reason) }
        }
        var intake = try EditIntake(from: author, master, tables)
        return try delivery.edits.map { try intake.take($0, piece: delivery.piece) }
    }

    func waiting(_ call: Call) throws -> SignedReply {
        let (id, verified) = try sender(of: call, WaitingRequest.self)
        let request = verified.payload
        var page = WaitingEdits(nonce: request.nonce)
        try store.read { tables in
            let user = try leaseHolder(id, permit: request.permit, tables, call).user
            let vaultKey = try master.vaultKey(of: id, tables)
            var size = 0
            try tables.edits.waiting(of: user, after: request.after) { stored in
                page.more = page.edits.count == Limits.editsInDelivery || size >= Limits.record
                guard !page.more else { return false }
                let edit = try EditStore(master: master, tables: tables).open(stored)
                var entry = WaitingEdits.Entry(
                    id: stored.id, device: stored.enrolment, made: stored.made, state: stored.state,
                    reason: stored.reason,
                    sealed: Blob(try edit.sealed(under: vaultKey.key(ofEdit: stored.id))))
                entry.seq = stored.seq
                entry.received = stored.received
                size += entry.sealed.bytes.count
                page.edits.append(entry)
                return true
            }
        }
        return try identity.reply(page, known: call.keySet)
    }
}
