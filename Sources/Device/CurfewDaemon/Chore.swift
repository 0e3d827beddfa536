import CurfewCore
import CurfewSystem

/// Work that runs on a thread of its own, one run at a time: when asked, when it is due, and with jittered
/// back-off after a failure.
final class Chore: Sendable {
    /// Returns the milliseconds until it is due again, or nil to run only when asked.
    typealias Work = @Sendable () throws -> Int64?

    private struct State {
        var due = Deadline.never
        var rested = Deadline.after(seconds: 0)
        var started = 0
        var finished = 0
        var failure: Failure?
        var pause = Chore.firstPause
        var longestPause = Chore.longestPause
        var isStopped = false
    }

    private static let firstPause: Int64 = 1000
    private static let longestPause: Int64 = 120_000

    private let state = Guarded(State())

    /// What the last run ended with.
    var failure: Failure? { state.current.failure }
    var isStopped: Bool { state.current.isStopped }

    /// A failure is logged after `name` when it differs from the one before.
    func start(_ name: String?, _ work: @escaping Work) throws {
        try Host.spawnThread { [self] in
            while begin() {
                let result = Result(catching: work).mapError(Failure.init)
                if let name, case .failure(let new) = result, new != failure, !isStopped {
                    log("\(name): \(new.message)")
                }
                finish(result)
            }
        }
    }

    /// Asks for a run that starts after now, and returns its number.
    @discardableResult
    func request() -> Int {
        state.withLock { state in
            (state.due, state.pause) = (.after(seconds: 0), Self.firstPause)
            return state.started + 1
        }
    }

    /// Asks for a run unless one is going, with a short rest after the last. It leaves the back-off as it is.
    func requestIfIdle() {
        state.withLock { if $0.started == $0.finished { $0.due = min($0.due, $0.rested) } }
    }

    /// Waits for a run and throws its failure. False means that it has not finished.
    @discardableResult
    func wait(for run: Int, until deadline: Deadline = .never) throws -> Bool {
        guard let state = state.wait(until: deadline, for: { $0.finished >= run || $0.isStopped ? $0 : nil }),
            state.finished >= run
        else { return false }
        if let failure = state.failure { throw failure }
        return true
    }

    func retry(atLeastEvery milliseconds: Int64) {
        state.withLock { $0.longestPause = milliseconds.clamped(to: Self.firstPause...Self.longestPause) }
    }

    func stop() { state.withLock { $0.isStopped = true } }

    private func begin() -> Bool {
        while true {
            let due = state.current.due
            _ = state.wait(until: due) { $0.due != due || $0.isStopped ? true : nil }
            let verdict: Bool? = state.withLock { state in
                guard !state.isStopped else { return false }
                guard state.due.hasPassed else { return nil }
                (state.due, state.started) = (.never, state.started + 1)
                return true
            }
            if let verdict { return verdict }
        }
    }

    private func finish(_ result: Result<Int64?, Failure>) {
        state.withLock { state in
            let delay: Int64?
            switch result {
            case .success(let next):
                (delay, state.failure, state.pause) = (next, nil, Self.firstPause)
            case .failure(let failure):
                // The jitter takes off up to a quarter. Nobody signs this wish, so it is granted only within the limit.
                let asked = (failure.retryAfterSeconds ?? 0).clamped(to: 0...3600) * 1334
                (delay, state.failure) = (min(max(state.pause, asked), state.longestPause), failure)
                state.pause = min(state.pause * 3 / 2, state.longestPause)
            }
            (state.finished, state.rested) = (state.started, .after(milliseconds: 250))
            if let delay { state.due = min(state.due, .after(milliseconds: .random(in: delay * 3 / 4...delay))) }
        }
    }
}
