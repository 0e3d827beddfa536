import CurfewCore
import FoundationEssentials

/// Any JSON value, with its keys as they were written. A missing member differs from `null`.
@dynamicMemberLookup
package enum Tree: Decodable, Equatable, Sendable {
    case missing, null
    case flag(Bool)
    case number(Int)
    case string(String)
    case array([Tree])
    case object([String: Tree])

    package init(_ json: some Sequence<UInt8>) {
        self = (try? JSONDecoder().decode(Tree.self, from: Data(json))) ?? .missing
    }

    package init(from decoder: any Decoder) throws {
        let value = try decoder.singleValueContainer()
        self =
            try value.decodeNil()
            ? .null
            : (try? value.decode(Bool.self)).map(Tree.flag) ?? (try? value.decode(Int.self)).map(Tree.number)
                ?? (try? value.decode(String.self)).map(Tree.string) ?? (try? value.decode([Tree].self)).map(Tree.array)
                ?? .object(value.decode([String: Tree].self))
    }

    package subscript(dynamicMember key: String) -> Tree { self[key] }
    package subscript(key: String) -> Tree {
        if case .object(let members) = self { members[key] ?? .missing } else { .missing }
    }
    package subscript(index: Int) -> Tree { items.indices.contains(index) ? items[index] : .missing }

    package var items: [Tree] { if case .array(let items) = self { items } else { [] } }
    package var text: String { if case .string(let text) = self { text } else { "" } }
    package var integer: Int { if case .number(let number) = self { number } else { .min } }
    /// An RFC 3339 time as Unix seconds.
    package var seconds: Int {
        (try? Date.ISO8601FormatStyle().parse(text)).map { Int($0.timeIntervalSince1970) } ?? .min
    }
}

extension Tree: ExpressibleByStringInterpolation, ExpressibleByIntegerLiteral, ExpressibleByBooleanLiteral,
    ExpressibleByArrayLiteral, ExpressibleByDictionaryLiteral
{
    package init(stringLiteral text: String) { self = .string(text) }
    package init(integerLiteral number: Int) { self = .number(number) }
    package init(booleanLiteral flag: Bool) { self = .flag(flag) }
    package init(arrayLiteral items: Tree...) { self = .array(items) }
    package init(dictionaryLiteral members: (String, Tree)...) {
        self = .object(Dictionary(uniqueKeysWithValues: members))
    }
}
