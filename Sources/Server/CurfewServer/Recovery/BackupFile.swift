import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewSystem

/// A backup: a header with a one-time X25519 key, then a STREAM of named files. Making one needs only the public key.
enum BackupFile {
    private static let magic = Bytes("CURFEWB".utf8) + [2]
    /// The first has no folder of documents.
    private static let versions: ClosedRange<UInt8> = 1...2

    static func mayReplace(_ file: Descriptor) throws -> Bool {
        try file.size() == 0 || file.read(upTo: 7) == magic.dropLast()
    }

    /// `contents` adds each file, under its name.
    static func write(
        to out: Descriptor, for recipient: Bytes, contents: (_ add: (String, Descriptor) throws -> Void) throws -> Void
    ) throws {
        let once = try X25519Key()
        let stream = try DocumentStream(
            file: "backup", key: key(once.sharedSecret(with: recipient), once.publicKey, recipient))
        var pending = SecretBytes()
        var number = 0
        var offset = 40
        try out.store(magic + once.publicKey, at: 0)
        func flush() throws {
            let sealed = try stream.seal(piece: pending, number: number)
            try sealed.withUnsafeBytes { try out.write($0, at: offset) }
            number = number + 1
            offset = offset + sealed.count
            pending.removeAll()
        }
        func add(_ count: Int, _ fill: (UnsafeMutableRawBufferPointer, _ done: Int) throws -> Int) throws {
            var done = 0
            while done < count {
                let room = min(count - done, Limits.piece - pending.count)
                try pending.append(upTo: room) { buffer in
                    guard try fill(buffer, done) == room else {
                        throw Failure(.failed, "A file shrank during the backup.", hint: "Run it again.")
                    }
                    return room
                }
                done += room
                if pending.count == Limits.piece { try flush() }
            }
        }
        try contents { name, file in
            var head = Packer()
            let size = try file.size()
            head.add(text: name)
            head.add(number: Int64(size))
            try add(head.bytes.count) { buffer, done in
                buffer.copyBytes(from: head.bytes.dropFirst(done).prefix(buffer.count))
                return buffer.count
            }
            try add(size) { try file.read(into: $0, at: $1) }
        }
        try flush()
        try out.store([], at: 0)
    }

    /// Unpacks into an empty folder, and returns the names.
    static func read(_ file: Descriptor, key secret: X25519Key, into folder: String) throws -> [String] {
        let damaged = Failure(.corrupt, "\(file.name) is damaged or cut short.", hint: "Use another backup.")
        let head = try file.read(upTo: 40 + DocumentStream.headerSize)
        guard head.count == 40 + DocumentStream.headerSize, head.starts(with: magic.dropLast()) else {
            throw Failure.invalid("\(file.name) is not a backup.", hint: "Give a file that curfew-server backup wrote.")
        }
        guard versions.contains(head[7]) else { throw Failure.newerFormat(file.name, version: Int(head[7])) }
        let once = Bytes(head[8..<40])
        guard
            let stream = try? DocumentStream(
                file: "backup", key: key(secret.sharedSecret(with: once), once, secret.publicKey),
                header: Bytes(head[40...]))
        else {
            throw Failure.invalid(
                "The key does not open \(file.name).", hint: "Use the backup.key of the server that made it.")
        }
        var chunk = SecretBytes()
        var used = 0
        var index = 0
        var isLast = false
        func hasMore() throws -> Bool {
            guard used == chunk.count, !isLast else { return used < chunk.count }
            let sealed = try file.read(upTo: DocumentStream.sealedChunk)
            chunk.removeAll()
            try chunk.append(upTo: max(0, sealed.count - AESGCM.tagSize)) { buffer in
                guard (try? stream.open(chunk: sealed[...], index: index, into: buffer)) != nil else { throw damaged }
                return buffer.count
            }
            used = 0
            index = index + 1
            isLast = sealed.count < DocumentStream.sealedChunk
            return chunk.count > 0
        }
        func take(_ count: Int, _ body: (UnsafeRawBufferPointer, _ done: Int) throws -> Void) throws {
            var done = 0
            while done < count {
                guard try hasMore() else { throw damaged }
                let size = min(count - done, chunk.count - used)
                try chunk.withBytes { try body(UnsafeRawBufferPointer(rebasing: $0[used..<used + size]), done) }
                done = done + size
                used = used + size
            }
        }
        func bytes(_ count: Int) throws -> Bytes {
            var found = Bytes()
            try take(min(count, 255)) { part, _ in found += part }
            return found
        }
        func number(_ width: Int) throws -> Int { try bytes(width).reduce(0) { ($0 << 8 | Int($1)) & .max } }
        var names: [String] = []
        while try hasMore() {
            let name = String(decoding: try bytes(number(4)), as: UTF8.self)
            let (place, last) = name.cut(at: "/") ?? ("", name)
            let isPlain = !last.utf8.contains { $0 == 47 || $0 == 0 }
            guard isPlain, name == last || ["keys", "documents"].contains(place) else { throw damaged }
            try Files.makeFolder("\(folder)/\(place)")
            let out = try Files.openOrCreate("\(folder)/\(name)")
            try take(number(8)) { try out.write($0, at: $1) }
            try out.store([], at: 0)
            names.append(name)
        }
        return names
    }

    private static func key(_ shared: borrowing SecretBytes, _ once: Bytes, _ recipient: Bytes) throws -> SecretBytes {
        try Hashing.hkdf(
            shared,
            info: Context(purpose: "backup").adding("sender", bytes: once).adding("recipient", bytes: recipient).bytes)
    }
}
