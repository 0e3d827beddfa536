import CurfewCore
import Glibc

package enum Stream: Int32, Sendable {
    case input, output, error

    package var isTerminal: Bool { isatty(rawValue) == 1 }

    /// Writes unbuffered. False means that not everything could be written.
    @discardableResult
    package func write(_ bytes: Bytes) -> Bool {
        var rest = bytes[...]
        while !rest.isEmpty {
            let count = rest.withUnsafeBytes { Glibc.write(rawValue, $0.baseAddress, $0.count) }
            if count >= 0 {
                rest = rest.dropFirst(count)
            } else if errno == EAGAIN {
                _ = waitUntilReady([rawValue], toWrite: true, until: .never)
            } else if errno != EINTR {
                return false
            }
        }
        return true
    }
}

/// Writes one line of a service's log to standard error.
package func log(_ message: String) {
    Stream.error.write(Bytes("\(Timestamp(Clocks.wallSeconds).rfc3339) \(message.printable)\n".utf8))
}
