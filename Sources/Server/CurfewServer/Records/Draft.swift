import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewSystem

/// Changes to one collection that are sealed and staged, and show only once they are applied, as one revision. Between the
/// batches of an import, the client carries it sealed.
struct Draft: Codable {
    enum Outcome {
        case added, updated, removed, unchanged
    }

    private enum CodingKeys: CodingKey {
        case batch, name, isRehearsal, collection, counts, base, expires, revision, digest, rows, bytes
    }

    let batch: Int64
    let name: String
    let isRehearsal: Bool
    let collection: String
    private(set) var counts = RevisionCounts()
    private let base: Int64
    private let expires: Int64
    private var revision: Int64
    private var digest: Blob
    private var rows = 0
    private var bytes = 0
    /// These wait for `stage`, which seals them together.
    private var unsealed: [NewVersion] = []
    private var unsealedBytes = 0

    init(collection name: String, isRehearsal: Bool = false, in records: RecordStore) throws {
        let found = try records.collection(named: name) ?? records.newCollection(named: name)
        batch = .random(in: 0 ... .max)
        self.name = name
        self.isRehearsal = isRehearsal
        expires = records.now + RecordStore.patience
        collection = found.id
        base = found.revision
        revision = found.revision
        digest = Blob(found.digest)
    }

    /// The log gets each row as it is stored and as it is wiped, and the database and the journal get it once.
    var roomToApply: Int { 4 * bytes }

    /// No content removes the record. The same content again changes nothing, and devices fetch nothing.
    @discardableResult
    mutating func change(
        _ current: CurrentRecord, to content: Content?, provenance: Provenance? = nil, in records: RecordStore
    ) throws -> Outcome {
        let isSame = current.holds(content)
        let isStored = !isRehearsal && (!isSame || provenance != current.provenance && current.object != nil)
        if isStored {
            try revise(current, to: isSame ? current.content : content, provenance, in: records)
        } else {
            rows += 1
            try records.tables.staging.stage(nil, tag: current.tag, in: batch, expires: expires)
        }
        let outcome: Outcome =
            isSame ? .unchanged : content == nil ? .removed : current.content == nil ? .added : .updated
        counts.add(outcome)
        return outcome
    }

    /// The collection as the draft found it. Versions are sealed into records, so a draft cannot follow a change.
    func unchangedCollection(in records: RecordStore) throws -> StoredCollection? {
        let found = try records.collection(named: name)
        guard found?.id ?? collection == collection, found?.revision ?? 0 == base || isRehearsal, records.now < expires
        else {
            throw Failure.invalid(
                "\(name.quoted) was changed during the import, so nothing was imported.", hint: "Run it again.")
        }
        return found
    }

    /// Must come before the draft is encoded, and before its rows or `roomToApply` are looked at.
    mutating func stage(in records: RecordStore) throws {
        let versions = exchange(&unsealed, with: [])
        unsealedBytes = 0
        let objects = try versions.mapOnAllCores { [master = records.master, now = records.now] in
            try $0.map { try $0.sealed(at: now, under: master) }
        }
        for (version, object) in zip(versions, objects) {
            digest.bytes = CollectionDigest.toggling(object.content?.hash, in: digest.bytes)
            bytes += object.content.map { $0.body.count + $0.sealedName.count + Manifest.entrySize } ?? 0
            try records.tables.staging.stage(object, tag: version.tag, in: batch, expires: expires)
        }
    }

    mutating func apply(in records: RecordStore) throws {
        try stage(in: records)
        _ = try unchangedCollection(in: records)
        let staged = try records.tables.staging.stagedCounts(in: batch)
        guard staged.rows >= rows else {
            throw Failure.invalid(
                "The server has dropped this import, as it does when its disk is full.", hint: "Run it again.")
        }
        guard staged == (rows, rows) else {
            throw Failure.invalid(
                "The import has a name twice, or a batch was sent twice.", hint: "Nothing was imported.")
        }
        guard revision > base else { return try records.tables.staging.discard(batch) }
        var stored = try records.findOrMakeCollection(name, id: collection)
        stored.revision = revision
        stored.digest = digest.bytes
        if counts.total > 0 { stored.changes += 1 }
        try records.tables.staging.apply(batch, to: stored, after: base)
        try records.tables.staging.discard(batch)
        if counts.total > 0 {
            try records.tables.revisions.add(
                StoredRevision(
                    collection: collection, number: stored.changes, base: base, last: revision, time: records.now,
                    actor: records.author, counts: counts))
        }
        try renew(Assigner(of: stored, in: records).follow(since: base), in: records)
    }

    /// A device asks for what is newer than it has, so a record that follows another to someone else needs a new version.
    private func renew(_ followers: [CurrentRecord], in records: RecordStore) throws {
        guard !followers.isEmpty else { return }
        var next = try Draft(collection: name, in: records)
        for record in followers { try next.revise(record, to: record.content, record.provenance, in: records) }
        try next.apply(in: records)
    }

    private mutating func revise(
        _ current: CurrentRecord, to content: Content?, _ provenance: Provenance?, in records: RecordStore
    ) throws {
        revision += 1
        rows += 1
        // Ids that rise keep the indexes of a large import in order.
        let id = current.object?.id ?? "\(collection)\(String(revision + 1 << 40, radix: 32))"
        let version = NewVersion(
            identity: ObjectVersion(id: id, version: revision), path: current.path, tag: current.tag, content: content,
            provenance: provenance)
        digest.bytes = CollectionDigest.toggling(current.object?.content?.hash, in: digest.bytes)
        unsealed.append(version)
        unsealedBytes += version.size
        if unsealed.count == Limits.rowsInPage || unsealedBytes >= Limits.record { try stage(in: records) }
    }
}

extension RecordStore {
    /// A revision of one record.
    @discardableResult
    func change(_ current: CurrentRecord, to content: Content?, provenance: Provenance? = nil) throws -> Draft.Outcome {
        guard content != nil || current.object != nil else { return .unchanged }
        var draft = try Draft(collection: current.path.collection, in: self)
        let outcome = try draft.change(current, to: content, provenance: provenance, in: self)
        try draft.apply(in: self)
        return outcome
    }

    /// Returns whether anything changed.
    func put(_ content: Content, at path: RecordPath) throws -> Bool {
        let current = try current(at: path)
        try current.requireKind(of: content)
        return try change(current, to: content) != .unchanged
    }

    /// Returns whether it was there.
    func remove(_ path: RecordPath) throws -> Bool { try change(current(at: path), to: nil) == .removed }
}
