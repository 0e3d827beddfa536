import COpenSSL
import CurfewCore

/// The owner of an `EVP_PKEY`. OpenSSL lets threads share one that is no longer changed.
final class KeyHandle: @unchecked Sendable {
    let pointer: OpaquePointer

    init?(_ pointer: OpaquePointer?) {
        guard let pointer else {
            ERR_clear_error()
            return nil
        }
        self.pointer = pointer
    }

    deinit { EVP_PKEY_free(pointer) }

    static func require(_ pointer: OpaquePointer?) throws -> KeyHandle {
        guard let handle = KeyHandle(pointer) else {
            throw Failure(.corrupt, "A key is malformed.", hint: "Restore the file that holds it.")
        }
        return handle
    }

    /// The raw public key: 32 bytes on Curve25519, an uncompressed point on P-256.
    func publicBytes() throws -> Bytes {
        var bytes = Bytes(repeating: 0, count: 65)
        var size = 0
        try check(EVP_PKEY_get_octet_string_param(pointer, "pub", &bytes, bytes.count, &size) == 1)
        return Bytes(bytes.prefix(size))
    }

    func sign(_ message: Bytes, hash: OpaquePointer?) throws -> Bytes {
        let context = EVP_MD_CTX_new()
        defer { EVP_MD_CTX_free(context) }
        var signature = Bytes(repeating: 0, count: 80)
        var size = 80
        try check(context != nil && EVP_DigestSignInit(context, nil, hash, nil, pointer) == 1)
        try check(EVP_DigestSign(context, &signature, &size, message, message.count) == 1)
        return Bytes(signature.prefix(size))
    }

    /// For Ed25519, which hashes the message itself.
    func verify(_ signature: Bytes, of message: Bytes) -> Bool {
        guard let context = EVP_MD_CTX_new() else { return false }
        defer { EVP_MD_CTX_free(context) }
        let isValid =
            EVP_DigestVerifyInit(context, nil, nil, nil, pointer) == 1
            && EVP_DigestVerify(context, signature, signature.count, message, message.count) == 1
        if !isValid { ERR_clear_error() }
        return isValid
    }
}
