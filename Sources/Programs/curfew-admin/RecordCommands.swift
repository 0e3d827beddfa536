import CurfewCommandLine
import CurfewCore
import CurfewProtocol
import CurfewSystem

enum RecordCommands {
    static let all = [put, list, remove, share(true), share(false)]

    private static let put = Command(
        "put", operands: ["COLLECTION/NAME", "FIELD=VALUE…"],
        summary: "Store a whole record. FIELD=@FILE reads a file, FIELD=@- standard input, and @@ is a plain @.",
        example: "curfew-admin put ward/door code=4711 notes=@notes.txt"
    ) { call in
        let path = try RecordPath(call.operands[0])
        let assignments = try call.assignments("FIELD=VALUE")
        guard assignments.count(where: { $0.value == "@-" }) <= 1 else {
            throw call.misuse("Only one field can come from standard input.")
        }
        var (fields, size) = ([String: Blob](), 0)
        for (name, value) in assignments {
            let bytes = try content(of: value)
            size += bytes.count
            guard size <= Limits.record else { throw Failure.recordTooLarge }
            fields[name] = Blob(bytes)
        }
        let change = try AdminClient(call).send(AdminRoutes.putRecord, RecordRequest(path: path.text, fields: fields))
        try call.console.result(change) {
            let dropped = "It no longer has: \(change.removedFields.joined(separator: ", "))."
            let advice = "Nobody receives it yet. Run: curfew-admin share \(path.collection.shellWord) --user NAME"
            return [change.changed ? "Stored \(change.path)." : "\(change.path) is unchanged."]
                + (change.removedFields.isEmpty ? [] : [dropped]) + (change.shared ? [] : [advice])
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
            return try call.console.result(["records": records] as JSONObject) { records.map(\.path) }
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
            [change.changed ? "Removed \(change.path)." : "There is no record \(change.path)."]
        }
    }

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
            ]
        ) { call in
            let request = ShareRequest(
                collection: call.operands[0], users: call.values("user"), groups: call.list("group"), shared: isShared)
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

    private static func content(of value: String) throws -> Bytes {
        guard let (before, rest) = value.cut(at: "@"), before.isEmpty else { return Bytes(value.utf8) }
        guard rest.utf8.first != UInt8(ascii: "@") else { return Bytes(rest.utf8) }
        do {
            return try Files.readInput(rest, limit: Limits.record)
        } catch {
            throw error.with(hint: "\(error.hint) For a value that starts with @, write @@.")
        }
    }

    private static func audience(of collection: CollectionView) -> String {
        let names = collection.users + collection.groups.map { "group \($0)" }
        return names.isEmpty ? "nobody" : names.joined(separator: ", ")
    }
}
