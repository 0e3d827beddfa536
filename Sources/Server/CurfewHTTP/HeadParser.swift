import CurfewCore

/// Reads request heads as RFC 9112 has them, and refuses whatever two readers could take in two ways.
package struct HeadParser {
    private static let tokenBytes: [Bool] = (0...255).map { (byte: UInt8) in
        (0x21...0x7E).contains(byte) && !#""(),/:;<=>?@[\]{}"#.utf8.contains(byte)
    }

    /// How much of the input has no end of a head, so that a slow client costs linear time.
    private var scanned = 0
    private var hasSkippedBreak = false

    package init() {}

    /// Takes a whole head off the front of `input`, or returns nil if more is needed.
    package mutating func take(from input: inout Bytes) throws(Response) -> RequestHead? {
        // Some clients send a spare line break after a body.
        if scanned < 2, !hasSkippedBreak, input.starts(with: [13, 10]) {
            input.removeFirst(2)
            (scanned, hasSkippedBreak) = (0, true)
        }
        while scanned < min(input.count, Limits.requestHead) {
            scanned += 1
            guard input[scanned - 1] == 10 else { continue }
            guard scanned >= 2, input[scanned - 2] == 13 else {
                throw Response.malformed("a line does not end in CR LF")
            }
            guard scanned >= 4, input[scanned - 3] == 10 else { continue }
            defer {
                input.removeFirst(scanned)
                (scanned, hasSkippedBreak) = (0, false)
            }
            return try Self.parse(input[..<(scanned - 2)].split(separator: 10).map { $0.dropLast() })
        }
        guard scanned < Limits.requestHead else {
            throw Response(431, "The request head is larger than \(Limits.requestHead) bytes.", hint: "Send less.")
        }
        return nil
    }

    private static func parse(_ lines: [ArraySlice<UInt8>]) throws(Response) -> RequestHead {
        guard let words = lines.first?.split(separator: 32, omittingEmptySubsequences: false), words.count == 3,
            isToken(words[0]), words[1].allSatisfy({ $0 > 32 && $0 < 127 }), let target = target(words[1]),
            words[2].starts(with: "HTTP/".utf8)
        else { throw Response.malformed("the first line is not METHOD /PATH HTTP/1.1") }
        let isOld = words[2].elementsEqual("HTTP/1.0".utf8)
        guard isOld || words[2].elementsEqual("HTTP/1.1".utf8) else {
            throw Response(505, "This version of HTTP is not supported.", hint: "Use HTTP/1.1.")
        }
        let headers = try headers(lines.dropFirst())
        guard isOld || headers["host"] != nil else { throw Response.malformed("it has no Host header") }
        let isChunked = try isChunked(headers, isOld: isOld)
        let length = headers["content-length"] ?? "0"
        guard !length.isEmpty, length.utf8.allSatisfy({ $0 >= 48 && $0 <= 57 }) else {
            throw Response.malformed("Content-Length is not one number")
        }
        let expectation = headers["expect"]?.lowercased()
        guard expectation == nil || expectation == "100-continue" else {
            throw Response(417, "This Expect header is not supported.", hint: "Leave it out.")
        }
        let options = headers["connection"]?.lowercased().listItems ?? []
        return RequestHead(
            method: text(words[0]), path: target.path, query: target.query, headers: headers,
            contentLength: isChunked ? nil : Int(length) ?? .max,
            keepsAlive: !options.contains("close") && (!isOld || options.contains("keep-alive")),
            expectsContinue: expectation != nil && !isOld, streamFraming: isOld ? .untilClosed : .chunks)
    }

    /// The authority of an absolute target is dropped, as the server has only one site.
    private static func target(_ word: ArraySlice<UInt8>) -> (path: String, query: String)? {
        var rest = text(word)[...]
        if rest.first != "/" {
            guard let scheme = ["http://", "https://"].first(where: rest.lowercased().hasPrefix) else { return nil }
            let authority = rest.dropFirst(scheme.count).prefix { $0 != "/" && $0 != "?" }
            guard !authority.isEmpty, !authority.contains("@") else { return nil }
            rest = rest[authority.endIndex...]
        }
        let (path, query) = String(rest).cut(at: "?") ?? (String(rest), "")
        return (path.isEmpty ? "/" : path, query)
    }

    private static func isChunked(_ headers: [String: String], isOld: Bool) throws(Response) -> Bool {
        guard let value = headers["transfer-encoding"] else { return false }
        let codings = value.lowercased().listItems
        guard !isOld, value.utf8.allSatisfy({ $0 < 127 }), headers["content-length"] == nil, codings.last == "chunked"
        else {
            throw Response.malformed("the length of its body is ambiguous")
        }
        guard codings.count == 1 else {
            throw Response(501, "Only the transfer coding chunked is supported.", hint: "Send the body as it is.")
        }
        return true
    }

    private static func headers(_ lines: ArraySlice<ArraySlice<UInt8>>) throws(Response) -> [String: String] {
        guard lines.count <= Limits.requestHeaders else {
            throw Response(431, "The request has more than \(Limits.requestHeaders) headers.", hint: "Send fewer.")
        }
        var headers: [String: String] = [:]
        for line in lines {
            guard let colon = line.firstIndex(of: UInt8(ascii: ":")), isToken(line[..<colon]) else {
                throw Response.malformed("a header is not \"Name: value\"")
            }
            var value = line[(colon + 1)...].drop { $0 == 32 || $0 == 9 }
            while value.last == 32 || value.last == 9 { value.removeLast() }
            guard value.allSatisfy({ $0 == 9 || $0 >= 32 && $0 != 127 }) else {
                throw Response.malformed("a header holds a control character")
            }
            let name = text(line[..<colon]).lowercased()
            guard name != "host" || headers[name] == nil else { throw Response.malformed("it has two Host headers") }
            headers[name] = headers[name].map { $0 + ", " + text(value) } ?? text(value)
        }
        return headers
    }

    private static func isToken(_ bytes: ArraySlice<UInt8>) -> Bool {
        !bytes.isEmpty && bytes.allSatisfy { tokenBytes[Int($0)] }
    }

    private static func text(_ bytes: ArraySlice<UInt8>) -> String { String(decoding: bytes, as: UTF8.self) }

}
