import CurfewCore
import CurfewSystem

/// A selection lasts as long as the program that offers it. Ending that program clears the clipboard if it still
/// holds the value, and leaves alone whatever was copied since.
enum Clipboard {
    // Not wl-copy, which keeps the value in a file.
    private static let xclip = ["xclip", "-selection", "clipboard"]

    static func hold(_ value: Bytes, until loan: Descriptor) throws {
        guard (1...Limits.clipboard).contains(value.count) else {
            throw Failure.invalid(
                "The field is empty, or larger than \(spoken(bytes: Limits.clipboard)).",
                hint: "Read it without --copy.")
        }
        guard Host.variable("DISPLAY") != nil, Host.has(program: xclip[0]) else {
            throw Failure(.failed, "There is no clipboard here.", hint: "It needs xclip, and X or Xwayland.")
        }
        // The parent's death ends the tool even if the janitor is killed.
        let janitor = try Janitor(
            loan: loan, starting: #"setpriv --pdeathsig TERM "$@" <&3 &"#, tidying: #"trap "" TERM; kill 0; wait"#,
            arguments: xclip + ["-quiet"], extra: Host.pipe(holding: value))
        let deadline = Deadline.after(seconds: 5)
        while try paste() != value {
            guard !deadline.hasPassed else {
                janitor.dismiss()
                throw Failure(.failed, "xclip did not take the value.", hint: "Check $DISPLAY.")
            }
            _ = waitUntilReady([], until: .after(milliseconds: 30))
        }
    }

    private static func paste() throws -> Bytes {
        let (reading, pid) = try {
            let (reading, writing) = try Host.pipe()
            return (
                reading, try Host.spawn(["timeout", "2"] + xclip + ["-out"], descriptors: [1: writing], detached: true)
            )
        }()
        defer { _ = Host.wait(for: pid) }
        return try reading.read(upTo: Limits.clipboard + 1)
    }
}
