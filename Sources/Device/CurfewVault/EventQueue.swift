import CurfewCore
import CurfewCrypto
import CurfewDeviceKey
import CurfewEnvelope
import CurfewProtocol
import CurfewSystem

/// What happened on this device and is not yet in the server's audit log. It is a ring in a preallocated file, so a
/// full disk does not stop it. An event that is overwritten, damaged or removed leaves a gap in the numbers.
package final class EventQueue: Sendable {
    private struct State {
        var last: Int64 = 0
        var taken: Int64 = 0
        var isSynced = true
        /// When each recent read was noted.
        var recent: [String: Int64] = [:]
    }

    private static let version: UInt8 = 1
    private static let slot = 128

    private let file: Descriptor?
    private let key: SecretBytes
    private let state: Guarded<State>

    /// `known` is the last number as the gate's state has it, or nil if that is lost.
    package init(path: String, device: any DeviceKey, known: Int64?) throws {
        key = SecretBytes(copying: try device.mac(Context(purpose: "event queue")))
        if try !Files.exists(path) {
            try? Files.replace(
                path, with: [Self.version] + Bytes(repeating: 0, count: (Limits.queuedEvents + 1) * Self.slot - 1))
        }
        // One of a later version is left alone, and what happens meanwhile shows as a gap.
        file = try Files.openIfPresent(path, writable: true).flatMap {
            try $0.read(upTo: 1, at: 0).first ?? 0 > Self.version ? nil : $0
        }
        state = Guarded(State())
        var head = Unpacker(try file?.read(upTo: 9, at: 0) ?? [])
        let taken = head.number(UInt8.self) == Self.version ? head.number(Int64.self) ?? 0 : 0
        let newest = try (0..<Int64(Limits.queuedEvents)).compactMap { try event(inSlotOf: $0)?.number }.max()
        // With nothing to go by, numbers start far ahead, and the server sees that something was lost.
        let last = max(newest ?? 0, known ?? (newest == nil ? Clocks.wall : 0))
        state.withLock { ($0.last, $0.taken) = (last, taken.clamped(to: 0...last)) }
    }

    package var last: Int64 { state.withLock { $0.last } }
    package var hasMore: Bool { state.withLock { $0.last - $0.taken >= Limits.eventsInCheckIn } }

    /// The same read within a minute is noted once. A failing disk stops nothing: the number is used up all the same.
    package func add(_ kind: DeviceEvent.Kind, _ note: String) {
        state.withLock { state in
            if [.read, .list, .search, .key].contains(kind) {
                let (name, now) = ("\(kind) \(note)", Clocks.boottime)
                guard state.recent[name].map({ now - $0 >= 60_000 }) ?? true else { return }
                if state.recent.count >= 1000 { state.recent = [:] }
                state.recent[name] = now
            } else {
                state.recent = [:]
            }
            (state.last, state.isSynced) = (state.last + 1, false)
            let bytes = DeviceEvent(number: state.last, time: Clocks.wallSeconds, type: kind, note: note).bytes
            try? (bytes + tag(bytes)).withUnsafeBytes { try file?.write($0, at: offset(of: state.last)) }
        }
    }

    package func sync() { if !state.withLock({ exchange(&$0.isSynced, with: true) }) { try? file?.store([], at: 0) } }

    /// Nil if the server has them all.
    package func batch(limit: Int) -> EventBatch? {
        state.withLock { state in
            guard state.taken < state.last else { return nil }
            let first = max(state.taken, state.last - Int64(Limits.queuedEvents)) + 1
            let numbers = first...min(state.last, first + Int64(limit) - 1)
            return EventBatch(
                numbers.compactMap { number in (try? event(inSlotOf: number)).flatMap { $0.number == number ? $0 : nil }
                }, through: numbers.upperBound)
        }
    }

    /// A server that was restored has fewer than before, and is sent again what the ring still has.
    package func serverHas(through number: Int64) {
        state.withLock { state in
            guard number != state.taken, CheckIn.counters.contains(number) else { return }
            (state.taken, state.last) = (number, max(state.last, number))
            try? withUnsafeBytes(of: number.bigEndian) { try file?.write($0, at: 1) }
        }
    }

    private func offset(of number: Int64) -> Int { (Int(number) % Limits.queuedEvents + 1) * Self.slot }

    private func tag(_ bytes: Bytes) throws -> Bytes { Bytes(try Hashing.hmac(bytes, key: key).prefix(16)) }

    private func event(inSlotOf number: Int64) throws -> DeviceEvent? {
        var reader = Unpacker(try file?.read(upTo: Self.slot, at: offset(of: number)) ?? [])
        guard let event = DeviceEvent(reading: &reader), try Hashing.areEqual(reader.raw(16) ?? [], tag(event.bytes))
        else { return nil }
        return event
    }
}
