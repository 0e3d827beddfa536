import CurfewCore
import Dispatch

extension Array where Element: Sendable {
    /// Works on some slices at once, and joins the results in order. It throws the failure of the earliest.
    package func mapOnAllCores<Output: Sendable>(_ transform: @Sendable (ArraySlice<Element>) throws -> [Output]) throws
        -> [Output]
    {
        let length = 64
        let slices = stride(from: 0, to: count, by: length).map { self[$0...].prefix(length) }
        let results = Guarded([Result<[Output], any Error>](repeating: .success([]), count: slices.count))
        DispatchQueue.concurrentPerform(iterations: slices.count) { index in
            let result = Result { try transform(slices[index]) }
            results.withLock { $0[index] = result }
        }
        return try results.withLock { try $0.flatMap { try $0.get() } }
    }
}
