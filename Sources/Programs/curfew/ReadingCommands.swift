import CurfewCommandLine
import CurfewCore
import CurfewKit

enum ReadingCommands {
    static let all = [list, get]

    private static let list = Command(
        "ls", operands: ["[COLLECTION]"], summary: "List the records on this device.", example: "curfew ls ward"
    ) { call in
        let paths = try await call.unlocking { try await call.client.list(collection: call.operand(0)) }
        let records = try paths.map(RecordPath.init).map {
            ["path": $0.text, "collection": $0.collection, "name": $0.name]
        }
        if paths.isEmpty, !call.console.isJSON { call.console.note("Nothing is shared with you yet.") }
        try call.console.result(["records": records] as JSONObject) { paths }
    }

    private static let get = Command(
        "get", operands: ["COLLECTION/NAME", "[FIELD]"], summary: "Show a record, or one field's bytes as they are.",
        example: "curfew get ward/door code"
    ) { call in
        let path = try RecordPath(call.operands[0])
        let fields = try await call.unlocking { try await call.client.get(path.text, field: call.operand(1)) }
            .mapValues { $0.bytes.revealed() }
        if !call.console.isJSON, call.operand(1) != nil, let value = fields.values.first {
            return try call.console.result(bytes: value)
        }
        let texts = fields.compactMapValues { String(validating: $0, as: UTF8.self) }
        var json: JSONObject = ["path": path.text, "fields": texts]
        if texts.count < fields.count {
            json.set("fields_base64url", fields.filter { texts[$0.key] == nil }.mapValues(Blob.init))
        }
        try call.console.result(json) {
            Console.table(
                fields.sorted { $0.key < $1.key }.flatMap { name, bytes in
                    let text = texts[name] ?? "(\(counted(bytes.count, "byte")), not text)"
                    var lines = text.split(omittingEmptySubsequences: false, whereSeparator: \.isNewline)
                    if lines.count > 1, lines.last == "" { lines.removeLast() }
                    return lines.enumerated().map { [$0 == 0 ? name : "", String($1)] }
                })
        }
    }
}

extension Invocation {
    /// On a terminal, a locked vault asks for the password. Anywhere else it is an error.
    func unlocking<Value>(_ read: () async throws -> Value) async throws -> Value {
        do {
            return try await read()
        } catch let error as CurfewError where error.failure.code == .locked && console.isInteractive {
            try await client.unlock(answer: console.answer)
            return try await read()
        }
    }
}
