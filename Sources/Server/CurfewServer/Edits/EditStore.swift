import CurfewAuthority
import CurfewCore
import CurfewEnvelope
import CurfewProtocol

/// The edits whose values an undo takes away, and those whose values it brings back.
struct EditorChanges {
    private(set) var gone = Set<String>()
    private(set) var back = Set<String>()

    mutating func add(from old: Provenance?, to new: Provenance?) {
        let before = Set((old?.editors ?? [:]).values)
        let after = Set((new?.editors ?? [:]).values)
        gone.formUnion(before.subtracting(after))
        back.formUnion(after.subtracting(before))
    }
}

/// The edits that the server keeps, inside one transaction.
struct EditStore {
    let master: MasterKey
    let tables: Tables

    func open(_ stored: StoredEdit) throws -> Edit {
        try Edit(sealed: stored.sealed, under: master.key(for: .edit, of: stored.id))
    }

    func seal(_ edit: Edit, id: String) throws -> Bytes { try edit.sealed(under: master.key(for: .edit, of: id)) }

    /// Stores its new state. The author's devices hear when it begins or ends to wait.
    func settle(_ stored: inout StoredEdit, as state: EditState, _ reason: EditReason? = nil) throws {
        let wasWaiting = exchange(&stored.state, with: state).isWaiting
        stored.reason = reason
        if state.isWaiting {
            stored.waited = stored.waited ?? tables.now
            stored.settled = nil
        } else if wasWaiting {
            stored.settled = tables.now
        }
        if stored.isOwn, !state.isWaiting { stored.sealed = [] }
        let file = stored.file
        if stored.isHidden { stored.file = nil }
        try tables.edits.save(&stored)
        if let file {
            try state == .applied || stored.isHidden ? tables.documents.release(file) : tables.documents.retain(file)
        }
        if wasWaiting || state.isWaiting { try tables.users.touch("?1", stored.user) }
    }

    /// Changes the record, whatever has happened to it. `base` stands in for one that is gone.
    func apply(
        _ edit: Edit, as stored: inout StoredEdit, to current: CurrentRecord, or base: Content? = nil,
        in records: RecordStore
    ) throws {
        let content = try edit.applied(to: current.fields ?? base?.fields).map { fields in
            try DocumentKey(fields).map(records.documents.content(ofKept:)) ?? Content(checking: fields)
        }
        let provenance = try records.provenance(of: current, editedTo: content, by: stored.id)
        if !current.holds(content) { try records.change(current, to: content, provenance: provenance) }
        stored.version = try records.collection(named: edit.path.collection)?.revision
        try settle(&stored, as: .applied)
    }

    /// What a record that is gone last held, for an edit that changed it and is to bring it back.
    func base(for edit: Edit, of current: CurrentRecord, in records: RecordStore) throws -> Content? {
        guard !current.exists, edit.change.seen != nil, let id = current.object?.id,
            let last = try tables.revisions.pastVersions(of: id).first(where: \.exists)
        else { return nil }
        return try records.content(of: tables.revisions.past(of: id, upTo: last.version))
    }

    func follow(_ undo: EditorChanges) throws {
        for id in undo.gone.union(undo.back).sorted() {
            guard var stored = try tables.edits.find(id), !stored.isHidden else { continue }
            if undo.gone.contains(id), stored.state == .applied {
                try settle(&stored, as: .discarded, .undone)
            } else if undo.back.contains(id), stored.reason == .feed || stored.reason == .undone {
                try settle(&stored, as: .applied)
            }
        }
    }

    /// For edits whose values a feed has replaced.
    func overrule(_ ids: Set<String>) throws {
        for id in ids.sorted() {
            guard var stored = try tables.edits.find(id), stored.state == .applied, !stored.isHidden else {
                continue
            }
            try settle(&stored, as: .conflict, .feed)
        }
    }

    /// Forgets what every edit of one record said. Returns whether there was any.
    func purge(tag: Bytes) throws -> Bool {
        var isChanged = false
        try tables.edits.all(tagged: tag) { found in
            guard !found.isHidden else { return true }
            try purge(found)
            isChanged = true
            return true
        }
        return isChanged
    }

    func purgeOwn(of user: User) throws {
        try tables.edits.waiting(of: user) { found in
            if found.isOwn { try purge(found) }
            return true
        }
    }

    /// Returns whether any of them waits.
    func passOwn(from former: User, to user: User) throws -> Bool {
        var isChanged = false
        try tables.edits.waiting(of: former) { found in
            guard found.isOwn else { return true }
            var stored = found
            stored.user = user.id
            try settle(&stored, as: found.state, found.reason)
            isChanged = true
            return true
        }
        return isChanged
    }

    /// For an administrator.
    func view(of stored: StoredEdit) throws -> EditView {
        let edit = try open(stored)
        var view = EditView(
            id: stored.id, path: edit.path.text, user: try tables.users.find(id: stored.user)?.name ?? "",
            device: stored.enrolment, action: edit.change.action, made: Timestamp(stored.made))
        view.seq = stored.seq
        view.received = Timestamp(stored.received)
        view.state = stored.state
        view.reason = stored.reason
        view.unset = edit.change.unset
        view.size = DocumentKey(edit.fields)?.size
        if view.size == nil { view.fields = edit.fields.revealed() }
        guard stored.state == .conflict else { return view }
        view.theirs = try edit.contested(in: RecordStore(master: master, tables: tables).current(at: edit.path).fields)
            .revealed()
        return view
    }

    /// The path of a shared record stays, for the accounts of devices.
    private func purge(_ found: StoredEdit) throws {
        var stored = found
        let path = try? open(found).path
        stored.sealed = try path.map { try seal(Edit($0, Edit.Change(.drop)), id: found.id) } ?? []
        try settle(&stored, as: found.state.isWaiting ? .discarded : found.state, .purged)
    }
}
