import CurfewCore
import CurfewCrypto
import CurfewSystem

/// Associated data. It names the format, the algorithm, the purpose and whatever else a ciphertext is bound to,
/// each with its length, so that no two contexts have the same bytes.
package struct Context: Sendable {
    private var packer = Packer()

    package init(purpose: String) {
        self = adding("format", 1).adding("algorithm", "A256GCM").adding("purpose", purpose)
    }

    package var bytes: Bytes { packer.bytes }

    package func adding(_ label: String, bytes: Bytes) -> Context {
        var copy = self
        copy.packer.add(sized: label.utf8)
        copy.packer.add(sized: bytes)
        return copy
    }

    package func adding(_ label: String, _ text: String) -> Context { adding(label, bytes: Bytes(text.utf8)) }
    package func adding(_ label: String, _ number: some BinaryInteger) -> Context { adding(label, String(number)) }

    /// A key for this context alone: HMAC-SHA-256 as the PRF, under a key that is already uniform.
    package func derive(from key: borrowing SecretBytes) throws -> SecretBytes {
        try Hashing.hmac(secret: SecretBytes(copying: [0] + bytes), key: key)
    }

    /// A value that identifies this context to whoever has the key. It never equals a derived key.
    package func tag(under key: borrowing SecretBytes) throws -> Bytes { try Hashing.hmac([1] + bytes, key: key) }

    /// The format's version, then AES-256-GCM under the key derived for this context.
    package func seal(_ plaintext: borrowing SecretBytes, under key: borrowing SecretBytes) throws -> Bytes {
        try [1] + AESGCM.seal(plaintext, key: derive(from: key), context: bytes)
    }

    package func seal(bytes plaintext: some Collection<UInt8>, under key: borrowing SecretBytes) throws -> Bytes {
        try seal(SecretBytes(copying: plaintext), under: key)
    }

    /// Throws `mismatch` unless the value was sealed in this context under this key.
    package func open(_ sealed: Bytes, under key: borrowing SecretBytes, or mismatch: @autoclosure () -> Failure) throws
        -> SecretBytes
    {
        guard let plaintext = try openIfAuthentic(sealed, under: key) else { throw mismatch() }
        return plaintext
    }

    package func openIfAuthentic(_ sealed: Bytes, under key: borrowing SecretBytes) throws -> SecretBytes? {
        guard sealed.first == 1 else { return nil }
        return try AESGCM.open(Bytes(sealed.dropFirst()), key: derive(from: key), context: bytes)
    }
}
