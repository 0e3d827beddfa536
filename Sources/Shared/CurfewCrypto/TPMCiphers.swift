import COpenSSL
import CurfewCore

/// The kinds of endorsement key that makers certify, in the order in which a device offers them. Each has the algorithms
/// that the TPM specification prescribes for a credential.
package enum EndorsementKind: String, CaseIterable, Codable, Sendable {
    case rsa2048, p256, p384

    package var name: String { self == .rsa2048 ? "RSA 2048" : self == .p256 ? "P-256" : "P-384" }
    /// Of a digest, and of a coordinate.
    package var hashSize: Int { self == .p384 ? 48 : 32 }
    package var cipherKeySize: Int { self == .p384 ? 32 : 16 }
    fileprivate var hashName: String { self == .p384 ? "SHA384" : "SHA256" }

    /// KDFa, which is SP 800-108 in counter mode with HMAC.
    package func derive(from seed: borrowing SecretBytes, label: String, context: Bytes, size: Int) throws
        -> SecretBytes
    {
        try SecretBytes(capacity: size) { out in
            try seed.withBytes {
                try check(
                    curfew_kbkdf(hashName, $0.start, $0.count, label, context, context.count, out.start, size) == 1)
            }
            return size
        }
    }

    package func hmac(_ message: Bytes, key: borrowing SecretBytes) throws -> Bytes {
        try message.withUnsafeBytes { try (self == .p384 ? HMAC.sha384 : .sha256).tag($0, key: key).revealed() }
    }

    /// AES-CFB with an IV of zeros, so each key may be used once.
    package func encrypt(_ plaintext: Bytes, key: borrowing SecretBytes) throws -> Bytes {
        let cipher = EVP_CIPHER_CTX_new()
        defer { EVP_CIPHER_CTX_free(cipher) }
        var out = plaintext
        var size = Int32(0)
        try key.withBytes {
            let iv = Bytes(repeating: 0, count: 16)
            let method = self == .p384 ? EVP_aes_256_cfb128() : EVP_aes_128_cfb128()
            try check($0.count == cipherKeySize && EVP_EncryptInit_ex2(cipher, method, $0.start, iv, nil) == 1)
        }
        try check(EVP_EncryptUpdate(cipher, &out, &size, plaintext, Int32(plaintext.count)) == 1)
        return out
    }
}

extension Certificate {
    /// Nil for a key of any other kind.
    package var endorsementKind: EndorsementKind? {
        defer { ERR_clear_error() }
        guard let key = X509_get0_pubkey(pointer) else { return nil }
        if EVP_PKEY_is_a(key, "RSA") == 1 { return EVP_PKEY_get_bits(key) == 2048 ? .rsa2048 : nil }
        var curve = [CChar](repeating: 0, count: 64)
        guard EVP_PKEY_get_group_name(key, &curve, curve.count, nil) == 1 else { return nil }
        return [NID_X9_62_prime256v1: .p256, NID_secp384r1: .p384][OBJ_txt2nid(curve)]
    }

    /// A seed that only this certificate's chip can find, by RSA-OAEP, and what it needs for that.
    package func encryptSeed(label: Bytes) throws -> (seed: HeldSecret, encrypted: Bytes) {
        let seed = HeldSecret(Random.key())
        var out = Bytes(repeating: 0, count: 256)
        var size = 256
        try seed.bytes.withBytes {
            try check(curfew_oaep(X509_get0_pubkey(pointer), label, label.count, $0.start, $0.count, &out, &size) == 1)
        }
        return (seed, out)
    }

    /// The same by ECDH and KDFe, which is the one-step KDF of SP 800-56C. The chip needs the one-time point.
    package func agreeOnSeed(label: Bytes, as kind: EndorsementKind) throws -> (seed: HeldSecret, point: [Bytes]) {
        let theirs = X509_get0_pubkey(pointer)
        let maker = EVP_PKEY_CTX_new(theirs, nil)
        defer { EVP_PKEY_CTX_free(maker) }
        var made: OpaquePointer?
        try check(EVP_PKEY_keygen_init(maker) == 1 && EVP_PKEY_keygen(maker, &made) == 1)
        let ours = try KeyHandle.require(made)
        let exchange = EVP_PKEY_CTX_new(ours.pointer, nil)
        defer { EVP_PKEY_CTX_free(exchange) }
        try check(EVP_PKEY_derive_init(exchange) == 1 && EVP_PKEY_derive_set_peer(exchange, theirs) == 1)
        let shared = try Hashing.derive(exchange, size: kind.hashSize)
        let point = try ["qx", "qy"].map { try Self.coordinate($0, of: ours.pointer, size: kind.hashSize) }
        let info = try label + point[0] + Self.coordinate("qx", of: theirs, size: kind.hashSize)
        let seed = try SecretBytes(capacity: kind.hashSize) { out in
            try shared.withBytes {
                try check(curfew_sskdf(kind.hashName, $0.start, $0.count, info, info.count, out.start, out.count) == 1)
            }
            return kind.hashSize
        }
        return (HeldSecret(seed), point)
    }

    private static func coordinate(_ name: String, of key: OpaquePointer?, size: Int) throws -> Bytes {
        var number: OpaquePointer?
        defer { BN_free(number) }
        var bytes = Bytes(repeating: 0, count: size)
        try check(EVP_PKEY_get_bn_param(key, name, &number) == 1 && BN_bn2binpad(number, &bytes, Int32(size)) == size)
        return bytes
    }
}
