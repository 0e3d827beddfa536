import CurfewCore
import CurfewDeviceKey
import CurfewSystem

/// The files of one enrolment.
struct Place: Sendable {
    let label: Label
    let folder: String
    let gateFolder: String

    var gate: String { "\(gateFolder)/\(label)" }
    var enrolment: String { "\(folder)/enrolment" }
    var events: String { "\(folder)/events" }
    var cache: String { "\(folder)/cache.db" }

    /// Backup programs leave out a folder with this tag, so that a restore brings no old counters back.
    func make() throws {
        for path in [folder, gateFolder] { try Files.makeFolder(path) }
        guard try !Files.exists("\(gateFolder)/CACHEDIR.TAG") else { return }
        try Files.replace(
            "\(gateFolder)/CACHEDIR.TAG", with: Bytes("Signature: 8a477f597d28d172789f06886806bc55\n".utf8))
    }

    func remove() throws { for path in [folder, gate, gate + ".new"] { try Files.remove(path) } }
}
