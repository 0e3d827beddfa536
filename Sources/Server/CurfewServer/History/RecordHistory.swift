import CurfewCore
import CurfewEnvelope
import CurfewProtocol

/// The revisions of one collection, and what can be done with them.
struct RecordHistory {
    let collection: StoredCollection
    let records: RecordStore

    private var revisions: RevisionQueries { records.tables.revisions }
    private var edits: EditStore { EditStore(master: records.master, tables: records.tables) }

    /// Newest first. With a `path`, only those that changed that record.
    func list(of path: RecordPath?, before: Int64?) throws -> Page<RevisionView> {
        let found =
            try path.map {
                try revisions(of: records.current(at: $0)).filter { $0.number < before ?? .max }.prefix(
                    Limits.rowsInPage)
            }
            ?? revisions.revisions(of: collection, before: before, limit: Limits.rowsInPage)[...]
        let views = try found.map { revision in
            var view = RevisionView(
                revision: revision.number, time: Timestamp(revision.time), actor: revision.actor,
                added: revision.counts.added, updated: revision.counts.updated, removed: revision.counts.removed)
            view.path = try path?.text ?? onlyPath(of: revision)
            return view
        }
        return Page(items: views, next: views.count == Limits.rowsInPage ? views.last.map { String($0.revision) } : nil)
    }

    /// Takes back what a revision changed, except where that has been changed again.
    func undo(_ revision: StoredRevision, isDryRun: Bool) throws -> UndoReport {
        var draft = try Draft(collection: records.name(of: collection), isRehearsal: isDryRun, in: records)
        var report = UndoReport(revision: revision.number, actor: revision.actor)
        var editors = EditorChanges()
        var last = revision.base
        while case let page = try revisions.versions(madeBy: revision, after: last, limit: Limits.objectsInPage),
            let newest = page.last
        {
            for (id, version) in page {
                guard let current = try records.current(of: id), try !undo(version, of: current, in: &draft, &editors)
                else {
                    continue
                }
                report.keptCount += 1
                if report.kept.count < Limits.rowsInPage { report.kept.append(current.path.name) }
            }
            last = newest.version
        }
        try draft.stage(in: records)
        try records.tables.room.require(0, more: draft.roomToApply)
        try draft.apply(in: records)
        if !isDryRun { try edits.follow(editors) }
        report.added = draft.counts.added
        report.updated = draft.counts.updated
        report.removed = draft.counts.removed
        report.dryRun = isDryRun
        report.changed = !isDryRun && draft.counts.total > 0
        return report
    }

    /// Makes one record what it was before a revision, or before its newest. False means that this is no longer known.
    func restore(_ path: RecordPath, toBefore number: Int64?) throws -> Bool {
        let current = try records.current(at: path)
        guard let id = current.object?.id,
            let revision = try revisions(of: current).first(where: { $0.number == number ?? $0.number })
        else { return false }
        let old = try revisions.past(of: id, upTo: revision.base)
        guard old?.lacksContent != true else { return false }
        try records.change(current, to: records.content(of: old))
        return true
    }

    /// Removes a record with its every version and edit. Its name stays, for the audit log and the accounts of devices.
    func purge(_ path: RecordPath) throws -> Bool {
        let current = try records.current(at: path)
        let hadEdits = try edits.purge(tag: current.tag)
        guard let id = current.object?.id else { return hadEdits }
        try records.change(current, to: nil)
        let hadPast = try revisions.forget(where: "id = ?", id)
        try records.tables.journal.add("past", "id", id)
        return hadPast || hadEdits
    }

    func count(under path: RecordPath) throws -> Int {
        let folder = "\(path.text)/".normalisedBytes
        var count = 0
        try records.tables.records.changes(in: collection, since: 0, withBodies: false) { object in
            if object.content != nil, (try? records.lastName(of: object))?.normalisedBytes.starts(with: folder) == true
            {
                count += 1
            }
            return true
        }
        return count
    }

    /// So that rewriting a large document does not fill the server's disk.
    func trimDocuments(to bytes: Int) throws {
        while let file = try revisions.oldestDocument(in: collection, beyond: bytes) {
            try records.tables.documents.forgetOldVersions(of: file)
        }
    }

    /// With the counts of this record alone.
    private func revisions(of record: CurrentRecord) throws -> [StoredRevision] {
        guard let object = record.object else { return [] }
        let versions = try [(version: object.version, exists: record.exists)] + revisions.pastVersions(of: object.id)
        return try versions.enumerated().compactMap { index, made in
            let existed = versions.dropFirst(index + 1).first?.exists ?? false
            guard made.exists || existed, var revision = try revisions.revision(making: made.version, in: collection)
            else { return nil }
            revision.counts = RevisionCounts()
            revision.counts.add(!made.exists ? .removed : existed ? .updated : .added)
            return revision
        }
    }

    private func onlyPath(of revision: StoredRevision) throws -> String? {
        guard revision.last - revision.base == 1,
            let only = try revisions.versions(madeBy: revision, after: revision.base, limit: 1).first
        else { return nil }
        return try? records.tables.records.object(id: only.id).flatMap(records.lastName)
    }

    /// Returns whether all of that version's change is taken back.
    private func undo(
        _ version: Int64, of current: CurrentRecord, in draft: inout Draft, _ editors: inout EditorChanges
    ) throws -> Bool {
        guard let object = current.object else { return true }
        let made =
            try object.version == version
            ? current.content : records.content(of: revisions.past(of: object.id, upTo: version))
        let old = try revisions.past(of: object.id, upTo: version - 1)
        guard old?.lacksContent != true else { return false }
        let before = try records.content(of: old)
        let oldProvenance = try records.provenance(of: old)
        if current.holds(made) {
            try draft.change(current, to: before, provenance: oldProvenance, in: records)
            editors.add(from: current.provenance, to: oldProvenance)
            return true
        }
        guard case .fields(let present) = current.content, case .fields(let earlier) = before, made?.isDocument == false
        else { return current.holds(before) }
        let values = try [before, made, current.content].map { try records.fingerprints(of: $0) ?? [:] }
        let changed = Set(values[0].keys).union(values[1].keys).filter { values[0][$0] != values[1][$0] }
        let untouched = changed.filter { values[2][$0] == values[1][$0] }
        let fields = present.changed(by: earlier.filter { untouched.contains($0.name) }, unset: Array(untouched))
        guard let content = try? Content(checking: fields) else { return false }
        var provenance = current.provenance ?? oldProvenance.map { _ in Provenance(fed: values[2]) }
        for field in untouched { provenance?.editors[field] = oldProvenance?.editors[field] }
        editors.add(from: current.provenance, to: provenance)
        for field in changed { provenance?.fed?[field] = (oldProvenance?.fed ?? values[0])[field] }
        try draft.change(current, to: content, provenance: provenance, in: records)
        return changed.subtracting(untouched).allSatisfy { values[2][$0] == values[0][$0] }
    }
}

extension StoredObject {
    /// Of a document whose file has been let go, or was lost in a restore.
    fileprivate var lacksContent: Bool { content?.document?.hash.bytes.isEmpty == true }
}
