import CurfewCommandLine
import CurfewCore
import CurfewKit

let doctor = Command(
    "doctor", summary: "Check the chip, clock, disk, proxy and server, and say what to do.", example: "curfew doctor"
) { call in
    let findings = try await call.client.examine()
    let isWell = !findings.contains { $0.status == .failed }
    try call.console.result(["ok": isWell, "checks": findings] as JSONObject) {
        Console.table(
            findings.flatMap { [[$0.name, $0.status.rawValue, $0.message]] + ($0.hint.map { [["", "", $0]] } ?? []) })
    }
    if !isWell { throw Exit(Failure.Code.failed.exitStatus) }
}
