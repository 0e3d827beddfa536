import CurfewCore
import CurfewCrypto
import CurfewKit
import CurfewSystem

/// A program at the other end of the socket. Nothing it does or fails to do holds up another user.
struct Client: Sendable {
    private let frames: Frames
    /// Throws if a question is no longer to be answered.
    var requireAttendance: @Sendable () throws -> Void = {}

    init(_ socket: Descriptor) { frames = Frames(socket, receivingUpTo: Limits.frameToDaemon) }

    /// The socket becomes readable when the client hangs up, as it has nothing else to say unasked.
    var socket: Int32 { frames.stream.socket.number }
    var isGone: Bool { frames.stream.hasEnded }

    /// Reads the request, runs `body`, and reports whatever goes wrong.
    func serve(_ body: (WireRequest) throws -> Void) {
        do {
            let request = try frames.receive(WireRequest.self, until: .after(seconds: Limits.frameSeconds))
            guard request.version == WireRequest.currentVersion else {
                throw Failure.newerFormat("The request", version: request.version)
            }
            try body(request)
        } catch SocketStream.Interruption.timedOut {
            refuse(.invalid("The request did not arrive within \(Limits.frameSeconds) s.", hint: "Send it at once."))
        } catch SocketStream.Interruption.closed {
            refuse(.invalid("The connection ended in the middle of a request.", hint: "Send all of it."))
        } catch {
            refuse(Failure(error))
        }
    }

    func refuse(_ failure: Failure) { try? frames.send(WireReply(error: failure), until: .after(seconds: 1)) }

    func send(_ reply: WireReply) throws { try frames.send(reply, until: .after(seconds: Limits.frameSeconds)) }

    func send(raw value: borrowing SecretBytes) throws {
        try frames.send(raw: value, until: .after(seconds: Limits.frameSeconds))
    }

    func receiveRaw(upTo limit: Int) throws -> SecretBytes {
        try frames.receiveRaw(upTo: limit, until: .after(seconds: Limits.promptSeconds))
    }

    func send(_ window: SharedWindow) throws {
        try frames.stream.send(window.descriptor, until: .after(seconds: Limits.frameSeconds))
    }

    func send(filled: Range<Int>) throws {
        try frames.send(filled: filled, until: .after(seconds: Limits.frameSeconds))
    }

    /// Says no more, and gives the client a moment to finish what it does about that.
    func dismiss() {
        frames.stream.finishSending()
        _ = waitUntilReady([socket], until: .after(seconds: Enrolment.graceSeconds))
    }

    /// The answer in NFC.
    func ask(_ prompt: Prompt) throws -> SecretBytes {
        try send(WireReply(prompt: prompt))
        let deadline = Deadline.after(seconds: Limits.promptSeconds)
        while waitUntilReady([socket], until: .after(milliseconds: 250)).isEmpty {
            try requireAttendance()
            guard !deadline.hasPassed else {
                throw Failure(
                    .failed, "No answer came within \(Durations.spoken(Limits.promptSeconds)).", hint: "Start again.")
            }
        }
        try requireAttendance()
        let answer = try frames.receiveRaw(until: .after(seconds: Limits.frameSeconds))
        guard answer.count <= Limits.secret else {
            throw Failure.invalid("The answer is longer than \(Limits.secret) bytes.", hint: "Give a shorter one.")
        }
        return try answer.normalised()
    }

    /// An empty answer is a slip, not a guess, so it costs no attempt.
    func askPassword(_ noun: String = "password") throws -> SecretBytes {
        let password = try ask(Prompt(noun))
        guard password.count > 0 else { throw Failure.invalid("No password was typed.", hint: "Try again.") }
        return password
    }

    func askNewPassword(_ noun: String = "password", again mayRepeat: Bool) throws -> SecretBytes {
        let short = Failure.invalid(
            "A \(noun) has at least \(Limits.minimumPasswordCharacters) characters.",
            hint: "A few words make a good one.")
        return try askNew("new_\(noun)", again: mayRepeat) {
            $0.characterCount < Limits.minimumPasswordCharacters ? short : nil
        }
    }

    func askNew(_ name: String, again mayRepeat: Bool, objection: (borrowing SecretBytes) -> Failure?) throws
        -> SecretBytes
    {
        var (roundsLeft, problem) = (mayRepeat ? 3 : 1, String?.none)
        while true {
            let answer = try ask(Prompt(name, problem: problem))
            guard let failure = objection(answer) else { return answer }
            (roundsLeft, problem) = (roundsLeft - 1, "\(failure.message) \(failure.hint)")
            guard roundsLeft > 0 else { throw failure }
        }
    }
}
