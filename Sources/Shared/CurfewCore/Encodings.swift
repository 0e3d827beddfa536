import FoundationEssentials

package typealias Bytes = [UInt8]

extension [UInt8] {
    /// FoundationEssentials has no `String(format:)`.
    package var hex: String { map { String(Int($0) + 256, radix: 16).dropFirst() }.joined() }
    package var base64: String { Data(self).base64EncodedString() }

    package var base64URL: String { String(decoding: base64URLDigits, as: UTF8.self) }

    package var base64URLDigits: Bytes {
        var digits = Bytes(Data(self).base64EncodedData())
        digits.removeLast(digits.count - (4 * count + 2) / 3)
        digits.changeAlphabet()
        return digits
    }

    /// Accepts only the canonical form, so that a value has one spelling.
    package init?(base64URL text: ArraySlice<UInt8>) {
        var padded = Bytes()
        padded.reserveCapacity(text.count + 3)
        padded += text
        padded += repeatElement(UInt8(ascii: "="), count: -text.count & 3)
        padded.changeAlphabet()
        guard let data = Data(base64Encoded: Data(padded)), (4 * data.count + 2) / 3 == text.count,
            data.count % 3 == 0 || text.last.map(Self.lastDigits[data.count % 3 - 1].contains) == true
        else { return nil }
        self.init(data)
    }

    /// Those whose spare bits are zero, after one byte of a group of three and after two.
    private static let lastDigits = ["AQgw", "AEIMQUYcgkosw048"].map { Bytes($0.utf8) }

    package init?(base64URL text: some Collection<UInt8>) { self.init(base64URL: ArraySlice(text)) }

    /// A SHA-256 hash as it is typed in a configuration file.
    package init(sha256 text: String, of kind: String) throws(Failure) {
        guard let hash = Bytes(base64URL: text.utf8), hash.count == 32 else {
            throw .invalid("The \(kind) is not 43 characters of base64url.", hint: "Copy all of it again.")
        }
        self = hash
    }

    /// Turns Base64 into base64url, and back.
    private mutating func changeAlphabet() {
        func swapping(_ one: Unicode.Scalar, _ two: Unicode.Scalar, in digit: UInt8) -> UInt8 {
            digit == UInt8(ascii: one) ? UInt8(ascii: two) : digit == UInt8(ascii: two) ? UInt8(ascii: one) : digit
        }
        withUnsafeMutableBufferPointer { digits in
            for index in digits.indices {
                digits[index] = swapping("/", "_", in: swapping("+", "-", in: digits[index]))
            }
        }
    }
}

/// Bytes that travel in JSON as base64url.
package struct Blob: Codable, Hashable, Sendable {
    package var bytes: Bytes

    package init(_ bytes: Bytes) { self.bytes = bytes }

    package init(from decoder: any Decoder) throws {
        guard let bytes = Bytes(base64URL: try String(from: decoder).utf8) else {
            throw DecodingError.dataCorrupted(.init(codingPath: decoder.codingPath, debugDescription: "not base64url"))
        }
        self.bytes = bytes
    }

    package func encode(to encoder: any Encoder) throws { try bytes.base64URL.encode(to: encoder) }
}
