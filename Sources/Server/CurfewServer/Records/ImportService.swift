import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol

/// The batches of a feed, which are applied all or none.
struct ImportService<Need: Feeding>: AdminService {
    /// What the client carries between the batches, sealed.
    private struct Run: Codable {
        var draft: Draft
        var overruled: Set<String> = []
        /// For each field, how many records lose it.
        var dropped: [String: Int] = [:]
        /// In a dry run, how many get another value in it.
        var changed: [String: Int] = [:]
    }

    /// Edits wait this long for an import's next batch, as one in between would make it fail.
    private static var pause: Int64 { 300 }

    let admin: Authorized<Need>

    func importRecords(_ batch: ImportBatch) throws -> ImportReport {
        let name = try Names.collection(batch.collection)
        try principal.require(collection: name)
        guard batch.items.count <= Limits.rowsInPage else {
            throw Failure.invalid("A batch has at most \(Limits.rowsInPage) records.", hint: "Send more batches.")
        }
        var run =
            try batch.ticket.map(resume) ?? Run(draft: Draft(collection: name, isRehearsal: batch.dryRun, in: records))
        guard run.draft.name == name, run.draft.isRehearsal == batch.dryRun else { throw Self.foreignTicket }
        var report = ImportReport()
        guard batch.isAbandoned != true else {
            try tables.staging.holdEdits(to: run.draft.collection, until: 0)
            return report
        }
        let collection = try run.draft.unchangedCollection(in: records)
        let assigning = try collection.map(tables.shares.assigningFields) ?? []
        for item in batch.items { try add(item, isTable: batch.isTable == true, assigning, to: &run, &report) }
        try run.draft.stage(in: records)
        report.unmatched = try assigning.isEmpty ? nil : unmatched(in: batch.items, by: assigning)
        try tables.room.require(0, more: run.draft.roomToApply, of: run.draft.batch)
        if !batch.dryRun {
            try tables.staging.holdEdits(to: run.draft.collection, until: batch.finish == nil ? now + Self.pause : 0)
        }
        guard let finish = batch.finish else {
            report.ticket = Blob(try master.seal(SecretBytes(copying: JSON.encode(run)), as: .draft, of: ""))
            return report
        }
        if let collection {
            if finish.prune { try prune(collection, finish, in: &run, &report) }
            if report.refusal == nil, batch.items.allSatisfy({ $0.fields != nil }) {
                report.refusal = try ShapeLimit(finish, counts: run.draft.counts, dropped: run.dropped)
                    .check(isDryRun: batch.dryRun) {
                        try (
                            records.officeRecordCount(in: collection),
                            tables.staging.storedCount(among: run.draft.batch)
                        )
                    }
            }
        }
        try run.draft.apply(in: records)
        report.conflicts = run.overruled.count
        report.shared = try CollectionService(admin: admin).isShared(name)
        guard !batch.dryRun else {
            report.dropped = run.dropped
            report.changed = run.changed
            report.reassigned = run.changed.filter { assigning.contains($0.key.folded) }.values.max()
            return report
        }
        try EditStore(master: master, tables: tables).overrule(run.overruled)
        if let title = finish.title { try records.set(title: title, of: records.findOrMakeCollection(name)) }
        if principal.role == .feed, let token = principal.token, let fed = try records.collection(named: name) {
            try tables.feedRuns.note(token: token, in: fed)
        }
        try note(run.draft.counts, in: name, report, isWhole: batch.ticket == nil)
        return report
    }

    private static var foreignTicket: Failure {
        .invalid("The ticket is not from this import.", hint: "Start it again.")
    }

    private func resume(_ ticket: Blob) throws -> Run {
        guard let json = try? master.open(ticket.bytes, as: .draft, of: "").revealed() else { throw Self.foreignTicket }
        return try JSON.decode(Run.self, from: json)
    }

