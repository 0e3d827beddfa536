import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

@Suite(.blocking) struct FullDiskTests {
    private let site: Site
    private let device: Device
    private let disk: SmallDisk

    init() throws {
        site = try Site(onPostgres: false)
        device = try site.enrolledDevice()
        disk = try SmallDisk(under: site, mebibytes: 64)
    }

    private func health(_ query: String = "") throws -> Int { try site.post("/healthz" + query, nil).status }

    @Test func anUploadThatCannotFitIsRefusedBeforeItStarts() throws {
        let before = try disk.freeMebibytes()
        try Child.output("truncate", "-s", "80M", site.folder["scan"])
        let refusal = try site.attempt("put ward/scan --file", site.folder["scan"])
        #expect(refusal.summary == "1 disk_full" && refusal.error.message.text.contains("has room for"))
        #expect(try disk.freeMebibytes() >= before - 1 && health() == 200)
    }

    @Test(arguments: ["document", "records"]) func oneOfUnknownSizeGivesItsRoomBack(kind: String) throws {
        let before = try disk.freeMebibytes()
        let source =
            kind == "document"
            ? #"head -c 80M /dev/zero | "$0" --json put ward/scan --file -"#
            : #"(echo name,note; seq -f "r%g,$(printf %08000d 0)" 9000) | "$0" --json import ward -"#
        let refusal = try Child(
            ["sh", "-c", source, Checkout.program("curfew-admin")],
            environment: ["CURFEW_ADMIN_PROFILE": site.folder["admin.yaml"]]
        ).finish()
        #expect(refusal.summary == "1 disk_full")
        // SQLite's log keeps up to 16 MiB, of which 8 were taken before.
        try eventually("the room is back") { try disk.freeMebibytes() >= before - 16 }
        try site.admin("put ward/small --file", site.folder.write("photo", bytes: Random.bytes(8 << 20)))
        #expect(try health() == 200)
    }

    @Test func anImportThatCannotFitLeavesOthersUploadsAlone() throws {
        var upload = Upload(collection: "ward", file: nil, number: 0, bytes: Blob(Random.bytes(Limits.piece)))
        upload.file = try site.send(AdminRoutes.upload, upload).file
        let rows = (0..<2000).map { "r\($0),\(String(repeating: "x", count: 8000))\n" }
        #expect(try site.attempt("import ward", site.folder.write("rows", "name,note\n" + rows.joined())).status == 1)
        upload.number = 1
        #expect(try site.send(AdminRoutes.upload, upload).file == upload.file)
    }

    @Test func aDocumentThatADeviceHasNoRoomForHoldsUpNothingElse() throws {
        let device = try Device()
        let small = try SmallDisk(under: device, mebibytes: 8)
        try device.signIn(site.addUser("bela")).success()
        try site.admin("put ward/big --file", site.folder.write("big", bytes: Random.bytes(9 << 20)))
        try site.admin("put ward/photo --file", site.folder.write("photo", "a photo"))
        try site.admin("put ward/door code=9999")
        #expect(try device.run("sync").error.message.text == "The disk has no room for 1 document.")
        try device.unlock().success()
        #expect(
            try device.doorCode() == "9999" && device.launch("cat ward/photo", json: false).finish().text == "a photo")
        #expect(try small.freeMebibytes() >= 2)
    }

    @Test func accessCanBeTakenAwayWhateverFillsTheDisk() throws {
        let other = try site.enrolledDevice("bela")
        try other.unlock().success()
        let filler = try disk.fill()
        #expect(try health() == 503 && health("?writes=ignore") == 200 && site.metric("curfew_writes_failing") == 1)
        #expect(try site.attempt("put ward/new a=b").summary == "1 disk_full")
        // Other changes use up all the room that they may.
        let groups = (0..<60).map { "group-\($0)-" + String(repeating: "x", count: 400) }
        var count = 0
        try eventually("they fail", seconds: 120) {
            count += 1
            return try site.attempt("user add u\(count) " + groups.map { "--group \($0)" }.joined(separator: " "))
                .summary == "1 disk_full"
        }

        #expect(try site.attempt("unshare ward --user bela").errors.contains("disk is full"))
        try eventually("it has gone from the device") { try other.doorCode() == "8 not_found" }
        try site.admin("user reset --password bela")
        try other.wait(until: "stale signin_required")
        try site.admin("device revoke --only", device.id)
        try device.wait(until: "unenrolled revoked")
        try site.admin("user suspend bela")
        try other.wait(until: "stale suspended")
        // As the manual says, or it could take the room that a start lets go of.
        filler.kill()
        try disk.start()
        let nextFiller = try disk.fill()
        #expect(try site.record(of: device).status == "revoked")
        try site.admin("user revoke bela")

        nextFiller.kill()
        try disk.empty()
        try eventually("it is well again") { try health() == 200 }
        try site.admin("put ward/new a=b")
        #expect(try site.metric("curfew_writes_failing") == 0)
    }
}
