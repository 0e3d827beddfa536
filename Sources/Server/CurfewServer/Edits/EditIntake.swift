import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewSystem

/// Takes the edits of one enrolment, in order and inside one transaction. It gathers the facts, and `EditJudge` decides.
struct EditIntake {
    private typealias Outcome = EditsTaken.Outcome

    /// The edit stays on its device, and is sent again later.
    private struct Postponement: Error {
        var reason: EditReason?
        var nextPiece: Int?
    }

    private let author: EditAuthor
    private let master: MasterKey
    private let tables: Tables
    private let access: [Access]
    /// The records that have an edit which is not taken, and so can take no later one.
    private var postponed: [String: EditReason?] = [:]
    /// What the user's own collection holds. It is counted once, and then only grows.
    private var ownUsage: (records: Int, bytes: Int)?
    private var backlog: (count: Int, bytes: Int, last: Int64)

    private var edits: EditStore { EditStore(master: master, tables: tables) }

    init(from author: EditAuthor, _ master: MasterKey, _ tables: Tables) throws {
        self.author = author
        self.master = master
        self.tables = tables
        access = try RecordStore(master: master, tables: tables).access(of: author.user)
        backlog = try tables.edits.backlog(of: author.user)
        backlog.bytes += try tables.documents.uploadedBytes(of: author.user)
    }

    /// An edit that cannot be taken spoils no other.
    mutating func take(_ signed: String, piece: DocumentPiece? = nil) throws -> EditsTaken.Outcome {
        guard let message = try? JWS(signed).verify(SignedEdit.self, .p256, key: author.publicKey).payload,
            message.id.utf8.count == 24, message.id.allSatisfy(\.isHexDigit),
            var edit = try? Edit(sealed: message.sealed.bytes, under: author.vaultKey.key(ofEdit: message.id))
        else { return Outcome(for: signed, .pending, .damaged) }
        if let known = try tables.edits.find(message.id) {
            return known.enrolment == author.id
                ? Outcome(for: signed, known.state, known.reason) : Outcome(for: signed, .pending, .damaged)
        }
        let path = edit.path.text
        if let reason = postponed[path] { return Outcome(for: signed, .pending, reason) }
        do {
            try requireRoom(for: message.sealed.bytes.count)
            if let document = DocumentKey(edit.fields) {
                edit.fields = try receive(piece, of: document, for: message.id)
            }
            let stored = try tables.attempt { try decide(edit, message) }
            return Outcome(for: signed, stored.state, stored.reason)
        } catch {
            let postponement = try error as? Postponement ?? Self.postponement(for: Failure(error))
            if postponement.reason != .damaged { postponed[path] = postponement.reason }
            var outcome = Outcome(for: signed, .pending, postponement.reason)
            outcome.nextPiece = postponement.nextPiece
            return outcome
        }
    }

    /// It throws a fault that concerns every edit.
    private static func postponement(for failure: Failure) throws -> Postponement {
        if case .tooLargeForDisk = failure.condition { return Postponement(reason: .diskFull) }
        guard failure.code != .invalidInput else { return Postponement(reason: .damaged) }
        guard failure.code == .corrupt || failure.code == .notFound else { throw failure }
        log("An edit could not be taken. \(failure.message)")
        return Postponement(reason: .serverFault)
    }

    /// No device that keeps to its own limits gets near these.
    private func requireRoom(for bytes: Int) throws {
        guard author.user.isConfirmed || author.user.status != .active else { throw Postponement(reason: .unconfirmed) }
        guard backlog.count < 4 * Limits.unsentEdits, backlog.bytes < 4 * Limits.unsentBytes, try !tables.room.isFull()
        else {
            throw Postponement(reason: .diskFull)
        }
        try tables.room.require(0, more: 4 * bytes)
    }

    /// Returns the server's own key to the document, once that is whole.
    private func receive(_ piece: DocumentPiece?, of document: DocumentKey, for id: String) throws -> [OpenField] {
        guard document.size <= Limits.ownBytes else { throw Postponement(reason: .damaged) }
        let records = RecordStore(master: master, tables: tables, owner: author.user)
        let tag = try records.tag(.uploadTag, id)
        var file = try records.documents.upload(tagged: tag)
        let left = document.size - (file?.size ?? 0)
        try tables.room.require(0, more: left + document.size)
        if let piece, file?.isWhole != true, piece.number == file?.pieces ?? 0 {
            guard
                let plaintext = try? document.open(piece.bytes.bytes, number: piece.number, header: piece.header.bytes)
            else { throw Postponement(reason: .damaged) }
            file = try tables.attempt {
                try records.documents.receive(plaintext, number: piece.number, of: file?.id, tag: tag)
            }
        }
        guard let file, file.isWhole else { throw Postponement(nextPiece: file?.pieces ?? 0) }
        return try records.documents.content(ofUpload: file.id).fields
    }

