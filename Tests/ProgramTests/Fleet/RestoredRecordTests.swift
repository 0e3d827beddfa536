import CurfewCore
import CurfewProtocol
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

/// What users and administrators saved or removed after the backup.
@Suite(.blocking) struct RestoredRecordTests {
    private let site: Site
    private let device: Device
    /// More than one piece.
    private let scan = String(repeating: "0123456789", count: 120_000)

    init() throws {
        site = try Site()
        device = try site.enrolledDevice()
        try device.unlock().success()
    }

    private func backUp() throws { try site.operate("backup", site.folder["backup"]).success() }

    private func names(on device: Device) throws -> [String] {
        try device.run("sync").success()
        return try device.run("ls").success().records.items.map(\.path.text).sorted()
    }

    /// An open one, which has only what the server gives it.
    private func anotherDevice(replacing: Bool = false) throws -> Device {
        let person = try device.person
        person.invite = try site.admin("user invite amara" + (replacing ? " --replace \(device.id)" : "")).invite.text
        let other = try Device()
        try other.signIn(person).success()
        try other.run("sync").success()
        try other.unlock().success()
        return other
    }

    private func confirmAndSignIn(_ devices: Device...) throws {
        try site.admin("user confirm amara")
        for device in devices {
            try device.signInAgain().success()
            try device.unlock().success()
        }
    }

    @Test func readsAfterTheBackupReachTheAuditLogAgain() throws {
        try backUp()
        try device.run("get ward/door").success()
        try device.run("checkin").success()
        try site.server.stop()
        try device.run("lock").success()
        try site.restore().success()
        try site.start()
        try device.run("checkin").success()
        try eventually("they are sent") { try site.events("--type read") == ["read ward/door"] }
        #expect(try site.record(of: device).flags == [])
    }

    @Test func administratorsAreToldOfALostDocumentUntilItIsPutAgain() throws {
        try backUp()
        try site.admin("put ward/plan --file", site.folder.write("plan", "plan"))
        try site.loseAndRestore(withJournal: true)
        #expect(try site.attempt("user list").errors.contains("lost shared documents"))
        try site.admin("put ward/plan --file", site.folder["plan"])
        #expect(try site.attempt("user list").errors == "")
    }

    /// Its syncs name no era.
    @Test(arguments: [true, false]) func aDeviceThatCannotGiveBackGetsNoSyncThatWouldDelete(hadSome: Bool) throws {
        if hadSome { try device.run("put me/pin code=1").success() }
        let old = try FakeDevice(site)
        let person = try device.person
        try site.admin("user reset amara --password --totp")
        try person.inviteAgain()
        try old.finish(old.prove(old.start(invite: person.invite)))
        try old.checkIn()
        var cursors = try Dictionary(uniqueKeysWithValues: old.sync().collections.map { ($0.id, $0.revision) })
        try backUp()
        try site.loseAndRestore(withJournal: false)
        try site.admin("user confirm --all --with-devices")
        func sync() throws {
            let permit = try #require(old.checkIn().lease).id
            _ = try old.send(DeviceRoutes.sync, SyncRequest(nonce: "", permit: permit, cursors: cursors))
        }
        try sync()
        if hadSome { cursors = cursors.mapValues { $0 + 1 } } else { cursors["made since"] = 1 }
        #expect(#expect(throws: Failure.self, performing: sync)?.message.contains("would delete") == true)
    }

    @Test(arguments: [true, false]) func aUsersOwnRecordsOutlastARestore(withJournal: Bool) throws {
        try device.run("put me/pin code=old").success()
        try backUp()
        try device.run("put me/bank code=1234").success()
        try device.run("put me/pin code=new").success()
        try device.run("put me/scan --file", site.folder.write("scan", scan)).success()
        try site.loseAndRestore(withJournal: withJournal)
        if !withJournal { try confirmAndSignIn(device) }
        for device in [device, try anotherDevice()] {
            #expect(try names(on: device) == ["me/bank", "me/pin", "me/scan", "ward/door"])
            #expect(try device.run("get me/bank").json.fields.code == "1234")
            #expect(try device.run("get me/pin").json.fields.code == "new")
            #expect(try device.launch("cat me/scan", json: false).finish().text == scan)
        }
    }

    @Test func aRecordThatBothHistoriesChangedIsKeptTwice() throws {
        for name in ["both", "stale"] { try device.run("put me/\(name) code=first").success() }
        let other = try anotherDevice()
        try other.daemon.stop()
        try device.run("put me/stale code=second").success()
        try backUp()
        try device.run("put me/both code=lost").success()
        try site.loseAndRestore(withJournal: false)
        try other.start()
        try confirmAndSignIn(other)
        try other.run("put me/both code=later").success()
        try confirmAndSignIn(device)
        let found = try names(on: other)
        #expect(found.count == 4 && found[1].wholeMatch(of: /me\/restored-\w{6}\/both/) != nil, "\(found)")
        let values = try found.prefix(3).map { try other.run("get", $0).json.fields.code.text }
        #expect(values == ["later", "lost", "second"])
    }

