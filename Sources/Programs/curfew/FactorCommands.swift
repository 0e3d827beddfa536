import CurfewCommandLine
import CurfewCore
import CurfewKit

enum FactorCommands {
    static let all = [list, add, remove]

    private static let list = Command(
        "factor list", summary: "List what you can unlock with, and what you could add.", example: "curfew factor list"
    ) { call in
        let report = try await call.client.status().report
        try call.console.result(report) {
            guard report.device != nil else { return StatusText(report).lines }
            let others = report.allowedFactors.filter { !report.factors.contains($0) }
            return Console.table(
                report.factors.map { [$0, $0 == "pin" ? StatusText(report).pinCounting : ""] }
                    + others.map { ["(\($0))", "to add it, run: curfew factor add \($0)"] })
        }
    }

    private static let add = Command(
        "factor add", operands: ["KIND"],
        summary: "Add or replace a pin, security_key or recovery_key. It needs your password.",
        example: "curfew factor add security_key"
    ) { call in
        let kind = call.operands[0]
        guard let key = try await call.client.addFactor(kind, answer: call.console.answer) else {
            return try call.show(Status(report: await call.client.status().report.with(changed: true))) { _ in
                ["Added. To use it, run: curfew unlock --with \(kind)"]
            }
        }
        let text = String(decoding: key.bytes.revealed(), as: UTF8.self)
        if !call.console.isJSON {
            call.console.note(
                "Write this key down, and keep it away from the device. It is not shown again.",
                "To use it, run: curfew unlock --with recovery_key")
        }
        try call.console.result(["recovery_key": text, "changed": true] as JSONObject) { [text] }
    }

    private static let remove = Command(
        "factor remove", operands: ["KIND"], summary: "Remove a factor other than the password.",
        example: "curfew factor remove pin"
    ) { call in
        try call.show(await call.client.removeFactor(call.operands[0])) {
            [$0.changed == true ? "Removed." : "You had none."]
        }
    }
}
