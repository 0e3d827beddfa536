import CurfewCore
import CurfewSystem

/// The one request of a connection to the daemon.
package struct WireRequest: Codable, Sendable {
    package static let currentVersion = 1

    package enum Command: String, Sendable {
        case status, watch, signin, signout, checkin, sync, unlock, lock, list, get, passwd, doctor, key, hold
        case addFactor = "add_factor"
        case removeFactor = "remove_factor"
    }

    package var version = currentVersion
    /// A `Command`. It is text so that one from a later client is refused by name.
    package var command: String
    package var invite: String?
    package var user: String?
    package var collection: String?
    package var path: String?
    package var field: String?
    package var factor: String?
    package var key: String?
    /// Whether a person answers the prompts, and can be asked again after a slip.
    package var interactive: Bool?

    package init(_ command: Command, factor: String? = nil) { (self.command, self.factor) = (command.rawValue, factor) }
}

/// One message from the daemon, with one of its parts set.
package struct WireReply: Codable, Sendable {
    package var error: Failure?
    /// The client answers with one raw frame.
    package var prompt: Prompt?
    package var status: StatusReport?
    /// An empty list ends a listing.
    package var paths: [String]?
    /// One raw frame follows for each name.
    package var fields: [String]?
    /// Something to tell the user while the request goes on.
    package var notice: String?
    package var findings: [Finding]?

    package init(
        error: Failure? = nil, prompt: Prompt? = nil, status: StatusReport? = nil, paths: [String]? = nil,
        fields: [String]? = nil, notice: String? = nil, findings: [Finding]? = nil
    ) {
        (self.notice, self.findings) = (notice, findings)
        (self.error, self.prompt, self.status, self.paths, self.fields) = (error, prompt, status, paths, fields)
    }
}

/// Frames on the daemon's socket: a 32-bit big-endian length, a kind, and that many bytes.
/// Secrets and values go in raw frames, so that they never pass through a JSON coder's memory.
package struct Frames: Sendable {
    private enum Kind: UInt8 {
        case json = 1
        case raw = 2
    }

    package let stream: SocketStream
    private let limit: Int

    package init(_ socket: Descriptor, receivingUpTo limit: Int) {
        (stream, self.limit) = (SocketStream(socket), limit)
    }

    package func send(_ message: some Encodable, until deadline: Deadline) throws {
        let json = try JSON.encode(message)
        try stream.write(header(.json, json.count) + json, until: deadline)
    }

    package func send(raw secret: borrowing SecretBytes, until deadline: Deadline) throws {
        try stream.write(header(.raw, secret.count), until: deadline)
        try stream.write(secret, until: deadline)
    }

    package func receive<Message: Decodable>(_ type: Message.Type, until deadline: Deadline) throws -> Message {
        try JSON.decode(type, from: stream.read(length(of: .json, deadline), until: deadline))
    }

    package func receiveRaw(until deadline: Deadline) throws -> SecretBytes {
        try stream.readSecret(length(of: .raw, deadline), until: deadline)
    }

    private func header(_ kind: Kind, _ length: Int) -> Bytes {
        var packer = Packer()
        packer.add(number: UInt32(clamping: length))
        return packer.bytes + [kind.rawValue]
    }

    private func length(of kind: Kind, _ deadline: Deadline) throws -> Int {
        var header = Unpacker(try stream.read(5, until: deadline))
        guard let length = header.number(UInt32.self), header.number(UInt8.self) == kind.rawValue else {
            throw Failure.invalid(
                "What arrived on the socket is not a \(kind) frame.",
                hint: "Use curfew or CurfewKit to talk to curfewd.")
        }
        guard length <= limit else {
            throw Failure.invalid("The frame is larger than the limit of \(limit) bytes.", hint: "Send less.")
        }
        return Int(length)
    }
}
