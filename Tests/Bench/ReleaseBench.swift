import CurfewCore
import CurfewRig
import CurfewSystem

/// 100,000 records with these programs and with those of 0.1.0, which `scripts/bench` builds.
enum ReleaseBench {
    private static let count = 100_000

    static let release = Bench(name: "release", summary: "Import, first sync and search, beside 0.1.0.") {
        let runs = try (0..<3).map { _ in try ["release", "0.1.0/.build/release"].map(run) }
        return ["import", "first_sync", "search"].flatMap { work in
            let times = (0...1).map { side in
                runs.map { Double($0[side]["\(work)_microseconds"].integer) }.percentile(50)
            }
            return [
                ("\(work)_milliseconds", times[0] / 1000), ("\(work)_0.1.0_milliseconds", times[1] / 1000),
                ("\(work)_times_faster", times[1] / times[0]),
            ]
        } + [
            (
                "import_sqlite_alone_milliseconds",
                runs.map { Double($0[0].sqlite_microseconds.integer) / 1000 }.percentile(50)
            )
        ]
    }

    static let round = Bench(name: "release-round", summary: "One round of that, with CURFEW_TEST_PROGRAMS.") {
        let (site, device) = try (Site(shimmed: false), Device(shimmed: false))
        let file = try site.folder.write("feed.csv", DataBench.feed(of: count))
        try device.signIn(site.addUser()).success()
        let imported = try milliseconds { try site.admin("import patients", file) }
        let synced = try milliseconds {
            try site.admin("share patients --user amara")
            guard try device.run("sync").success().records.integer == count + 1 else {
                throw RigError("Records are missing.")
            }
        }
        try device.unlock().success()
        let search = "\(Checkout.program("curfew").shellWord) search person\(7919 * 54_321)"
        let searched = try DataBench.median(search, runs: 5, DataBench.socket(of: device))
        let stored = try timeOfSQLiteAlone(at: site)
        return [("import", imported), ("first_sync", synced), ("search", searched), ("sqlite", stored)].map {
            ("\($0)_microseconds", ($1 * 1000).rounded())
        }
    }

    /// What SQLite's shell takes to stage rows that are already sealed, and then to show them all at once.
    private static func timeOfSQLiteAlone(at site: Site) throws -> Double {
        try site.server.stop()
        let (database, sealed) = (site.folder["server/curfew.db"], site.folder["sealed.db"])
        try Child.output("sqlite3", database, "VACUUM INTO '\(sealed)'; DELETE FROM objects; VACUUM")
        let columns = "tag, id, updated, key, hash, name, body"
        let script = """
            PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA cache_size = -16384; ATTACH '\(sealed)' AS sealed;
            INSERT INTO staged (batch, expires, version, \(columns)) SELECT 0, 0, rowid, \(columns) FROM sealed.objects;
            BEGIN;
            INSERT INTO objects (collection, version, \(columns)) SELECT 'patients', version, \(columns) FROM staged;
            DELETE FROM staged WHERE batch = 0;
            COMMIT
            """
        return try milliseconds { try Child.output("sqlite3", database, script) }
    }

    private static func run(programsIn folder: String) throws -> Tree {
        let bench = try Child(
            [Checkout.program("curfew-bench"), round.name, "--json"],
            environment: ["CURFEW_TEST_PROGRAMS": "\(Checkout.root)/.build/\(folder)"])
        try eventually("the round is over", seconds: 600) { !bench.isRunning }
        return try bench.finish().success()
    }
}
