import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewProtocol
import CurfewRig
import CurfewSQLite
import CurfewSystem

@testable import CurfewServer

// What a restore reads.
extension FuzzTarget {
    /// The input is a backup's content, which anyone with the public key can seal.
    static let backup = FuzzTarget(rounds: 100) {
        var packer = Packer()
        for (name, content) in [("curfew.db", "rows"), ("keys/root.key", "key"), ("documents/ab", "x"), ("empty", "")] {
            packer.add(text: name)
            packer.add(number: Int64(content.utf8.count))
            packer.add(raw: Bytes(content.utf8))
        }
        return [packer.bytes]
    } check: { input in
        let (folder, key) = try (Scratch(inMemory: true), X25519Key(seed: Keys.secret()))
        try Files.makeFolder(folder["out/keys"])
        func unpack(_ file: Bytes) throws -> [String]? {
            try accepted {
                try BackupFile.read(Files.open(folder.write("file", bytes: file)), key: key, into: folder["out"])
            }
        }
        let context = Context(purpose: "backup").adding("sender", bytes: key.publicKey)
            .adding("recipient", bytes: key.publicKey)
        let stream = try DocumentStream(
            file: "backup", key: Hashing.hkdf(key.sharedSecret(with: key.publicKey), info: context.bytes))
        let sealed =
            try "CURFEWB\u{1}".utf8 + key.publicKey + stream.seal(piece: SecretBytes(copying: input), number: 0)
        try require(unpack(sealed.dropLast()) == nil && unpack(input) == nil, "only a whole backup is taken")
        let names = try unpack(sealed)
        try require(Files.list(folder.path) == ["file", "out"], "nothing is written outside the folder")
        guard let names else { return false }
        let written = try Files.list(folder["out"]).flatMap { name in
            try Files.kind(of: folder["out/\(name)"]) == .folder
                ? Files.list(folder["out/\(name)"]).map { "\(name)/\($0)" } : [name]
        }
        try require(Set(written) == Set(names), "the files are those that it names")
        return true
    }

    /// The input is taken both as the journal's file and as an entry, which the target seals.
    static let journal = FuzzTarget(rounds: 100) {
        let tables = try emptyTables()
        try tables.policies.save(PolicyBook())
        try tables.keySets.append(Samples.firstLink(), sealedLeaseKey: [1, 2])
        let entries = try tables.journal.journalEntries(after: 0, limit: 10).map(\.entry)
        return try entries + [line(entries[0])]
    } check: { input in
        let (folder, tables) = try (Scratch(inMemory: true), restored.get())
        func replay(_ file: Bytes) throws -> [Bytes]? {
            let journal = Journal(path: try folder.write("journal", bytes: file), master: master)
            return try accepted {
                try tables.rehearse {
                    try journal.replay(into: tables)
                    let count = try Int(tables.journal.lastJournalEntry())
                    try require(count == file.count { $0 == 10 }, "each whole line is replayed")
                    try journal.replay(into: tables)
                    try require(tables.journal.lastJournalEntry() == count, "a second replay changes nothing")
                    try require(journal.lastSeq() == count, "the last line is found from the end too")
                    return try tables.journal.journalEntries(after: 0, limit: count).map(\.entry)
                }
            }
        }
        let (asFile, asEntry) = try (replay(input), replay(line(input)))
        // Only the file has the content of records, pieces and edits.
        let hasContent = [JournalQueries.EntryKind.records, .piece, .edit].contains { $0.rawValue == input.first }
        let isKept = asEntry.map { hasContent ? $0.count == 1 && input.starts(with: $0[0]) : $0 == [input] }
        try require(isKept ?? true, "the database has the entry as it was")
        return asEntry != nil || asFile?.isEmpty == false
    }

    /// The input is taken both as a file of the archive and as its content, which the target seals.
    static let auditArchive = FuzzTarget {
        [archivedRow.packed]
    } check: { input in
        let file = AuditFile(first: archivedRow.seq, end: archivedRow.link, until: 1)
        try require(file.opening(input, after: AuditLink(), under: master) == nil, "only a sealed file opens")
        let sealed = try master.seal(SecretBytes(copying: input), as: .auditArchive, of: file.name)
        guard let read = file.opening("CURFEWA\u{1}".utf8 + sealed, after: AuditLink(), under: master) else {
            return false
        }
        let again = try file.opening(file.sealing(read, under: master), after: AuditLink(), under: master)
        try require(again?.rows.map(\.packed) == read.rows.map(\.packed), "its rows read back as they were written")
        return true
    }

    private static let archivedRow = AuditRow(seq: 1, time: 2, received: 3, actor: "amara", type: "unlock")
    private static let master = MasterKey(Keys.secret())
    private static let restored = Result { try emptyTables() }

    private static func emptyTables() throws -> Tables {
        let database = try Database(path: ":memory:")
        try database.migrate(schema)
        let tables = Tables(database, survey: Guarded(nil))
        try tables.save(setting: "policies", JSON.encode(PolicyBook()))
        return tables
    }

    private static func line(_ entry: Bytes) throws -> Bytes {
        Bytes("1 1 \(try master.seal(SecretBytes(copying: entry), as: .journal, of: "1").base64URL)\n".utf8)
    }
}
