import CurfewCore
import CurfewCrypto
import CurfewDeviceKey
import CurfewGate
import CurfewSystem
import Glibc

/// What all users of one daemon share: the configuration, the state folder, the key store and the clocks.
final class Machine: Sendable {
    let configuration: DaemonConfiguration
    let keys: any DeviceKeyStore
    let probes = Probes()
    /// Fires when work has ended for a while, and its memory can be given back.
    let rest: BoottimeTimer
    private let state: String
    private let boot: String
    private let claim: Descriptor
    private let calibration = Guarded<Argon2id?>(nil)

    init(_ configuration: DaemonConfiguration) throws {
        (self.configuration, state) = (configuration, configuration.state)
        keys = try configuration.openKeyStore()
        (boot, rest) = try (Clocks.bootId(), BoottimeTimer())
        try Files.makeFolder(state)
        claim = try Files.openOrCreate("\(state)/lock")
        guard try claim.lock(waiting: false) else {
            throw Failure(.failed, "Another curfewd is using \(state).", hint: "Stop it, or give another --state.")
        }
    }

    var now: ClockReading {
        let boottime = Clocks.boottime
        return ClockReading(boot: boot, boottime: boottime, asleep: boottime - Clocks.uptime, wall: Clocks.wall)
    }

    func restSoon() { rest.fire(afterMilliseconds: 5000) }

    /// The cost of a guess at a new wrapper.
    func cost() throws -> Argon2id {
        try calibration.withLock { cost in
            let found = try cost ?? Argon2id.calibrated()
            cost = found
            return found
        }
    }

    func probeDisk() throws {
        let probe = "\(state)/probe-\(Random.bytes(4).hex)"
        try Files.replace(probe, with: Bytes(repeating: 0, count: 64 << 10))
        try Files.remove(probe)
    }

    /// Tells `pam_curfew` who has ever enrolled, while the daemon is down.
    func marker(of user: UInt32) -> String { "\(state)/enrolled/\(user)" }

    func markEnrolled(_ user: UInt32) throws {
        let folder = Files.parent(of: marker(of: user))
        try Files.makeFolder(folder)
        guard chmod(folder, 0o711) == 0 else { throw Failure.system("open up \(folder)") }
        _ = try Files.openOrCreate(marker(of: user))
    }

    func users() throws -> [UInt32] { try Files.list("\(state)/users").compactMap { UInt32($0) } }
    func folder(of user: UInt32) -> String { "\(state)/users/\(user)" }

    func place(_ label: Label, of user: UInt32) -> Place {
        Place(label: label, folder: "\(folder(of: user))/\(label)", gateFolder: "\(state)/gate")
    }
}
