/// Waits for the first call, from any thread, of the function that `start` is given. Later calls do nothing.
@inlinable
package func firstResult<Value: Sendable>(_ start: (@escaping @Sendable (Result<Value, any Error>) -> Void) -> Void)
    async throws -> Value
{
    let waiting = Guarded<CheckedContinuation<Value, any Error>?>(nil)
    // A result that comes before the task is suspended is ordered by an atomic that the thread sanitizer cannot see.
    defer { waiting.withLock { $0 = nil } }
    return try await withCheckedThrowingContinuation { continuation in
        waiting.withLock { $0 = continuation }
        start { result in waiting.withLock { $0.take() }?.resume(with: result) }
    }
}
