import CurfewCore

/// Deletes the uploads and imports that were never finished, a little at a time.
struct Leftovers {
    let store: Store

    func sweepExpired() async throws {
        while !Task.isCancelled, try store.read({ try $0.documents.hasLeftovers(at: $0.now) }) {
            try await store.write { try $0.documents.sweepLeftovers(at: $0.now) }
        }
    }

    /// Runs a change that stores records or documents. An import that would not fit gives its room back. If the disk is
    /// full, no unfinished change can end, so all of them do.
    func givingRoomBack<Value>(_ change: () async throws -> Value) async throws -> Value {
        do {
            return try await change()
        } catch let failure as Failure where failure.code == .diskFull {
            if case .tooLargeForDisk(let batch) = failure.condition {
                if let batch { await insisting { try await drop(batch: batch) } }
            } else {
                await insisting { try await drop(uploads: .all) }
                await insisting { try await drop(batch: nil) }
            }
            throw failure
        }
    }

    /// For a full folder of documents, which only administrators' uploads wait in.
    func dropFeedsUploads() async {
        await insisting { try await drop(uploads: .ofFeeds) }
    }

    /// On a full disk, a deletion has no room in the log while a reader or a checkpoint keeps that from starting again.
    private func insisting(_ step: () async throws -> Void) async {
        var setbacks = 0
        while (try? await step()) == nil, setbacks < 10 {
            setbacks += 1
            try? await Task.sleep(for: .milliseconds(100))
        }
    }

    private func drop(uploads: DocumentQueries.Uploads) async throws {
        try await store.write { try $0.documents.expire(uploads) }
        try await sweepExpired()
    }

    private func drop(batch: Int64?) async throws {
        while try await store.write({ try $0.staging.discardSome(of: batch) }) {}
        while try await store.write({ try $0.room.shrink() }) {}
        store.writer.shrinkFiles()
    }
}
