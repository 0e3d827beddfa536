import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewVault

/// What became of a change, by the time that its command returns.
package struct EditResult: Sendable {
    package var isChanged = false
    package var state = EditState.applied
    package var reason: EditReason?
}

/// The user's changes to one record. Each goes into the outbox, and none needs the network. A method asks for the content
/// only once the user is known to have the right.
package struct RecordEditor {
    private let path: RecordPath
    private let enrolment: Enrolment
    private let sender: OutboxSender

    private var outbox: Outbox { enrolment.device.outbox }

    init(path: RecordPath, of enrolment: Enrolment, sender: OutboxSender) {
        self.path = path
        self.enrolment = enrolment
        self.sender = sender
    }

    /// The whole record.
    package func put(fields: () throws -> [OpenField]) throws -> EditResult {
        try admit(isDocument: false)
        let fields = try fields()
        try fields.checkAsRecord()
        return try make { current, rules in
            let names = Set(fields.map(\.name))
            return try change(
                current, to: fields,
                unset: (current ?? []).map(\.name).filter {
                    !names.contains($0) && !rules.assigningFields.contains($0.folded)
                })
        }
    }

    /// Some fields of one that is there. A name in another case is taken for the field that the record has.
    package func set(unset: [String], fields: () throws -> [OpenField]) throws -> EditResult {
        try admit(isDocument: false)
        let fields = try fields()
        return try make { current, _ in
            guard let current else {
                throw Failure(
                    .notFound, "This device has no record \(path.text.quoted).",
                    hint: "Look for it with curfew search. To add it, use curfew put.")
            }
            let named = fields.map { OpenField(name: current.name(like: $0.name), value: $0.value.copy()) }
            let gone = unset.map(current.name(like:))
            guard Set(named.map(\.name) + gone).count == named.count + gone.count else {
                throw Failure.invalid("A field is given twice.", hint: "Give each once.")
            }
            return try change(current, to: named, unset: gone)
        }
    }

    /// A piece that is shorter than `Limits.piece` is the last.
    package func putDocument(nextPiece: () throws -> SecretBytes) throws -> EditResult {
        try admit(isDocument: true)
        let id = Random.bytes(16).hex
        defer { outbox.discardDocument(id) }
        let document = try store(document: id, nextPiece)
        return try make { current, _ in
            try requireKind(of: current, isDocument: true)
            let isSame = current.flatMap(DocumentKey.init)?.digest == document.digest
            return isSame ? nil : Edit(path, Edit.Change(.document), fields: document.fields)
        }
    }

    package func remove() throws -> EditResult {
        try make { current, _ in current.map { _ in Edit(path, Edit.Change(.remove)) } }
    }

    /// Only the server has the old versions, so it shows once that has answered.
    package func undo(revision: Int64?) throws -> EditResult {
        guard path.collection == Names.own else { throw OwnHistoryReader.onlyOwn }
        var change = Edit.Change(.undo)
        change.revision = revision
        return try enqueue { _ in (Edit(path, change), nil) }
    }

    /// Makes an edit that waits again, over what the record has now.
    func keep(_ waiting: Edit, id: String) throws -> EditResult {
        try make { current, _ in
            if waiting.change.action != .remove {
                try requireKind(of: current, isDocument: waiting.change.action == .document)
            }
            var edit = Edit(path, waiting.change, fields: waiting.change.action == .set ? waiting.fields : [])
            edit.change.settles = id
            return edit
        }
    }

    func drop(id: String) throws -> EditResult {
        var change = Edit.Change(.drop)
        change.settles = id
        return try enqueue { _ in (Edit(path, change), nil) }
    }

    private func admit(isDocument: Bool) throws {
        try enrolment.vault.read { key in
            let records = LocalRecords(enrolment: enrolment, key: key)
            let rules = try EditRules(for: path, in: records)
            let current = try records.record(at: path).fields
            try requireKind(of: current, isDocument: isDocument)
            // A record that is put again as it is needs no right.
            if current == nil { try rules.requireRight(to: nil) }
        }
    }

    private func requireKind(of current: [OpenField]?, isDocument: Bool) throws {
        guard let current, (DocumentKey(current) != nil) != isDocument else { return }
        throw Failure.invalid(
            "\(path.text.quoted) is a \(isDocument ? "record" : "document"), so nothing was changed.",
            hint: "Choose another name, or remove it first.")
    }

    /// It has only what differs, so it is in nobody else's way.
    private func change(_ current: [OpenField]?, to fields: [OpenField], unset: [String]) throws -> Edit? {
        try requireKind(of: current, isDocument: false)
        let old = Dictionary((current ?? []).map { ($0.name, $0) }) { $1 }
        var edit = Edit(
            path, Edit.Change(.set), fields: fields.filter { old[$0.name]?.value.isSame(as: $0.value) != true })
        edit.change.unset = unset.filter { old[$0] != nil }
        return edit.touched.isEmpty ? nil : edit
    }

    /// `build` gets the record as the user sees it, and returns nil if nothing is to change.
    private func make(_ build: (_ current: [OpenField]?, EditRules) throws -> Edit?) throws -> EditResult {
        try enqueue { records in
            let rules = try EditRules(for: path, in: records)
            let record = try records.record(at: path)
            let current = record.fields
            guard let edit = try build(current, rules) else { return nil }
            let result = edit.applied(to: current)
            if edit.change.action == .set { try result?.checkAsRecord() }
            try rules.requireRight(to: current, touching: edit.touched)
            try rules.requireRoom(growth: Self.growth(from: current, to: result), unsent: edit.fields.size)
            return (edit, record)
        }
    }

    /// It is signed inside the lease, and is on the disk before this returns.
    private func enqueue(_ build: (LocalRecords) throws -> (edit: Edit, record: LocalRecords.Record?)?) throws
        -> EditResult
    {
        let id = Random.bytes(12).hex
        let hadBacklog = try outbox.tally()?.unsent ?? 0 > 0
        let isMade = try enrolment.editing.withLock { _ in
            let made = try enrolment.vault.read { key in
                try build(LocalRecords(enrolment: enrolment, key: key)).map {
                    try sign($0.edit, over: $0.record, id: id, key)
                }
            }
            guard let (entry, settles, overlay) = made else { return false }
            let origin = Outbox.Origin(of: enrolment.store.file, trust: enrolment.store.link.trust)
            let last = enrolment.gate.tick().state.outbox?.made ?? 0
            let serial = try outbox.add(entry, from: origin, after: last, settling: settles, overlay: overlay)
            _ = try? enrolment.gate.apply(.outboxMoved(made: serial, taken: 0))
            return true
        }
        guard isMade else { return EditResult(state: try isUnsent() ? .pending : .applied) }
        enrolment.device.listeners.notify()
        let outcome = sender.deliver(id, waiting: !hadBacklog && enrolment.checkIns.failure == nil)
        // An undo shows only once a sync has brought it, and the user's next edit is then made over the server's record.
        if outcome?.state == .applied, path.collection == Names.own { enrolment.sync.waitForAMoment() }
        return EditResult(isChanged: true, state: outcome?.state ?? .pending, reason: outcome?.reason)
    }

    private func isUnsent() throws -> Bool {
        try enrolment.vault.read { try LocalRecords(enrolment: enrolment, key: $0).record(at: path).unsent != nil }
    }

    private func sign(_ made: Edit, over record: LocalRecords.Record?, id: String, _ key: VaultKey) throws -> (
        Outbox.Entry, String?, Overlays.Row?
    ) {
        var edit = made
        let editKey = try key.key(ofEdit: id)
        let seen = try record?.fields?.fingerprints(under: Edit.fingerprintKey(from: editKey))
        edit.change.seen = edit.change.action == .set ? seen?.filter { made.touched.contains($0.key) } : seen
        edit.change.follows = seen == nil ? nil : record?.overlay?.sum.change.follows
        let gate = enrolment.gate.tick()
        let signed = try enrolment.store.sender.sign(
            SignedEdit(
                id: id, made: gate.seconds, lease: gate.state.held?.lease.id ?? "",
                sealed: Blob(edit.sealed(under: editKey))))
        let document = DocumentKey(edit.fields)
        let entry = Outbox.Entry(
            id: id, tag: try key.tag(for: path), file: document?.file, size: document?.size ?? signed.utf8.count,
            signed: signed)
        let isShown = edit.change.action != .document || document != nil
        return (
            entry, edit.change.settles, try record.flatMap { try isShown ? overlay(edit, over: $0, id: id, key) : nil }
        )
    }

    private func overlay(_ edit: Edit, over record: LocalRecords.Record, id: String, _ key: VaultKey) throws
        -> Overlays.Row
    {
        var sum = edit
        if edit.change.seen == nil { sum.change.follows = id }
        if edit.change.action == .document { sum.change.seen = nil }
        if edit.change.action == .set, edit.change.seen != nil, let earlier = record.overlay?.sum {
            sum.fields = earlier.fields.changed(by: edit.fields, unset: edit.change.unset)
            sum.change.unset = Array(Set(earlier.change.unset + edit.change.unset))
            sum.change.seen = earlier.change.seen
        }
        let result = edit.applied(to: record.fields)
        var row = try Overlays.Row(sum, after: id, under: key)
        row.object = record.confirmed?.id
        row.login = try result.flatMap(Login.init).map {
            try FillKey(key).seal($0, of: ObjectVersion(id: id, version: 0))
        }
        if path.collection == Names.own { row.growth = Self.growth(from: record.confirmed?.fields, to: result) }
        return row
    }

    private func store(document id: String, _ nextPiece: () throws -> SecretBytes) throws -> DocumentKey {
        let stretch = try OpenStretch(enrolment, holding: false)
        let key = Random.key()
        let stream = try DocumentStream(file: id, key: key)
        let file = try outbox.newDocument(id)
        var digest = PieceHash.empty
        var size = 0
        var offset = 0
        for number in 0... {
            let piece = try nextPiece()
            try stretch.use()
            size += piece.count
            guard size <= Limits.ownBytes else { throw Failure.editTooLarge }
            let sealed = try stream.seal(piece: piece, number: number)
            try file.write(sealed, at: exchange(&offset, with: offset + sealed.count))
            digest = PieceHash.adding(secret: piece, to: digest)
            if piece.count < Limits.piece { break }
        }
        try file.sync()
        return DocumentKey(file: id, size: size, digest: digest, key: key)
    }

    private static func growth(from old: [OpenField]?, to new: [OpenField]?) -> (records: Int, bytes: Int) {
        ((new == nil ? 0 : 1) - (old == nil ? 0 : 1), (new?.size ?? 0) - (old?.size ?? 0))
    }
}

extension [OpenField] {
    fileprivate func name(like typed: String) -> String {
        let alike = filter { $0.name.folded == typed.folded }
        return alike.count == 1 ? alike[0].name : typed
    }
}

extension Failure {
    fileprivate static let editTooLarge = invalid(
        "A document from a device can have \(spoken(bytes: Limits.ownBytes)).",
        hint: "Ask your administrator to store it.")
}
