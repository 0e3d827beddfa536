import CurfewCommandLine
import CurfewCore
import CurfewProtocol
import CurfewSystem

/// Devices as people read them.
enum DeviceText {
    private static let flagMeanings = [
        "fork": "two copies of it have checked in, or it was restored from a backup",
        "chip_clock_set": "its TPM's clock was set forward",
        "sync_failing": "its leases renew, but its data does not arrive and may be out of date",
        "copied": "its files were found without its device key",
        "outside_allowed_networks": "it asked for a lease from a network that its policy does not allow",
        "below_minimum_protection": "its policy needs a TPM, or an attested one",
    ]

    static func title(_ device: DeviceView) -> String { "Device \(device.id) (\(device.user) on \(device.hostname))" }

    /// What the administrator can count on.
    static func outlook(_ device: DeviceView) -> String {
        if device.confirmed {
            return device.status == .revoked ? "It has confirmed that its data is erased." : "It has confirmed."
        }
        guard device.status != .active else { return "It opens again after its next check-in." }
        let action = "It \(device.status == .revoked ? "erases its data" : "locks") when it next reaches the server."
        guard let end = device.leaseEndsBy else {
            return "\(action) It may open until then: it was once given a lease with no end."
        }
        let left = end.seconds - Clocks.wallSeconds
        return left <= 0
            ? "\(action) Its last lease ended by \(end.local)."
            : "\(action) Offline, it stops opening by \(end.local) (in \(Durations.spoken(left)))."
    }

    static func table(_ devices: [DeviceView]) -> [String] {
        guard !devices.isEmpty else { return ["No devices."] }
        let rows = devices.map {
            [
                $0.id, $0.user, $0.hostname, status($0), $0.policy, lastChecked($0), leaseEnd($0),
                $0.flags.joined(separator: ","),
            ]
        }
        return Console.table(
            [["ID", "USER", "HOST", "STATUS", "POLICY", "LAST CHECKED", "LEASE ENDS BY", "FLAGS"]] + rows)
    }

    static func details(_ device: DeviceView) -> [String] {
        let rows: KeyValuePairs<String, String?> = [
            "Device": device.id, "User": device.user, "Host": device.hostname, "Serial": device.serial,
            "Status": status(device), "Reason": device.reason,
            "Policy": device.policy + (device.policyUntil.map { " (until \($0.local))" } ?? ""),
            "Protection": device.protection.rawValue + (device.hardwareLease ? ", with a hardware lease" : ""),
            "Last checked": lastChecked(device),
            "Last address": device.lastAddress, "Lease ends by": leaseEnd(device),
        ]
        let flags = device.flags.map { flag in ["Flag", flag + (flagMeanings[flag].map { ": \($0)" } ?? "")] }
        return Console.table(rows.compactMap { name, value in value.map { [name, $0] } } + flags)
            + (device.status == .active && device.confirmed ? [] : [outlook(device)])
    }

    private static func status(_ device: DeviceView) -> String {
        device.status.rawValue + (!device.confirmed ? ", unconfirmed" : device.status == .active ? "" : ", confirmed")
    }

    private static func lastChecked(_ device: DeviceView) -> String {
        device.lastChecked.map { "\(Durations.spoken(Clocks.wallSeconds - $0.seconds)) ago" } ?? "never"
    }

    private static func leaseEnd(_ device: DeviceView) -> String { device.leaseEndsBy?.local ?? "no end" }
}
