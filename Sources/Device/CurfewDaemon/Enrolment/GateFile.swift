import CurfewCore
import CurfewDeviceKey
import CurfewEnvelope
import CurfewGate
import CurfewVault

/// The gate's state on disk. With a chip it carries the chip's counter, which moves on at each milestone and so
/// makes every earlier copy invalid.
struct GateFile: Sendable {
    private struct Stored: Codable {
        var epoch: Int64
        var state: GateState
        /// The number of the last audit event, so that an older copy of their queue shows as a gap.
        var events: Int64
    }

    private(set) var events: Int64?

    private let chip: TPMKey?
    private var file: SlotFile<Stored>
    private var epoch: Int64 = 0
    /// Set from a milestone until the counter is known to have moved.
    private var owesAdvance = false

    init(path: String, key: any DeviceKey, enrolment: String) {
        chip = key.chip
        file = SlotFile(path: path, slotSize: Limits.gateSlot) {
            try key.mac(Context(purpose: "gate state").adding("account", enrolment).adding("content", bytes: $0))
        }
    }

    /// Nil if the state is missing, invalid or an older copy. A failed read or a busy chip throws.
    mutating func load() throws -> GateState? {
        let stored = try file.load()
        (epoch, events) = (try chip?.counter() ?? 0, stored?.events)
        // The state is written before the counter moves, so after a crash it can be one ahead.
        guard let stored, stored.epoch == epoch || stored.epoch == epoch + 1 else { return nil }
        (owesAdvance, epoch) = (stored.epoch != epoch, stored.epoch)
        return stored.state
    }

    mutating func store(_ state: GateState, events: Int64, isMilestone: Bool) throws {
        guard let chip, isMilestone || owesAdvance else {
            return try file.store(Stored(epoch: epoch, state: state, events: events))
        }
        owesAdvance = true
        let counter = try chip.counter()
        guard counter <= epoch else {
            throw Failure(
                .failed, "Another copy of this device's data is in use.", hint: "Stop it, and restart curfewd.")
        }
        epoch = counter + 1
        try file.store(Stored(epoch: epoch, state: state, events: events))
        try chip.advanceCounter()
        owesAdvance = false
    }
}
