import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

/// Where the server keeps the content of documents.
@Suite(.blocking) struct DocumentFolderTests {
    private let scan = Random.bytes(2 * Limits.piece + 7)

    private func put(_ name: String, at site: Site) throws -> Outcome {
        try site.attempt("put ward/\(name) --file", site.folder.write("source", bytes: scan))
    }

    private func saved(_ name: String, at site: Site) throws -> Bytes {
        try site.admin("get ward/\(name) --out", site.folder["saved"])
        return try site.folder.bytes("saved")
    }

    private func send(_ pieces: [Parcel.Piece], to site: Site) throws -> [String] {
        let headers = ["Authorization: Bearer \(site.token)", "Content-Type: \(Packing.contentType)"]
        return try site.post(
            AdminRoutes.parcel.path, Parcel(collection: "ward", pieces: pieces).packed(), headers: headers
        )
        .value(ParcelTaken.self, from: "").files
    }

    private func piece(_ number: Int, of file: String?, in content: Bytes) -> Parcel.Piece {
        Parcel.Piece(
            file: file, number: number, bytes: Bytes(content.dropFirst(number * Limits.piece).prefix(Limits.piece)))
    }

    @Test func theyLeaveTheDatabaseAndComeBackFromABackupOrANewJournal() throws {
        let site = try Site(onPostgres: false)
        let device = try site.enrolledDevice()
        try put("scan", at: site).success()
        try site.operate("backup", site.folder["backup"]).success()
        try device.unlock().success()
        try device.run("put me/photo --file", device.folder.write("photo", bytes: scan)).success()
        try device.run("sync").success()
        try eventually("the device's has moved") { try site.query("SELECT count(*) FROM pieces") == "0" }
        #expect(try site.storedDocuments() == 2)

        // This journal can have the device's document only from the folder.
        try site.server.stop()
        try Files.remove(site.folder["server/journal"])
        try site.start()
        #expect(try site.loseAndRestore(withJournal: true).warnings.items.allSatisfy { !$0.text.contains("document") })
        #expect(try saved("scan", at: site) == scan)
        let (person, second) = try (device.person, Device())
        try person.inviteAgain()
        try second.signIn(person).success()
        try second.run("sync").success()
        try second.unlock().success()
        #expect(try second.launch("cat me/photo", json: false).finish().bytes == scan)
    }

    @Test func aFolderThatIsAwayTakesNothingAndHoldsUpNoRevocation() throws {
        let site = try Site(onPostgres: false)
        let device = try site.enrolledDevice()
        try Files.makeFolder(site.folder["share"])
        try site.configure("documents: \(site.folder["share"])")
        try site.start()
        try put("scan", at: site).success()
        try Files.move(site.folder["share"], to: site.folder["unmounted"])
        try Files.makeFolder(site.folder["share"])

        #expect(
            try put("other", at: site).error.message == "The server cannot reach its folder of documents."
                && Files.list(site.folder["share"]) == [])
        let backup = try site.operate("backup", site.folder["backup"])
        #expect(backup.error.message.text.contains("is not the folder that has the server's documents"))
        try eventually("administrators are told") { try site.attempt("ls ward").errors.contains("is away") }
        try site.admin("device revoke", device.id)
        try device.wait(until: "unenrolled revoked")

