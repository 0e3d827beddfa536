import CurfewConfig
import CurfewCore
import CurfewCrypto
import CurfewSQLite
import CurfewSystem

/// Writes a backup, for `curfew-server backup` and for the schedule.
package struct Backup: Sendable {
    private static let timeSetting = "last backup"

    private let folder: ServerFolder

    package init(directory: String) { folder = ServerFolder(path: Files.resolved(directory)) }

    /// Works while the server runs. Returns warnings. It throws after writing a backup that nothing could open.
    package func write(to path: String) async throws -> [String] {
        let server = try OpenFolder(folder)
        defer { server.store.close() }
        let warnings = try copy(to: path, server.configuration, at: server.store.clock())
        try await server.store.write { try Self.note(in: $0, server.master) }
        try requireKeyElsewhere(for: path)
        guard server.journal.path.hasPrefix(folder.path + "/") else { return warnings }
        return warnings + [
            "The journal is in the server's folder, and would be lost with it. Set journal in server.yaml to a file on other storage."
        ]
    }

    static func lastTime(_ tables: Tables) throws -> Int64? {
        try tables.setting(timeSetting).flatMap { Int64(String(decoding: $0, as: UTF8.self)) }
    }

    static func note(in tables: Tables, _ master: MasterKey) throws {
        try save(time: tables.now, in: tables)
        try AuditLog(master: master, tables: tables).record("backup", by: AuditLog.server)
    }

    private static func save(time: Int64, in tables: Tables) throws {
        try tables.save(setting: timeSetting, Bytes(String(time).utf8))
    }

    /// Tells its backups from those of another Curfew.
    func serverName() throws -> String {
        Bytes(Hashing.sha256(try folder.read(.backupRecipient).revealed()).prefix(4)).hex
    }

    /// Returns warnings.
    func copy(to path: String, _ configuration: ServerConfiguration, at now: Int64) throws -> [String] {
        let (snapshot, target) = ("\(folder.path)/snapshot.db", Files.resolved(path))
        guard ![folder.path, folder.keys, folder.documents].contains(Files.parent(of: target)) else {
            throw Failure.invalid(
                "A backup inside the server's folder would be lost with it.", hint: "Write it somewhere else.")
        }
        guard try Files.openIfPresent(target).map(BackupFile.mayReplace) ?? true else {
            throw Failure.invalid(
                "\(path) exists and is not a backup, so it was left as it is.", hint: "Name the file to write.")
        }
        let turn = try Files.openOrCreate("\(folder.path)/backup.lock")
        try turn.lock(waiting: true)
        defer { withExtendedLifetime(turn) { for file in [snapshot, folder.origin] { try? Files.remove(file) } } }
        for suffix in ["", "-wal", "-shm"] { try Files.remove(snapshot + suffix) }
        let others = try (Files.list(folder.path) + Files.list(folder.keys).map { "keys/\($0)" }).filter { name in
            let file = "\(folder.path)/\(name)"
            guard case .file(let size) = try Files.kind(of: file), size <= Limits.record else { return false }
            return !file.hasPrefix(folder.database) && !file.hasPrefix(folder.lastCheckIn) && !name.hasSuffix("lock")
                && !name.hasSuffix(".new")
                && ![folder.profile, folder.backupKey, folder.origin, Files.resolved(configuration.journal)].contains(
                    file)
        }
        try configuration.database.copy(to: .file(snapshot))
        try Files.replace(folder.origin, with: folder.whereabouts)
        var lost: [String] = []
        try Files.replace(target) { out in
            try BackupFile.write(to: out, for: folder.read(.backupRecipient).revealed()) { add in
                lost = try Self.change(snapshot, with: configuration.documents) { tables in
                    // A server that is restored from this backup then knows of it.
                    try Self.save(time: now, in: tables)
                    return try Self.addDocuments(in: tables, by: add)
                }
                try add("curfew.db", Files.open(snapshot))
                try add("backup.origin", Files.open(folder.origin))
                for name in others { try add(name, Files.open("\(folder.path)/\(name)")) }
            }
        }
        guard let first = lost.first else { return [] }
        return [
            "The backup lacks the content of \(counted(lost.count, "document")), as \(first) is missing or cut short."
        ]
    }

    /// Leaves the changes in the snapshot's own file.
    private static func change<Value>(_ snapshot: String, with store: DocumentStore?, _ body: (Tables) throws -> Value)
        throws -> Value
    {
        let database = try Database(path: snapshot)
        defer { database.checkpoint() }
        return try body(Tables(database, survey: Guarded(nil), documents: store))
    }

    /// The folder only gains on the snapshot, but for what is deleted. The snapshot is told of that, so that a restore takes
    /// no such document for whole. Returns the paths of those that a record still has.
    private static func addDocuments(in tables: Tables, by add: (String, Descriptor) throws -> Void) throws -> [String]
    {
        guard let (documents, mark) = try tables.pieces.folderInUse() else { return [] }
        try documents.require(mark)
        // The folder that is here goes on changing, so it must not pass for the one that a restore makes.
        let restored = FolderMark.new()
        try tables.pieces.save(folderMark: restored)
        try add("documents/\(restored.name)", Files.open(documents.file(mark.name)))
        var missing: [String] = []
        var last = ""
        while case let page = try tables.pieces.fileSizes(after: last), let end = page.last {
            for case (let id, let size?) in page {
                if let file = try documents.open(id, size: size) {
                    try add("documents/\(id)", file)
                } else {
                    missing.append(id)
                }
            }
            last = end.id
        }
        try documents.require(mark)
        for id in missing { try tables.documents.markAsLost(id) }
        return try missing.filter { try tables.documents.object(holding: $0) != nil }.map(documents.file)
    }

    func requireKeyElsewhere(for backup: String) throws {
        guard let key = try keyInFolder() else { return }
        throw Failure(
            .failed, "\(backup) was written, but only \(key) opens it, and that would be lost with the server.",
            hint: "Move that key to a safe place off this machine. It opens this backup too.",
            reason: "backup_key_on_server")
    }

    /// The backup key, under whatever name.
    private func keyInFolder() throws -> String? {
        let recipient = try folder.read(.backupRecipient).revealed()
        func files(in parent: String) throws -> [String] {
            try Files.list(parent).map { "\(parent)/\($0)" }.flatMap { path in
                try Files.kind(of: path) == .folder && path != folder.documents ? (try? files(in: path)) ?? [] : [path]
            }
        }
        return try files(in: folder.path).first { file in
            guard case .file(ServerFolder.keyFileSize) = try Files.kind(of: file) else { return false }
            return (try? X25519Key(seed: ServerFolder.readKey(at: file, mustBePrivate: false)))?.publicKey == recipient
        }
    }
}
