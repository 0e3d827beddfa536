import COpenSSL
import CurfewCore
import CurfewSystem

/// AES-256-GCM with a random nonce. A sealed value is nonce, ciphertext, tag.
package enum AESGCM {
    private static let nonceSize = 12
    private static let tagSize = 16
    nonisolated(unsafe) private static let method = EVP_CIPHER_fetch(nil, "AES-256-GCM", nil)

    package static func seal(_ plaintext: borrowing SecretBytes, key: borrowing SecretBytes, context: Bytes) throws
        -> Bytes
    {
        let nonce = Random.bytes(nonceSize)
        var ciphertext = Bytes(repeating: 0, count: plaintext.count)
        var tag = Bytes(repeating: 0, count: tagSize)
        try withCipher(encrypting: true, key: key, nonce: nonce, context: context) { cipher in
            var size: Int32 = 0
            try plaintext.withBytes {
                try check(EVP_CipherUpdate(cipher, &ciphertext, &size, $0.start, Int32($0.count)) == 1)
            }
            try check(EVP_CipherFinal_ex(cipher, &tag, &size) == 1)
            try check(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, Int32(tagSize), &tag) == 1)
        }
        return nonce + ciphertext + tag
    }

    /// Nil means that the key, the context or the sealed value is not the one that was used.
    package static func open(_ sealed: Bytes, key: borrowing SecretBytes, context: Bytes) throws -> SecretBytes? {
        guard sealed.count >= nonceSize + tagSize else { return nil }
        let ciphertext = Bytes(sealed.dropFirst(nonceSize).dropLast(tagSize))
        var tag = Bytes(sealed.suffix(tagSize))
        var isAuthentic = false
        let plaintext = try SecretBytes(capacity: ciphertext.count) { out in
            try withCipher(encrypting: false, key: key, nonce: Bytes(sealed.prefix(nonceSize)), context: context) {
                var size: Int32 = 0
                try check(EVP_CipherUpdate($0, out.start, &size, ciphertext, Int32(ciphertext.count)) == 1)
                try check(EVP_CIPHER_CTX_ctrl($0, EVP_CTRL_AEAD_SET_TAG, Int32(tagSize), &tag) == 1)
                isAuthentic = EVP_CipherFinal_ex($0, &tag, &size) == 1
            }
            return ciphertext.count
        }
        guard isAuthentic else { return nil }
        return plaintext
    }

    private static func withCipher(
        encrypting: Bool, key: borrowing SecretBytes, nonce: Bytes, context: Bytes,
        body: (OpaquePointer) throws -> Void
    ) throws {
        guard let cipher = EVP_CIPHER_CTX_new() else { return try check(false) }
        defer { EVP_CIPHER_CTX_free(cipher) }
        try key.withBytes {
            try check(
                $0.count == 32 && EVP_CipherInit_ex2(cipher, method, $0.start, nonce, encrypting ? 1 : 0, nil) == 1)
        }
        var size: Int32 = 0
        try check(EVP_CipherUpdate(cipher, nil, &size, context, Int32(context.count)) == 1)
        try body(cipher)
    }
}