    private func add(
        _ item: ImportBatch.Item, isTable: Bool, _ assigning: [String], to run: inout Run, _ report: inout ImportReport
    ) throws {
        let records = records
        let current = try current(at: RecordPath("\(run.draft.name)/\(item.name)"))
        var said = try content(of: item)
        if let size = item.size, item.digest == nil,
            current.provenance != nil || current.content?.document?.size == size
        {
            report.undecided = (report.undecided.take() ?? []) + [item.name]
        }
        if isTable, let held = current.content, said.isTableRow(of: held.fields) { said = held }
        let result = try records.merge(feeding: said, into: current)
        run.overruled.formUnion(result.overruled)
        switch try run.draft.change(current, to: result.content, provenance: result.provenance, in: records) {
        case .added: report.added.append(item.name)
        case .updated:
            report.updated.append(item.name)
            // A record whose assigning field is empty goes to nobody, as does one without it.
            func names(_ fields: [OpenField]?) -> [String] {
                (fields ?? []).filter { $0.value.count > 0 || !assigning.contains($0.name.folded) }.map(\.name)
            }
            for lost in Set(names(current.fields)).subtracting(names(result.content?.fields))
            where run.dropped.count < Limits.columns || run.dropped[lost] != nil {
                run.dropped[lost, default: 0] += 1
            }
            guard run.draft.isRehearsal, case .fields(let fields) = result.content else { break }
            let old = (current.fields ?? []).revealed()
            for (field, value) in fields.revealed()
            where old[field] != value && (run.changed.count < Limits.columns || run.changed[field] != nil) {
                run.changed[field, default: 0] += 1
            }
        case .removed, .unchanged: return
        }
        guard run.draft.isRehearsal, let size = item.size,
            let upload = try records.documents.earlierUpload(of: item.name, in: run.draft.name, size: size)
        else { return }
        report.uploads = (report.uploads.take() ?? []) + [upload]
    }

    /// A document whose file is lost holds nothing, so the feed's takes its place. One that a user changed is not the feed's.
    private func current(at path: RecordPath) throws -> CurrentRecord {
        var current = try records.current(at: path)
        if let file = current.content?.document?.file, current.provenance == nil, server.lostDocuments.contains(file) {
            current.content = nil
        }
        return current
    }

    /// A document of which only the size is known is taken to be like no other.
    private func content(of item: ImportBatch.Item) throws -> Content {
        if let file = item.file { return try records.documents.content(ofUpload: file) }
        if let digest = item.digest { return .digest(digest.bytes) }
        return try item.size == nil ? Content(item.fields ?? [:]) : .digest(PieceHash.empty)
    }

    private func unmatched(in items: [ImportBatch.Item], by fields: [String]) throws -> [String] {
        let cells = items.flatMap { $0.fields ?? [:] }.filter { fields.contains($0.key.folded) }
        return try Set(cells.flatMap { Assignment.names(in: $0.value.bytes) }).filter {
            try !tables.shares.isAnyone(named: $0)
        }.sorted()
    }

    /// What a user made is no feed's to remove.
    private func prune(
        _ collection: StoredCollection, _ finish: ImportBatch.Finish, in run: inout Run,
        _ report: inout ImportReport
    ) throws {
        let records = records
        for (tag, object) in try tables.staging.objects(
            in: collection, documents: finish.folder != nil, missingFrom: run.draft.batch)
        {
            let provenance = try records.provenance(of: object)
            guard let path = try object.content.map({ try records.path(of: object, $0) }),
                path.name.normalisedBytes.starts(with: (finish.folder ?? "").normalisedBytes),
                provenance.map({ $0.fed != nil }) ?? true
            else { continue }
            if let provenance { run.overruled.formUnion(provenance.editors.values) }
            try run.draft.change(CurrentRecord(path: path, tag: tag, object: object), to: nil, in: records)
            report.removedCount += 1
            if report.removed.count < Limits.rowsInPage { report.removed.append(path.name) }
        }
        try run.draft.stage(in: records)
        let limit = RemovalLimit.ofPruning(finish.maxDelete, documents: finish.folder != nil)
        report.refusal = try limit.check(
            report.removedCount, of: tables.staging.storedCount(among: run.draft.batch), isDryRun: run.draft.isRehearsal
        )
    }

    private func note(_ counts: RevisionCounts, in name: String, _ report: ImportReport, isWhole: Bool) throws {
        guard counts.total > 0 else { return }
        let only = isWhole && counts.total == 1 ? (report.added + report.updated + report.removed).first : nil
        try record(
            "import", object: only.map { "\(name)/\($0)" } ?? name,
            detail: "\(counts.added + counts.updated) stored, \(counts.removed) removed")
    }
}
