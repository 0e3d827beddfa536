import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewSystem
import Dispatch

/// Decrypts a document in constant memory, on two cores. It is for one caller at a time.
package final class DocumentReader: @unchecked Sendable {
    private final class Lane {
        let stream: DocumentStream
        var sealed = Bytes(repeating: 0, count: DocumentStream.sealedChunk)
        var failure: Failure?

        init(_ stream: DocumentStream) { self.stream = stream }
    }

    package let size: Int
    private let file: Descriptor
    private let lanes: [Lane]
    private let onDamage: () -> Void

    /// A stream of the wrong length, or with another's header, is refused before any of it is read.
    init(_ file: Descriptor, key: DocumentKey, onDamage: @escaping () -> Void) throws {
        do {
            guard try file.size() == DocumentStream.sealedSize(of: key.size) else {
                throw DocumentStream.damaged
            }
            let header = try file.read(upTo: DocumentStream.headerSize, at: 0)
            lanes = try (0..<2).map { _ in Lane(try DocumentStream(file: key.file, key: key.key, header: header)) }
            (self.file, size, self.onDamage) = (file, key.size, onDamage)
        } catch let failure as Failure where failure.code == .corrupt {
            onDamage()
            throw failure
        }
    }

    /// Decrypts the first chunks of `range` into `buffer`, and returns where in it the range's bytes are.
    package func read(_ range: Range<Int>, into buffer: UnsafeMutableRawBufferPointer) throws -> Range<Int> {
        let chunk = DocumentStream.chunk
        let (first, start) = (range.lowerBound / chunk, range.lowerBound / chunk * chunk)
        let end = min(range.upperBound, start + buffer.count)
        // The document's last chunk is checked even if it is empty.
        let last = (end == size ? end : end - 1) / chunk
        nonisolated(unsafe) let buffer = buffer
        DispatchQueue.concurrentPerform(iterations: lanes.count) { number in
            let lane = lanes[number]
            do {
                for index in stride(from: first + number, through: last, by: lanes.count) {
                    let count = try lane.sealed.withUnsafeMutableBytes {
                        try file.read(into: $0, at: DocumentStream.headerSize + index * DocumentStream.sealedChunk)
                    }
                    guard count == min(chunk, size - index * chunk) + AESGCM.tagSize else {
                        throw DocumentStream.damaged
                    }
                    let place = UnsafeMutableRawBufferPointer(rebasing: buffer.dropFirst((index - first) * chunk))
                    try lane.stream.open(chunk: lane.sealed[..<count], index: index, into: place)
                }
            } catch {
                lane.failure = Failure(error)
            }
        }
        guard let failure = lanes.compactMap(\.failure).first else { return range.lowerBound - start..<end - start }
        if failure.code == .corrupt { onDamage() }
        throw failure
    }
}
