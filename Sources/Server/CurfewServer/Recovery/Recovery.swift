import CurfewCore
import CurfewProtocol
import CurfewSystem

struct RecoveryOutcome: Sendable {
    var replayed = 0
    /// The shared documents whose content the copy lacks, and that are now removed.
    var lostDocuments: [String] = []

    var documentWarning: String? {
        guard !lostDocuments.isEmpty else { return nil }
        let names = lostDocuments.prefix(20).map(\.quoted).joined(separator: ", ")
        return
            "The content of these shared documents is in neither the backup nor the journal, so put them again: \(names)"
            + (lostDocuments.count > 20 ? " and \(lostDocuments.count - 20) more, which the audit log names." : ".")
    }
}

/// What has to be done to a database that has gone back, inside one transaction.
struct Recovery {
    let master: MasterKey
    let tables: Tables

    /// Makes an older copy of the database safe to serve from. `replay` applies what the journal has.
    func run(replay: () throws -> Void) throws -> RecoveryOutcome {
        try tables.renewals.holdAll()
        let now = tables.now
        let known = try tables.journal.lastJournalEntry()
        let kept = try tables.audit.lastAuditRow()
        let keptSigned = try tables.audit.lastCheckpoint()
        try tables.history.assumeLeasesIssued(at: now)
        try tables.holdings.doubtAll()
        try replay()
        try listNewFields()
        try tables.holdings.assumeAllSent()
        try tables.documents.releaseAllUnused()
        try tables.documents.expire(.unfinishedOfFeeds)
        var recovery = RecoveryOutcome(replayed: try Int(tables.journal.lastJournalEntry() - known))
        try tables.history.assumeLeasesIssued(at: now)
        try tables.history.forgetWhatIsPending()
        let signed = try tables.audit.lastCheckpoint()
        // Another server's recovery may have given the number of a lost event to a new one.
        try tables.audit.removeCheckpoints(after: min(kept, keptSigned))
        try tables.webhooks.rewind(to: kept)
        let audit = AuditLog(master: master, tables: tables)
        try audit.record(
            "restore", by: AuditLog.server,
            detail: "with \(recovery.replayed) journal entries; the events after \(kept) are lost"
                + (signed > kept ? ", at least \(signed - kept) of them" : ""))
        // The version that the copy has was replaced, so it must not come back.
        let records = RecordStore(master: master, tables: tables)
        let lost = try tables.recordJournal.documentsWithoutContent()
        if !lost.isEmpty { try tables.recoveryNotes.save(lostDocuments: lost.map(\.id), at: now) }
        for object in lost {
            guard let path = try object.content.map({ try records.path(of: object, $0) }) else { continue }
            _ = try records.remove(path)
            try audit.record("remove", by: AuditLog.server, object: path.text, detail: "lost in a restore")
            recovery.lostDocuments.append(path.text)
        }
        return recovery
    }

    /// Who is assigned what is not in the journal, and follows from each entry.
    func replay(_ entry: Bytes, seq: Int64) throws {
        if JournalQueries.EntryKind.records.rawValue == entry.first { try listNewFields() }
        guard let span = try tables.journal.replay(entry, seq: seq), span.through > 0,
            let collection = try tables.records.collection(id: span.collection)
        else { return }
        try Assigner(of: collection, in: RecordStore(master: master, tables: tables)).replay(since: span.after)
    }

    private func listNewFields() throws {
        for collection in try tables.assignments.unlistedCollections().compactMap(tables.records.collection(id:)) {
            try Assigner(of: collection, in: RecordStore(master: master, tables: tables)).begin()
        }
    }

    /// For a server that cannot know who was revoked. The era is the time, so that it is also later than those of
    /// other restores from the same copy.
    func beginEra(after shown: Position?) throws {
        try tables.renewals.holdAll()
        let now = tables.now
        try tables.history.doubtEveryone(era: max(now, tables.history.position().era + 1, (shown?.era ?? 0) + 1))
        try tables.history.assumeLeasesIssued(at: now)
        try tables.history.assumeCodesGiven()
        try tables.documents.expire(.unfinishedOfFeeds)
        try tables.history.forgetWhatIsPending()
        try AuditLog(master: master, tables: tables).record(
            "history_lost", by: AuditLog.server,
            detail: shown.map { "it was shown journal entry \($0.seq), which it does not have" }
                ?? "restored without a whole journal")
        guard shown != nil else { return }
        try tables.recoveryNotes.save(hasUnseenLoss: true)
        log(History.notice(unconfirmed: try tables.history.unconfirmedUserCount()))
    }
}
