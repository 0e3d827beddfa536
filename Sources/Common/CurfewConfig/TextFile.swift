import CurfewCore
import CurfewSystem

/// Decodes text as programs save it: UTF-8 or UTF-16, with or without a byte-order mark, or Windows-1252.
enum TextFile {
    private static let windows1252 = Array(
        "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8D}Ž\u{8F}\u{90}‘’“”•–—˜™š›œ\u{9D}žŸ".unicodeScalars)
    private static let mark: Bytes = [0xEF, 0xBB, 0xBF]

    /// The file in UTF-8. Nothing in it is replaced: what cannot be read is an error.
    static func read(_ path: String, limit: Int) throws(Failure) -> (text: Bytes, isWindows: Bool) {
        let raw = try Files.readInput(path, limit: limit)
        func refusal(_ cause: String, line: Int?) -> Failure {
            Failure.invalid(cause, hint: "Save it again as text in UTF-8, such as \"CSV UTF-8\".").located(
                in: path, line: line)
        }
        guard !raw.starts(with: [0x50, 0x4B, 3, 4]), !raw.starts(with: [0xD0, 0xCF, 0x11, 0xE0]) else {
            throw refusal("This is a workbook or an archive, not text.", line: 1)
        }
        let wide = utf16(raw)
        let (decoded, isWhole) = wide ?? eightBit(raw)
        var text = decoded[...]
        while text.starts(with: mark) { text.removeFirst(mark.count) }
        if let fault = text.firstIndex(of: 0) ?? (isWhole ? nil : text.endIndex) {
            let cause = isWhole ? "This is not text: it has a zero byte." : "The encoding changes or breaks off here."
            throw refusal(cause, line: text[..<fault].count { $0 == 10 } + 1)
        }
        // DOS tools end a file with Ctrl-Z.
        return (Bytes(text.dropLast(text.last == 0x1A ? 1 : 0)), wide == nil && decoded.count != raw.count)
    }

    private static func utf16(_ bytes: Bytes) -> (Bytes, isWhole: Bool)? {
        let start = Bytes(bytes.prefix(2))
        let isBigEndian = start == [0xFE, 0xFF] || start.first == 0
        guard start.count == 2, isBigEndian || start == [0xFF, 0xFE] || start[1] == 0 else { return nil }
        let (high, low) = isBigEndian ? (0, 1) : (1, 0)
        let units = stride(from: 0, to: bytes.count - 1, by: 2).lazy.map {
            UInt16(bytes[$0 + high]) << 8 | UInt16(bytes[$0 + low])
        }
        var text = Bytes()
        let isBroken = transcode(units.makeIterator(), from: UTF16.self, to: UTF8.self, stoppingOnError: true) {
            text.append($0)
        }
        return (text, !isBroken && bytes.count % 2 == 0)
    }

    /// A file that is mostly UTF-8 has a fault, which Windows-1252 would hide by garbling the rest.
    private static func eightBit(_ bytes: Bytes) -> (Bytes, isWhole: Bool) {
        if String(validating: bytes, as: UTF8.self) != nil { return (bytes, true) }
        let lines = bytes.split(separator: 10).filter { $0.contains { $0 >= 128 } }
        let faulty = lines.filter { String(validating: $0, as: UTF8.self) == nil }
        if bytes.starts(with: mark) || faulty.count * 10 <= lines.count * 9, let first = faulty.first {
            return (Bytes(bytes[..<first.startIndex]), false)
        }
        var text = Bytes()
        for byte in bytes {
            guard byte >= 128 else {
                text.append(byte)
                continue
            }
            text += (byte < 0xA0 ? windows1252[Int(byte) - 0x80] : Unicode.Scalar(byte)).utf8
        }
        return (text, true)
    }
}
