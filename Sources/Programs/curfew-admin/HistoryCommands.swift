import CurfewCommandLine
import CurfewCore
import CurfewProtocol

enum HistoryCommands {
    static let all = [history, undo, purge, giveBack]

    private static let history = Command(
        "history", operands: ["COLLECTION[/NAME]"],
        summary: "List the changes to a collection or a record, newest first.",
        example: "curfew-admin history patients"
    ) { call in
        let client = try AdminClient(call)
        var query = HistoryQuery(path: call.operands[0])
        var revisions: [RevisionView] = []
        repeat {
            let page = try client.send(AdminRoutes.listRevisions, query)
            revisions += page.items
            query.before = page.next.flatMap { Int64($0) }
        } while query.before != nil
        try call.console.result(revisions: revisions)
    }

    private static let undo = Command(
        "undo", operands: ["COLLECTION", "[REVISION]"],
        summary: "Take back a revision, or the newest. Later changes stay.",
        example: "curfew-admin undo patients 12 --dry-run", options: [Feed.dryRun]
    ) { call in
        let request = UndoRequest(
            collection: call.operands[0], revision: try call.revision(at: 1), dryRun: call.has("dry-run"))
        let report = try AdminClient(call).send(AdminRoutes.undo, request)
        try call.console.result(report) {
            let kept = report.kept.prefix(20).joined(separator: ", ") + (report.keptCount > 20 ? ", …" : "")
            let isVoid = report.added + report.updated + report.removed + report.keptCount == 0
            return [
                "Undoing revision \(report.revision), by \(report.actor): \(report.added) added, \(report.updated) updated, \(report.removed) removed."
            ]
                + (isVoid ? ["Its records are already as before, or were purged, which cannot be undone."] : [])
                + (report.keptCount == 0
                    ? []
                    : ["Not or only partly undone, as they were changed again or their old content is gone: \(kept)"])
                + (report.dryRun ? ["This was a dry run: nothing was changed."] : [])
        }
    }

    private static let purge = Command(
        "purge", operands: ["COLLECTION/NAME"],
        summary: "Remove a record with its every old version and edit, for good.",
        example: "curfew-admin purge patients/1042", options: [Option("yes", help: "Do not ask for confirmation.")]
    ) { call in
        guard !call.operands[0].hasSuffix("/") else {
            throw call.misuse("Purge takes one record at a time, not a folder.")
        }
        let path = try RecordPath(call.operands[0]).text
        if call.console.isInteractive, !call.has("yes"),
            try !call.console.confirm("Purge \(path)? This cannot be undone.")
        {
            throw Failure(
                .failed, "Nothing was purged.",
                hint: "To remove it so that undo can bring it back, use: curfew-admin rm")
        }
        let change = try AdminClient(call).send(AdminRoutes.purgeRecord, RecordRequest(path: path))
        if change.under > 0 {
            call.console.warn(["That leaves \(counted(change.under, "record")) under \(path)/. Purge each of them too."]
            )
        }
        try call.console.result(["path": path, "under": change.under, "changed": change.changed] as JSONObject) {
            [change.changed ? "Purged \(path)." : "Nothing is kept of \(path)."]
        }
    }

    private static let giveBack = Command(
        "user give-back", operands: ["NAME"],
        summary: "Give a user who was revoked and added again their own records back.",
        example: "curfew-admin user give-back amara"
    ) { call in
        let name = call.operands[0]
        let given = try AdminClient(call).send(AdminRoutes.giveBack, UserRequest(name: name))
        try call.console.result(given) {
            [
                given.changed
                    ? "Gave \(counted(given.records, "record")) back to \(name)."
                    : "Nothing is kept from an earlier \(name)."
            ]
        }
    }
}
