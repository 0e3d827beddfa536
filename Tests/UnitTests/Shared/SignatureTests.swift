import CurfewCore
import CurfewCrypto
import Dispatch
import Testing

@Suite struct SignatureTests {
    /// OpenSSL's key is used again for the next signature, and must keep nothing of the last.
    @Test func aSignatureHoldsOnlyUnderItsOwnKey() throws {
        let signed = try (0..<4).map { _ in try P256Key() }.map { try (key: $0.publicKey, signature: $0.sign([1])) }
        DispatchQueue.concurrentPerform(iterations: signed.count) { number in
            let (own, signature) = signed[number]
            var offTheCurve = own
            offTheCurve[64] ^= 1
            for other in signed.map(\.key) + [offTheCurve, [4] + Bytes(repeating: 0, count: 64), []] {
                #expect(SignatureAlgorithm.p256.isValid(signature, of: [1], publicKey: own))
                #expect(SignatureAlgorithm.p256.isValid(signature, of: [1], publicKey: other) == (other == own))
                #expect(!SignatureAlgorithm.p256.isValid(signature, of: [2], publicKey: own))
            }
        }
    }
}
