import CurfewCommandLine
import CurfewCore
import CurfewProtocol
import CurfewSystem

enum AuditCommands {
    static let all = [verify, list]

    private static let list = Command(
        "audit", summary: "Show the audit log, oldest first.",
        example: "curfew-admin audit --object ward/door --type read --since 30d",
        options: [
            Option("since", "TIME", help: "A day or a time in UTC, or a duration before now."),
            Option("until", "TIME", help: "Likewise."),
            Option("after", "SEQ", help: "Only what was logged after this event."),
            Option("user", "NAME", help: "About this user."),
            Option("device", "ID", help: "About this device."),
            Option("object", "NAME", help: "About this record, or this collection."),
            Option("type", "TYPE", help: "Of this type, such as read."),
            Option("csv", help: "Write CSV, for a spreadsheet."),
        ]
    ) { call in
        var query = AuditQuery()
        query.since = try call.value("since").map { try Timestamp(typed: $0, now: Clocks.wallSeconds) }
        query.until = try call.value("until").map { try Timestamp(typed: $0, now: Clocks.wallSeconds, isEnd: true) }
        (query.after, query.type) = (try call.count("after").map(Int64.init), call.value("type"))
        (query.user, query.device, query.object) = (call.value("user"), call.value("device"), call.value("object"))
        let (client, isCSV) = (try AdminClient(call), call.has("csv") && !call.console.isJSON)
        var (events, header) = ([AuditEvent](), AuditEvent.csvHeader)
        repeat {
            let page = try client.send(AdminRoutes.listEvents, query)
            if isCSV {
                try call.console.write(Bytes((exchange(&header, with: "") + page.items.map(\.csv).joined()).utf8))
            } else {
                events += page.items
            }
            query.after = page.next.flatMap { Int64($0) }
        } while query.after != nil
        guard !isCSV else { return }
        try call.console.result(["events": events] as JSONObject) {
            let rows = events.map {
                [
                    "\($0.seq)", $0.time.rfc3339, $0.actor, $0.type, $0.user ?? "", $0.device ?? "",
                    [$0.object, $0.detail].compactMap { $0 }.joined(separator: ": "),
                ]
            }
            return rows.isEmpty
                ? [query.type.map { "No events of exactly the type \($0.quoted)." } ?? "No events."]
                : Console.table([["SEQ", "TIME", "WHO", "WHAT", "USER", "DEVICE", "DETAILS"]] + rows)
        }
    }

    private static let verify = Command(
        "audit verify", summary: "Check that no event was changed or removed, and print a signed checkpoint to keep.",
        example: "curfew-admin audit verify",
        options: [Option("checkpoint", "JWS", help: "Also check that the log still has what this earlier one signed.")]
    ) { call in
        var (client, check) = (try AdminClient(call), AuditCheck(checkpoint: call.value("checkpoint")?.trimmed))
        while true {
            let proof = try client.send(AdminRoutes.verifyAudit, check)
            if let fault = proof.fault {
                throw Failure(
                    .corrupt, "The audit log is not whole. \(fault)",
                    hint:
                        "A restore explains events that are missing after its backup: see curfew-admin audit --type restore. Otherwise compare with a backup."
                )
            }
            check.after = proof.events
            guard let checkpoint = proof.checkpoint else { continue }
            return try call.console.result(
                ["ok": true, "events": proof.events, "checkpoint": checkpoint] as JSONObject
            ) {
                [
                    "All \(counted(Int(proof.events), "event")) are as they were written. Keep this for --checkpoint:",
                    checkpoint,
                ]
            }
        }
    }
}
