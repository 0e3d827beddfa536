import CurfewCommandLine
import CurfewCore
import CurfewKit
import CurfewSystem

/// The commands that change records. None needs a network.
enum EditCommands {
    static let all = [set, put, remove]

    private static let set = Command(
        "set", operands: ["COLLECTION/NAME", "[FIELD=VALUE]…"],
        summary: "Change some fields of a record, and keep the others. FIELD=@- reads the input.",
        example: "curfew set patients/1042 note='Dressing changed'",
        options: [Option("unset", "FIELD", help: "Remove this field. May repeat.", repeats: true)]
    ) { call in
        guard call.operands.count > 1 || call.has("unset") else { throw call.misuse("Give FIELD=VALUE or --unset.") }
        let path = try RecordPath(call.operands[0]).text
        let fields = try call.fields().mapValues { Secret($0) }
        let report = try await call.unlocking {
            try await call.client.edit(.set, path, fields: fields, unset: call.values("unset"))
        }
        try call.show(edit: report, ["path": path], done: "Changed \(path).", unchanged: "\(path) is unchanged.")
    }

    private static let put = Command(
        "put", operands: ["COLLECTION/NAME", "[FIELD=VALUE]…"],
        summary: "Store a whole record or a document. FIELD=@- reads the input.",
        example: "curfew put me/mail username=amara --generate password",
        options: [
            Option("file", "PATH", help: "Store this file, or each file in this folder, as a document."),
            Option("allow-empty", help: "Accept a file with nothing in it."),
            Option("generate", "FIELD", help: "Give this field a random password. Alone, it keeps the other fields."),
        ]
    ) { call in
        guard call.has("file") != (call.operands.count > 1 || call.has("generate")) else {
            throw call.misuse("Give fields or --generate, or else --file.")
        }
        if let file = call.value("file") {
            return try await put(LocalDocuments(target: call.operands[0], path: file), call)
        }
        let path = try RecordPath(call.operands[0])
        var fields = try call.fields().mapValues { Secret($0) }
        let old = try await call.unlocking { try await fieldNames(of: path, call) }
        let keepsOthers = fields.isEmpty && !old.isEmpty
        if let name = call.value("generate") {
            guard fields[name] == nil else { throw call.misuse("\(name.quoted) is given twice.") }
            fields[name] = password()
        }
        let report = try await call.client.edit(keepsOthers ? .set : .put, path.text, fields: fields)
        let kept = try await old.isSubset(of: fields.keys) || keepsOthers ? old : fieldNames(of: path, call)
        let removed = old.subtracting(kept).sorted()
        let use = call.value("generate").map {
            ["To use it, run: curfew get \(path.text.shellWord) \($0.shellWord) --copy"]
        }
        try call.show(
            edit: report, ["path": path.text, "removed_fields": removed], done: "Stored \(path.text).",
            unchanged: "\(path.text) is unchanged.",
            then: (removed.isEmpty ? [] : ["It no longer has: \(removed.joined(separator: ", "))."]) + (use ?? []))
    }

    private static let remove = Command(
        "rm", operands: ["COLLECTION/NAME"], summary: "Remove a record or a document.", example: "curfew rm me/mail"
    ) { call in
        let path = try RecordPath(call.operands[0]).text
        let report = try await call.unlocking { try await call.client.edit(.remove, path) }
        try call.show(edit: report, ["path": path], done: "Removed \(path).", unchanged: "There is no record \(path).")
    }

    private static func put(_ local: LocalDocuments, _ call: Invocation) async throws {
        call.console.warn(local.warnings)
        let mayBeEmpty = call.has("allow-empty")
        if !mayBeEmpty, local.documents.contains(where: { $0.size == 0 }) {
            let names = try await local.folder == nil ? [] : namesWithContent(in: local.collection, call)
            try local.refuseEmptyFiles(replacing: names)
        }
        var stored: [String] = []
        var reports: [StatusReport] = []
        var done = 0
        defer {
            if (1..<max(1, local.documents.count)).contains(done) {
                call.console.warn([unfinished(after: done, of: local)])
            }
        }
        for document in local.documents {
            guard document.size ?? 0 <= Limits.ownBytes else {
                throw Failure.invalid(
                    "\(document.file) is larger than \(spoken(bytes: Limits.ownBytes)).",
                    hint: "Ask your administrator to store it.")
            }
            let (file, sent) = (try document.open(), Guarded(0))
            // An upload is never repeated after an unlock, as its input has moved on.
            try await call.unlocking { try await call.client.requireUnlocked() }
            let report = try await call.client.edit(document: document.path.text) { count in
                let piece = Secret(taking: try SecretBytes(capacity: count) { try file.read(into: $0) })
                let done = sent.withLock { exchange(&$0, with: $0 + piece.bytes.count) }
                guard done + piece.bytes.count > 0 || document.size != nil || mayBeEmpty else {
                    throw LocalDocuments.emptyInput
                }
                call.console.progress.show("Storing", done: done, of: document.size ?? 0, as: spoken)
                return piece
            }
            if report.changed == true { stored.append(document.path.text) }
            reports.append(report)
            done += 1
        }
        var worst =
            reports.first { $0.editState?.isWaiting == true } ?? reports.last { $0.editState == .pending }
            ?? reports.last
        worst?.changed = !stored.isEmpty
        let lines = stored.map { "Stored \($0)." }
        guard let worst else {
            return try call.console.result(["stored": stored, "changed": false, "pending": false] as JSONObject) {
                ["Nothing has changed."]
            }
        }
        if !call.console.isJSON { try call.console.result(stored) { Array(lines.dropLast()) } }
        try call.show(edit: worst, ["stored": stored], done: lines.last ?? "", unchanged: "Nothing has changed.")
    }

    private static func namesWithContent(in collection: String, _ call: Invocation) async throws -> Set<String> {
        let entries = try await call.unlocking { try await call.client.entries(in: nil) }
        let paths = try entries.filter { $0.size != 0 }.map { try RecordPath($0.path) }
        return Set(paths.filter { $0.collection == collection }.map(\.name))
    }

    private static func unfinished(after done: Int, of local: LocalDocuments) -> String {
        "\(done) of \(local.documents.count) files are stored. It stopped at \(local.documents[done].file)."
    }

    private static func fieldNames(of path: RecordPath, _ call: Invocation) async throws -> Set<String> {
        do { return Set(try await call.client.get(path.text).keys) } catch let error as CurfewError
            where [.notFound, .invalidInput].contains(error.failure.code)
        {
            return []
        }
    }

    /// 24 characters that are hard to mistake for each other: 139 bits from the system's generator.
    private static func password() -> Secret {
        let alphabet = Bytes("abcdefghijkmnopqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789".utf8)
        return Secret((0..<24).compactMap { _ in alphabet.randomElement() })
    }
}
