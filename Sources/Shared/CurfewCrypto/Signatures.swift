// CurfewCrypto wraps OpenSSL, libsodium, libargon2 and libunistring, a file for each primitive. It invents nothing.
// CurfewEnvelope and CurfewProtocol say what is sealed and signed.
import COpenSSL
import CSodium
import CurfewCore

/// A signature scheme, under its JOSE name. Public keys and signatures are raw, as JOSE has them.
package enum SignatureAlgorithm: String, Sendable {
    case ed25519 = "EdDSA"
    case p256 = "ES256"

    package func isValid(_ signature: Bytes, of message: Bytes, publicKey: Bytes) -> Bool {
        guard signature.count == 64 else { return false }
        switch self {
        case .ed25519:
            let key = KeyHandle(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nil, publicKey, publicKey.count))
            return key?.verify(signature, of: message) ?? false
        case .p256:
            return P256Verifier.isValid(signature, of: message, publicKey: publicKey)
        }
    }
}

package protocol Signer: Sendable {
    var algorithm: SignatureAlgorithm { get }
    var publicKey: Bytes { get }
    func sign(_ message: Bytes) throws -> Bytes
}

/// Signs with libsodium, which is more than twice as fast at it as OpenSSL and leaves the key in our locked memory.
package final class Ed25519Key: Signer {
    private let secret: SecretBytes
    package let publicKey: Bytes
    package var algorithm: SignatureAlgorithm { .ed25519 }

    package init(seed: borrowing SecretBytes) throws {
        var point = Bytes(repeating: 0, count: 32)
        secret = try SecretBytes(capacity: 64) { pair in
            try seed.withBytes { seed in
                guard seed.count == 32, let from = seed.start, let into = pair.start else { return try check(false) }
                try check(sodium_init() >= 0 && crypto_sign_ed25519_seed_keypair(&point, into, from) == 0)
            }
            return 64
        }
        publicKey = point
    }

    package func sign(_ message: Bytes) throws -> Bytes {
        var signature = Bytes(repeating: 0, count: 64)
        let status = secret.withBytes { key in
            key.start.map { crypto_sign_ed25519_detached(&signature, nil, message, UInt64(message.count), $0) }
        }
        try check(status == 0)
        return signature
    }
}

package struct P256Key: Signer {
    let handle: KeyHandle
    package let publicKey: Bytes
    package var algorithm: SignatureAlgorithm { .p256 }

    package init() throws { try self.init(.require(curfew_generate_p256())) }

    package init(exported: borrowing SecretBytes) throws {
        let pointer = exported.withBytes {
            var cursor = $0.start
            return d2i_PrivateKey(EVP_PKEY_EC, nil, &cursor, $0.count)
        }
        try self.init(.require(pointer))
    }

    private init(_ handle: KeyHandle) throws {
        self.handle = handle
        publicKey = try handle.publicBytes()
    }

    /// The private key in SEC 1 DER.
    package func exported() throws -> SecretBytes {
        try SecretBytes(capacity: Int(max(0, i2d_PrivateKey(handle.pointer, nil)))) {
            var cursor = $0.start
            try check(i2d_PrivateKey(handle.pointer, &cursor) == $0.count)
            return $0.count
        }
    }

    package func sign(_ message: Bytes) throws -> Bytes {
        let der = try handle.sign(message, hash: Hashing.sha256Method)
        let signature = der.withUnsafeBytes {
            var cursor = $0.start
            return d2i_ECDSA_SIG(nil, &cursor, $0.count)
        }
        defer { ECDSA_SIG_free(signature) }
        var r = Bytes(repeating: 0, count: 32)
        var s = Bytes(repeating: 0, count: 32)
        try check(signature != nil)
        try check(BN_bn2binpad(ECDSA_SIG_get0_r(signature), &r, 32) == 32)
        try check(BN_bn2binpad(ECDSA_SIG_get0_s(signature), &s, 32) == 32)
        return r + s
    }
}
