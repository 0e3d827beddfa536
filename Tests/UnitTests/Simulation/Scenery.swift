import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewSystem

/// The policies and keys that all histories share, as they are slow to make.
struct Scenery {
    static let enrolment = "e"
    static let exception = "voyage"
    static let keySets = 6
    private static let defaults = [
        "max_offline=1h",
        "max_offline=10m idle_lock=2m clock_tolerance=30s password_attempts=3 erase_after=11m",
        "max_offline=3d max_signin_age=4d password_attempts=5",
        "max_offline=online_only",
        "max_offline=unlimited max_signin_age=off idle_lock=off",
        "max_offline=1h erase_after=90m",
        "max_offline=2h on_clock_rollback=count_uptime max_offline_boots=2",
        "max_offline=1h max_offline_boots=1 max_signin_age=90m idle_lock=off",
        "max_offline=1h allowed_networks=10.0.0.0/8 idle_lock=off",
    ]

    let books: [Policies]
    let office: IPAddress
    let elsewhere: IPAddress
    let deviceKey: P256Key
    let stranger: Ed25519Key
    /// Key sets are numbered from 1, and these are indexed from 0.
    private(set) var chain: [KeyLink] = []
    private(set) var leaseKeys: [Ed25519Key] = []
    let firstTrust: Trust

    init() throws {
        books = try Self.defaults.map { words in
            var policies = try book(words + " minimum_protection=software")
            try policies.set(
                Self.exception, settings("max_offline=16d max_signin_age=30d erase_after=off"), replacing: true)
            return try Policies(policies)
        }
        guard let inside = IPAddress("10.0.0.1"), let outside = IPAddress("192.0.2.1") else {
            throw BrokenPromise(promise: "Addresses parse.")
        }
        (office, elsewhere, deviceKey, stranger) = (inside, outside, try P256Key(), try newKey())
        var root = try newKey()
        for number in 1...Self.keySets {
            let (leaseKey, previous) = (try newKey(), number % 3 == 0 ? root : nil)
            if previous != nil { root = try newKey() }
            chain.append(try Self.link(number, root: root, after: previous, naming: leaseKey))
            leaseKeys.append(leaseKey)
        }
        firstTrust = try Trust(
            fingerprint: ServerKey.fingerprint(of: chain[0].root.bytes), atLeast: 1, chain: [chain[0]])
    }

    static func link(_ number: Int, root: Ed25519Key, after previous: Ed25519Key?, naming key: Ed25519Key) throws
        -> KeyLink
    {
        let set = KeySet(
            number: Int64(number), root: ServerKey(root.publicKey), keys: [ServerKey(key.publicKey)],
            urls: ["https://curfew.example"], pins: [])
        return try KeyLink(set, root: root, previousRoot: previous)
    }
}
