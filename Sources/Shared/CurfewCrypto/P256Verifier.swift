import COpenSSL
import CurfewCore

/// Checks signatures of ECDSA with SHA-256. Setting up OpenSSL's key and its context costs a tenth of a check, so they are
/// kept, and given each sender's point in turn.
final class P256Verifier: @unchecked Sendable {
    /// Those that no thread is using.
    private static let idle = Guarded<[P256Verifier]>([])

    private let key: KeyHandle
    private let context: OpaquePointer

    private init?() {
        guard let curve = KeyHandle(curfew_generate_p256()), let key = KeyHandle(EVP_PKEY_new()),
            EVP_PKEY_copy_parameters(key.pointer, curve.pointer) == 1,
            let context = EVP_PKEY_CTX_new_from_pkey(nil, key.pointer, nil)
        else { return nil }
        (self.key, self.context) = (key, context)
    }

    deinit { EVP_PKEY_CTX_free(context) }

    /// The signature must have 64 bytes.
    static func isValid(_ signature: Bytes, of message: Bytes, publicKey point: Bytes) -> Bool {
        guard point.count == 65, point.first == 4, let verifier = idle.withLock({ $0.popLast() }) ?? P256Verifier()
        else { return false }
        defer { idle.withLock { $0.append(verifier) } }
        let (der, digest) = (der(signature), Hashing.sha256(message))
        // A point that is not on the curve is refused.
        let isValid =
            EVP_PKEY_set1_encoded_public_key(verifier.key.pointer, point, point.count) == 1
            && EVP_PKEY_verify_init(verifier.context) == 1
            && EVP_PKEY_verify(verifier.context, der, der.count, digest, digest.count) == 1
        if !isValid { ERR_clear_error() }
        return isValid
    }

    private static func der(_ raw: Bytes) -> Bytes {
        guard let signature = ECDSA_SIG_new() else { return [] }
        defer { ECDSA_SIG_free(signature) }
        ECDSA_SIG_set0(signature, BN_bin2bn(raw, 32, nil), BN_bin2bn(Bytes(raw.suffix(32)), 32, nil))
        return Bytes(unsafeUninitializedCapacity: 72) { buffer, count in
            var cursor = buffer.baseAddress
            count = Int(max(0, i2d_ECDSA_SIG(signature, &cursor)))
        }
    }
}