        try Files.move(site.folder["unmounted"], to: site.folder["share"])
        #expect(try put("other", at: site).status == 0 && saved("scan", at: site) == scan)
    }

    @Test func aLostFileHoldsUpNoOtherAndIsNamedWhereItIsMissed() throws {
        let site = try Site(onPostgres: false)
        try put("lost", at: site).success()
        let file = try site.query("SELECT id FROM files")
        try put("kept", at: site).success()
        try Files.remove(site.folder["server/documents/\(file)"])
        #expect(try site.attempt("get ward/lost --out", site.folder["saved"]).error.hint.text.contains(file))
        let device = try site.enrolledDevice()
        try site.admin("put ward/door code=9999")
        #expect(try device.run("sync").error.message == "The server has lost the content of 1 document.")
        try device.unlock().success()
        #expect(try device.doorCode() == "9999" && device.launch("cat ward/kept", json: false).finish().bytes == scan)
        #expect(try site.attempt("ls ward").errors.contains("1 document is lost") && site.server.log.contains(file))

        let backup = try site.operate("backup", site.folder["backup"]).success()
        #expect(backup.warnings.items.contains { $0.text.contains(file) })
        #expect(try site.loseAndRestore(withJournal: true).warnings.items.contains { $0.text.contains("ward/lost") })
        #expect(try saved("kept", at: site) == scan && put("lost", at: site).json.added == 1)
    }

    @Test func aLostFileIsFoundAtAStartAndMendedByItsReturnOrByTheSamePut() throws {
        let site = try Site(onPostgres: false)
        for name in ["a", "b"] { try put(name, at: site).success() }
        let files = try site.query("SELECT file FROM objects ORDER BY version").split(separator: "\n")
        try site.server.stop()
        for file in files { try Files.move(site.folder["server/documents/\(file)"], to: site.folder[String(file)]) }
        try site.start()
        func warnings() throws -> String { try site.attempt("ls ward").errors }
        try eventually("both are missed") { try warnings().contains("2 documents is lost") }
        try Files.move(site.folder[String(files[0])], to: site.folder["server/documents/\(files[0])"])
        #expect(try put("b", at: site).json.added == 1)
        try eventually("neither is") { try !warnings().contains("is lost") }
        #expect(try saved("a", at: site) == scan && saved("b", at: site) == scan)
    }

    /// The second server starts from a copy of the first one's folder, so only what is shared can reach it.
    @Test(arguments: [true, false]) func whatOneServerTakesReachesAnother(byFolder: Bool) throws {
        let (site, cluster, place) = try (Site(shimmed: false, onPostgres: false), Cluster(), Scratch.port())
        if byFolder {
            try Files.makeFolder(site.folder["share"])
            try site.configure("documents: \(site.folder["share"])")
            try site.start()
        }
        try put("before", at: site).success()
        try site.move(to: cluster)
        let second = try site.addServer(at: place)
        try put("after", at: site).success()
        #expect(try site.query("SELECT count(*) FROM pieces") == (byFolder ? "0" : "6"))
        site.server.kill()
        try site.folder.write("admin.yaml", site.folder.read("admin.yaml").replacing(site.place.text, with: place.text))
        #expect(try saved("before", at: site) == scan && saved("after", at: site) == scan)
        withExtendedLifetime(second) {}
    }

    @Test func piecesMayPassEachOtherAndComeAgainButNeverChange() throws {
        let site = try Site()
        let file = try send([piece(0, of: nil, in: scan)], to: site)[0]
        for number in [2, 2, 1, 0] { #expect(try send([piece(number, of: file, in: scan)], to: site) == [file]) }
        var batch = ImportBatch(collection: "ward", dryRun: false)
        batch.items = [.init(name: "scan", file: file)]
        batch.finish = .init(prune: false, folder: nil, maxDelete: nil)
        try site.send(AdminRoutes.importRecords, batch)
        #expect(try saved("scan", at: site) == scan && put("scan", at: site).json.changed == false)

        let other = try send([piece(0, of: nil, in: scan)], to: site)[0]
        func refusal(of piece: Parcel.Piece) -> String? {
            #expect(throws: Failure.self) { try send([piece], to: site) }?.message
        }
        #expect(refusal(of: piece(Limits.piecesAhead + 2, of: other, in: [])) == "This is not the upload's next piece.")
        #expect(refusal(of: piece(0, of: file, in: scan)) == "The upload is unknown, or has expired.")
        #expect(refusal(of: piece(0, of: other, in: scan.reversed()))?.contains("other content") == true)
        #expect(refusal(of: piece(1, of: other, in: scan)) == "The upload is unknown, or has expired.")
    }

    @Test func aDatabaseThatForgetsAPieceDoesNotSealItsPlaceAgain() throws {
        let site = try Site(onPostgres: false)
        let file = try send([piece(0, of: nil, in: scan)], to: site)[0]
        _ = try send([piece(2, of: file, in: scan)], to: site)
        try site.query("DELETE FROM claims WHERE number = 2")
        let refusal = #expect(throws: Failure.self) { try send([piece(2, of: file, in: scan.reversed())], to: site) }
        #expect(refusal?.message.contains("other content") == true)
    }

    @Test func noScheduledBackupIsRemovedWhileTheNewOnesLackADocument() throws {
        let site = try Site(onPostgres: false)
        try site.admin("put ward/scan --file", site.folder.write("source", "a scan"))
        try Files.remove(site.folder["server/documents/\(site.query("SELECT id FROM files"))"])
        try Files.makeFolder(site.folder["backups"])
        try site.configure("backups: {folder: \(site.folder["backups"]), every: 1s, keep: 1}")
        try site.start()
        try eventually("there are three") {
            try Files.list(site.folder["backups"]).count { $0.hasSuffix(".backup") } >= 3
        }
        #expect(site.server.log.contains("No older backup is removed"))
    }

    @Test func aScheduledBackupHasALostDocumentReported() throws {
        let site = try Site(onPostgres: false)
        try site.admin("put ward/scan --file", site.folder.write("source", "a scan"))
        try Files.makeFolder(site.folder["backups"])
        try site.configure("backups: {folder: \(site.folder["backups"]), every: 1s}")
        try site.start()
        // By then the survey at the start is over.
        try eventually("there are four") {
            try Files.list(site.folder["backups"]).count { $0.hasSuffix(".backup") } >= 4
        }
        try Files.remove(site.folder["server/documents/\(site.query("SELECT id FROM files"))"])
        try eventually("administrators are told") { try site.attempt("ls ward").errors.contains("1 document is lost") }
    }

    @Test(arguments: [true, false]) func aNewServerKeepsThemInTheFolderThatItIsGiven(onPostgres: Bool) throws {
        let share = try Scratch()
        let site = try Site(flags: ["--documents", share.path], onPostgres: onPostgres)
        try put("scan", at: site).success()
        #expect(try Files.list(share.path).contains(site.query("SELECT id FROM files")))
        #expect(try site.query("SELECT count(*) FROM pieces") == "0" && saved("scan", at: site) == scan)
    }
}
