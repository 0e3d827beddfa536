import CurfewCore
import CurfewProtocol
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

/// On PostgreSQL, check-ins of every kind are answered while a change of another server holds the writers' lock.
@Suite(.blocking) struct WritersLockTests {
    /// `body` runs while that change is under way, with `sql` done and not committed.
    private func duringAChange(_ sql: String = "", at site: Site, _ body: () throws -> Void) throws {
        let writer = try Child(["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", #require(site.databaseURL)])
        try writer.type("BEGIN; SELECT pg_advisory_xact_lock(1668641382); \(sql); SELECT 'held';")
        try writer.read(through: "held")
        try body()
        try writer.finish(typing: ["COMMIT;"]).success()
    }

    @Test func noKindOfCheckInWaitsForAChange() throws {
        let site = try Site(shimmed: false, onPostgres: true)
        let (new, upgraded) = try (FakeDevice(site), FakeDevice(site))
        let invite = try site.admin("user add new").invite.text
        try new.finish(new.prove(new.start(invite: invite)))
        let machineKey = upgraded.machineKey.take()
        try upgraded.finish(upgraded.prove(upgraded.start(invite: site.admin("user add upgraded").invite.text)))
        upgraded.machineKey = machineKey
        let (usual, copied) = try (FakeDevice(enrolledAt: site), FakeDevice(enrolledAt: site, as: "copied"))
        let old = copied.held
        for _ in 0..<2 { try copied.checkIn() }
        copied.held = old
        try site.admin("policy set default max_offline_boots=99")
        try site.operate("backup", site.folder["backup"]).success()
        let entries = try site.query("SELECT max(seq) FROM journal")

        try duringAChange(at: site) {
            #expect(try new.checkIn().verdict == .lease && upgraded.checkIn().verdict == .lease)
            #expect(try usual.checkIn().lease?.terms.maxOfflineBoots == 99)
            #expect(try copied.checkIn().cause == Cause.fork.rawValue)
            let refusal = #expect(throws: Failure.self) { try FakeDevice(site).start(invite: invite) }
            #expect(refusal?.message.contains("invite was used") == true)

            var request = usual.nextRequest()
            let events = (1...500).map { DeviceEvent(number: $0, time: 1, type: .lock, note: "") }
            request.events = EventBatch(events, through: 500)
            #expect(try usual.send(DeviceRoutes.checkIn, request).payload.audited == 400)
            // This shows that it is the lock that is held.
            try eventually("the journal waits its turn") {
                try site.query("SELECT count(*) FROM pg_locks WHERE mode = 'ExclusiveLock' AND NOT granted") == "1"
            }
        }
        #expect(try site.events("--type lock").count == 400)
        try eventually("the three with a lease are in the journal") {
            try site.query("SELECT count(*) FROM journal WHERE seq > \(entries)") == "3"
        }
        try site.loseAndRestore(withJournal: true)
        #expect(try site.admin("device show", upgraded.id).machine.text.count == 32)
    }

    @Test(arguments: [
        (
            "UPDATE enrolments SET revision = revision + 1, status = 'revoked', standing = 'revoked'",
            Verdict.Kind.revoked
        ),
        ("UPDATE invites SET expires = expires + 1", .lease),
    ])
    func aCheckInIsDecidedAgainAfterAChangeToItsOwnRows(sql: String, kind: Verdict.Kind) throws {
        let site = try Site(shimmed: false, onPostgres: true)
        nonisolated(unsafe) let device = try FakeDevice(site)
        try device.finish(device.prove(device.start(invite: site.admin("user add amara").invite.text)))
        let verdict = Guarded<Result<Verdict, any Error>?>(nil)
        let commits = "SELECT count(*) FROM pg_stat_activity WHERE query = 'COMMIT' AND query_start > "
        try duringAChange(sql, at: site) {
            try Host.spawnThread {
                let result = Result { try device.checkIn() }
                verdict.withLock { $0 = result }
            }
            for _ in 0..<5 {
                let now = try site.query("SELECT now()")
                try eventually("it is tried again") { try site.query(commits + "'\(now)'") != "0" }
            }
            #expect(verdict.current == nil)
        }
        try eventually("it is answered") { verdict.current != nil }
        #expect(try verdict.current?.get().verdict == kind && site.query("SELECT count(*) FROM invites") == "0")
    }
}
