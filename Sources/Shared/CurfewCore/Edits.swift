/// What a share lets a user do.
package enum Can: String, CaseIterable, Codable, Comparable, Sendable {
    case read
    /// Only under a name that is free.
    case add
    case edit

    package static func < (left: Can, right: Can) -> Bool { left != right && (left == .read || right == .edit) }
}

package enum EditState: String, CaseIterable, Codable, Sendable {
    case pending, applied, conflict, held, discarded

    /// Whether someone has to settle it.
    package var isWaiting: Bool { self == .conflict || self == .held }
}

package enum EditAction: String, Codable, Sendable {
    /// Changes some fields of a record, or makes it.
    case set
    case document, remove
    /// Gives up an edit that is waiting.
    case drop
    /// Takes back a revision of one of the user's own records.
    case undo
}

/// Why an edit is not applied.
package enum EditReason: String, Codable, Sendable {
    // Of a conflict.
    case changed, exists, removed, feed
    case tooLarge = "too_large"
    // Of one that is held.
    case right, assignment, quota
    case userSuspended = "user_suspended"
    case userRevoked = "user_revoked"
    case deviceSuspended = "device_suspended"
    case deviceRevoked = "device_revoked"
    case deviceUnknown = "device_unknown"
    // Of one that is discarded.
    case dropped, replaced, administrator, purged, undone, gone
    // Of one that is still pending.
    case importing, unconfirmed, restored, damaged
    case diskFull = "disk_full"
    case serverFault = "server_fault"

    package var text: String {
        switch self {
        case .changed: "someone else changed it meanwhile"
        case .exists: "someone else added that name meanwhile"
        case .removed: "someone else removed it meanwhile"
        case .feed: "a feed changed it afterwards"
        case .tooLarge: "with the other changes the record would be too large, or empty"
        case .right: "the right to make it is gone"
        case .assignment: "the record is no longer assigned to its author"
        case .quota: "the collection is full"
        case .userSuspended: "its author was suspended"
        case .userRevoked: "its author was revoked"
        case .deviceSuspended: "its device was suspended"
        case .deviceRevoked: "its device was revoked"
        case .deviceUnknown: "the server has no record of its device"
        case .dropped: "its author gave it up"
        case .replaced: "its author made it again"
        case .administrator: "an administrator discarded it"
        case .purged: "the record was purged"
        case .undone: "an administrator undid it"
        case .serverFault: "the server cannot read what it has of that record"
        case .gone: "what it refers to is no longer kept"
        case .importing: "an import is running"
        case .unconfirmed: "the server was restored, and an administrator has yet to confirm its author"
        case .restored: "the server was restored, and the device has to sync first"
        case .damaged: "it is damaged on the device's disk"
        case .diskFull: "the server has no room for it"
        }
    }
}

/// An edit as its author or an administrator sees it.
package struct EditView: Codable, Sendable {
    package var id: String
    /// Rises with each edit that arrives or is settled. Null while it is pending.
    @Nullable package var seq: Int64?
    package var path: String
    package var user: String
    package var device: String
    package var action: EditAction
    /// By the device's clock.
    package var made: Timestamp
    @Nullable package var received: Timestamp?
    package var state = EditState.pending
    @Nullable package var reason: EditReason?
    package var fields: [String: Blob] = [:]
    package var unset: [String] = []
    /// Of a document.
    package var size: Int?
    /// Of a conflict: what stands in those fields now.
    package var theirs: [String: Blob]?

    package init(id: String, path: String, user: String, device: String, action: EditAction, made: Timestamp) {
        self.id = id
        self.path = path
        self.user = user
        self.device = device
        self.action = action
        self.made = made
    }

    /// Such as `conflict: a feed changed it afterwards`.
    package var standing: String { state.rawValue + (reason.map { ": \($0.text)" } ?? "") }

    /// Each thing that it changes, with the author's side and, in a conflict, the other.
    package var sides: [(field: String, mine: String, theirs: String?)] {
        func text(_ value: Blob?) -> String {
            value.map { String(validating: $0.bytes, as: UTF8.self) ?? "(\(counted($0.bytes.count, "byte")))" }
                ?? "(none)"
        }
        let whole: [EditAction: String] = [
            .document: "(a document of \(spoken(bytes: size ?? 0)))", .remove: "(removed)",
            .drop: "(gives up an edit)", .undo: "(an undo)",
        ]
        let names = Set(fields.keys).union(unset).union((theirs ?? [:]).keys).sorted()
        return (whole[action].map { [("", $0, nil)] } ?? [])
            + names.map { name in (name, text(fields[name]), theirs.map { text($0[name]) }) }
    }
}

/// One change to a collection.
package struct RevisionView: Codable, Sendable {
    package var revision: Int64
    package var time: Timestamp
    package var actor: String
    package var added: Int
    package var updated: Int
    package var removed: Int
    /// If it changed one record alone.
    package var path: String?

    package init(revision: Int64, time: Timestamp, actor: String, added: Int, updated: Int, removed: Int) {
        self.revision = revision
        self.time = time
        self.actor = actor
        self.added = added
        self.updated = updated
        self.removed = removed
    }
}
