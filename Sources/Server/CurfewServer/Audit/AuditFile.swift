import CurfewCore
import CurfewProtocol

/// One of the archive's files of events. It has their rows as they were stored and their checkpoints, under the master key.
struct AuditFile: Sendable {
    private static let header = Bytes("CURFEWA\u{1}".utf8)

    let first: Int64
    let end: AuditLink
    /// No event up to its end was received later.
    let until: Int64

    var name: String {
        "curfew-audit-\(ArchiveFolder.padded(first))-\(ArchiveFolder.padded(end.seq))-\(Bytes(end.hash.prefix(8)).hex)"
    }
    var summary: ArchivedEvents { ArchivedEvents(through: end.seq, until: Timestamp(until)) }

    /// Kept with its row in the database, so that nobody without the master key can pass a deletion off as pruning.
    func tag(under master: MasterKey) throws -> Bytes {
        var packer = Packer()
        for number in [first, end.seq, until] { packer.add(number: number) }
        return try master.tag(.auditCut, ofBytes: packer.bytes + end.hash)
    }

    func sealing(_ stretch: AuditStretch, under master: MasterKey) throws -> Bytes {
        var packer = Packer()
        for row in stretch.rows { packer.add(raw: row.packed) }
        for checkpoint in stretch.checkpoints { packer.add(text: checkpoint) }
        return try Self.header + master.seal(SecretBytes(copying: packer.bytes), as: .auditArchive, of: name)
    }

    /// Nil unless the bytes are this file's.
    func opening(_ bytes: Bytes, after start: AuditLink, under master: MasterKey) -> AuditStretch? {
        guard bytes.starts(with: Self.header),
            let content = try? master.open(Bytes(bytes.dropFirst(Self.header.count)), as: .auditArchive, of: name)
                .revealed()
        else { return nil }
        var reader = Unpacker(content)
        let rows = (first...end.seq).map { _ in AuditRow(reading: &reader) }
        var stretch = AuditStretch(start: start, rows: rows, checkpoints: [])
        while let text = reader.sized() { stretch.checkpoints.append(String(decoding: text, as: UTF8.self)) }
        return stretch.end == end ? stretch : nil
    }
}
