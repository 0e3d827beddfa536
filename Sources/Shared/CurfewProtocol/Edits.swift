import CurfewCore
import CurfewCrypto

/// An edit as its device signed it when it was made. It can be delivered after the device key is gone.
package struct SignedEdit: Message {
    package static let type = "curfew-edit"

    package var id: String
    /// By the gate's clock.
    package var made: Int64
    package var lease: String
    /// Under a key from the vault key.
    package var sealed: Blob

    package init(id: String, made: Int64, lease: String, sealed: Blob) {
        self.id = id
        self.made = made
        self.lease = lease
        self.sealed = sealed
    }
}

/// The oldest edits of one enrolment. It is not signed, as each of them is.
package struct EditDelivery: Codable, Sendable {
    package var edits: [String]
    /// A document's edit travels alone, with the piece that the server has asked for.
    package var piece: DocumentPiece?
    /// From the enrolment's sign-in, for a server that has lost it.
    package var enrolmentCopy: Blob?
    /// Of the device's records, while it keeps applied edits that a server in a later era must have before these.
    package var era: Int64?

    package init(edits: [String], enrolmentCopy: Blob?) {
        self.edits = edits
        self.enrolmentCopy = enrolmentCopy
    }

    /// What lets a large body in, from a device that has no lease. It gives nothing.
    package static func pass(fromWitness witness: Bytes) -> String {
        Bytes(Hashing.sha256(Bytes("outbox".utf8) + witness).prefix(16)).base64URL
    }
}

/// A piece of a document's stream, as a device has it.
package struct DocumentPiece: Codable, Sendable {
    package var header: Blob
    package var number: Int
    /// Without the header.
    package var bytes: Blob

    package init(header: Blob, number: Int, bytes: Blob) {
        self.header = header
        self.number = number
        self.bytes = bytes
    }
}

package struct EditsTaken: Message {
    package static let type = "curfew-edits-taken"

    package struct Outcome: Codable, Sendable {
        /// Of the edit as it arrived, so that one which was changed on the way answers for no other.
        package var hash: Blob
        package var state: EditState
        package var reason: EditReason?
        /// Of a document that is not whole yet.
        package var nextPiece: Int?

        package init(for signed: String, _ state: EditState, _ reason: EditReason?) {
            hash = Self.hash(of: signed)
            self.state = state
            self.reason = reason
        }

        package static func hash(of signed: String) -> Blob {
            Blob(Bytes(Hashing.sha256(Bytes(signed.utf8)).prefix(16)))
        }
    }

    package var outcomes: [Outcome]

    package init(_ outcomes: [Outcome]) { self.outcomes = outcomes }
}

/// Asks for the user's edits that are in conflict or held, from any of their devices.
package struct WaitingRequest: Message {
    package static let type = "curfew-waiting-request"

    package var nonce: String
    package var permit: String
    package var after: Int64

    package init(nonce: String, permit: String, after: Int64) {
        self.nonce = nonce
        self.permit = permit
        self.after = after
    }
}

package struct WaitingEdits: Message {
    package static let type = "curfew-waiting"

    package struct Entry: Codable, Sendable {
        package var id: String
        package var device: String
        package var made: Int64
        package var state: EditState
        package var reason: EditReason?
        package var seq: Int64?
        package var received: Int64?
        /// Under a key from the vault key of the device that asked.
        package var sealed: Blob

        package init(id: String, device: String, made: Int64, state: EditState, reason: EditReason?, sealed: Blob) {
            self.id = id
            self.device = device
            self.made = made
            self.state = state
            self.reason = reason
            self.sealed = sealed
        }
    }

    package var nonce: String
    package var edits: [Entry] = []
    package var more = false

    package init(nonce: String) { self.nonce = nonce }
}

/// Asks for the history of the user's own collection, and is the reply too. What it says is under the vault key.
package struct OwnHistory: Message {
    package static let type = "curfew-own-history"

    package var nonce: String
    package var permit: String
    /// A `HistoryQuery`, or in the reply a `Page` of `RevisionView`.
    package var sealed: Blob

    package init(nonce: String, permit: String, sealed: Blob) {
        self.nonce = nonce
        self.permit = permit
        self.sealed = sealed
    }
}
