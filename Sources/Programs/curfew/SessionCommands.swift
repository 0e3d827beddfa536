import CurfewCommandLine
import CurfewCore
import CurfewKit

enum SessionCommands {
    static let all = [status, unlock, lock, checkIn, sync, watch]

    private static let status = Command(
        "status", summary: "Show whether you can unlock, and for how much longer.", example: "curfew status"
    ) { call in
        let report = try await call.client.status().report
        try call.console.result(report) { StatusText(report).lines }
    }

    private static let unlock = Command(
        "unlock", summary: "Open your data. It needs no network.", example: "curfew unlock --with pin",
        options: [Option("with", "FACTOR", help: "password (the default), pin, security_key or recovery_key.")]
    ) { call in
        try call.show(await call.client.unlock(with: call.value("with") ?? "password", answer: call.console.answer)) {
            [StatusText($0).headline] + ($0.changed == false ? ["It was unlocked already, so nothing was asked."] : [])
        }
    }

    private static let lock = Command("lock", summary: "Close your data.", example: "curfew lock") { call in
        try call.show(await call.client.lock()) { [StatusText($0).headline] }
    }

    private static let checkIn = Command(
        "checkin", summary: "Renew the lease now, as before a journey.", example: "curfew checkin"
    ) { call in
        try call.show(await call.client.checkIn()) { ["Checked in. \(StatusText($0).allowance)"] }
    }

    private static let sync = Command(
        "sync", summary: "Fetch changes now. This also happens by itself, and while locked.", example: "curfew sync"
    ) { call in
        try call.show(await call.client.sync()) {
            ["Up to date: \(counted($0.records ?? 0, "record")) on this device."]
        }
    }

    private static let watch = Command(
        "watch", summary: "Print the status now and at each change.", example: "curfew watch --json"
    ) { call in
        for try await status in call.client.changes() {
            let report = status.report
            try call.console.result(report) {
                [([StatusText(report).headline] + report.warnings).joined(separator: " ")]
            }
        }
    }
}

extension Invocation {
    var client: CurfewClient {
        var client = CurfewClient()
        client.isInteractive = console.isInteractive
        client.onNotice = { [console] in console.note($0) }
        client.onProgress = { [console] in
            console.progress.show(
                $0.unit == .bytes ? "Documents" : "Records", done: $0.done, of: $0.total,
                as: $0.unit == .bytes ? spoken : String.init)
        }
        return client
    }

    func show(_ status: Status, lines: (StatusReport) -> [String]) throws {
        try console.result(status.report) { lines(status.report) }
        if !console.isJSON { console.warn(status.warnings) }
    }
}
