import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewStore
import CurfewSystem

/// The key-set chain and the lease key: what the server signs with and is known by.
struct Identity: Sendable {
    let chain: [KeyLink]
    let current: KeySet
    private let url: ServerURL
    private let leaseKey: Ed25519Key
    private let leaseKeyId: String

    /// Publishes a new key set if the lease key, the URL or the pin is not what the last one says.
    /// Only then is the root key read.
    init(folder: ServerFolder, store: Store, url: ServerURL, pin: Bytes?) async throws {
        self.url = url
        leaseKey = try Ed25519Key(seed: folder.read(.lease))
        let (key, pins) = (ServerKey(leaseKey.publicKey), pin.map { [Blob($0)] } ?? [])
        leaseKeyId = key.kid
        let known = try store.read { try $0.keyChain() }
        let last = try known.last?.selfSigned()
        if let last, last.keys.contains(key), last.urls == [url.text], last.pins == pins {
            (chain, current) = (known, last)
            return
        }
        let root = try Ed25519Key(seed: folder.read(.root))
        guard last == nil || last?.root.x.bytes == root.publicKey else {
            throw Failure(.corrupt, "\(folder.file(of: .root)) is not this server's root key.", hint: "Restore it.")
        }
        current = KeySet(
            number: (last?.number ?? 0) + 1, root: ServerKey(root.publicKey), keys: [key], urls: [url.text], pins: pins)
        let link = try KeyLink(current, root: root)
        try await store.write { try $0.append(link) }
        chain = known + [link]
        if last != nil { log("The address or a key has changed. Devices learn of it from key set \(link.number).") }
    }

    var fingerprint: Bytes { ServerKey.fingerprint(of: current.root.x.bytes) }

    func invite(code: Bytes) -> Invite {
        Invite(url: url, fingerprint: fingerprint, keySet: current.number, pin: current.pins.first?.bytes, code: code)
    }

    /// Signs a message for a device that has the key sets up to `known`.
    func reply(_ message: some Message, known: Int64, objects: [Blob]? = nil) throws -> SignedReply {
        SignedReply(
            message: try JWS.sign(message, with: leaseKey, keyId: leaseKeyId),
            keySets: known < current.number ? chain.filter { $0.number > known } : nil, objects: objects)
    }

    /// A verdict that this server signed at any time.
    func ownVerdict(_ compact: String) -> Verified<Verdict>? {
        guard let message = try? JWS(compact) else { return nil }
        let keys = chain.reversed().lazy.compactMap { try? $0.selfSigned() }.flatMap(\.keys)
        return keys.first { $0.kid == message.keyId }.flatMap {
            try? message.verify(Verdict.self, .ed25519, key: $0.x.bytes)
        }
    }
}
