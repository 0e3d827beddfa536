import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewVault

/// Gives a server that has lost history what only this device may still have. Each part is done once for an era.
struct GivingBack {
    private let store: EnrolmentStore
    private let era: Int64

    /// `position` is the server's, from a verified reply.
    init(from store: EnrolmentStore, to position: String?) {
        self.store = store
        era = Position(signed: position)?.era ?? 0
    }

    var owesRecords: Bool { store.file.recordsEra ?? 0 < era }

    func keys() throws {
        let file = store.file
        guard file.keysEra ?? 0 < era else { return }
        if !file.namedKeys.isEmpty {
            let request = KeyReturn(nonce: Random.token(), keys: file.namedKeys)
            _ = try store.link.send(DeviceRoutes.returnKeys, request, from: store.sender)
        }
        try store.update { $0.keysEra = era }
    }

    /// This comes before a sync, which would remove whatever the server lacks. A locked device cannot tell which
    /// collection is the user's own, so the server picks it from one name of each.
    func records(in cache: CacheUpdate, on device: Device, permit: @escaping () -> String) throws {
        guard owesRecords else { return }
        var samples = try cache.samples()[...]
        while !samples.isEmpty {
            for own in try wanted(among: Array(samples.prefix(Limits.objectsInPage)), permit) {
                try send(collection: own.collection, from: cache, permit)
            }
            samples = samples.dropFirst(Limits.objectsInPage)
        }
        // They were made over the cache's records, so they follow those.
        try device.outbox.applied.sendAgain(of: store.id)
        try store.update { $0.recordsEra = era }
        device.deliveries.request()
    }

    private func send(collection: String, from cache: CacheUpdate, _ permit: @escaping () -> String) throws {
        var after = ""
        while case let page = try cache.page(of: collection, after: after), let last = page.last {
            for document in try wanted(among: page, permit) { try send(document: document, from: cache, permit) }
            after = last.record.id
        }
    }

    private func send(document: CacheUpdate.Held, from cache: CacheUpdate, _ permit: @escaping () -> String) throws {
        var next = try cache.piece(0, of: document, upload: nil)
        while let piece = next, let upload = try send([document], piece: piece, permit).upload {
            next = try cache.piece(piece.number + 1, of: document, upload: upload)
        }
    }

    private func wanted(among offered: [CacheUpdate.Held], _ permit: @escaping () -> String) throws -> [CacheUpdate
        .Held]
    {
        let ids = Set(try send(offered, piece: nil, permit).wanted)
        return offered.filter { ids.contains($0.record.id) }
    }

    private func send(_ held: [CacheUpdate.Held], piece: RecordReturn.Piece?, _ permit: @escaping () -> String) throws
        -> ReturnTaken
    {
        let request = RecordReturn(
            nonce: Random.token(), permit: permit(), era: store.file.recordsEra ?? 0,
            records: held.map(\.record), piece: piece)
        return try store.link.send(
            DeviceRoutes.returnRecords, request, from: store.sender, on: .sync, permit: permit)
    }
}
