import CurfewCore
import CurfewEnvelope
import CurfewProtocol

/// Takes a change to its user's own collection from a device of 0.1.0, which has no outbox.
struct OwnRecordService: DeviceFacing {
    let server: Server

    func write(_ call: Call) async throws -> SignedReply {
        let (id, verified) = try sender(of: call, OwnWrite.self)
        let request = verified.payload
        try await journal.require(history.position)
        let written = try await Leftovers(store: store).givingRoomBack { try await commit(request, from: id, call) }
        try await journal.require(history.position)
        return try identity.reply(written, known: call.keySet)
    }

    private func commit(_ request: OwnWrite, from id: String, _ call: Call) async throws -> OwnWritten {
        try await store.write { [self] tables in
            let enrolment = try leaseHolder(id, permit: call.permit ?? request.permit, tables, call)
            let last = try tables.enrolments.lastWrite(of: enrolment)
            // It is the last one again, whose reply was lost.
            if request.counter == last, last > 0 {
                var repeated = OwnWritten(nonce: request.nonce)
                repeated.changed = true
                return repeated
            }
            guard request.counter > last, request.counter <= enrolment.activity.counter else {
                throw Failure.leaseNeeded
            }
            let cipher = try master.vaultKey(of: enrolment.id, tables).cipher(forWrite: request.subject)
            guard let record = try? SealedRecord(request.record.bytes), let path = try? cipher.path(record.name),
                path.collection == Names.own, let fields = try? cipher.fields(of: record)
            else { throw VaultKey.unproved }
            let written = try RecordStore(
                master: master, tables: tables, owner: enrolment.user, author: enrolment.user.name
            ).apply(
                request, path, fields)
            if written.file == nil { try tables.enrolments.save(lastWrite: request.counter, of: enrolment) }
            if written.changed { try audit(tables).record("own_write", of: enrolment, object: Names.own) }
            return written
        }
    }
}

extension RecordStore {
    /// The reply names the upload while more pieces are to come.
    fileprivate func apply(_ request: OwnWrite, _ path: RecordPath, _ fields: [OpenField]) throws -> OwnWritten {
        var written = OwnWritten(nonce: request.nonce)
        var content: Content?
        switch request.action {
        case .remove:
            written.changed = try remove(path)
            return written
        case .put:
            try tables.room.require(request.record.bytes.count)
            content = try Content(checking: fields)
        case .piece:
            let file = try documents.receive(fields[0].value.revealed(), number: request.number ?? 0, of: request.file)
            if file.isWhole { content = try documents.content(ofUpload: file.id) } else { written.file = file.id }
        }
        if let content { written.changed = try put(content, at: path) }
        _ = try findOrMakeCollection(Names.own)
        try requireRoom()
        return written
    }

    func ownUsage() throws -> (records: Int, bytes: Int) {
        try collection(named: Names.own).map(tables.documents.usage) ?? (0, 0)
    }

    /// Throws if the owner's collection holds more than so many times its limit.
    func requireRoom(times: Int = 1) throws {
        var used = try ownUsage()
        used.bytes += try owner.map(tables.documents.uploadedBytes) ?? 0
        guard used.records > times * Limits.ownRecords || used.bytes > times * Limits.ownBytes else { return }
        throw Failure.invalid(
            "Your own collection can hold \(Limits.ownRecords) records and \(spoken(bytes: Limits.ownBytes)).",
            hint: "Make room with curfew rm. An upload that failed counts for ten minutes.")
    }
}
