import CurfewCore
import CurfewSystem
import Dispatch

/// Runs calls that block, each on a queue of its own. Dispatch has only so many threads, so a pool takes a bounded share,
/// and the rest wait their turn without one.
final class WorkPool: Sendable {
    /// For administrators' reads, which can be slow and many.
    static let reads = WorkPool(width: 32)
    /// For the server's own files, which must not wait behind those.
    static let files = WorkPool(width: 16)
    /// For the folder of documents. When that hangs, its requests must leave room for those that take access away.
    static let documents = WorkPool(width: 8, longestQueue: Limits.requestsInHand / 2)
    /// For the server's own work there.
    static let tending = WorkPool(width: 1)
    /// For the identity provider, which must not hold up anything else when it hangs.
    static let remote = WorkPool(width: 32)
    /// A thread for each webhook, so that a dead receiver holds up no other.
    static let webhooks = WorkPool(width: Limits.webhooks)
    /// For the mail server, likewise.
    static let mail = WorkPool(width: 1)
    /// For the connection on which a server adds to the audit log beside its writer.
    static let swaps = WorkPool(width: 1)
    /// For a stop, which must work when all of those hang.
    static let stopping = WorkPool(width: 4)

    private struct State {
        var running = 0
        var waiting: ArraySlice<@Sendable () -> Void> = []
    }

    private let width: Int
    private let longestQueue: Int
    private let state = Guarded(State())

    private init(width: Int, longestQueue: Int = .max) {
        self.width = width
        self.longestQueue = longestQueue
    }

    func run<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
        guard state.withLock({ $0.waiting.count }) < longestQueue else {
            throw Failure.serverAway("The server is too busy.", for: 2...10)
        }
        return try await firstResult { finish in
            let hasRoom = state.withLock { state in
                state.waiting.append { finish(Result(catching: work)) }
                guard state.running < width else { return false }
                state.running += 1
                return true
            }
            if hasRoom { DispatchQueue(label: "work").async { while let next = self.takeNext() { next() } } }
        }
    }

    private func takeNext() -> (@Sendable () -> Void)? {
        state.withLock { state in
            let next = state.waiting.popFirst()
            if state.waiting.isEmpty { state.waiting = [] }
            if next == nil { state.running -= 1 }
            return next
        }
    }
}
