import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

/// The device and the administrator both reach the server over a link that breaks.
@Suite(.blocking) struct PoorLinkTests {
    private let link: PoorLink
    private let site: Site

    init() throws {
        link = try PoorLink()
        site = try Site(url: "https://\(link.place.text)")
        link.lead(to: site.place)
    }

    private func rows(_ count: Int, of size: Int) throws -> String {
        try site.folder.write(
            "rows", "name,note\n" + (0..<count).map { "r\($0),\(Random.bytes(size * 3 / 4).base64URL)\n" }.joined())
    }

    private func unlocked() throws -> Device {
        let device = try site.enrolledDevice()
        try device.unlock().success()
        return device
    }

    @Test func aRevocationWaitsBehindNoEventsAndTheyAllFollow() throws {
        try site.admin("import ward", rows(400, of: 8))
        let device = try unlocked()
        link.lead(to: nil)
        link.become(.init(cutAfter: 16_000))
        for number in 0..<400 { try device.run("get ward/r\(number)").success() }
        try site.send(AdminRoutes.setUserStatus, StatusChange(subject: "amara", status: .revoked, reason: nil))
        link.lead(to: site.place)
        #expect(try device.run("checkin").summary == "5 unenrolled revoked")
        try eventually("it is confirmed") { try site.record(of: device).confirmed == true }
        #expect(try site.events("--type read").count == 400 && site.record(of: device).flags == [])
    }

    @Test func aSignInBringsAFirstSyncThatIsLargerThanAnyConnection() throws {
        try site.admin("import ward", rows(3, of: 500_000))
        link.become(.init(roundTripMilliseconds: 4, cutAfter: 30_000))
        let device = try unlocked()
        #expect(try device.run("get ward/r2").json.fields.note.text.utf8.count == 500_000)
        #expect(link.cuts > 50)
    }

    @Test func aDocumentGoesUpAndDownWithLittleSentTwice() throws {
        let device = try unlocked()
        let content = Random.bytes(6 << 20)
        try device.daemon.stop()
        link.become(.init(cutAfter: 200_000))
        try site.admin("put ward/scan --file", site.folder.write("scan", bytes: content))
        // It goes up as Base64.
        #expect(link.carried < content.count * 2)
        link.become(.init(cutAfter: 200_000))
        try device.start()
        try device.run("sync").success()
        #expect(link.cuts >= 30 && link.carried < content.count * 13 / 10)
        try device.unlock().success()
        #expect(try device.launch("cat ward/scan", json: false).finish().bytes == content)
    }

