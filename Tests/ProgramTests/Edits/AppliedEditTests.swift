import CurfewCore
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

/// Edits that the server applied after its backup, and whose results no sync has brought.
@Suite(.blocking) struct AppliedEditTests {
    private let clinic: Clinic
    private var site: Site { clinic.site }
    private var device: Device { clinic.amara }

    init() throws {
        clinic = try Clinic()
        try site.operate("backup", site.folder["backup"]).success()
    }

    private func applyWithoutSync(_ edits: String...) throws {
        try device.run("sync").success()
        site.network.on("sync") { _ in Gateway.lost }
        for edit in edits { try device.run(edit).success() }
        try eventually("the server has them") { try outbox().isEmpty }
    }

    private func outbox() throws -> [String] {
        try device.outbox().map { "\($0.state.text) \($0.reason.text)" }
    }

    private func documentsInOutbox() throws -> Int {
        try device.folder.files(in: "state").count { $0.contains("outbox/documents/") }
    }

    private func restore(withJournal: Bool = false) throws {
        try site.loseAndRestore(withJournal: withJournal)
        if !withJournal { try site.admin("user confirm --all --with-devices") }
    }

    private func settle() throws {
        site.network.on("sync", nil)
        for _ in 0..<2 { try device.run("sync").success() }
        #expect(try outbox() == [])
    }

    @Test(arguments: [true, false]) func theyOutlastARestore(withJournal: Bool) throws {
        let scan = String(repeating: "0123456789", count: 120_000)
        try device.run("put me/pin code=old").success()
        try applyWithoutSync(
            "put me/pin code=new", "set me/pin bank=north", "set care/1 dose=9",
            "put me/scan --file \(site.folder.write("scan", scan))")
        try restore(withJournal: withJournal)
        try settle()
        let pin = try device.run("get me/pin").json.fields
        #expect(try pin.code == "new" && pin.bank == "north" && clinic.fields("1").dose == "9")
        #expect(try device.text(of: "me/scan") == scan)
        #expect(try documentsInOutbox() == 0)
    }

    @Test func laterEditsDoNotOvertakeThem() throws {
        try applyWithoutSync("put me/gone code=1", "set care/1 dose=9")
        site.network.on("edits") { _ in Gateway.lost }
        for edit in ["rm me/gone", "set care/1 dose=5"] { try device.run(edit).success() }
        try restore()
        let returns = "return/records"
        site.network.on(returns) { _ in Gateway.lost }
        site.network.on("edits", nil)
        try device.run("sync")
        #expect(try outbox() == ["pending restored", "pending restored"])
        site.network.on(returns, nil)
        try settle()
        #expect(try clinic.fields("1").dose == "5" && device.run("get me/gone").error.code == "not_found")
    }

    @Test func anUndoIsNotRepeatedInAnotherHistory() throws {
        try device.run("put me/pin code=1").success()
        try site.operate("backup", site.folder["backup"]).success()
        for code in [2, 3] { try device.run("put me/pin code=\(code)").success() }
        try applyWithoutSync("undo me/pin")
        try restore()
        try settle()
        #expect(try device.run("get me/pin").json.fields.code == "3")
    }

    @Test func onlyTheLastVersionOfADocumentIsKept() throws {
        let puts = try ["a", "b", "c"].map { try "put me/scan --file \(site.folder.write($0, $0))" }
        try applyWithoutSync(puts[0], puts[1], puts[2])
        #expect(try documentsInOutbox() == 1)
    }

    @Test func aDocumentThatTheServerLosesBeforeTheSyncStaysOnItsDevice() throws {
        try applyWithoutSync("put me/scan --file \(site.folder.write("scan", "pixels"))")
        let file = try site.folder["server/documents/" + site.query("SELECT id FROM files")]
        try eventually("it has left the database") { try site.query("SELECT count(*) FROM pieces") == "0" }
        try Files.move(file, to: site.folder["away"])
        site.network.on("sync", nil)
        #expect(try device.run("sync").error.code == "not_found" && device.text(of: "me/scan") == "pixels")
        try Files.move(site.folder["away"], to: file)
        try settle()
        #expect(try device.text(of: "me/scan") == "pixels" && documentsInOutbox() == 0)
    }

    @Test func aSentDocumentDoesNotStandInForALaterVersionThatIsLost() throws {
        try applyWithoutSync("put care/1/wound --file \(site.folder.write("photo", "pixels"))")
        try site.admin("put care/1/wound --file", site.folder.write("photo", "later pixels"))
        try Files.remove(site.folder["server/documents/" + site.query("SELECT id FROM files WHERE size = 12")])
        site.network.on("sync", nil)
        #expect(try device.run("sync").error.code == "not_found" && device.text(of: "care/1/wound") == "")
        #expect(try documentsInOutbox() == 0)
    }

    @Test func anUndoThatNoSyncHasBroughtSaysSo() throws {
        for code in [1, 2] { try device.run("put me/pin code=\(code)").success() }
        try applyWithoutSync()
        #expect(try device.run("undo me/pin").errors.contains("only after its next sync"))
        try settle()
        #expect(try device.run("get me/pin").json.fields.code == "1")
    }

    /// A read waits for its audit event to reach the disk, between finding the record and opening its file.
    @Test func aDocumentOpensThoughASyncTakesItOutOfTheOutboxMeanwhile() throws {
        try applyWithoutSync("put care/1/wound --file \(site.folder.write("photo", "pixels"))")
        try device.run("checkin").success()
        try device.daemon.set(.holdSync, "/events")
        let reading = try device.launch("cat care/1/wound", json: false)
        try eventually("the read waits") { device.daemon.isHeld }
        site.network.on("sync", nil)
        let syncing = try device.launch("sync")
        try eventually("the outbox lets go of it") { try documentsInOutbox() == 0 }
        try device.daemon.clear(.holdSync)
        #expect(try reading.finish().text == "pixels" && syncing.finish().status == 0)
    }

    @Test func aSyncUnderAVerdictFromBeforeTheRestoreRemovesNothing() throws {
        site.network.on("checkin") { _ in Gateway.lost }
        try site.operate("backup", site.folder["backup"]).success()
        try device.run("put me/pin code=1").success()
        try eventually("the server has it") { try outbox().isEmpty }
        try restore()
        let pages = Guarded(0)
        site.network.on("sync") { passage in
            let reply = try passage.forward()
            if reply.status == 200 { pages.withLock { $0 += 1 } }
            return reply
        }
        try device.run("put me/other code=2").success()
        try eventually("a page is fetched") { pages.current > 0 }
        site.network.on("checkin", nil)
        try settle()
        #expect(try device.run("get me/pin").json.fields.code == "1")
    }
}
