import COpenSSL
import CSodium
import CurfewCore

/// Turns a failed library call into an error. Such calls fail only for lack of memory or a broken installation.
func check(_ succeeded: Bool, _ operation: StaticString = #function) throws {
    guard !succeeded else { return }
    ERR_clear_error()
    throw Failure(
        .failed, "Cryptography failed in \(operation).", hint: "Check the memory and the installed libraries.")
}

extension UnsafeRawBufferPointer {
    var start: UnsafePointer<UInt8>? { baseAddress?.assumingMemoryBound(to: UInt8.self) }
}

extension UnsafeMutableRawBufferPointer {
    var start: UnsafeMutablePointer<UInt8>? { baseAddress?.assumingMemoryBound(to: UInt8.self) }
}

/// From the kernel, by way of libsodium.
package enum Random {
    private static let isReady = sodium_init() >= 0

    package static func bytes(_ count: Int) -> Bytes {
        var bytes = Bytes(repeating: 0, count: count)
        bytes.withUnsafeMutableBytes(fill)
        return bytes
    }

    /// 128 random bits as text, for nonces and ids.
    package static func token() -> String { bytes(16).base64URL }

    package static func key() -> SecretBytes {
        SecretBytes(capacity: 32) {
            fill($0)
            return 32
        }
    }

    private static func fill(_ buffer: UnsafeMutableRawBufferPointer) {
        guard isReady else { fatalError("the system has no source of randomness") }
        if let start = buffer.baseAddress { randombytes_buf(start, buffer.count) }
    }
}

package enum Hashing {
    // Fetched once: a lookup by name at each use takes a lock and costs more than a short hash.
    nonisolated(unsafe) static let sha256Method = EVP_MD_fetch(nil, "SHA256", nil)

    package static func sha256(_ bytes: Bytes) -> Bytes { bytes.withUnsafeBytes(sha256(buffer:)) }

    package static func sha256(slice: ArraySlice<UInt8>) -> Bytes { slice.withUnsafeBytes(sha256(buffer:)) }

    package static func sha256(buffer: UnsafeRawBufferPointer) -> Bytes {
        var digest = Bytes(repeating: 0, count: 32)
        guard EVP_Digest(buffer.baseAddress, buffer.count, &digest, nil, sha256Method, nil) == 1 else {
            fatalError("OpenSSL has no SHA-256")
        }
        return digest
    }

    package static func hmac(_ message: Bytes, key: borrowing SecretBytes) throws -> Bytes {
        try message.withUnsafeBytes { try HMAC.sha256.tag($0, key: key).revealed() }
    }

    package static func hmac(secret: borrowing SecretBytes, key: borrowing SecretBytes) throws -> SecretBytes {
        try secret.withBytes { try HMAC.sha256.tag($0, key: key) }
    }

    /// A 256-bit key by HKDF-SHA-256 without a salt.
    package static func hkdf(_ secret: borrowing SecretBytes, info: Bytes) throws -> SecretBytes {
        let context = EVP_PKEY_CTX_new_from_name(nil, "HKDF", nil)
        defer { EVP_PKEY_CTX_free(context) }
        try check(EVP_PKEY_derive_init(context) == 1 && EVP_PKEY_CTX_set_hkdf_md(context, sha256Method) == 1)
        try secret.withBytes { try check(EVP_PKEY_CTX_set1_hkdf_key(context, $0.start, Int32($0.count)) == 1) }
        try check(EVP_PKEY_CTX_add1_hkdf_info(context, info, Int32(info.count)) == 1)
        return try derive(context)
    }

    static func derive(_ context: OpaquePointer?, size: Int = 32) throws -> SecretBytes {
        try SecretBytes(capacity: size) {
            var size = size
            try check(EVP_PKEY_derive(context, $0.start, &size) == 1)
            return size
        }
    }

    /// Compares in constant time.
    package static func areEqual(_ first: Bytes, _ second: Bytes) -> Bool {
        first.count == second.count && CRYPTO_memcmp(first, second, first.count) == 0
    }
}
