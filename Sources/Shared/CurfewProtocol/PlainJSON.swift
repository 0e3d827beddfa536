import CurfewCore

// A shortcut for the two messages of a check-in. With Foundation's coder in its place, `scripts/bench checkin` gives a third
// less. It handles only the one spelling that that coder writes, and leaves anything else to it.

extension Sequence<UInt8> {
    /// It looks at every byte, and gives each kind a bit of its own, as only then does the compiler take many at a time.
    fileprivate var needsNoEscape: Bool {
        var found: UInt8 = 0
        for byte in self {
            found |= (byte &- 32 >= 95 ? 1 : 0) | (byte == 34 ? 2 : 0) | (byte == 92 ? 4 : 0)
        }
        return found == 0
    }
}

/// Takes the members of an object in the order of their keys. One that is not next, or not plain, is left unread.
struct PlainReader {
    private let bytes: Bytes
    private var place = 0

    init(_ bytes: Bytes) { self.bytes = bytes }

    var isAtEnd: Bool { place == bytes.count }

    mutating func take(_ literal: StaticString) -> Bool {
        let isNext = literal.withUTF8Buffer { wanted in
            wanted.count <= bytes.count - place && wanted.indices.allSatisfy { bytes[place &+ $0] == wanted[$0] }
        }
        if isNext { place += literal.utf8CodeUnitCount }
        return isNext
    }

    mutating func text(after key: StaticString) -> String? {
        value(after: key) { reader in
            guard reader.take("\"") else { return nil }
            let content = reader.run { $0 != 34 }
            guard content.needsNoEscape, reader.take("\"") else { return nil }
            return String(decoding: content, as: UTF8.self)
        }
    }

    mutating func number(after key: StaticString) -> Int64? {
        value(after: key) { reader in
            let digits = reader.run { $0 >= 48 && $0 <= 57 }
            guard (1...18).contains(digits.count), digits.first != 48 || digits.count == 1 else { return nil }
            return digits.reduce(0) { $0 * 10 + Int64($1 - 48) }
        }
    }

    mutating func flag(after key: StaticString) -> Bool? {
        value(after: key) { $0.take("true") ? true : $0.take("false") ? false : nil }
    }

    private mutating func value<Value>(after key: StaticString, _ read: (inout PlainReader) -> Value?) -> Value? {
        let start = place
        if take(key), let value = read(&self) { return value }
        place = start
        return nil
    }

    private mutating func run(while isPart: (UInt8) -> Bool) -> ArraySlice<UInt8> {
        let part = bytes[place...].prefix(while: isPart)
        place += part.count
        return part
    }
}

/// Writes members that each start with their key and punctuation. One without a value is left out.
struct PlainWriter {
    private(set) var bytes = Bytes()

    init(capacity: Int) { bytes.reserveCapacity(capacity) }

    mutating func add(_ literal: StaticString) { literal.withUTF8Buffer { bytes += $0 } }

    mutating func add(_ key: StaticString, json: Bytes?) {
        guard let json else { return }
        add(key)
        bytes += json
    }

    mutating func add(_ key: StaticString, _ number: Int64?) {
        guard var digits = number.map({ String($0) }) else { return }
        add(key)
        digits.withUTF8 { bytes += $0 }
    }

    mutating func add(_ key: StaticString, _ text: String?) throws {
        guard var text else { return }
        guard text.withUTF8(\.needsNoEscape) else { return add(key, json: try JSON.encode(text)) }
        add(key)
        bytes.append(34)
        text.withUTF8 { bytes += $0 }
        bytes.append(34)
    }
}
