import CurfewCommandLine
import CurfewCore
import CurfewKit

enum OutboxCommands {
    static let all = [settle(keeping: true), settle(keeping: false), list, history, undo]

    private static let list = Command(
        "outbox", summary: "Show your edits that are unsent, in conflict or held.", example: "curfew outbox"
    ) { call in
        let edits = try await call.unlocking { try await call.client.outbox() }.map { entry in
            var view = entry.view
            view.fields = entry.fields.mapValues { Blob($0.bytes.revealed()) }
            view.theirs = entry.theirs?.mapValues { Blob($0.bytes.revealed()) }
            return view
        }
        try call.console.result(edits: edits, or: "The server has all your edits.", withUsers: false)
        guard !call.console.isJSON, edits.contains(where: \.state.isWaiting) else { return }
        call.console.note("For your value, run curfew outbox keep ID. To give it up, run curfew outbox drop ID.")
        if edits.contains(where: { $0.state == .held }) {
            call.console.note("The office can also accept one that is held.")
        }
    }

    private static func settle(keeping: Bool) -> Command {
        let verb = keeping ? "keep" : "drop"
        return Command(
            "outbox \(verb)", operands: ["ID"],
            summary: keeping ? "Settle a conflict for your value." : "Give up an edit that is in conflict or held.",
            example: "curfew outbox \(verb) 3f9a1c0e5b7d24683f9a1c0e"
        ) { call in
            let report = try await call.unlocking {
                try await call.client.settle(keeping ? .keepEdit : .dropEdit, call.operands[0])
            }
            try call.show(
                edit: report, ["id": call.operands[0]], done: keeping ? "Kept your value." : "Gave it up.",
                unchanged: "")
        }
    }

    private static let history = Command(
        "history", operands: ["me[/NAME]"], summary: "List the changes to your own records, while connected.",
        example: "curfew history me/mail"
    ) { call in
        try call.console.result(revisions: await call.unlocking { try await call.client.history(of: call.operands[0]) })
    }

    private static let undo = Command(
        "undo", operands: ["me/NAME", "[REVISION]"],
        summary: "Make a record of your own what it was before a revision, or before its last change.",
        example: "curfew undo me/mail"
    ) { call in
        let path = try RecordPath(call.operands[0]).text
        let revision = try call.revision(at: 1)
        let known = try await call.unlocking { try await call.client.history(of: path) }
        guard known.contains(where: { $0.revision == revision ?? $0.revision }) else {
            throw Failure(.notFound, "\(path.quoted) has no such revision.", hint: "See them with: curfew history me")
        }
        let report = try await call.client.edit(.undo, path, revision: revision)
        guard report.editState != .discarded else {
            throw Failure(
                .notFound, "It was not undone: \(report.editReason?.text ?? "").", hint: "See: curfew history me")
        }
        // An error would invite a second try, which would undo the undo.
        if report.editState == .applied, (try? await call.client.sync()) == nil {
            call.console.warn(["It shows on this device only after its next sync."])
        }
        try call.show(edit: report, ["path": path], done: "Undid that change to \(path).", unchanged: "")
    }
}

extension Invocation {
    /// The result of a command that has made an edit.
    func show(edit report: StatusReport, _ more: JSONObject, done: String, unchanged: String, then: [String] = [])
        throws
    {
        var json = more
        json.set("changed", report.changed == true)
        json.set("pending", report.editState == .pending)
        json.set("state", report.editState)
        json.set("reason", report.editReason)
        try console.result(json) {
            guard report.editState?.isWaiting != true else {
                return ["Saved, but not applied: \(report.editReason?.text ?? ""). See: curfew outbox"]
            }
            let delay = report.editReason.map { " It is not sent yet: \($0.text)." } ?? " It is waiting to be sent."
            let later = report.editState == .pending ? delay : ""
            return [(report.changed == true ? done : unchanged) + later] + then
        }
    }
}
