import CurfewProtocol

/// Carries messages between the devices and the server, and loses, delays and repeats them.
final class SimulatedNetwork {
    enum Fate: CaseIterable { case arrives, requestLost, requestLate, replyLost, replyLate }

    private enum Parcel {
        case letter(Letter)
        case answer(Answer)
    }

    private let server: SimulatedServer
    private let stage: Stage
    private var held: [Parcel] = []
    private var delivered: [Parcel] = []

    init(to server: SimulatedServer) { (self.server, stage) = (server, server.stage) }

    /// A device that has erased itself has only its receipt to send.
    func exchange(_ kind: Letter.Kind, from device: SimulatedDevice, fate: Fate = .arrives) throws {
        let kind = device.receipt == nil ? kind : .receipt
        if kind == .signIn { device.folder.password = server.oracle.password }
        guard let letter = try device.write(kind) else { return }
        if kind == .signIn {
            server.openSignIn = (letter.request.nonce, server.oracle.password, stage.now + 3_600_000)
        }
        switch fate {
        case .requestLost: stage.note(.requestLost)
        case .requestLate: held.append(.letter(letter))
        default: try deliver(letter, fate: fate)
        }
        if kind == .checkIn, fate == .requestLost || fate == .replyLost { try device.send(.lastTryFailed) }
    }

    func deliverLate(among devices: [SimulatedDevice], ofTheLast recent: Int = .max) throws {
        guard !held.isEmpty else { return }
        let parcel = held.remove(at: held.count - 1 - stage.index(below: min(recent, held.count)))
        try deliver(parcel, among: devices, as: (.requestLate, .replyLate))
    }

    func deliverAgain(among devices: [SimulatedDevice]) throws {
        guard !delivered.isEmpty else { return }
        let recent = stage.oneIn(2) ? min(4, delivered.count) : delivered.count
        let parcel = delivered[delivered.count - 1 - stage.index(below: recent)]
        try deliver(parcel, among: devices, as: (.requestRepeated, .replyRepeated))
    }

    /// Answers a request with a revocation that is not the server's, and with one that is for another device.
    func forge(for device: SimulatedDevice) throws {
        guard let letter = try device.write(.checkIn) else { return }
        var verdict = Verdict(.revoked, enrolment: Scenery.enrolment, nonce: letter.request.nonce, time: stage.seconds)
        try server.post.forge(verdict, to: device.folder.trust, known: device.folder.keySet)
        verdict.enrolment = "another"
        try device.receive(server.post.answer(letter, with: verdict, keySet: server.keySet), by: server.post)
    }

    private func deliver(_ parcel: Parcel, among devices: [SimulatedDevice], as what: (Happening, Happening)) throws {
        switch parcel {
        case .letter(let letter):
            stage.note(what.0)
            try deliver(letter, fate: stage.pick([.arrives, .arrives, .replyLate]))
        case .answer(let answer):
            let device = stage.oneIn(4) ? stage.pick(devices) : answer.letter.sender
            stage.note(device === answer.letter.sender ? what.1 : .replyToAnotherCopy)
            try deliver(answer, to: device)
        }
    }

    private func deliver(_ letter: Letter, fate: Fate) throws {
        delivered.append(.letter(letter))
        guard let answer = try server.serve(letter) else { return }
        switch fate {
        case .replyLost: stage.note(.replyLost)
        case .replyLate: held.append(.answer(answer))
        default: try deliver(answer, to: letter.sender)
        }
    }

    private func deliver(_ answer: Answer, to device: SimulatedDevice) throws {
        stage.tell("the answer to \(answer.verdict.nonce) arrives")
        delivered.append(.answer(answer))
        try device.receive(answer, by: server.post)
    }
}
