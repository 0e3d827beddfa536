import CurfewCommandLine
import CurfewCore
import CurfewProtocol
import CurfewSystem

enum RecordCommands {
    static let all = [put, list, remove, share(true), share(false)]

    private static let put = Command(
        "put", operands: ["COLLECTION/NAME", "[FIELD=VALUE]…"],
        summary:
            "Store a whole record, or documents. FIELD=@FILE reads a file, FIELD=@- the input, and @@ is a plain @.",
        example: "curfew-admin put ward/door code=4711 notes=@notes.txt",
        options: [Option("file", "PATH", help: "Store this file, or each file in this folder, as a document.")]
            + Feed.options
    ) { call in
        guard call.has("file") != (call.operands.count > 1) else {
            throw call.misuse("Give FIELD=VALUE, or else --file.")
        }
        if let file = call.value("file") {
            return try DocumentFeed(
                local: LocalDocuments(target: call.operands[0], path: file), client: AdminClient(call), call: call
            ).run()
        }
        guard !["prune", "max-delete", "dry-run", "allow-empty"].contains(where: call.has) else {
            throw call.misuse("That option needs --file.")
        }
        let (path, fields) = try (RecordPath(call.operands[0]), call.fields().mapValues(Blob.init))
        let change = try AdminClient(call).send(AdminRoutes.putRecord, RecordRequest(path: path.text, fields: fields))
        try call.console.result(change) {
            let dropped = "It no longer has: \(change.removedFields.joined(separator: ", "))."

            return [change.changed ? "Stored \(change.path)." : "\(change.path) is unchanged."]
                + (change.removedFields.isEmpty ? [] : [dropped])
                + (change.shared ? [] : [advice(toShare: path.collection)])
        }
    }

    private static let list = Command(
        "ls", operands: ["[COLLECTION]"], summary: "List the collections and who receives them, or the records in one.",
        example: "curfew-admin ls ward"
    ) { call in
        var listing = Listing()
        listing.collection = call.operand(0)
        guard listing.collection == nil else {
            let records = try AdminClient(call).list(AdminRoutes.listRecords, listing).sorted { $0.path < $1.path }
            return try call.console.result(["records": records] as JSONObject) {
                call.console.listing(records.map { [$0.path, $0.title ?? ""] })
            }
        }
        let collections = try AdminClient(call).list(AdminRoutes.listCollections).sorted { $0.name < $1.name }
        try call.console.result(["collections": collections] as JSONObject) {
            let rows = collections.map { [$0.name, String($0.records), audience(of: $0)] }
            return rows.isEmpty
                ? ["No records yet. Add one with: curfew-admin put COLLECTION/NAME FIELD=VALUE"]
                : Console.table([["COLLECTION", "RECORDS", "SHARED WITH"]] + rows)
        }
    }

    private static let remove = Command(
        "rm", operands: ["COLLECTION/NAME"], summary: "Remove a record, from the devices too.",
        example: "curfew-admin rm ward/door"
    ) { call in
        let change = try AdminClient(call).send(AdminRoutes.removeRecord, RecordRequest(path: call.operands[0]))
        try call.console.result(change) {
            guard !change.changed else { return ["Removed \(change.path)."] }
            return [
                "There is no record \(change.path). Check its name with curfew-admin ls.",
                "If it is a folder, put an empty one there with --prune --allow-empty.",
            ]
        }
    }

    private static let terms = [
        Option(
            "can", "read|add|edit", help: "What they may do, offline too. Default: read, or what they could before."),
        Option(
            "assigned-by", "FIELD", help: "Give each only the records that name them in this field. '' is all again."),
    ]

    private static func share(_ isShared: Bool) -> Command {
        let verb = isShared ? "share" : "unshare"
        return Command(
            verb, operands: ["COLLECTION"],
            summary: isShared
                ? "Send a collection to devices." : "Take a collection back, deleting it from the devices.",
            example: "curfew-admin \(verb) ward --group nurses",
            options: [
                Option("user", "NAME", help: "A user. May repeat.", repeats: true),
                Option("group", "NAME", help: "Everyone in a group. May repeat.", repeats: true),
            ] + (isShared ? terms : [])
        ) { call in
            var request = ShareRequest(
                collection: call.operands[0], users: call.values("user"), groups: try call.groups("group"),
                shared: isShared)
            request.assignedBy = call.value("assigned-by")?.trimmed
            request.can = try call.value("can").map { typed in
                guard let can = Can(rawValue: typed.lowercased()) else {
                    throw call.misuse("--can is read, add or edit.")
                }
                return can
            }
            guard !(request.users + request.groups).isEmpty else { throw call.misuse("Give --user or --group.") }
            let collection = try AdminClient(call).send(AdminRoutes.share, request)
            call.console.warn(collection.warnings ?? [])
            try call.console.result(collection) {
                [
                    "\(collection.name) is \(collection.changed == true ? "now" : "still") shared with \(audience(of: collection))."
                ]
            }
        }
    }

    static func advice(toShare collection: String) -> String {
        "Nobody receives it yet. Run: curfew-admin share \(collection.shellWord) --user NAME"
    }

    private static func audience(of collection: CollectionView) -> String {
        let names = collection.shares.map { share in
            let terms = [
                share.can == .read ? nil : "can \(share.can.rawValue)", share.assignedBy.map { "assigned by \($0)" },
            ].compactMap { $0 }
            return (share.user ?? "group \(share.group ?? "")")
                + (terms.isEmpty ? "" : " (\(terms.joined(separator: ", ")))")
        }
        return names.isEmpty ? "nobody" : names.joined(separator: ", ")
    }
}
