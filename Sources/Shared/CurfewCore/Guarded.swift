import CPOSIX

/// A value behind a lock, which threads can also wait on.
@usableFromInline
package final class Guarded<Value: ~Copyable>: @unchecked Sendable {
    @usableFromInline let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
    @usableFromInline let changed = UnsafeMutablePointer<pthread_cond_t>.allocate(capacity: 1)
    @usableFromInline var value: Value

    @inlinable package init(_ value: consuming Value) {
        self.value = value
        pthread_mutex_init(mutex, nil)
        pthread_cond_init(changed, nil)
    }

    deinit {
        pthread_cond_destroy(changed)
        pthread_mutex_destroy(mutex)
        changed.deallocate()
        mutex.deallocate()
    }

    @inlinable package func withLock<Result: ~Copyable>(_ body: (inout Value) throws -> Result) rethrows -> Result {
        pthread_mutex_lock(mutex)
        defer {
            pthread_cond_broadcast(changed)
            pthread_mutex_unlock(mutex)
        }
        return try body(&value)
    }

    /// Runs `test` after each change until it returns a result, or the caller's clock has no milliseconds left.
    package func wait<Result>(timeLeft: () -> Int64, for test: (inout Value) -> Result?) -> Result? {
        pthread_mutex_lock(mutex)
        defer { pthread_mutex_unlock(mutex) }
        while true {
            if let result = test(&value) { return result }
            guard case let left = timeLeft(), left > 0 else { return nil }
            curfew_wait_for_change(changed, mutex, left)
        }
    }
}

extension Guarded where Value: Copyable {
    /// Read a collection in `withLock` instead: a copy shares its storage, in a way that sanitizers take for a race.
    @inlinable package var current: Value {
        pthread_mutex_lock(mutex)
        defer { pthread_mutex_unlock(mutex) }
        return value
    }
}
