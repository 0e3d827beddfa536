import CurfewCommandLine
import CurfewCore
import CurfewProtocol
import CurfewSystem
import CurfewTables

/// Sends an import, and prints what it did.
struct Feed {
    private let call: Invocation
    private let client: AdminClient
    private var run: ImportRun
    /// To the last batch. The next is read meanwhile.
    private var reply: Pending<ImportReport>?

    static let dryRun = Option("dry-run", help: "Show what would change, and change nothing.")
    static let options = [
        Option("prune", help: "Remove what the source no longer has."),
        Option("max-delete", "N", help: "The most that --prune may remove. Default: a fifth, or 10 if that is more."),
        dryRun,
        Option("allow-empty", help: "Accept a source with nothing in it."),
    ]

    init(into collection: String, isDryRun: Bool, _ client: AdminClient, _ call: Invocation) throws {
        guard call.has("prune") || !call.has("max-delete") else { throw call.misuse("--max-delete needs --prune.") }
        _ = try call.count("max-delete")
        self.call = call
        self.client = client
        run = ImportRun(into: collection, isDryRun: isDryRun)
    }

    mutating func markAsTable() { run.batch.isTable = true }

    mutating func add(_ item: ImportBatch.Item) throws {
        if !run.hasRoom(for: item) { try send() }
        run.add(item)
    }

    mutating func finish(folder: String?, prune: Bool, title: String? = nil) throws -> ImportReport {
        var finish = ImportBatch.Finish(
            prune: prune, folder: folder, maxDelete: prune ? try call.count("max-delete") : nil)
        finish.maxAdd = try call.count("max-add")
        finish.dropFields = call.values("drop-field")
        finish.title = title
        run.batch.finish = finish
        try send()
        if !run.batch.dryRun { call.console.progress.show("The server is applying it, and goes on if you stop this.") }
        try takeReply(isLast: true)
        return run.total
    }

    func print() throws {
        let total = run.total
        let batch = run.batch
        let collection = batch.collection
        let isChanged = total.added.count + total.updated.count + total.removedCount > 0
        let lists = [("add", total.added), ("update", total.updated), ("remove", total.removed)]
        var json: JSONObject = [
            "collection": collection, "added": total.added.count, "updated": total.updated.count,
            "removed": total.removedCount,
            "unchanged": run.unchanged, "changed": isChanged && !batch.dryRun, "dry_run": batch.dryRun,
            "shared": total.shared, "unmatched": total.unmatched ?? [], "conflicts": total.conflicts ?? 0,
        ]
        call.console.warn(run.warnings)
        if batch.dryRun {
            json.set(
                "changes", Dictionary(uniqueKeysWithValues: lists.map { ($0, Array($1.prefix(Limits.rowsInPage))) }))
        }
        if let refusal = total.refusal {
            json.set("refusal", refusal)
            call.console.warn([refusal.asForecast])
        }
        try call.console.result(json) {
            let summary = "\(collection): \(run.summary)"
            guard batch.dryRun else {
                return [summary] + (total.shared ? [] : [RecordCommands.advice(toShare: collection)])
            }
            let examples = lists.flatMap { verb, names in
                // What would be lost is what a person has to check.
                let shown = names.prefix(verb == "remove" ? names.count : 20)
                let count = verb == "remove" ? total.removedCount : names.count
                return shown.map { "\(verb) \(collection)/\($0)" } + (count > shown.count ? ["\(verb) …"] : [])
            }
            return examples + run.fieldEffects + [summary, "This was a dry run: nothing was changed."]
        }
    }

    private mutating func send() throws {
        try takeReply()
        let batch = run.takeBatch()
        reply = try Pending { [client] in try client.send(AdminRoutes.importRecords, batch) }
    }

    private mutating func takeReply(isLast: Bool = false) throws {
        guard let pending = reply.take() else { return }
        do { run.note(try pending.value()) } catch let failure as Failure where failure.code == .serverUnreachable {
            throw failure.with(
                hint: isLast
                    ? "The server has either all of it or none. It is safe to run the command again."
                    : "Nothing was changed. \(failure.hint)")
        } catch let failure as Failure {
            if let last = run.abandonment { _ = try? client.send(AdminRoutes.importRecords, last) }
            throw failure
        }
    }
}

extension Failure {
    /// What a dry run says of the refusal that a real one would meet.
    var asForecast: String { "A real run would be refused. \(message) \(hint)" }
}
