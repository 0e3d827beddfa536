import COpenSSL
import CurfewCore

/// RFC 6238 with the settings that every authenticator app has: SHA-1, six digits, 30 seconds.
package enum TOTP {
    package static let secretSize = 20

    package static func makeSecret() -> SecretBytes { Random.key().slice(0..<secretSize) }

    package static func step(at seconds: Int64) -> Int64 { seconds / 30 }

    package static func code(secret: borrowing SecretBytes, step: Int64) throws -> String {
        var counter = Packer()
        counter.add(number: step)
        let digest = try counter.bytes.withUnsafeBytes {
            try HMAC.sha1.tag($0, key: secret).revealed()
        }
        let number = digest.dropFirst(Int(digest[19] & 15)).prefix(4).reduce(0) { $0 << 8 | Int($1) } & 0x7FFF_FFFF
        return String(String(1_000_000 + number % 1_000_000).dropFirst())
    }

    /// The step at which `code` is right, if that is within one of now and later than the last one used.
    package static func step(matching code: Bytes, secret: borrowing SecretBytes, at seconds: Int64, after used: Int64)
        throws -> Int64?
    {
        let now = step(at: seconds)
        var match: Int64?
        for step in now - 1...now + 1
        where Hashing.areEqual(Bytes(try Self.code(secret: secret, step: step).utf8), code) && step > used {
            match = step
        }
        return match
    }

    /// A label's one colon follows the issuer. Apps split it at another too, even one that is percent-encoded.
    package static func uri(secret: borrowing SecretBytes, account: String) -> String {
        let name = account.percentEncoded.replacing("%3A", with: "_")
        return "otpauth://totp/Curfew:\(name)?secret=\(base32(secret.revealed()))&issuer=Curfew"
    }

    /// Neither Foundation nor a library that is linked here has it. A secret is whole groups of five bytes.
    private static func base32(_ bytes: Bytes) -> String {
        let digits = Array("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")
        let bits = bytes.flatMap { byte in (0..<8).reversed().map { Int(byte) >> $0 & 1 } }
        return String(
            stride(from: 0, to: bits.count - 4, by: 5).map { digits[bits[$0..<$0 + 5].reduce(0) { $0 << 1 | $1 }] })
    }
}
