import CurfewCore
import CurfewCrypto
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

/// What happens at a point. `Tests/Shims/faults.c` does it.
enum Mishap: String, CaseIterable {
    /// The program dies, and is started again.
    case kill
    /// One call fails. The program is then killed and started again, which shows what it has really stored.
    case io
    /// Every call fails from there on. The program then gets room, and has to recover without a restart.
    case full
}

/// An operation as it went.
struct Trial {
    let outcome: Outcome
    /// Nil if nothing went wrong.
    let mishap: Mishap?
    let failedCalls: [String]
    let kdfRuns: Int

    var isAcknowledged: Bool { outcome.status == 0 }
}

protocol Operation: Sendable {
    var needsEnrolment: Bool { get }
    /// Matches calls of which every one is failed, in a sample too.
    var delicateCall: Regex<Substring>? { get }
    /// Runs once, before the folders are copied.
    func prepare(_ stage: Stage) throws
    /// Runs under the fault. It waits for work in the background only until `isStruck`.
    func perform(on stage: Stage, isStruck: () -> Bool) throws -> Outcome
    /// Runs once the fault is over, and starts with the device offline.
    func check(_ trial: Trial, on stage: Stage) throws
}

extension Operation {
    var needsEnrolment: Bool { true }
    var delicateCall: Regex<Substring>? { nil }
    func prepare(_ stage: Stage) throws {}
}

/// A point is a call that creates, writes, syncs, truncates, renames or removes a file or folder. `scripts/crash` sets
/// `CRASH_POINTS=all`; otherwise `CRASH_SEED` picks a few. `CRASH_ONLY` keeps the sweeps whose names start with it.
@Suite(.blocking) struct SweepTests {
    enum Victim: CaseIterable { case daemon, server }

    struct Sweep: CustomTestStringConvertible {
        let operation: any Operation
        let victim: Victim
        var mishaps = Mishap.allCases

        var name: String { "\(type(of: operation)) in the \(victim)" }
        var testDescription: String { mishaps.count == 1 ? "\(name), \(mishaps[0])" : name }

        /// A whole sweep mostly waits, so its mishaps run side by side.
        var parts: [Sweep] {
            isWhole ? mishaps.map { Sweep(operation: operation, victim: victim, mishaps: [$0]) } : [self]
        }
    }

    private static let isWhole = Host.variable("CRASH_POINTS") == "all"
    private static let sampled = 2
    private static let sweeps =
        ([FirstSignIn(), LaterSignIn(), Renewal(), Unlock(), Sync(), Editing(), Erasure(), SignOut()] as [any Operation])
        .flatMap {
            operation in Victim.allCases.map { Sweep(operation: operation, victim: $0) }
        } + [Sweep(operation: WrongPassword(), victim: .daemon)]
        + serversOwn.map { Sweep(operation: $0, victim: .server) }
    private static let serversOwn: [any Operation] = [Revocation(), Uploading(), Moving()]

    @Test(arguments: sweeps.filter { $0.name.hasPrefix(Host.variable("CRASH_ONLY") ?? "") }.flatMap(\.parts))
    func noFaultAtAnyPointBreaksAPromise(sweep: Sweep) throws {
        let stage = try Stage(before: sweep.operation)
        let service = sweep.victim == .daemon ? stage.device.daemon : stage.site.server
        let count = try run(sweep, in: service, on: stage, nil, at: .max)
        try #require(count > 0)
        let calls = service.calls
        let delicate = sweep.operation.delicateCall.map { call in (1...count).filter { calls[$0 - 1].contains(call) } }
        var (tried, struck) = (0, 0)
        for mishap in sweep.mishaps {
            let sample = points(of: count, for: "\(sweep.name) \(mishap)")
            for point in Set(sample + (mishap == .io ? delicate ?? [] : [])).sorted() {
                do {
                    // Threads interleave, so a run can end a call or two before the one that was counted.
                    let isStruck = try (0..<3).contains { _ in
                        try run(sweep, in: service, on: stage, mishap, at: point) >= point
                    }
                    (tried, struck) = (tried + 1, struck + (isStruck ? 1 : 0))
                } catch {
                    let call = service.calls.dropFirst(point - 1).first ?? "none"
                    Issue.record(
                        "\(mishap) at call \(point) (\(call)): \(error)\n\(stage.device.daemon.log.suffix(600))")
                }
            }
        }
        #expect(struck > 0)
        log("\(sweep.testDescription): \(count) points, \(tried) faults passed, \(tried - struck) of them not reached.")
    }

    private func points(of count: Int, for name: String) -> [Int] {
        guard !Self.isWhole else { return Array(1...count) }
        let seed = Host.variable("CRASH_SEED") ?? "1"
        let ranked = (1...count).map { (Hashing.sha256(Bytes("\(seed) \(name) \($0)".utf8)).hex, $0) }
        return ranked.sorted(by: <).prefix(Self.sampled).map(\.1)
    }

    /// Returns the number of calls that the victim made.
    private func run(_ sweep: Sweep, in victim: Service, on stage: Stage, _ mishap: Mishap?, at point: Int) throws
        -> Int
    {
        try stage.reset()
        let runs = stage.device.daemon.kdfRuns
        try victim.set(.point, mishap.map { "\(point) \($0)" } ?? "0")
        let outcome = try sweep.operation.perform(on: stage) { victim.calls.count >= point }
        try stage.disconnect()
        if mishap == .full {
            try victim.clear(.point)
        } else {
            try require(mishap == .kill || victim.isRunning, "the program outlives an error")
            victim.kill()
            try victim.clear(.point)
            try sweep.victim == .daemon ? stage.device.start() : stage.site.start()
        }
        let calls = victim.calls
        let failed = calls.dropFirst(point - 1).prefix(mishap == .full ? .max : mishap == .io ? 1 : 0)
        let trial = Trial(
            outcome: outcome, mishap: calls.count >= point ? mishap : nil, failedCalls: Array(failed),
            kdfRuns: stage.device.daemon.kdfRuns - runs)
        try sweep.operation.check(trial, on: stage)
        return calls.count
    }
}
