import CurfewStore
import CurfewSystem

/// The devices that are waiting for news.
struct LongPolls: Sendable {
    private let naps = Guarded<[Int64: Set<Task<Void, Never>>]>([:])

    /// Returns at news for `user`, after `seconds`, or when the task is cancelled.
    /// `isDue` is asked once the wait is on record, so that no news slips in between.
    func wait(for user: Int64, seconds: Int, unless isDue: () throws -> Bool) async rethrows {
        let nap = Task { _ = try? await Task.sleep(for: .seconds(seconds)) }
        naps.withLock { _ = $0[user, default: []].insert(nap) }
        defer {
            nap.cancel()
            naps.withLock { naps in
                naps[user]?.remove(nap)
                if naps[user]?.isEmpty == true { naps[user] = nil }
            }
        }
        guard try !isDue() else { return }
        await withTaskCancellationHandler(operation: { await nap.value }, onCancel: nap.cancel)
    }

    @Sendable func wake(_ news: News) {
        let woken = naps.withLock { naps in news.isForEveryone ? Array(naps.values) : news.users.compactMap { naps[$0] }
        }
        for nap in woken.joined() { nap.cancel() }
    }
}
