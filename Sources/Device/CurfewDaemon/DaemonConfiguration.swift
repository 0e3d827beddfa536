import CurfewConfig
import CurfewCore
import CurfewCrypto
import CurfewDeviceKey
import CurfewKit
import CurfewProtocol
import CurfewSystem
import CurfewTransport

/// `curfewd.yaml`. Flags are applied over it.
package struct DaemonConfiguration: Sendable {
    package static let usualFile = "/etc/curfew/curfewd.yaml"

    package var state = "/var/lib/curfew"
    package var socket = Host.variable("CURFEW_SOCKET") ?? CurfewClient.defaultSocket
    package var deviceKey = DeviceKeyChoice.tpm
    /// The only server that users here may sign in to, which also spares them an invite under `self_enrol`.
    private(set) var server: (url: ServerURL, fingerprint: Bytes)?
    private(set) var proxy: String?
    private(set) var caFile: String?

    /// Without a `file`, the usual one is read if it exists.
    package init(file: String?) throws {
        guard let file = try file ?? (Files.exists(Self.usualFile) ? Self.usualFile : nil) else { return }
        let unsupported = ["on_unlock", "on_lock"]
        let settings = try Setting.load(
            file, keys: ["state", "socket", "device_key", "server", "fingerprint", "proxy", "ca_file"],
            refusing: unsupported)
        state = try settings["state"]?.path() ?? state
        socket = try settings["socket"]?.path() ?? socket
        if let setting = settings["device_key"] {
            deviceKey = try setting.parsed(DeviceKeyChoice.init)
            if case .software(let path) = deviceKey { deviceKey = .software(setting.located(path: path)) }
        }
        proxy = try settings["proxy"]?.parsed(HTTPClient.checked(proxy:))
        caFile = try settings["ca_file"]?.path(readableAs: Certificate.init(file:))
        if let url = settings["server"], let fingerprint = settings["fingerprint"] {
            server = try (url.parsed(ServerURL.init), fingerprint.parsed { try Bytes(sha256: $0, of: "fingerprint") })
        } else if let half = settings["server"] ?? settings["fingerprint"] {
            throw half.error("server and fingerprint go together.", hint: "curfew-server init prints the fingerprint.")
        }
    }

    func openKeyStore() throws -> any DeviceKeyStore {
        guard case .software(let path) = deviceKey else {
            throw Failure(
                .usage, "This release cannot use a TPM, and never falls back to a software key by itself.",
                hint: "Start it with --device-key software:FILE, where FILE is outside the state folder.")
        }
        let folder = Files.resolved(state).split(separator: "/")
        guard !Files.resolved(path).split(separator: "/").starts(with: folder) else {
            throw Failure.invalid(
                "The key file \(path) is inside the state folder, so a copy of that folder would include it.",
                hint: "Keep the key file somewhere else.")
        }
        return try SoftwareKeyFile(path: path)
    }
}

package enum DeviceKeyChoice: Sendable {
    case tpm
    case software(String)

    package init(_ text: String) throws {
        switch text.cut(at: ":") ?? (text, "") {
        case ("tpm", _): self = .tpm
        case ("software", let path) where !path.isEmpty: self = .software(path)
        default: throw Failure.invalid("\(text.quoted) is not a kind of device key.", hint: "Write software:FILE.")
        }
    }
}
