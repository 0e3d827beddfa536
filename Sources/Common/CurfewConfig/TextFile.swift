import CurfewCore

/// Decodes text as editors save it: UTF-8 or UTF-16, with or without a byte-order mark, or Windows-1252.
enum TextFile {
    private static let windows1252 = Array(
        "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8D}Ž\u{8F}\u{90}‘’“”•–—˜™š›œ\u{9D}žŸ".unicodeScalars)

    static func decode(_ bytes: Bytes) -> String {
        var scalars = Array(characters(bytes).unicodeScalars.drop { $0 == "\u{FEFF}" })
        // DOS tools end a file with Ctrl-Z.
        if scalars.last == "\u{1A}" { scalars.removeLast() }
        // Text pasted from a web page has no-break spaces where spaces were meant.
        return String(String.UnicodeScalarView(scalars.map { $0 == "\u{A0}" ? " " : $0 }))
    }

    private static func characters(_ bytes: Bytes) -> String {
        let start = Bytes(bytes.prefix(2))
        let isBigEndian = start == [0xFE, 0xFF] || start.first == 0
        if start.count == 2, isBigEndian || start == [0xFF, 0xFE] || start[1] == 0 {
            let (high, low) = isBigEndian ? (0, 1) : (1, 0)
            let units = stride(from: 0, to: bytes.count - 1, by: 2).map {
                UInt16(bytes[$0 + high]) << 8 | UInt16(bytes[$0 + low])
            }
            return String(decoding: units, as: UTF16.self)
        }
        if let text = String(validating: bytes, as: UTF8.self) { return text }
        let scalars = bytes.map { (0x80..<0xA0).contains($0) ? windows1252[Int($0) - 0x80] : Unicode.Scalar($0) }
        return String(String.UnicodeScalarView(scalars))
    }
}