    private mutating func decide(_ sent: Edit, _ message: SignedEdit) throws -> StoredEdit {
        var edit = sent
        let isOwn = edit.path.collection == Names.own
        let records = RecordStore(
            master: master, tables: tables, owner: isOwn ? author.user : nil, author: author.user.name)
        let collection = try records.collection(named: edit.path.collection)
        if let collection, try tables.staging.areEditsHeld(to: collection.id) { throw Postponement(reason: .importing) }
        let current = try records.current(at: edit.path)
        var earlier = try edit.change.settles.flatMap(tables.edits.find).flatMap {
            $0.user == author.user.id && $0.state.isWaiting ? $0 : nil
        }
        // A document that is kept is on the server already.
        if edit.change.action == .document, edit.fields.isEmpty, let earlier, earlier.file != nil {
            edit.fields = try edits.open(earlier).fields
        }
        var stored = StoredEdit(
            id: message.id, enrolment: author.id, user: author.user.id, isOwn: isOwn, collection: collection?.id,
            tag: current.tag, made: Timestamp(message.made).seconds, received: tables.now)
        let document = DocumentKey(edit.fields)
        stored.file = document?.file
        stored.size = document?.size ?? message.sealed.bytes.count
        stored.sealed = try edits.seal(edit, id: message.id)
        let base = try earlier.flatMap {
            try $0.state == .conflict ? edits.base(for: edits.open($0), of: current, in: records) : nil
        }
        try carryOut(edit, as: &stored, on: current, or: base, in: records)
        if author.objection == nil, var replaced = earlier.take() {
            try edits.settle(&replaced, as: .discarded, edit.change.action == .drop ? .dropped : .replaced)
        }
        if stored.state.isWaiting {
            backlog.count += 1
            backlog.bytes += stored.size
        }
        let detail =
            edit.change.action == .drop
            ? "gives up \(edit.change.settles ?? "")" : "\(stored.id) \(stored.state.rawValue)"
        try AuditLog(master: master, tables: tables).record(
            isOwn ? "own_write" : "edit", by: author.user.name, user: author.user, device: author.id,
            object: isOwn ? Names.own : edit.path.text, detail: isOwn ? nil : detail)
        return stored
    }

    private mutating func carryOut(
        _ edit: Edit, as stored: inout StoredEdit, on current: CurrentRecord, or base: Content?, in records: RecordStore
    ) throws {
        switch edit.change.action {
        case .drop:
            // Only its id is kept, so that it is not taken again.
            stored.sealed = []
            try edits.settle(&stored, as: author.objection == nil ? .applied : .discarded, author.objection)
        case .undo:
            let history = try records.collection(named: Names.own).map {
                RecordHistory(collection: $0, records: records)
            }
            let isDone =
                try author.objection == nil && stored.isOwn
                && history?.restore(edit.path, toBefore: edit.change.revision) == true
            try edits.settle(&stored, as: isDone ? .applied : .discarded, isDone ? nil : author.objection ?? .gone)
        case .document where stored.file == nil:
            try edits.settle(&stored, as: .discarded, .gone)
        case .set, .document, .remove:
            let outcome = try judge(edit, stored, on: current, or: base, in: records)
            guard outcome.state == .applied else { return try edits.settle(&stored, as: outcome.state, outcome.reason) }
            try edits.apply(edit, as: &stored, to: current, or: base, in: records)
            if stored.isOwn, current.isDocument, let own = try records.collection(named: Names.own) {
                try RecordHistory(collection: own, records: records).trimDocuments(to: Limits.ownBytes)
            }
        }
    }

    private mutating func judge(
        _ edit: Edit, _ stored: StoredEdit, on current: CurrentRecord, or base: Content?, in records: RecordStore
    )
        throws -> EditJudge.Outcome
    {
        let key = try Edit.fingerprintKey(from: author.vaultKey.key(ofEdit: stored.id))
        var judge = EditJudge()
        judge.objection = author.objection
        judge.current = try current.exists ? current.fields?.fingerprints(under: key) ?? [:] : nil
        judge.isDocument = current.isDocument
        judge.isResultTooLarge =
            edit.change.action == .set
            && (try? edit.applied(to: current.fields ?? base?.fields)?.checkAsRecord()) == nil
        judge.isOfAnotherRecord = try edit.change.follows.map { try tables.edits.find($0)?.version == nil } ?? false
        if stored.isOwn {
            judge.inCollection = .edit
            judge.onRecord = .edit
            judge.isOverQuota = try edit.change.action != .remove && isOverQuota(after: edit, on: current, in: records)
        } else if let part = access.first(where: { $0.collection.id == stored.collection }) {
            let assigner = Assigner(of: part.collection, in: records)
            judge.inCollection = part.grants.map(\.can).max()
            judge.assigningFields = try tables.shares.assigningFields(of: part.collection)
            judge.onRecord = try Assignment.right(under: part.grants, for: records.names(of: author.user)) {
                try assigner.assignees(of: current, in: $0)
            }
        }
        return judge.judge(
            edit.change.action, seen: edit.change.seen, wanted: try edit.fields.fingerprints(under: key),
            unset: edit.change.unset)
    }

    private mutating func isOverQuota(after edit: Edit, on current: CurrentRecord, in records: RecordStore) throws
        -> Bool
    {
        let growth = (
            records: current.exists ? 0 : 1,
            bytes: (edit.applied(to: current.fields)?.size ?? 0) - (current.fields?.size ?? 0)
        )
        func isOver(_ used: (records: Int, bytes: Int)) -> Bool {
            growth.records > 0 && used.records >= Limits.ownRecords
                || growth.bytes > 0 && used.bytes + growth.bytes > Limits.ownBytes
        }
        let used = try ownUsage.flatMap { isOver($0) ? nil : $0 } ?? records.ownUsage()
        ownUsage = (used.records + growth.records, used.bytes + max(0, growth.bytes))
        return isOver(used)
    }
}
