import CurfewCore
import CurfewEnvelope
import CurfewProtocol

/// Administrators' changes to single records of shared collections, and their reading.
struct RecordService<Need: Feeding>: AdminService {
    let admin: Authorized<Need>

    private var collections: CollectionService<Need> { CollectionService(admin: admin) }

    /// Replaces the whole record. With a feed's token it leaves edits alone, as an import does.
    func put(_ request: RecordRequest) throws -> RecordChange {
        let path = try RecordPath(request.path)
        let fields = request.fields ?? [:]
        try principal.require(collection: path.collection)
        try tables.room.require(fields.values.reduce(0) { $0 + $1.bytes.count })
        let content = try Content(fields)
        let current = try records.current(at: path)
        try current.requireKind(of: content)
        let result =
            try principal.role == .feed ? records.merge(feeding: content, into: current) : FeedResult(content: content)
        let outcome = try records.change(current, to: result.content, provenance: result.provenance)
        try EditStore(master: master, tables: tables).overrule(Set(result.overruled))
        var change = RecordChange(
            path: path.text, changed: outcome != .unchanged, shared: try collections.isShared(path.collection))
        let kept = Set(result.content?.fields.map(\.name) ?? [])
        change.removedFields = (current.fields ?? []).map(\.name).filter { !kept.contains($0) }
        if change.changed { try record("put", object: path.text) }
        return change
    }

    func remove(_ request: RecordRequest) throws -> RecordChange {
        let path = try RecordPath(request.path)
        _ = try collections.collection(named: path.collection)
        let isChanged = try records.remove(path)
        if isChanged { try record("remove", object: path.text) }
        return try RecordChange(path: path.text, changed: isChanged, shared: collections.isShared(path.collection))
    }

    /// A feed's token reads no value, so it gets no titles.
    func list(_ listing: Listing) throws -> Page<RecordView> {
        let collection = try collections.collection(named: Names.collection(listing.collection ?? ""))
        let title = try principal.role.has(.manage) ? records.title(of: collection) : nil
        return try page(of: collection, after: listing.after, withBodies: title != nil) { object, path in
            var view = RecordView(path: path, updated: Timestamp(object.updated), size: object.content?.document?.size)
            view.title = try title.flatMap { try records.fields(of: object)?.title(in: $0) }
            return view
        }
    }

    func get(_ request: RecordRequest) throws -> RecordContent where Need: Managing {
        let path = try RecordPath(request.path)
        _ = try collections.collection(named: path.collection)
        guard let fields = try records.fields(of: records.current(at: path).object) else {
            throw Failure(
                .notFound, "There is no record \(path.text.quoted).",
                hint: "List them with: curfew-admin ls \(path.collection.shellWord)")
        }
        try record("get", object: path.text)
        return RecordContent(path, fields)
    }

    /// The id of its file comes only from a request that is audited.
    func piece(_ request: PieceRequest) throws -> @Sendable () throws -> Bytes where Need: Managing {
        try records.documents.plaintext(ofPiece: request.number, of: request.file, noting: server.lostDocuments)
    }

    func export(_ listing: Listing) throws -> Page<RecordContent> where Need: Managing {
        let name = try Names.collection(listing.collection ?? "")
        let page = try page(of: collections.collection(named: name), after: listing.after, withBodies: true) {
            var content = RecordContent($1, try records.fields(of: $0) ?? [])
            content.file = nil
            return content
        }
        try record("export", object: name, detail: counted(page.items.count { $0.size == nil }, "record"))
        return page
    }

    private func page<Item>(
        of collection: StoredCollection, after: String?, withBodies: Bool,
        item: (StoredObject, RecordPath) throws -> Item
    ) throws -> Page<Item> {
        var page = Page<Item>(items: [], next: nil)
        var size = 0
        try tables.records.changes(in: collection, since: after.flatMap { Int64($0) } ?? 0, withBodies: withBodies) {
            if let content = $0.content {
                page.items.append(try item($0, records.path(of: $0, content)))
                size += content.body.count
            }
            if page.items.count == Limits.rowsInPage || size >= Limits.page { page.next = String($0.version) }
            return page.next == nil
        }
        return page
    }
}

extension RecordContent {
    init(_ path: RecordPath, _ fields: [OpenField]) {
        self.init(path: path.text)
        if let document = DocumentKey(fields) {
            size = document.size
            file = document.file
        } else {
            self.fields = fields.revealed()
        }
    }
}

extension [OpenField] {
    func revealed() -> [String: Blob] { Dictionary(map { ($0.name, Blob($0.value.revealed())) }) { $1 } }
}
