import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewKit
import CurfewProtocol
import CurfewSystem

/// Changes to the user's own collection. They go to the server, and come back by a sync like any other.
extension Session {
    func put() throws {
        try write { send in
            guard let names = request.fields else { return try upload(send) }
            try client.send(WireReply(fields: names))
            var room = Limits.record
            let fields = try names.map { name in
                let field = OpenField(name: name, value: try client.receiveRaw(upTo: room))
                room -= field.value.count
                return field
            }
            try Names.check(fields: fields.map { ($0.name, $0.value.count) })
            return try send(.put, fields, nil, nil)
        }
    }

    func remove() throws {
        try write { send in try send(.remove, [OpenField(name: "", value: SecretBytes())], nil, nil) }
    }

    private typealias Sender = (OwnWrite.Action, [OpenField], _ file: String?, _ number: Int?) throws -> OwnWritten

    private func upload(_ send: Sender) throws -> OwnWritten {
        var (file, number) = (String?.none, 0)
        while true {
            try client.send(WireReply(fields: ["piece"]))
            let written = try send(
                .piece, [OpenField(name: "", value: client.receiveRaw(upTo: Limits.piece))], file, number)
            guard let next = written.file else { return written }
            (file, number) = (next, number + 1)
        }
    }

    private func write(_ body: (Sender) throws -> OwnWritten) throws {
        let (path, enrolment) = try (RecordPath(request.path ?? ""), account.enrolment())
        guard path.collection == Names.own else {
            throw Failure(
                .forbidden, "Only your own collection can be changed from a device.",
                hint: "Write it as \("\(Names.own)/\(path.name)".shellWord), or ask your administrator.")
        }
        try enrolment.read { _ in }
        let written = try account.takingTurn(for: client) {
            do { _ = try enrolment.renew() } catch let failure as Failure where failure.code == .serverUnreachable {
                throw failure.with(
                    hint: "Changes need the server, so nothing was changed. Connect to a network and try again.")
            }
            let counter = enrolment.keeper.gate.state.held?.counter ?? 0
            return try body { action, fields, file, number in
                var write = OwnWrite(action, nonce: Random.token(), permit: enrolment.permit, counter: counter)
                (write.file, write.number) = (file, number)
                write.record = try enrolment.read {
                    Blob(try $0.cipher(forWrite: write.subject).seal(path, fields: fields).bytes)
                }
                let written = try enrolment.link.exchange(
                    DeviceRoutes.write, signed: enrolment.sign(write), lane: .write,
                    lease: "\(enrolment.id).\(write.permit)"
                ).reply.payload
                guard written.nonce == write.nonce else { throw Failure.staleReply }
                return written
            }
        }
        // The change is made, so a sync that fails is only a notice.
        if (try? enrolment.syncNow(reporting: report)) == nil {
            let notice = "The server has the change, but this device shows the old state until a sync works."
            try client.send(WireReply(notice: notice + " Run: curfew sync"))
        }
        try reply(changed: written.changed)
    }
}
