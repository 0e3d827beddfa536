import CurfewCore
import CurfewSystem

/// A selection lasts as long as the program that offers it. Ending that program clears the clipboard if it still
/// holds the value, and leaves alone whatever was copied since.
enum Clipboard {
    private static let tools: [(display: String, copy: [String], paste: [String])] = [
        ("WAYLAND_DISPLAY", ["wl-copy", "--foreground"], ["wl-paste", "--no-newline"]),
        ("DISPLAY", ["xclip", "-selection", "clipboard", "-quiet"], ["xclip", "-selection", "clipboard", "-out"]),
    ]

    static func hold(_ value: Bytes, until loan: Descriptor) throws {
        guard (1...Limits.clipboard).contains(value.count) else {
            throw Failure.invalid(
                "The field is empty, or larger than \(spoken(bytes: Limits.clipboard)).",
                hint: "Read it without --copy.")
        }
        guard let tool = tools.first(where: { Host.variable($0.display) != nil && Host.has(program: $0.copy[0]) })
        else {
            throw Failure(
                .failed, "There is no clipboard here.",
                hint: "On a desktop, install xclip, or wl-clipboard for Wayland.")
        }
        // The parent's death ends the tool even if the janitor is killed.
        let janitor = try Janitor(
            loan: loan, starting: #"setpriv --pdeathsig TERM "$@" <&3 &"#, tidying: #"trap "" TERM; kill 0; wait"#,
            arguments: tool.copy, extra: Host.pipe(holding: value))
        let deadline = Deadline.after(seconds: 5)
        while try paste(with: tool.paste) != value {
            guard !deadline.hasPassed else {
                janitor.dismiss()
                throw Failure(.failed, "\(tool.copy[0]) did not take the value.", hint: "Check $\(tool.display).")
            }
            _ = waitUntilReady([], until: .after(milliseconds: 30))
        }
    }

    private static func paste(with command: [String]) throws -> Bytes {
        let (reading, pid) = try {
            let (reading, writing) = try Host.pipe()
            return (reading, try Host.spawn(["timeout", "2"] + command, descriptors: [1: writing], detached: true))
        }()
        defer { _ = Host.wait(for: pid) }
        return try reading.read(upTo: Limits.clipboard + 1)
    }
}
