import COpenSSL
import CurfewCore

/// HMAC with one digest. Each use starts from a copy of one state, as OpenSSL's one-shot call looks the algorithm up by
/// name under a lock, which costs more than a short hash. The copy is wiped afterwards.
final class HMAC: @unchecked Sendable {
    static let sha1 = HMAC(digest: "SHA1")
    static let sha256 = HMAC(digest: "SHA256")
    static let sha384 = HMAC(digest: "SHA384")

    private let start: OpaquePointer?

    private init(digest: String) { start = curfew_new_hmac(digest) }

    func tag(_ message: UnsafeRawBufferPointer, key: borrowing SecretBytes) throws -> SecretBytes {
        let state = start.flatMap(EVP_MAC_CTX_dup)
        defer { EVP_MAC_CTX_free(state) }
        try key.withBytes { try check(state != nil && EVP_MAC_init(state, $0.start, $0.count, nil) == 1) }
        try check(EVP_MAC_update(state, message.start, message.count) == 1)
        return try SecretBytes(capacity: Int(EVP_MAX_MD_SIZE)) { out in
            var size = 0
            try check(EVP_MAC_final(state, out.start, &size, out.count) == 1)
            return size
        }
    }
}
