import CurfewCore
import CurfewProtocol
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

@Suite(.blocking) struct RecoveryTests {
    @Test func aRestoreUndoesNoRevocationPasswordOrKey() throws {
        let site = try Site()
        let (stolen, honest) = try (site.enrolledDevice(), site.enrolledDevice("bela"))
        let token = try site.admin("token add old --role admin").token.text
        try site.operate("backup", site.folder["backup"]).success()
        #expect(try !site.folder.read("backup").contains("amara"))
        try stolen.daemon.stop()
        try site.admin("device revoke", stolen.id)
        try site.admin("token revoke old")
        try site.operate("keys rotate").success()
        try honest.run("passwd", typing: [honest.person.password, "another long password"]).success()
        let later = try site.enrolledDevice("chen")
        try later.unlock().success()
        let key = try later.run("key disk").success().key
        try site.admin("unshare ward --user bela")

        try site.loseAndRestore(withJournal: true)
        try stolen.start()
        try stolen.wait(until: "unenrolled revoked")
        for device in [honest, later] { try device.run("checkin").success() }
        #expect(try honest.run("sync").json.records == 0 && later.doorCode() == "4711")
        #expect(try site.admin("key export \(later.id) disk").key == key)
        #expect(
            try site.post(AdminRoutes.listUsers.path, Bytes("{}".utf8), headers: ["Authorization: Bearer \(token)"])
                .status == 401)
        #expect(try site.admin("audit verify").ok == true && site.events("--type restore").count == 1)
        try site.admin("user suspend chen")
        #expect(!site.server.log.contains("journal"))
    }

    @Test func aRestoreTakesNoChipForBoundThatHasHadAnEndlessApproval() throws {
        let (site, chip) = try (Site(policy: "hardware_lease=true"), Emulator())
        let device = try site.enrolledDevice(chip: chip)
        try site.operate("backup", site.folder["backup"]).success()
        try site.admin("policy set default hardware_lease=false")
        try device.run("checkin").success()
        try device.daemon.stop()
        try site.admin("policy set default hardware_lease=true")
        try site.loseAndRestore(withJournal: true)
        try device.start()
        #expect(try device.run("checkin").summary == "4 stale signin_required")
    }

    /// The journal may not have had the check-in yet.
    @Test(arguments: [false, true]) func aRestorePromisesNoFewerRestartsThanALeaseMayAllow(isInJournal: Bool) throws {
        let site = try Site(shimmed: false)
        let device = try FakeDevice(enrolledAt: site)
        try site.operate("backup", site.folder["backup"]).success()
        try site.admin("policy set default max_offline_boots=99")
        if isInJournal { try device.checkIn() }
        try site.admin("policy set default max_offline_boots=3")
        try site.loseAndRestore(withJournal: true)
        #expect(try site.admin("device show", device.id).lease_restarts == 99)
    }

    @Test func aDatabasePutBackByHandIsCaughtUpFromTheJournal() throws {
        let site = try Site()
        let device = try FakeDevice(enrolledAt: site)
        try site.configure("journal: ../journal")
        let putBack = try site.backUp()
        try site.admin("user revoke amara")
        try putBack()
        #expect(try device.checkIn().verdict == .revoked)
    }

    @Test func aJournalThatHangsHoldsUpNoRevocation() throws {
        let site = try Site()
        let device = try FakeDevice(enrolledAt: site)
        let holder = try Files.open(site.folder["server/journal"])
        try holder.lock(waiting: true)
        #expect(
            try site.admin("device revoke", device.id).warnings.items.count == 1 && device.checkIn().verdict == .revoked
        )
        for words in ["token add t --role feed", "put a/b c=d"] { try site.admin(words) }
        for words in ["token revoke t", "share a --group g", "policy set p idle_lock=1m", "policy rm p"] {
            #expect(try site.admin(words).warnings.items.contains { $0.text.contains("journal") }, "\(words)")
        }
        let before = try holder.size()
        try holder.abandon()
        try eventually("it catches up") {
            try site.folder.bytes("server/journal").count > before && site.server.log.contains("caught up")
        }
    }

    @Test func aBackupOpensWithoutTheFilesThatItsSettingsName() throws {
        let (site, authority) = try (Site(), PrivateCA())
        try Files.makeFolder(site.folder["server/tpm"])
        try Child.output("cp", authority.authority, site.folder["server/tpm/roots"])
        try site.configure("tpm_roots: tpm/roots")
        try site.operate("backup", site.folder["backup"]).success()
        try site.server.stop()
        try Files.remove(site.folder["server/tpm"])
        let restored = try site.operate(
            "restore \(site.folder["backup"]) --key \(site.folder["backup.key"]) --require-signin"
        ).success()
        #expect(restored.warnings[0].text.contains("tpm/roots"))
    }

    @Test(arguments: ["UTF-8", "UTF-16"]) func aRehearsalAndAMistypedBackupLeaveTheJournalAlone(saved: String) throws {
        let site = try Site()
        try site.configure("journal: \(site.folder["journal"])")
        let settings = site.folder["server/server.yaml"]
        try Child.output("iconv", "--from-code=UTF-8", "--to-code=\(saved)", "--output=\(settings)", settings)
        try site.start()
        try site.operate("backup", site.folder["backup"]).success()
        let (journal, server) = (
            try site.folder.bytes("journal"), [Checkout.program("curfew-server"), "--dir", site.folder["drill"]]
        )
        #expect(try site.operate("backup", site.folder["journal"]).status == 2)
        try Child(
            server + [
                "restore", site.folder["backup"], "--key", site.folder["backup.key"], "--journal",
                site.folder["journal"],
            ]
        ).finish().success()
        try Child(server + ["keys", "rotate"]).finish().success()
        try site.admin("user add amara")
        #expect(try site.folder.bytes("journal").starts(with: journal) && !site.server.log.contains("journal"))
    }

    @Test func aBadBackupKeyOrJournalChangesNothing() throws {
        let (site, other) = try (Site(), Site())
        try site.operate("backup", site.folder["backup"]).success()
        try site.admin("user add amara")
        let (backup, journal) = try (
            site.folder.bytes("backup"), site.folder.read("server/journal").split(separator: "\n")
        )
        func restore(_ file: String = "backup", key: Site? = nil, journal: String? = nil) throws -> Int32 {
            try site.operate(
                "restore \(site.folder[file]) --key \((key ?? site).folder["backup.key"]) --journal \(journal ?? site.folder["server/journal"])"
            ).status
        }
        #expect(try restore() == 1)
        try site.server.stop()
        try site.folder.write("cut", bytes: backup.dropLast(20))
        #expect(
            try [restore("cut"), restore(key: other), restore(journal: other.folder["server/journal"])] == [9, 2, 2])
        for lines in [Array(journal.prefix(1)), [journal[0]] + journal[2...]] as [[Substring]] {
            #expect(try restore(journal: site.folder.write("short", lines.joined(separator: "\n") + "\n")) == 2)
        }
        for option in ["", "--require-signin"] {
            let slip = try site.restore("--journal \(site.folder["jurnal"]) \(option)")
            #expect(slip.status != 0 && slip.error.message.text.contains(site.folder["jurnal"]), "\(slip)")
        }
        #expect(try restore() == 0)
        try site.start()
        #expect(try site.admin("user list").users.items.count == 1)
    }

    @Test func aDeviceThatSleptThroughRotationsNeedsNoSignIn() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        try device.daemon.stop()
        try Files.move(site.folder["server/keys/root.key"], to: site.folder["root.key"])
        #expect(try site.operate("keys rotate").status == 2)
        for options in ["", "--root", "--root"] {
            try site.operate("keys rotate \(options) --root-key \(site.folder["root.key"])").success()
        }
        try eventually("the server follows") { site.server.log.contains("Key set 4 is in use") }
        #expect(try site.operate("keys rotate --tls --root-key \(site.folder["root.key"])").status == 1)
        try site.server.stop()
        try site.operate("keys rotate --tls --root-key \(site.folder["root.key"])").success()
        try site.folder.write(
            "admin.yaml",
            site.folder.read("server/admin.yaml").replacing(site.network.place.text, with: site.place.text))
        try site.start()
        try site.network.connect()
        try device.start()
        try device.run("checkin").success()
        #expect(
            try Set(site.operate("keys list").json.key_sets.items.map(\.root.text)).count == 3
                && site.record(of: device).flags == [])
        try device.person.inviteAgain()
        try device.signIn(device.person).success()
    }
}
