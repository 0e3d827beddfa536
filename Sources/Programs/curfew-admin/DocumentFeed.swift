import CurfewCommandLine
import CurfewCore
import CurfewProtocol

/// `put --file`. Only what the server lacks is uploaded, and all of it shows at once.
struct DocumentFeed {
    let local: LocalDocuments
    let client: AdminClient
    let call: Invocation

    func run() throws {
        guard local.folder != nil || !call.has("prune") else { throw call.misuse("--prune needs a folder.") }
        guard !local.documents.isEmpty || call.has("allow-empty") else {
            throw Failure.invalid(
                "The folder has no files, so nothing was changed.",
                hint: "To empty it on the server, add --prune --allow-empty.")
        }
        call.console.warn(local.warnings)
        let isDry = call.has("dry-run")
        var items = try local.documents.map { document in
            var item = ImportBatch.Item(name: document.path.name)
            item.size = document.size
            // A pipe can be read only once.
            if document.size == nil { item.digest = Blob(isDry ? try digest(of: document) : []) }
            return item
        }
        var (rehearsal, plan) = try rehearse(items)
        if let undecided = plan.undecided.map(Set.init) {
            for (done, index) in items.indices.filter({ undecided.contains(items[$0].name) }).enumerated() {
                call.console.progress.show("Reading", done: done, of: undecided.count)
                items[index].digest = Blob(try digest(of: local.documents[index]))
            }
            (rehearsal, plan) = try rehearse(items)
        }
        if !call.has("allow-empty") { try local.refuseEmptyFiles(replacing: Set(plan.updated)) }
        guard !isDry else { return try rehearsal.print() }
        if let refusal = plan.refusal { throw refusal }

        do { try upload(&items, as: plan) } catch let failure as Failure
            where failure.code == .serverUnreachable && items.contains(where: { $0.size != nil })
        {
            throw failure.with(
                hint: "Nothing was changed. Run this again within a day, and it goes on where it stopped.")
        }
        var feed = try Feed(into: local.collection, isDryRun: false, client, call)
        for item in items { try feed.add(item) }
        _ = try feed.finish(folder: local.folder, prune: call.has("prune"))
        try feed.print()
    }

    private func rehearse(_ items: [ImportBatch.Item]) throws -> (Feed, ImportReport) {
        var rehearsal = try Feed(into: local.collection, isDryRun: true, client, call)
        for item in items { try rehearsal.add(item) }
        let plan = try rehearsal.finish(folder: local.folder, prune: call.has("prune"))
        return (rehearsal, plan)
    }

    private func upload(_ items: inout [ImportBatch.Item], as plan: ImportReport) throws {
        let wanted = Set(plan.added + plan.updated)
        let earlier = Dictionary((plan.uploads ?? []).map { ($0.name, $0) }) { $1 }
        let uploads = try items.indices.filter { wanted.contains(items[$0].name) }.map { index in
            // The file may have been another while those pieces were read.
            let begun = try earlier[items[index].name].flatMap {
                try digest(of: local.documents[index], pieces: $0.pieces) == $0.digest.bytes ? $0 : nil
            }
            return (index: index, begun: begun, size: local.documents[index].size)
        }
        let total = uploads.reduce(0) { $0 + ($1.size ?? 0) }
        var sent = uploads.reduce(0) { $0 + min($1.size ?? 0, ($1.begun?.pieces ?? 0) * Limits.piece) }
        let files = uploads.compactMap { upload in upload.begun.map { (upload.index, $0.file) } }
        var sender = try ParcelSender(to: local.collection, by: client, begun: Dictionary(uniqueKeysWithValues: files))
        for (index, begun, size) in uploads {
            try pieces(of: local.documents[index]) { bytes, number in
                guard number > 0 || !bytes.isEmpty || size != nil || call.has("allow-empty") else {
                    throw LocalDocuments.emptyInput
                }
                guard number >= begun?.pieces ?? 0 else { return }
                var piece = Parcel.Piece(file: nil, number: number, bytes: bytes)
                piece.name = items[index].name
                piece.size = size
                try sender.add(piece, of: index, bytesLeft: max(0, total - sent - bytes.count))
                call.console.progress.show("Sending", done: sent, of: max(sent, total), as: spoken)
                sent += bytes.count
            }
        }
        try sender.finish()
        for (index, file) in sender.files { items[index].file = file }
    }

    private func digest(of document: LocalDocuments.Document, pieces count: Int = .max) throws -> Bytes {
        var hash = PieceHash.empty
        try pieces(of: document, count: count) { piece, _ in hash = PieceHash.adding(piece, to: hash) }
        return hash
    }

    private func pieces(
        of document: LocalDocuments.Document, count: Int = .max, _ body: (Bytes, _ number: Int) throws -> Void
    ) throws {
        let file = try document.open()
        for number in 0..<count {
            let piece = try file.read(upTo: Limits.piece)
            try body(piece, number)
            if piece.count < Limits.piece { return }
        }
    }
}
