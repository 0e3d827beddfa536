import CurfewCore

/// Devices as administrators read them, in the terminal and in the console.
extension DeviceView {
    package static let flagMeanings = [
        "fork": "two copies of it have checked in, or it was restored from a backup",
        "chip_clock_set": "its TPM's clock was set forward",
        "sync_failing": "its leases renew, but its data does not arrive and may be out of date",
        "copied": "its files were found without its device key",
        "outside_allowed_networks": "it asked for a lease from a network that its policy does not allow",
        "below_minimum_protection": "its policy needs a TPM, or an attested one",
        "risk": "its policy acts on a signal that it reports",
        "restored": "the server was restored without its journal, so check that this device was not revoked",
        "events_lost": "its audit log has a gap",
    ]

    package var standing: String {
        status.rawValue + (!confirmed ? ", unconfirmed" : status == .active ? "" : ", confirmed")
    }

    /// What the administrator can count on, once it has the status `wanted`.
    package func outlook(as wanted: AccessStatus? = nil, at now: Int64, written: (Timestamp) -> String) -> String {
        let status = wanted ?? status
        if confirmed, status == self.status {
            return status == .revoked ? "It has confirmed that its data is erased." : "It has confirmed."
        }
        guard status != .active else { return "It opens again after its next check-in." }
        let action = "It \(status == .revoked ? "erases its data" : "locks") when it next reaches the server."
        guard let end = leaseEndsBy else {
            return "\(action) It may open until then: it was once given a lease with no end."
        }
        return end.seconds <= now
            ? "\(action) Its last lease ended by \(written(end))."
            : "\(action) Offline, it stops opening by \(written(end)) (in \(Durations.spoken(end.seconds - now)))."
    }
}
