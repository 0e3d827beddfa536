import CurfewCommandLine
import CurfewCore
import CurfewSystem

/// Writes a document as it arrives: as it is, as safe text on a terminal, or as one line of JSON.
final class DocumentOutput: Sendable {
    private let console: Console
    private let path: RecordPath
    private let isRaw: Bool
    /// Bytes that are held back because they are only part of a character or of a group of three.
    private let state = Guarded((rest: Bytes(), isMidLine: false))

    init(_ console: Console, path: RecordPath) {
        (self.console, self.path, isRaw) = (console, path, !console.isJSON && !Stream.output.isTerminal)
    }

    @Sendable func write(_ part: UnsafeRawBufferPointer) throws {
        guard !isRaw else {
            guard Stream.output.write(buffer: part) else { throw Failure.system("write the output") }
            return
        }
        guard console.isJSON || !part.contains(0) else {
            throw Failure.invalid(
                "\(path.text.quoted) is not text.",
                hint: "Send it to a pipe, or run: curfew open \(path.text.shellWord)")
        }
        try state.withLock { state in
            state.rest += part
            let lead = state.rest.suffix(3).lastIndex { $0 >= 0xC0 } ?? state.rest.count
            try flush(console.isJSON ? state.rest.count / 3 * 3 : lead, &state)
        }
    }

    func finish(size: Int) throws {
        guard !isRaw else { return }
        try state.withLock { try flush($0.rest.count, &$0) }
        if console.isJSON { try console.write(Bytes(#"","size":\#(size)}"#.utf8)) }
    }

    /// Whatever follows, such as an error, starts on a line of its own.
    func endLine() { if state.current.isMidLine { try? console.write([10]) } }

    private func flush(_ count: Int, _ state: inout (rest: Bytes, isMidLine: Bool)) throws {
        let bytes = Bytes(state.rest.prefix(count))
        state.rest.removeFirst(count)
        let text =
            console.isJSON
            ? (state.isMidLine ? "" : #"{"content_base64url":""#) + bytes.base64URL
            : String(decoding: bytes.filter { $0 != 13 }, as: UTF8.self).printable(keeping: ["\n", "\t"])
        if let last = text.utf8.last { state.isMidLine = last != 10 }
        try console.write(Bytes(text.utf8))
    }
}
