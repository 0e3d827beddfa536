import CurfewCore
import CurfewGate
import CurfewProtocol

/// Values that several targets make their seeds from.
enum Samples {
    static let start = ClockReading(boot: "first", boottime: 100_000, wall: 1_800_000_000_000)
    static let event = DeviceEvent(number: 7, time: 1_800_000_000, type: .read, note: "record")
    static let grant = SignInGrant(
        nonce: "n", enrolment: "e", user: "amara", vaultKey: Blob([1]), passwordEpoch: 1, token: "t", witness: Blob([2])
    )

    static var checkIn: CheckIn {
        var request = CheckIn(enrolment: "e", nonce: "n", counter: 3, leaseId: "l", lease: nil, passwordEpoch: 1)
        request.events = EventBatch([event], through: 7)
        return request
    }

    static var lease: Verdict {
        var terms = Terms()
        (terms.eraseAfterSeconds, terms.maxOfflineBoots, terms.warnBeforeSeconds) = (900_000, 5, 60)
        let lease = Lease(
            id: "l", parent: "k", durationSeconds: 3600, signinSecondsLeft: 7200, policy: "default", policyVersion: 1,
            terms: terms)
        return Verdict(.lease, enrolment: "e", nonce: "n", time: 1_800_000_000, counter: 1, lease: lease, stamp: "s")
    }

    static func keySet(_ number: Int64) throws -> KeySet {
        let key = ServerKey(try Keys.server.get().publicKey)
        return KeySet(number: number, root: key, keys: [key], urls: ["https://a.example"], pins: [Blob([1, 2])])
    }

    static func firstLink() throws -> KeyLink { try KeyLink(keySet(1), root: Keys.server.get()) }

    static func trust() throws -> Trust {
        try Trust(fingerprint: ServerKey.fingerprint(of: Keys.server.get().publicKey), atLeast: 1, chain: [firstLink()])
    }

    /// A gate that holds `lease`, has one failed attempt, and waits for another verdict with the same nonce.
    static func gate() throws -> Gate {
        let signedIn = Gate.Event.signedIn(try Keys.verified(Verdict.self, from: Keys.payload(of: lease)))
        return [.requested(nonce: "n"), signedIn, .attemptBegan(.password), .attemptFailed, .requested(nonce: "n")]
            .reduce(Gate(state: GateState(enrolment: "e", at: start), at: start)) { $0.handle($1, at: start).gate }
    }
}
