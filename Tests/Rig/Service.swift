import CurfewCore
import CurfewSystem
import Glibc

/// A server or a daemon whose clocks and disk are worked from outside, by the libraries in `Tests/Shims`.
package final class Service: Sendable {
    package enum Fault: String, Sendable {
        case full, cut, point
        case failUnlink = "fail-unlink"
        case failRead = "fail-read"
        case failSync = "fail-sync"
        case holdSync = "hold-sync"
        case holdKDF = "hold-kdf"
        case bootId = "boot-id"
        case busyChip = "busy-chip"
        case noPINIndex = "no-pin-index"
        case killAtIncrement = "kill-at-increment"
        case kdfMilliseconds = "kdf-milliseconds"
        case noNetwork = "no-network"
        case failWrite = "fail-write"
        case deadSockets = "dead-sockets"
    }

    private let controls: Scratch
    private let clockFile: Descriptor
    private let shifts = Guarded((wall: 0, boottime: 0))
    private let child = Guarded<Child?>(nil)
    private let earlierLog = Guarded("")
    private let isShimmed: Bool

    package init(shimmed: Bool = true) throws {
        (controls, isShimmed) = (try Scratch(), shimmed)
        clockFile = try Files.openOrCreate(controls["clock"])
        try shift(wall: 0)
    }

    package var isRunning: Bool { child.current?.isRunning ?? false }
    package var pid: Int32 { child.current?.pid ?? 0 }
    package var log: String { earlierLog.current + (child.current?.errors ?? "") }
    package var wallSeconds: Int { Int(Clocks.wallSeconds) + shifts.current.wall }
    package var kdfRuns: Int { (try? controls.bytes("kdf").count) ?? 0 }
    package var increments: Int { (try? controls.bytes("increments").count) ?? 0 }
    /// The calls that changed the disk, or tried to, while `point` was set.
    package var calls: [String] { ((try? controls.read("calls")) ?? "").split(separator: "\n").map(String.init) }
    package var securityKeySocket: String { controls["security-key"] }
    package var isHeld: Bool { (try? Files.exists(controls["held"])) == true }

    package func start(_ arguments: [String], environment: [String: String] = [:]) throws {
        kill()
        let preload = ["clockshift", "faults", "securitykey"].map { "\(Checkout.root)/.build/shims/\($0).so" }.joined(
            separator: " ")
        let shims =
            isShimmed
            ? [
                "LD_PRELOAD": preload, "CLOCKSHIFT": controls["clock"], "FAULTS": controls.path,
                "SECURITY_KEY": securityKeySocket,
            ] : [:]
        // The logind of whoever runs the tests must not lock them.
        let noBus = ["DBUS_SYSTEM_BUS_ADDRESS": "unix:path=\(controls["no-bus"])"]
        let started = try Child(arguments, environment: noBus.merging(environment) { $1 }.merging(shims) { $1 })
        earlierLog.withLock { $0 += child.current?.errors ?? "" }
        child.withLock { $0 = started }
        try eventually("\(arguments[0]) listens") {
            guard started.isRunning else { throw RigError("\(arguments[0]) did not start: \(started.errors)") }
            return started.errors.contains("Listening on")
        }
    }

    @discardableResult
    package func stop() throws -> Outcome? { try child.current?.terminate() }
    package func kill() { child.current?.kill() }

    package func signal(_ number: Int32) { if let pid = child.current?.pid { Glibc.kill(pid, number) } }

    /// Adds seconds to the clocks.
    package func shift(wall: Int, boottime: Int = 0) throws {
        try shifts.withLock { shifts in
            shifts = (shifts.wall + wall, shifts.boottime + boottime)
            try clockFile.store([shifts.wall, shifts.boottime].withUnsafeBytes { Bytes($0) }, at: 0)
        }
    }

    package func sleep(_ seconds: Int) throws { try shift(wall: seconds, boottime: seconds) }

    /// For a program that is stopped: the next start is one second into a new boot.
    package func powerCycle(off seconds: Int) throws {
        try set(.bootId, "\(Int.random(in: 0...Int.max))")
        try shift(wall: seconds + 1, boottime: 1 - Int(Clocks.boottime / 1000) - shifts.current.boottime)
    }

    package func forgetCalls() throws { try Files.remove(controls["calls"]) }

    package func set(_ fault: Fault, _ content: String = "") throws { try controls.write(fault.rawValue, content) }
    package func clear(_ fault: Fault) throws { try Files.remove(controls[fault.rawValue]) }
}