    @Test func theJournalKeepsRemovalsAndChanges() throws {
        try site.admin("put ward/wrong-patient note=x")
        try site.admin("import ward", site.folder.write("feed.csv", "name,bed\nanna,1\nbruno,2\n"))
        try site.admin("put ward/plan --file", site.folder.write("plan", "the wrong plan"))
        try device.run("put me/old text=x").success()
        try backUp()
        try site.admin("rm ward/wrong-patient")
        let feed = try site.folder.write("feed.csv", "name,bed\nanna,7\ndoor,0\n")
        try site.admin("import ward --prune", feed)
        try site.admin("put ward/plan --file", site.folder.write("plan", "the right plan"))
        try site.admin("share later --user amara")
        try site.admin("put later/note text=y")
        try device.run("rm me/old").success()

        let warnings = try site.loseAndRestore(withJournal: true).warnings.items.map(\.text)
        #expect(warnings.contains { $0.hasSuffix("put them again: \"ward/plan\".") }, "\(warnings)")
        for device in [device, try anotherDevice()] {
            #expect(try names(on: device) == ["later/note", "ward/anna", "ward/door"])
            #expect(try device.run("get ward/anna").json.fields.bed == "7")
        }
        #expect(try site.admin("import ward --prune", feed).changed == false)
    }

    @Test func aJournalThatIsWrittenAnewHasTheHistoryAndNothingThatWasPurged() throws {
        try backUp()
        try device.run("put me/scan --file", site.folder.write("scan", scan)).success()
        let rows = (1...3000).map { "bed \($0),\(String(repeating: "x", count: 500))\n" }.joined()
        try site.admin("import ward", site.folder.write("feed.csv", "name,note\n" + rows))
        try device.run("put me/scan --file", site.folder.write("scan", "short")).success()
        let large = try site.folder.write("large", String(repeating: "x", count: 500_000))
        try site.admin("put ward/large note=@\(large)")
        try site.admin("purge ward/large")
        try device.run("sync").success()
        let before = try site.folder.bytes("server/journal").count
        try Files.remove(site.folder["server/journal"])
        try site.admin("rm ward/door")
        #expect(try site.folder.bytes("server/journal").count < before - 400_000)

        try site.loseAndRestore(withJournal: true)
        let other = try anotherDevice()
        #expect(try names(on: other).count == 3001 && other.launch("cat me/scan", json: false).finish().text == "short")
        try other.run("undo me/scan").success()
        #expect(try other.launch("cat me/scan", json: false).finish().text == scan)
    }

    @Test func whatOnlyTheServerHoldsIsNotAcknowledgedWithoutTheJournal() throws {
        let holder = try Files.open(site.folder["server/journal"])
        try holder.lock(waiting: true)
        try device.run("put me/bank code=1").success()
        for words in ["key disk", "sync"] {
            #expect(try device.run(words).error.message.text.contains("journal"), "\(words)")
        }
        #expect(try device.status().unsent == 1)
        #expect(try site.attempt("rm ward/door").errors.contains("journal"))
        try holder.abandon()
        try eventually("it catches up") { site.server.log.contains("caught up") }
        try device.run("key disk").success()
        #expect(try device.run("sync").success().unsent == 0)
    }

    @Test func aDeviceGivesBackItsNamedKeys() throws {
        try backUp()
        let key = try device.run("key disk").success().key
        try device.run("lock").success()
        try site.loseAndRestore(withJournal: false)
        try device.run("checkin")
        #expect(try site.admin("key export \(device.id) disk").key == key)
        try site.admin("user confirm --all")
        #expect(try anotherDevice(replacing: true).run("key disk").json.key == key)
    }

    @Test func aDeviceThatTheServerHasLostKeepsItsKeysAndRecordsThroughANewSignIn() throws {
        try backUp()
        let later = try site.enrolledDevice("bela")
        let id = later.id
        try later.unlock().success()
        let key = try later.run("key disk").success().key
        try later.run("put me/bank code=1234").success()
        try site.loseAndRestore(withJournal: false)
        #expect(try later.run("checkin").error.reason == "unknown" && later.doorCode() == "4711")

        try later.signIn(site.addUser("bela")).success()
        try later.unlock().success()
        #expect(try later.id == id && names(on: later) == ["me/bank", "ward/door"])
        #expect(try later.run("key disk").json.key == key && site.admin("key export \(id) disk").key == key)
    }
}
