import FoundationEssentials

/// A moment in whole Unix seconds, written in JSON as RFC 3339 in UTC.
package struct Timestamp: Codable, Equatable, Sendable {
    package static let range: ClosedRange<Int64> = 0...253_402_300_799

    package let seconds: Int64

    package init(_ seconds: Int64) { self.seconds = seconds.clamped(to: Self.range) }

    package init(from decoder: any Decoder) throws {
        let date = try Date.ISO8601FormatStyle().parse(String(from: decoder))
        self.init(Int64(exactly: date.timeIntervalSince1970.rounded(.down)) ?? 0)
    }

    package func encode(to encoder: any Encoder) throws { try rfc3339.encode(to: encoder) }

    package var date: Date { Date(timeIntervalSince1970: Double(seconds)) }
    package var rfc3339: String { Date.ISO8601FormatStyle().format(date) }
}

extension Comparable {
    package func clamped(to range: ClosedRange<Self>) -> Self { min(max(self, range.lowerBound), range.upperBound) }
}
