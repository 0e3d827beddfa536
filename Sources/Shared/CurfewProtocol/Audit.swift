import CurfewCore

/// Something that happened on a device. Numbers rise by one, so the server takes each once and sees any gap.
package struct DeviceEvent: Equatable, Sendable {
    package static let longestNote = 64

    package var number: Int64
    /// By the device's clock.
    package var time: Int64
    package var type: String
    /// For a read, the record's id, which says nothing without the server's keys.
    package var note: String

    package init(number: Int64, time: Int64, type: Kind, note: String) {
        (self.number, self.time, self.type) = (number, time, type.rawValue)
        self.note = String(decoding: note.utf8.filter { $0 < 128 }.prefix(Self.longestNote), as: UTF8.self)
    }

    package enum Kind: String, Sendable {
        case unlock, lock, read, list, search, key, stale, restart, extend
        case extendFailed = "extend_failed"
        case unlockFailed = "unlock_failed"
        case clockChange = "clock_change"
        case factorAdd = "factor_add"
        case factorRemove = "factor_remove"
        case editsLost = "edits_lost"
    }

    package init?(reading reader: inout Unpacker) {
        guard let number = reader.number(Int64.self), let time = reader.number(Int64.self),
            CheckIn.counters.contains(number),
            let text = reader.number(UInt8.self).flatMap({ reader.raw(Int($0)) }),
            let (type, note) = Self.ascii(text).cut(at: " ")
        else { return nil }
        (self.number, self.time, self.type, self.note) = (number, time, type, note)
    }

    /// Anything else would grow as it is decoded, past what its length can count.
    private static func ascii(_ text: Bytes) -> String {
        String(decoding: text.map { $0 < 128 ? $0 : UInt8(ascii: "?") }, as: UTF8.self)
    }

    package var bytes: Bytes {
        var packer = Packer()
        for value in [number, time] { packer.add(number: value) }
        let text = Bytes("\(type) \(note)".utf8)
        return packer.bytes + [UInt8(clamping: text.count)] + text
    }
}

/// The oldest events that the server has not taken.
package struct EventBatch: Message, Equatable {
    package static let type = "curfew-events"
    /// In the verdict that answers a batch which a request file carries ahead of its receipt.
    package static let answerNonce = "events"

    package var packed: Blob
    /// Every event up to this number is in the batch, was taken before, or is lost.
    package var through: Int64
    /// What the device takes the server to have. It can send those again, so a server that lacks them takes no later one.
    package var after: Int64?

    package init(_ events: [DeviceEvent], through: Int64) {
        (packed, self.through) = (Blob(events.flatMap(\.bytes)), through)
    }

    package var events: [DeviceEvent] {
        var (reader, found) = (Unpacker(packed.bytes), [DeviceEvent]())
        while found.count < Limits.queuedEvents, let event = DeviceEvent(reading: &reader) { found.append(event) }
        return found
    }
}

package struct AuditEvent: Codable, Sendable {
    package var seq: Int64
    package var time: Timestamp
    package var received: Timestamp
    /// A token, a person at the console, a device's user, or `server`.
    package var actor: String
    package var type: String
    @Nullable package var user: String?
    @Nullable package var device: String?
    @Nullable package var object: String?
    @Nullable package var detail: String?

    package init(seq: Int64, time: Timestamp, received: Timestamp, actor: String, type: String) {
        (self.seq, self.time, self.received, self.actor, self.type) = (seq, time, received, actor, type)
    }
}

extension AuditEvent {
    package static let csvHeader = CSV.byteOrderMark + "seq,time,received,actor,type,user,device,object,detail\r\n"

    package var csv: String {
        "\(seq),\(time.rfc3339),\(received.rfc3339),"
            + CSV.row([actor, type, user, device, object, detail].map { ($0 ?? "").printable })
    }
}

package struct AuditQuery: Codable, Sendable {
    package var since: Timestamp?
    package var until: Timestamp?
    /// The `seq` to go on from.
    package var after: Int64?
    package var newestFirst: Bool?
    package var user: String?
    package var device: String?
    /// A record, or a whole collection.
    package var object: String?
    package var type: String?
    /// Whether to read the archive too.
    package var archived: Bool?

    package init() {}
}

/// How far the audit log is pruned.
package struct ArchivedEvents: Codable, Sendable {
    /// The `seq` of the last event that is archived.
    package var through: Int64
    /// When the last of them was received.
    package var until: Timestamp

    package init(through: Int64, until: Timestamp) {
        self.through = through
        self.until = until
    }

    package var notice: String {
        "The events up to \(through), received until \(until.rfc3339), are archived and not shown. See: curfew-admin audit --archive"
    }
}

package struct EventPage: Codable, Sendable {
    package var items: [AuditEvent]
    package var next: String?
    /// If the query reaches events that are archived, and left out.
    package var archived: ArchivedEvents?

    package init(items: [AuditEvent], next: String?) {
        self.items = items
        self.next = next
    }
}

/// The server's word on where its audit log stood.
package struct Checkpoint: Message, Equatable {
    package static let type = "curfew-checkpoint"

    package var seq: Int64
    package var hash: Blob
    package var time: Int64

    package init(seq: Int64, hash: Blob, time: Int64) { (self.seq, self.hash, self.time) = (seq, hash, time) }
}

package struct AuditCheck: Codable, Sendable {
    /// The `events` of the previous reply, while that has no checkpoint.
    package var after: Int64?
    /// One that was kept from an earlier check.
    package var checkpoint: String?
    /// Whether to start with the archive.
    package var archived: Bool?

    package init(checkpoint: String?) { self.checkpoint = checkpoint }
}

package struct AuditProof: Codable, Sendable {
    /// The `seq` that the check has reached.
    package var events: Int64
    /// Once all are checked, or what is wrong.
    package var checkpoint: String?
    package var fault: String?
    package var archived: ArchivedEvents?

    package init(events: Int64, checkpoint: String? = nil, fault: String? = nil) {
        (self.events, self.checkpoint, self.fault) = (events, checkpoint, fault)
    }
}
