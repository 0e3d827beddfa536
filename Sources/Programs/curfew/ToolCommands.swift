import CurfewCommandLine
import CurfewCore
import CurfewKit
import CurfewSystem

/// The commands that put other programs behind the gate.
enum ToolCommands {
    static let all = [key, run]

    private static let key = Command(
        "key", operands: ["NAME"],
        summary: "Print this device's key of that name, in hex. Its first use needs the server.",
        example: "curfew key notes", options: [Option("raw", help: "Print the 32 bytes as they are.")]
    ) { call in
        let key = try await call.unlocking { try await call.client.key(named: call.operands[0]) }.bytes.revealed()
        guard call.console.isJSON else {
            return try call.console.result(bytes: call.has("raw") ? key : Bytes(key.hex.utf8))
        }
        try call.console.result(["name": call.operands[0], "key": key.hex] as JSONObject) { [] }
    }

    private static let run = Command(
        "run", operands: ["COMMAND…"], summary: "Run a program with secrets, and end it when your data locks.",
        example: "curfew run --env CODE=ward/door#code --key-fd 3=notes -- my-app",
        options: [
            Option(
                "env", "VAR=COLLECTION/NAME#FIELD", help: "Put a field in its environment. May repeat.", repeats: true),
            Option(
                "key-fd", "N=NAME", help: "Let it read a named key, in hex, from descriptor N. May repeat.",
                repeats: true),
            Option("grace", "DURATION", help: "The time from SIGTERM to SIGKILL, up to 5m. Default: 10s."),
        ], failureStatus: 125
    ) { call in
        let grace = try call.value("grace").map(Durations.parse) ?? 10
        guard grace <= Limits.graceSeconds else {
            throw call.misuse("--grace is at most \(Durations.typed(Limits.graceSeconds)).")
        }
        let hold = try await call.unlocking { try await call.client.holdOpen() }
        let program = try await Supervised(call.operands, environment: environment(call), inputs: keys(call))
        let ending = Task {
            let reason = await hold.value

            // Output that nobody reads must not hold up the end.
            try? Host.spawnThread { call.console.note("\(reason.message) Ending \(call.operands[0]).") }
            try? await offload { program.end(graceSeconds: grace) }
        }
        let status = try await offload(program.wait)
        // What the program leaves running would keep its secrets where no lock can reach them.
        if program.isEnding { await ending.value } else { try await offload { program.end(graceSeconds: grace) } }
        throw Exit(status)
    }

    private static func environment(_ call: Invocation) async throws -> [String: Bytes] {
        var variables: [String: Bytes] = [:]
        for setting in call.values("env") {
            guard let (name, source) = setting.cut(at: "="), !name.isEmpty,
                let mark = source.unicodeScalars.lastIndex(of: "#")
            else {
                throw call.misuse("Write --env as VAR=COLLECTION/NAME#FIELD.")
            }
            let (path, field) = (
                String(source.unicodeScalars[..<mark]), String(source.unicodeScalars[mark...].dropFirst())
            )
            let value = try await call.client.get(path, field: field).values.first?.bytes.revealed() ?? []
            guard !value.contains(0) else {
                throw Failure.invalid(
                    "\(source.quoted) holds a zero byte, which an environment cannot.", hint: "Read it with curfew get."
                )
            }
            variables[name] = value
        }
        return variables
    }

    private static func keys(_ call: Invocation) async throws -> [Int32: Bytes] {
        var keys: [Int32: Bytes] = [:]
        for setting in call.values("key-fd") {
            guard let (text, name) = setting.cut(at: "="), let number = Int32(text),
                number == 0 || (3...63).contains(number), keys[number] == nil
            else { throw call.misuse("Write --key-fd as N=NAME, where N is 0 or from 3 to 63, and is used once.") }
            keys[number] = Bytes(try await call.client.key(named: name).bytes.revealed().hex.utf8)
        }
        return keys
    }
}
