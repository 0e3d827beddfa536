import CurfewCore
import CurfewSystem

/// A line on a terminal that is rewritten as work goes on. Anywhere else it is silent.
package final class ProgressLine: Sendable {
    private let state = Guarded((next: Deadline.after(seconds: 0), isShown: false))

    package init() {}

    package func show(
        _ label: String, done: Int, of total: Int, secondsLeft: Int? = nil, as unit: (Int) -> String = String.init
    ) {
        state.withLock { state in
            guard state.next.hasPassed, Stream.error.isTerminal else { return }
            state = (.after(milliseconds: 100), true)
            let filled = min(20, done * 20 / max(1, total))
            let bar = String(repeating: "#", count: filled) + String(repeating: ".", count: 20 - filled)
            let time = secondsLeft.flatMap { $0 < 5 ? nil : ", about \(Durations.spoken(Int64($0))) left" } ?? ""
            Self.write("\(label) [\(bar)] \(unit(done)) of \(unit(max(done, total)))\(time)")
        }
    }

    /// For a step of unknown length.
    package func show(_ text: String) {
        guard Stream.error.isTerminal else { return }
        state.withLock { $0.isShown = true }
        Self.write(text)
    }

    package func clear() {
        if state.withLock({ exchange(&$0.isShown, with: false) }) { Self.write("") }
    }

    private static func write(_ text: String) { Stream.error.write(Bytes("\r\(text)\u{1B}[K".utf8)) }
}
