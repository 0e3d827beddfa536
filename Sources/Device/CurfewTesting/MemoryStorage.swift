import CurfewCore
import CurfewCrypto
import CurfewPorts
import CurfewSQLite

/// Files in memory. Every write is kept, as if it were synced at once.
package final class MemoryStorage: Storage {
    private struct File: StoredFile {
        let content: Guarded<Bytes>
        let path: String
        let disk: Guarded<Disk>

        func size() -> Int { content.withLock { $0.count } }
        func sync() throws { try disk.withLock { try $0.requireWorking() } }

        func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) -> Int {
            content.withLock { content in
                content.dropFirst(offset).prefix(buffer.count).withUnsafeBytes { part in
                    buffer.copyMemory(from: part)
                    return part.count
                }
            }
        }

        func write(_ bytes: Bytes, at offset: Int) throws {
            try disk.withLock { try $0.noteWrite(to: path) }
            content.withLock { content in
                content += repeatElement(0, count: max(0, offset + bytes.count - content.count))
                content.replaceSubrange(offset..<offset + bytes.count, with: bytes)
            }
        }
    }

    private enum Node {
        case folder
        case file(Guarded<Bytes>)
        /// SQLite keeps it for as long as this connection is open.
        case database(Database)
    }

    private struct Disk {
        var isFailing = false
        var writes: [String: Int] = [:]
        var beforeWrite: @Sendable (String) throws -> Void = { _ in }

        func requireWorking() throws {
            if isFailing { throw Failure(.failed, "The disk has failed.", hint: "Mend it, and try again.") }
        }

        mutating func noteWrite(to path: String) throws {
            try requireWorking()
            try beforeWrite(path)
            writes[path, default: 0] += 1
        }
    }

    private let nodes = Guarded<[String: Node]>([:])
    private let disk = Guarded(Disk())

    package init() {}

    /// While it is set, every change fails but those inside a database.
    package var isFailing: Bool {
        get { disk.withLock { $0.isFailing } }
        set { disk.withLock { $0.isFailing = newValue } }
    }

    /// It gets the path, and fails the write by throwing.
    package func beforeEachWrite(_ check: @escaping @Sendable (String) throws -> Void) {
        disk.withLock { $0.beforeWrite = check }
    }

    /// How often the files in a folder have been written.
    package func writes(in folder: String) -> Int {
        disk.withLock { $0.writes.reduce(0) { $0 + ($1.key.hasPrefix(folder + "/") ? $1.value : 0) } }
    }

    /// Another disk with the same content.
    package func copy() throws -> MemoryStorage {
        let other = MemoryStorage()
        let copies = try nodes.withLock { $0 }.mapValues { node in
            switch node {
            case .folder: return Node.folder
            case .file(let content): return .file(Guarded(content.current))
            case .database(let original):
                let copy = try Self.makeDatabase()
                try original.run("VACUUM INTO ?", copy.name)
                return .database(copy)
            }
        }
        other.nodes.withLock { $0 = copies }
        return other
    }

    package func exists(_ path: String) -> Bool { nodes.withLock { $0[path] != nil } }

    package func freeSpace(in folder: String) -> Int? { nil }

    package func list(_ folder: String) -> [String] {
        let paths = nodes.withLock { $0.keys.filter { $0.hasPrefix(folder + "/") } }
        return paths.map { String($0.dropFirst(folder.count + 1)) }.filter { !$0.contains("/") }.sorted()
    }

    package func makeFolder(_ path: String) throws {
        guard !path.isEmpty, !exists(path) else { return }
        try makeFolder(Self.parent(of: path))
        try add(.folder, at: path)
    }

    package func open(_ path: String, writable: Bool) throws -> (any StoredFile)? {
        guard let node = nodes.withLock({ $0[path] }) else { return nil }
        guard case .file(let content) = node else { throw Self.misuse("\(path) is not a file.") }
        return File(content: content, path: path, disk: disk)
    }

    package func openOrCreate(_ path: String) throws -> any StoredFile {
        if let file = try open(path, writable: true) { return file }
        let content = Guarded(Bytes())
        try add(.file(content), at: path)
        return File(content: content, path: path, disk: disk)
    }

    package func openDatabase(_ path: String) throws -> Database {
        if !exists(path) { try add(.database(Self.makeDatabase()), at: path) }
        guard case .database(let kept) = nodes.withLock({ $0[path] }) else {
            throw Self.misuse("\(path) is no database.")
        }
        return try Database(path: kept.name, access: .inMemory)
    }

    package func replace(_ path: String, with bytes: Bytes) throws { try add(.file(Guarded(bytes)), at: path) }

    package func move(_ path: String, to destination: String) throws {
        guard let node = nodes.withLock({ $0[path] }) else { throw Self.misuse("There is no \(path).") }
        try add(node, at: destination)
        try remove(path)
    }

    package func remove(_ path: String) throws {
        guard exists(path) else { return }
        try disk.withLock { try $0.requireWorking() }
        nodes.withLock { $0 = $0.filter { $0.key != path && !$0.key.hasPrefix(path + "/") } }
    }

    private func add(_ node: Node, at path: String) throws {
        let parent = Self.parent(of: path)
        guard parent.isEmpty || exists(parent) else { throw Self.misuse("There is no \(parent).") }
        try disk.withLock { try $0.noteWrite(to: path) }
        nodes.withLock { $0[path] = node }
    }

    private static func parent(of path: String) -> String {
        String(path[..<(path.lastIndex(of: "/") ?? path.startIndex)])
    }
    private static func makeDatabase() throws -> Database {
        try Database(path: "/\(Random.bytes(8).hex)", access: .inMemory)
    }
    private static func misuse(_ message: String) -> Failure { Failure(.failed, message, hint: "Check the path.") }
}