    /// The cut moves through the request and the reply, so some fall after the server has acted.
    @Test func aWriteHappensOnceWhereverTheLinkBreaks() throws {
        link.become(.init())
        try site.admin("token add first --role feed")
        let whole = link.carried
        for (number, short) in stride(from: 200, through: 800, by: 200).enumerated() {
            var faults = PoorLink.Faults(cutAfter: whole - short)
            faults.isOnce = true
            link.become(faults)
            // A second token of one name would be refused, and the first would be lost.
            #expect(
                try site.admin("token add t\(number) --role feed").token.text.hasPrefix("curfew_") && link.cuts == 1)
        }
    }

    @Test func aLateCopyIsNotActedOnAndTwoRepliesAreNotJoined() throws {
        func send(_ name: String, number: Int, received: Int = 0) throws -> HTTPReply {
            let body = try JSON.encode(UserRequest(name: name))
            var mark = TransferMark(client: "0123456789abcdef", number: number, size: body.count)
            mark.received = received
            return try site.post(
                AdminRoutes.addUser.path, body, headers: ["Authorization: Bearer \(site.token)", mark.line])
        }
        let first = try send("bela", number: 2)
        #expect(try first.status == 200 && send("chen", number: 1).status != 200)
        // It does not say which reply its ten bytes are of.
        #expect(try send("bela", number: 2, received: 10).body == first.body)
        #expect(try site.events("--type user_add").count == 1)
    }

    @Test func anUploadStartsAgainAtAServerThatHasForgottenIt() throws {
        let file = try site.folder.write("scan", bytes: Random.bytes(400_000))
        link.become(.init(bytesPerSecond: 400_000, cutAfter: 20_000))
        let upload = try site.launch(["put", "ward/scan", "--file", file])
        try eventually("it is under way") { link.carried > 200_000 }
        try site.start()
        try upload.finish().success()
    }

    @Test func anUploadOutlastsAnOutageBetweenItsPieces() throws {
        link.become(.init(bytesPerSecond: 2_000_000))
        let upload = try site.launch([
            "put", "ward/scan", "--file", site.folder.write("scan", bytes: Random.bytes(4 << 20)),
        ])
        try eventually("it is under way") { link.carried > 2_000_000 }
        link.lead(to: Scratch.port())
        link.become(.init())
        try eventually("it has tried many times") { link.refused > 6 || !upload.isRunning }
        link.lead(to: site.place)
        try upload.finish().success()
    }

    @Test func aDownloadGoesOnAfterARestartAndSaysWhatIsLeft() throws {
        let device = try unlocked()
        let content = Random.bytes(3_000_000)
        try device.daemon.stop()
        try site.admin("put ward/scan --file", site.folder.write("scan", bytes: content))
        link.become(.init(bytesPerSecond: 60_000))
        try device.start()
        try eventually("a part is stored") {
            (try? device.folder.bytes(device.stateFile(".part")).count) ?? 0 > 300_000
        }
        let terminal = try Child(
            ["script", "-qec", "\(Checkout.program("curfew")) sync", "/dev/null"],
            environment: ["CURFEW_SOCKET": device.folder["socket"]])
        #expect(try terminal.read(through: " left").contains(/Documents .* of .*, about .* left/))
        device.daemon.kill()
        let kept = try device.folder.bytes(device.stateFile(".part")).count
        link.become(.init())
        try device.start()
        try device.run("sync").success()
        #expect(link.carried < content.count - kept / 2)
        try device.unlock().success()
        #expect(try device.launch("cat ward/scan", json: false).finish().bytes == content)
    }

    @Test(arguments: [false, true]) func anUploadThatIsRunAgainGoesOnUnlessTheFileIsAnother(isAnother: Bool) throws {
        let device = try unlocked()
        try device.daemon.stop()
        var content = Random.bytes(5 << 20)
        let file = try site.folder.write("scan", bytes: content)
        link.become(.init(bytesPerSecond: 2_000_000))
        let first = try site.launch(["put", "ward/scan", "--file", file])
        try eventually("three pieces are in") { try Int(site.query("SELECT max(size) FROM files")) ?? 0 >= 3 << 20 }
        first.kill()
        if isAnother { content[0] ^= 1 }
        link.become(.init())
        try site.admin("put ward/scan --file", site.folder.write("scan", bytes: content))
        #expect((link.carried > content.count) == isAnother)
        try device.start()
        try device.run("sync").success()
        try device.unlock().success()
        #expect(try device.launch("cat ward/scan", json: false).finish().bytes == content)
    }

    /// Each waits out one silence: 15 s for the device, and a minute for the administrator.
    @Test func aSignInACheckInAndAnUploadOutlastAStall() throws {
        let adminsLink = try PoorLink()
        adminsLink.lead(to: site.place)
        let person = try site.addUser()
        try site.folder.write(
            "admin.yaml", site.folder.read("admin.yaml").replacing(link.place.text, with: adminsLink.place.text))
        var stall = PoorLink.Faults(cutAfter: 100_000, stalls: true)
        stall.isOnce = true
        adminsLink.become(stall)
        let upload = try site.launch([
            "put", "ward/scan", "--file", site.folder.write("scan", bytes: Random.bytes(300_000)),
        ])

        let device = try Device()
        link.become(.init(cutAfter: 6500, stalls: true))
        let signIn = try device.launch("signin", [person.invite])
        try? signIn.type(person.answer(signIn.nextLine()))
        try signIn.type(person.answer(signIn.nextLine()))
        try eventually("it stalls") { link.cuts > 0 }
        link.spare(.init())
        try signIn.finish().success()

        link.become(.init(cutAfter: 3000, stalls: true))
        #expect(try device.run("checkin").summary == "7 server_unreachable")
        link.spare(.init())
        try site.send(AdminRoutes.setUserStatus, StatusChange(subject: "amara", status: .revoked, reason: nil))
        try device.wait(until: "unenrolled revoked")
        try upload.finish().success()
        #expect(adminsLink.cuts == 1)
    }

    @Test func aUsersOwnDocumentOutlastsTheRenewalsOfItsLease() throws {
        let device = try unlocked()
        link.become(.init(bytesPerSecond: 300_000, cutAfter: 40_000))
        let put = try device.launch("put me/photo --file", [device.folder.write("photo", bytes: Random.bytes(300_000))])
        try eventually("it is under way") { link.carried > 100_000 }
        for _ in 0..<3 { try device.run("checkin").success() }
        try put.finish().success()
    }

    @Test func aUsersOwnDocumentArrivesOverASlowLinkThatBreaks() throws {
        let device = try unlocked()
        let content = Random.bytes(300_000)
        link.become(.init(bytesPerSecond: 1_000_000, roundTripMilliseconds: 4, cutAfter: 40_000))
        try device.run("put me/photo --file", device.folder.write("photo", bytes: content)).success()
        #expect(try device.launch("cat me/photo", json: false).finish().bytes == content)
    }
}
