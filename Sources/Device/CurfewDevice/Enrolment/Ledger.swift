import CurfewCore
import CurfewCrypto
import CurfewPorts
import CurfewProtocol
import CurfewVault

/// Which of a local user's enrolments is in use, and what is left to do about the others. It outlives their keys,
/// so it has a checksum, not a MAC. Nothing in it can open anything.
struct Ledger: Codable, Equatable, Sendable {
    /// A receipt, with what is needed to deliver it once its enrolment is gone.
    struct Parcel: Codable, Equatable, Sendable {
        var enrolment: String
        var receipt: Receipt
        /// Made just before the key is destroyed.
        var signed: String?
        var trust: Trust

        func isAnswered(by verdict: Verified<Verdict>) -> Bool {
            verdict.payload.enrolment == enrolment && verdict.payload.nonce == receipt.nonce
        }

        /// The number of the last event that the server has, if this is its answer to events that went ahead.
        func eventsTaken(in verdict: Verified<Verdict>) -> Int64? {
            let isAnswer = verdict.payload.enrolment == enrolment && verdict.payload.nonce == EventBatch.answerNonce
            return isAnswer ? verdict.payload.audited : nil
        }
    }

    struct Erasure: Codable, Equatable, Sendable {
        var label: Label
        var parcel: Parcel?
    }

    var active: Label?
    /// A sign-in in progress. One that is found at start was cut short.
    var candidate: Label?
    var erasures: [Erasure] = []
    var unsent: [Parcel] = []
    var lastEnding: Ending?

    mutating func schedule(_ label: Label, parcel: Parcel? = nil) {
        if active == label { active = nil }
        if candidate == label { candidate = nil }
        if !erasures.contains(where: { $0.label == label }) { erasures.append(Erasure(label: label, parcel: parcel)) }
    }
}

/// A ledger and its file.
struct LedgerFile: Sendable {
    private(set) var value = Ledger()
    private let device: Device
    private var file: SlotFile<Ledger>

    init(_ device: Device) {
        self.device = device
        file = SlotFile(
            path: "\(device.settings.folder)/ledger", in: device.ports.storage, slotSize: Limits.ledgerSlot,
            tag: Hashing.sha256)
    }

    /// A lost ledger is put together from the folders. Each gate knows for itself whether it has ended.
    mutating func load() throws {
        if let stored = try file.load() {
            value = stored
        } else {
            let labels = try device.ports.storage.list(device.settings.folder).compactMap(Label.init)
            value.active =
                try labels.first { try device.ports.storage.exists(device.paths(of: $0).gate) } ?? labels.first
            for label in labels where label != value.active { value.schedule(label) }
        }
        if let candidate = value.candidate { value.schedule(candidate) }
    }

    /// The change is void unless it is stored.
    mutating func commit(_ change: (inout Ledger) -> Void) throws {
        var next = value
        change(&next)
        try file.store(next)
        value = next
    }

    /// For a change that takes something away, and must go ahead even on a failing disk. It gets a second try, as a
    /// receipt cannot be signed again once its key is gone.
    mutating func insist(_ change: (inout Ledger) -> Void) {
        change(&value)
        for _ in 0..<2 {
            do { return try file.store(value) } catch { device.ports.log(Failure(error).message) }
        }
    }
}
