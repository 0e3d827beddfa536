import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewSystem

/// The audit log, inside one transaction. Each row's hash covers the one before and is keyed, so whoever has the
/// database without the master key can change nothing unseen.
struct AuditLog {
    struct Entry {
        var type: String
        var actor: String
        var user: String?
        var device: String?
        var object: String?
        var detail: String?
        /// For both, nil is now.
        var time: Int64?
        var received: Int64?
    }

    static let server = "server"
    private static let arrivalsBeforeEvent = 8
    private static let arrivalsInTurn = 200
    private static let eventsInTurn = 600

    let master: MasterKey
    let tables: Tables

    /// Starts the log of a new server.
    func begin() throws {
        try save(AuditLink())
        try record("server_init", by: Self.server)
    }

    func record(
        _ type: String, by actor: String, user: User? = nil, device: String? = nil, object: String? = nil,
        detail: String? = nil
    ) throws {
        try record([Entry(type: type, actor: actor, user: user?.name, device: device, object: object, detail: detail)])
    }

    /// What has arrived comes first. Where that is much, only that of the same devices does, as a revocation may be waiting.
    func record(_ entries: [Entry]) throws {
        guard !entries.isEmpty else { return }
        var earlier = try tables.arrivals.all(limit: Self.arrivalsBeforeEvent + 1)
        if earlier.count > Self.arrivalsBeforeEvent {
            earlier = try Set(entries.compactMap(\.device)).flatMap(tables.arrivals.all(of:))
        }
        try tables.arrivals.remove(earlier)
        try append(earlier.flatMap(self.entries(of:)) + entries)
    }

    /// Chains some arrivals from this enrolment's on, beside check-ins. Returns where to go on, if there may be more.
    func chainSome(from enrolment: String) throws -> String? {
        try tables.audit.holdHead()
        let found = try tables.arrivals.all(from: enrolment, limit: Self.arrivalsInTurn)
        var taken: [Arrival] = []
        var entries: [Entry] = []
        for arrival in found where entries.count < Self.eventsInTurn {
            taken.append(arrival)
            entries += self.entries(of: arrival)
        }
        try tables.arrivals.remove(taken)
        try append(entries)
        return taken.count < found.count || found.count == Self.arrivalsInTurn ? taken.last?.enrolment : nil
    }

    /// Any number take the same few queries.
    private func append(_ entries: [Entry]) throws {
        guard !entries.isEmpty else { return }
        // A head that was tampered with leaves a hole, so that the next event does not heal it.
        let now = tables.now
        let last = try tables.audit.lastAuditRow()
        var head = try head().flatMap { $0.seq >= last ? $0 : nil } ?? AuditLink(seq: last + 1)
        let rows = try entries.map { entry in
            var row = AuditRow(
                seq: head.seq + 1, time: Timestamp(entry.time ?? now).seconds, received: entry.received ?? now,
                actor: entry.actor,
                type: entry.type)
            row.user = entry.user?.folded
            row.device = entry.device
            row.object = try entry.object.map(tag)
            row.collection = try entry.object.map { try tag($0.cut(at: "/")?.before ?? $0) }
            var packer = Packer()
            for text in [entry.user, entry.object, entry.detail] { packer.add(text: text ?? "") }
            row.sealed = try master.seal(SecretBytes(copying: packer.bytes), as: .auditEvent, of: "\(row.seq)")
            row.hash = try row.hash(after: head.hash, under: master)
            head = row.link
            return row
        }
        try tables.audit.append(rows)
        try save(head)
    }

    func events(_ query: AuditQuery, above floor: Int64 = 0, limit: Int) throws -> Page<AuditEvent> {
        let rows = try tables.audit.auditRows(query, tag: query.object.map(tag), above: floor, limit: limit)
        return Page(items: rows.map(open), next: rows.count == limit ? rows.last.map { String($0.seq) } : nil)
    }

    func open(_ row: AuditRow) -> AuditEvent {
        var event = AuditEvent(
            seq: row.seq, time: Timestamp(row.time), received: Timestamp(row.received), actor: row.actor,
            type: row.type)
        let opened = try? master.open(row.sealed ?? [], as: .auditEvent, of: "\(row.seq)").revealed()
        var reader = Unpacker(opened ?? [])
        func text() -> String? { reader.sized().flatMap { $0.isEmpty ? nil : String(decoding: $0, as: UTF8.self) } }
        event.device = row.device
        event.user = text()
        event.object = text()
        event.detail = text()
        if opened == nil { event.detail = "This event is damaged. Run: curfew-admin audit verify" }
        return event
    }

    func needsCheckpoint() throws -> Bool { try head().map { try $0.seq > tables.audit.lastCheckpoint() } ?? false }

    func addCheckpoint(signedBy identity: Identity) throws {
        guard try needsCheckpoint(), let head = try head() else { return }
        try tables.audit.add(checkpoint: sign(head, identity), seq: head.seq)
    }

    func sign(_ head: AuditLink, _ identity: Identity) throws -> String {
        try identity.sign(Checkpoint(seq: head.seq, hash: Blob(head.hash), time: tables.now))
    }

    func tag(_ object: String) throws -> Bytes { Bytes(try master.tag(.auditObject, of: object).prefix(16)) }

    /// The end of the chain, which shows rows that are cut off after the last checkpoint.
    func head() throws -> AuditLink? {
        let stored = try tables.setting(MasterKey.Purpose.auditHead.rawValue) ?? []
        var reader = Unpacker(stored)
        guard let seq = reader.number(Int64.self), let hash = reader.raw(32),
            try Hashing.areEqual(Bytes(reader.rest), master.tag(.auditHead, ofBytes: Bytes(stored.prefix(40))))
        else { return nil }
        return AuditLink(seq: seq, hash: hash)
    }

    private func save(_ head: AuditLink) throws {
        var packer = Packer()
        packer.add(number: head.seq)
        packer.add(raw: head.hash)
        try tables.save(
            setting: MasterKey.Purpose.auditHead.rawValue, packer.bytes + master.tag(.auditHead, ofBytes: packer.bytes))
    }
}
