import CurfewCommandLine
import CurfewCore
import CurfewRig
import CurfewSystem

enum ConsoleBench {
    static let command = Command(
        "console", summary: "The console's pages with 100,000 devices.", example: "scripts/bench console"
    ) { call in
        let times = try await offload(measure)
        try call.console.result(Dictionary(uniqueKeysWithValues: times)) {
            Console.table(times.map { [$0, "\($1) ms"] })
        }
    }

    /// Rows are written straight into the database, as no page verifies a device's key.
    private static let fleet = """
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
        INSERT INTO users (id, name, folded, status, policy, password_epoch, stamp, kind)
        SELECT i, 'user' || i, 'user' || i, 'active', 'default', 1, i, 'password' FROM n;
        INSERT INTO enrolments (id, user, public_key, vault_key, hostname, protection, status, acknowledged_status,
            signed_in, last_checked, ends_by, flags)
        SELECT lower(hex(randomblob(8))), id, randomblob(65), randomblob(61), 'laptop-' || id, 'tpm',
            iif(id % 30000 = 0, 'revoked', 'active'), 'active', 1, unixepoch() - id * 2, unixepoch() - id * 2 + 259200,
            iif(id % 40000 = 0, 'fork', '')
        FROM users
        """

    @Sendable private static func measure() throws -> [(String, Int64)] {
        let (site, browser) = try (Site(shimmed: false), Browser())
        try Child.output("sqlite3", site.folder["server/curfew.db"], fleet)
        try browser.open(site.admin("console").url.text)
        let last = try site.admin("device list --search laptop-100000").devices[0].id.text
        let pages = [
            "", "devices", "devices?q=laptop-100000", "devices?after=\(last)", "device?id=\(last)",
            "users?q=user100000", "policies",
        ]
        return try pages.map { page in
            let times = try (0..<9).map { _ in
                let start = Clocks.uptime
                guard try browser.open("https://\(site.place.text)/console/\(page)").status == 200 else {
                    throw RigError("\(page) failed.")
                }
                return Clocks.uptime - start
            }
            return ("/console/" + page.replacing(last, with: "ID"), times.sorted()[4])
        }
    }
}
