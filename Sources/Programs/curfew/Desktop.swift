import CurfewCore
import CurfewKit
import CurfewSystem
import Glibc

/// The desktop's own dialogs. Secrets and names travel through pipes, never as arguments.
enum Desktop {
    static func tell(_ text: String, isError: Bool = false) throws {
        _ = try zenity([isError ? "--error" : "--info", "--no-markup", "--width=420", "--text=\(text)"])
    }

    static func confirm(_ text: String) throws -> Bool {
        try zenity(["--question", "--no-markup", "--width=420", "--text=\(text)"]) != nil
    }

    static func askInvite() throws -> String? {
        try zenity(["--entry", "--width=480", "--text=Paste the invite from your administrator."])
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
        _ = try run(["notify-send", "--app-name=Curfew", "--urgency=critical", "--", "Curfew", text], input: "")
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
            }
        }
    }

    static func ask(_ prompt: Prompt, problem: String? = nil) throws -> Secret {
        let (isNew, noun) = (
            prompt.name.hasPrefix("new_"), prompt.name.replacing("new_", with: "").replacing("pin", with: "PIN")
        )
        let key = prompt.totpUri?.cut(at: "?")?.after.formValues["secret"]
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
        let lines =
            [("SETTITLE", "Curfew"), ("SETDESC", description), ("SETPROMPT", label)]
            + (problem.map { [("SETERROR", $0)] } ?? []) + (twice ? [("SETREPEAT", "Again")] : [])
        let reply = try run(
            ["pinentry"], input: lines.map { "\($0) \($1.percentEncoded)\n" }.joined() + "GETPIN\nBYE\n"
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
        guard let answer else { throw CancellationError() }
        return answer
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
        let output = Secret(taking: try SecretBytes(capacity: 4 * Limits.secret) { try outward.reading.read(into: $0) })
        return (Host.wait(for: pid), output)
    }
}
