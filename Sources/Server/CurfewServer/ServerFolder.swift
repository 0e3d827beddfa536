import CurfewCore
import CurfewCrypto
import CurfewSystem

/// Where a server keeps its files.
struct ServerFolder: Sendable {
    enum Key: String, CaseIterable {
        case master, root, lease
    }

    private static let keyFormat: UInt8 = 1

    let path: String

    var configuration: String { "\(path)/server.yaml" }
    var profile: String { "\(path)/admin.yaml" }
    var database: String { "\(path)/curfew.db" }
    var keys: String { "\(path)/keys" }

    func file(of key: Key) -> String { "\(keys)/\(key.rawValue).key" }

    func make(_ key: Key) throws {
        let content = SecretBytes(copying: [Self.keyFormat]).followed(by: Random.key())
        try Files.replace(file(of: key)) { try $0.store(content, at: 0) }
    }

    func read(_ key: Key) throws -> SecretBytes {
        let file = try Files.open(file(of: key))
        guard try file.isPrivate() else {
            throw Failure(.failed, "Other users can read \(file.name).", hint: "Run: chmod 600 \(file.name.shellWord)")
        }
        guard try file.size() == 33, try file.read(upTo: 1, at: 0) == [Self.keyFormat] else {
            throw Failure(.corrupt, "\(file.name) is not a key that this release reads.", hint: "Restore it.")
        }
        return try file.readSecret(upTo: 32, at: 1)
    }

    /// Holds the folder for this process until the result is released.
    func claim() throws -> Descriptor {
        let lock = try Files.openOrCreate("\(path)/lock")
        guard try lock.lock(waiting: false) else {
            throw Failure(.failed, "Another server is using \(path).", hint: "Stop it first.")
        }
        return lock
    }
}
