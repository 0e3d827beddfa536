import CurfewCore
import CurfewKit
import CurfewSystem
import Glibc

/// The desktop's own dialogs. Secrets and names travel through pipes, never as arguments.
enum Desktop {
    private static let authenticatorKey = Guarded<String?>(nil)

    static func tell(_ text: String, isError: Bool = false) throws {
        _ = try zenity([isError ? "--error" : "--info", "--no-markup", "--width=420", "--text=\(text)"])
    }

    static func confirm(_ text: String) throws -> Bool {
        try zenity(["--question", "--no-markup", "--width=420", "--text=\(text)"]) != nil
    }

    static func askInvite(because reason: String) throws -> String? {
        try zenity(["--entry", "--width=480", "--text=\(reason)\nPaste the invite from your administrator."])
    }

    static func pick(from documents: [String], under heading: String) throws -> String? {
        let options = [
            "--list", "--width=640", "--height=480", "--column=Document", "--ok-label=Open", "--cancel-label=Close",
            "--text=\(heading)",
        ]
        return try zenity(options, input: documents.map { $0 + "\n" }.joined()).flatMap { choice in
            documents.first { $0 == choice }
        }
    }

    static func notify(_ text: String) throws {
        // A notification's body is markup.
        let body = text.replacing("&", with: "&amp;").replacing("<", with: "&lt;").replacing("\\", with: "\\\\")
        guard
            try run(["notify-send", "--app-name=Curfew", "--urgency=critical", "--", "Curfew", body], input: "").status
                == 0
        else { throw Failure(.failed, "This desktop shows no notifications.", hint: "Start a notification service.") }
    }

    /// Asks again after a wrong answer, while attempts are left.
    @discardableResult
    static func retrying(_ unlock: (@escaping CurfewClient.Answer) async throws -> Status) async throws -> Status {
        var problem: String?
        while true {
            do {
                return try await unlock { [problem] in try ask($0, problem: problem) }
            } catch let error as CurfewError where error.attemptsLeft ?? 0 > 0 {
                problem = error.description
            } catch let error as CurfewError where error.retryAfterSeconds != nil {
                guard let seconds = error.retryAfterSeconds, seconds <= 4 else {
                    throw Failure(.throttled, problem ?? error.message, hint: error.hint)
                }
                try await Task.sleep(for: .seconds(seconds))
            }
        }
    }

    static func ask(_ prompt: Prompt, problem: String? = nil) throws -> Secret {
        let (isNew, noun) = (
            prompt.name.hasPrefix("new_"), prompt.name.replacing("new_", with: "").replacing("pin", with: "PIN")
        )
        let key = authenticatorKey.withLock { key in
            // After a wrong code it is shown again, as it may have been mistyped.
            if prompt.problem == nil { key = prompt.totpSecret }
            return key
        }
        let description =
            prompt.name == "code"
            ? (key.map { "Add this key to an authenticator app on your phone:\n\($0)\n\n" } ?? "")
                + "Type the six-digit code that your authenticator app shows."
            : isNew
                ? "Choose a \(noun) of at least \(Limits.minimumPasswordCharacters) characters."
                : "Type your Curfew \(noun)."
        return try askSecret(
            description, label: noun.prefix(1).uppercased() + noun.dropFirst(), problem: prompt.problem ?? problem,
            twice: isNew)
    }

    /// Through pinentry, which keeps other programs from reading the keyboard.
    private static func askSecret(_ description: String, label: String, problem: String?, twice: Bool) throws -> Secret
    {
        let settings =
            [("SETTITLE", "Curfew"), ("SETDESC", description), ("SETPROMPT", label)]
            + (problem.map { [("SETERROR", $0)] } ?? []) + (twice ? [("SETREPEAT", "Again")] : [])
        let reply = try run(
            ["pinentry"], input: settings.map { "\($0) \($1.percentEncoded)\n" }.joined() + "GETPIN\nBYE\n"
        ).output
        let answer = reply.bytes.withBytes { reply -> Secret? in
            guard let line = reply.split(separator: 10).first(where: { $0.starts(with: "D ".utf8) }) else { return nil }
            return Secret(
                taking: SecretBytes(capacity: line.count) { out in
                    var (rest, count) = (line.dropFirst(2), 0)
                    while var byte = rest.popFirst() {
                        if byte == UInt8(ascii: "%"),
                            let escaped = UInt8(String(decoding: rest.prefix(2), as: UTF8.self), radix: 16)
                        {
                            (byte, rest) = (escaped, rest.dropFirst(2))
                        }
                        (out[count], count) = (byte, count + 1)
                    }
                    return count
                })
        }
        if let answer { return answer }
        let lines = String(decoding: reply.bytes.revealed(), as: UTF8.self).split(separator: "\n")
        // The low half of the code is 99 or 198 for Cancel. An empty answer has no error.
        let code = lines.last { $0.hasPrefix("ERR ") }.flatMap { Int($0.dropFirst(4).prefix(while: \.isNumber)) }
        guard lines.isEmpty || ![nil, 99, 198].contains(code.map { $0 & 0xFFFF }) else { throw CancellationError() }
        throw Failure(.failed, "pinentry could not show its window.", hint: "Install pinentry-gnome3 or pinentry-qt.")
    }

    /// Nil if it was closed.
    private static func zenity(_ options: [String], input: String = "") throws -> String? {
        let (status, output) = try run(["zenity", "--title=Curfew"] + options, input: input)
        return status == 0 ? String(decoding: output.bytes.revealed().prefix { $0 != 10 }, as: UTF8.self) : nil
    }

    private static func run(_ arguments: [String], input: String) throws -> (status: Int32, output: Secret) {
        let (inward, outward) = try (Host.pipe(), Host.pipe())
        let pid = try Host.spawn(arguments, descriptors: [0: inward.reading, 1: outward.writing])
        for end in [inward.reading, outward.writing] { try end.abandon() }
        signal(SIGPIPE, SIG_IGN)
        _ = write(inward.writing.number, input, input.utf8.count)
        try inward.writing.abandon()
        // Nobody should type into a dialog that the daemon has stopped waiting for.
        let output = Secret(
            taking: try SecretBytes(capacity: 4 * Limits.secret) { room in
                var count = 0
                while count < room.count {
                    if Task.isCancelled { kill(pid, SIGKILL) }
                    if waitUntilReady([outward.reading.number], until: .after(milliseconds: 200)).isEmpty { continue }
                    guard try outward.reading.read(into: .init(rebasing: room[count...count])) == 1 else { break }
                    count += 1
                }
                return count
            })
        return (Host.wait(for: pid), output)
    }
}
