import CurfewCommandLine
import CurfewCore
import CurfewRig
import CurfewSystem

enum RevocationBench {
    private static let runs = 15

    static let command = Command(
        "revocation", summary: "Time from starting curfew-admin device revoke until an online device has acted on it.",
        example: "scripts/bench revocation"
    ) { call in
        let times = try await offload(measure).sorted()
        let (median, slowest) = (times[runs / 2], times[runs - 1])
        try call.console.result(
            ["median_milliseconds": median, "slowest_milliseconds": slowest, "runs": runs] as JSONObject
        ) {
            ["An unlocked device heard of its revocation in \(median) ms (median of \(runs); slowest \(slowest) ms)."]
        }
    }

    @Sendable private static func measure() throws -> [Int64] {
        let (site, device) = try (Site(shimmed: false), Device(shimmed: false))
        return try (0..<runs).map { run in
            try device.signIn(site.addUser("user\(run)")).success()
            try device.unlock().success()
            let watch = try device.launch("watch")
            try watch.read(through: "\n")
            let start = Clocks.uptime
            let revoke = try site.launch(["device", "revoke", device.id])
            guard try watch.nextLine().reason == "revoked" else { throw RigError("The device was not revoked.") }
            let elapsed = Clocks.uptime - start
            try revoke.finish().success()
            return elapsed
        }
    }
}
