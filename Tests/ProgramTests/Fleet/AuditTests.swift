import CurfewProtocol
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

@Suite(.blocking) struct AuditTests {
    @Test func everyAdministrativeActIsLogged() throws {
        let site = try Site()
        let id = try FakeDevice(enrolledAt: site).id
        let file = try site.folder.write("feed", "name,policy\nbela,\n")
        let acts = [
            "policy set p idle_lock=1m", "policy rm p", "user import \(file)", "user set bela --group g",
            "user invite bela", "user uninvite bela",
            "user reset bela --totp", "user suspend bela", "user resume bela", "user revoke bela",
            "device set \(id) --policy default", "device suspend \(id)",
            "device revoke \(id)", "put a/b c=d", "import a \(file)", "put a/f --file \(file)", "rm a/b",
            "share a --group g", "unshare a --group g",
            "token add t --role feed", "token revoke t",
        ]
        for act in acts {
            let last = try site.admin("audit verify").events.integer
            try site.admin(act)
            #expect(try site.admin("audit --after \(last)").events[0].actor == "token:admin", "\(act)")
        }
        #expect(
            try site.events("--object a/b --since 1h") == ["put a/b", "remove a/b"]
                && site.events("--until 2020-01-01") == [])
    }

    @Test(arguments: [
        "UPDATE audit SET actor = 'x' WHERE seq = 3", "UPDATE audit SET object = NULL",
        "DELETE FROM audit WHERE seq = 3",
        "DELETE FROM audit WHERE seq = (SELECT max(seq) FROM audit); DELETE FROM checkpoints",
        "DELETE FROM audit; DELETE FROM checkpoints; DELETE FROM settings WHERE name = 'audit head'",
    ]) func aChangedOrRemovedRowIsFound(change: String) throws {
        let site = try Site()
        _ = try site.addUser()
        #expect(try site.admin("audit verify").ok == true)
        try site.query(change)
        #expect(try site.attempt("audit verify").summary == "9 corrupt")
        try site.admin("user add bela")
        #expect(try site.attempt("audit verify").summary == "9 corrupt")
    }

    @Test func aKeptCheckpointShowsAWholeFolderPutBack() throws {
        let site = try Site()
        let putBack = try site.backUp()
        try site.admin("user add amara")
        let checkpoint = try site.admin("audit verify").checkpoint.text
        try site.admin("audit verify --checkpoint", checkpoint)
        try putBack()
        #expect(try site.attempt("audit verify --checkpoint", checkpoint).summary == "9 corrupt")
    }

    @Test func whatHappensOfflineIsUploadedOnceAndSaysWhoReadARecord() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        site.network.cut()
        try device.unlock("not the password")
        try device.unlock().success()
        for _ in 0..<2 { #expect(try device.doorCode() == "4711") }
        try device.daemon.shift(wall: 7200)
        try device.reboot()
        try site.admin("rm ward/door")
        site.network.on("checkin") { passage in
            _ = try passage.forward()
            return Gateway.lost
        }
        try site.network.connect()
        #expect(try device.run("checkin").status == 7)
        site.network.on("checkin", nil)
        try device.run("checkin").success()
        let events = try site.events("--device \(device.id)").drop { !$0.hasPrefix("unlock") }
        #expect(
            events == [
                "unlock_failed password", "unlock password", "read ward/door", "clock_change forward 2 h", "lock",
                "restart",
            ])
        #expect(try site.admin("audit --object ward/door --type read").events.items.map(\.actor) == ["amara"])
    }

    @Test(arguments: [false, true]) func eventsOfARenewalShowAtOnceInOrderAndOutliveAKill(onPostgres: Bool) throws {
        let site = try Site(shimmed: false, onPostgres: onPostgres)
        let device = try FakeDevice(enrolledAt: site)
        let place = Scratch.port()
        let other = try onPostgres ? site.addServer(at: place) : nil
        defer { other?.kill() }
        func send(_ numbers: ClosedRange<Int64>) throws {
            var request = device.nextRequest()
            request.events = EventBatch(
                numbers.map { DeviceEvent(number: $0, time: 0, type: .key, note: "\($0)") }, through: numbers.upperBound
            )
            device.held = try device.send(DeviceRoutes.checkIn, request)
            #expect(device.held?.payload.audited == numbers.upperBound)
        }
        func logged() throws -> [String] {
            try site.send(AdminRoutes.listEvents, AuditQuery()).items.filter { $0.type == "key" }.compactMap(\.detail)
        }
        // Each repeats an event, as after a lost reply. Those beyond the limit of a check-in are logged under the lock.
        var last: Int64 = 1
        for count in Array(repeating: 2, count: 12) + [40, 2] as [Int64] {
            device.server = other != nil && device.server == nil ? place : nil
            try send(last...last + count)
            last += count
        }
        #expect(try logged() == (1...last).map(String.init))
        device.server = nil
        try send(last + 1...last + 3)
        site.server.kill()
        try site.start()
        #expect(try logged() == (1...last + 3).map(String.init))
        try site.query("INSERT INTO arrivals SELECT id, 0, 0, public_key FROM enrolments")
        #expect(
            try site.events("--type gap") == ["gap stored events were changed"] && site.admin("audit verify").ok == true
        )
    }

    @Test func aLogThatLacksStoredEventsSaysSoUntilItHasThem() throws {
        let site = try Site(shimmed: false, onPostgres: false)
        let device = try FakeDevice(enrolledAt: site)
        try site.query("CREATE TRIGGER broken BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'broken'); END")
        var request = device.nextRequest()
        request.events = EventBatch([DeviceEvent(number: 1, time: 0, type: .key, note: "k")], through: 1)
        #expect(try device.send(DeviceRoutes.checkIn, request).payload.audited == 1)
        #expect(try site.attempt("audit").errors.contains("not yet in the audit log"))
        try site.query("DROP TRIGGER broken")
        try eventually("it is chained") { try site.attempt("audit").errors == "" }
        #expect(try site.events("--type key") == ["key k"])
    }

    @Test(arguments: ["removed", "old"]) func aTamperedQueueLeavesAGap(how: String) throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        site.network.cut()
        let (queue, empty) = try (device.stateFile("/events"), device.folder.bytes(device.stateFile("/events")))
        try device.unlock().success()
        #expect(try device.doorCode() == "4711")
        try device.daemon.stop()
        if how == "old" { try device.folder.write(queue, bytes: empty) } else { try Files.remove(device.folder[queue]) }
        try device.start()
        try site.network.connect()
        try device.run("checkin").success()
        #expect(
            try site.events("--type gap") == ["gap 3 events lost"] && site.record(of: device).flags == ["events_lost"])
    }

    @Test func aReadOfTheWrongKindShowsNothingAndIsNotLogged() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        try site.admin("put ward/scan --file", site.folder.write("scan", "x"))
        for command in ["sync", "checkin"] { try device.run(command).success() }
        try device.unlock().success()
        #expect(
            try device.launch("cat ward/door", json: false).finish().status == 2
                && device.run("get ward/scan").status == 2)
        try device.run("checkin").success()
        #expect(try site.events("--type unlock").count > 0 && site.events("--type read") == [])
    }

    @Test func aSignOutHidesNoRead() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        site.network.cut()
        try device.unlock().success()
        #expect(try device.doorCode() == "4711")
        #expect(try site.admin("device show --contents", device.id).contents.items.map(\.collection) == ["ward"])
        try device.run("signout").success()
        try site.network.connect()
        try eventually("the receipt arrives") { try site.record(of: device).status == "revoked" }
        #expect(try site.events("--type read") == ["read ward/door"] && site.events("--type gap") == [])
        #expect(try site.admin("device show --contents", device.id).records.items.map(\.path) == ["ward/door"])
    }
}
