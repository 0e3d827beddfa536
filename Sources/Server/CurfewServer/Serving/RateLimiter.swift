import CurfewCore
import CurfewSystem

/// A token bucket for each address or device, which holds half a minute's worth.
final class RateLimiter: Sendable {
    private static let burstMilliseconds = 30_000.0

    private let interval: Double?
    /// When each bucket will be full again.
    private let buckets = Guarded<[Bytes: Double]>([:])

    /// Nil is no limit.
    init(perSecond: Int?) { interval = perSecond.map { 1000 / Double($0) } }

    func take(for key: Bytes) throws(Failure) {
        guard let interval else { return }
        let now = Double(Clocks.uptime)
        let wait = buckets.withLock { buckets in
            let next = max(buckets[key] ?? now, now) + interval
            if next - now <= Self.burstMilliseconds { buckets[key] = next }
            return next - now - Self.burstMilliseconds
        }
        guard wait > 0 else { return }
        throw Failure(
            .throttled, "There were too many requests.", hint: "Try again shortly.",
            retryAfterSeconds: Int64(wait / 1000) + 1)
    }

    func forgetIdle() {
        let now = Double(Clocks.uptime)
        buckets.withLock { $0 = $0.filter { $0.value > now } }
    }
}
