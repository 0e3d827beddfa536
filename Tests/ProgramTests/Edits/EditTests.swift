import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

@Suite(.blocking) struct EditTests {
    @Test func anEmptyFileBlanksNoDocumentUnasked() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        try device.unlock().success()
        let folder = site.folder["scans"]
        try Files.makeFolder(folder)
        try site.folder.write("scans/front", "pixels")
        let blank = try site.folder.write("scans/blank", "")
        for _ in 0..<2 { try device.run("put me/scans --file", folder).success() }
        #expect(try device.run("put me/new --file", blank).error.code == "invalid_input")
        try site.folder.write("scans/front", "")
        #expect(try device.run("put me/scans --file", folder).error.code == "invalid_input")
        #expect(try device.text(of: "me/scans/front") == "pixels")
        try device.run("put me/scans --allow-empty --file", folder).success()
        #expect(try device.launch("cat me/scans/front", json: false).finish().status == 0)
        #expect(try device.text(of: "me/scans/front") == "")
        #expect(try device.run("put me/piped --file /dev/null").error.code == "invalid_input")
        #expect(try device.run("put me/piped --allow-empty --file /dev/null").success().changed == true)
    }

    @Test func offlineWorkShowsAsUnsentAndReachesTheOffice() throws {
        let clinic = try Clinic()
        let (site, device) = (clinic.site, clinic.amara)
        let connect = try device.goOffline()
        #expect(try device.run("set care/1 Dose=9 note=walks-unaided").success().pending == true)
        try device.run("set care/1 mood=cheerful --unset name").success()
        try device.run("put care/1/visit text=dressing-changed").success()
        try device.run("put care/1/wound --file", device.folder.write("photo", "pixels-of-a-wound")).success()
        try device.run("rm care/2").success()
        try device.start()
        #expect(try device.status().unsent == 5 && device.run("outbox").summary == "3 locked")
        try device.unlock().success()
        let record = try device.run("get care/1").success()
        #expect(record.fields == ["dose": "9", "mood": "cheerful", "note": "walks-unaided", "nurse": "Amara"])
        #expect(record.pending_fields == ["dose", "mood", "note"])
        #expect(
            try device.run("ls care").json.records.items.map { [$0.name, $0.pending] } == [
                ["1", true], ["1/visit", true], ["1/wound", true],
            ])
        #expect(
            try device.run("search unaided").json.records.items.map(\.name) == ["1"]
                && device.run("search silva").json.records == [])
        #expect(try device.text(of: "care/1/wound") == "pixels-of-a-wound" && device.outbox().count == 5)

        try connect()
        #expect(try device.run("sync").success().unsent == 0 && device.outbox() == [])
        #expect(try device.run("get care/1").json.pending == .missing && clinic.fields("1") == record.fields)
        #expect(try clinic.edits("care --after 3") == ["care/1/wound applied", "care/2 applied"])
        try site.admin("get care/1/wound --out", site.folder["saved"])
        #expect(try site.folder.read("saved") == "pixels-of-a-wound" && site.events("--type get").count == 2)
        #expect(
            try device.text(of: "care/1/wound") == "pixels-of-a-wound"
                && device.folder.files(in: "state").count { $0.contains("outbox/documents") } == 0)
    }

    @Test func noFileOnEitherSideHasAnEditInTheClear() throws {
        let clinic = try Clinic()
        let connect = try clinic.amara.goOffline()
        try clinic.amara.run("put care/1/zq-name zq-field=zq-value").success()
        try clinic.amara.run("put care/1/zq-photo --file", clinic.site.folder.write("photo", "zq-pixels")).success()
        func isFound() throws -> Bool {
            try Child([
                "grep", "-rlE", "zq-(name|field|value|photo|pixels)", clinic.amara.folder["state"],
                clinic.site.folder["server"],
            ]).finish().status != 1
        }
        #expect(try !isFound())
        try connect()
        try clinic.sync()
        #expect(try !isFound() && clinic.edits().count == 2)
    }

    @Test(arguments: ["keep", "drop", "accept", "discard"]) func aConflictKeepsBothSidesUntilItIsSettled(how: String)
        throws
    {
        let clinic = try Clinic(terms: "--can edit")
        let connect = try clinic.amara.goOffline()
        try clinic.amara.run("set care/1 dose=10").success()
        try clinic.amara.run("set care/1 note=tired").success()
        try clinic.bela.run("set care/1 dose=20").success()
        try clinic.bela.run("sync").success()
        try connect()
        #expect(try clinic.amara.run("sync").success().warning_codes == ["edits_waiting"])
        let mine = try #require(clinic.amara.outbox().first)
        let listed = try clinic.site.attempt("edits --state conflict")
        for edit in [mine, listed.json.edits[0]] {
            #expect(
                edit.standing == "care/1 conflict changed" && edit.fields == ["dose": "10"]
                    && edit.theirs == ["dose": "20"])
        }
        #expect(try listed.errors.contains("1 edit is in conflict") && clinic.fields("1").note == "tired")
        #expect(try clinic.amara.run("get care/1").json.fields.dose == "20")

        _ =
            try ["keep", "drop"].contains(how)
            ? clinic.amara.run("outbox \(how)", mine.id.text).success()
            : clinic.site.admin("edits \(how)", mine.id.text)
        try clinic.sync()
        #expect(try clinic.bela.run("get care/1").json.fields.dose == (["keep", "accept"].contains(how) ? "10" : "20"))
        #expect(
            try clinic.amara.outbox() == [] && clinic.edits("--waiting") == [] && clinic.amara.status().warnings == [])
    }

    @Test func anEditThatCouldNeverBeTakenIsRefusedAsItIsMade() throws {
        let clinic = try Clinic()
        let device = clinic.amara
        try clinic.site.admin("share forms --user amara --can add")
        try clinic.sync()
        _ = try device.goOffline()
        for words in [
            "set ward/door code=1", "rm ward/door", "put other/x a=b", "set care/1 Nurse=bela",
            "set care/1 --unset nurse", "put care/3/note a=b", "put care/new a=b",
        ] {
            #expect(try device.run(words).summary == "9 forbidden", "\(words)")
        }
        let large = try device.folder.write("large", bytes: Bytes(repeating: 1, count: Limits.record - 2))
        let many = (0..<Limits.fieldsInRecord).map { "f\($0)=x" }.joined(separator: " ")
        #expect(try ["set care/1 a=@\(large)", "set care/1 \(many)"].map { try device.run($0).status } == [2, 2])
        #expect(try device.run("set care/1/typo a=b").status == 8 && device.status().unsent == 0)
        try device.run("put forms/one a=b").success()
        #expect(try device.run("put forms/one a=c").status == 9 && device.run("rm forms/one").status == 9)
        #expect(try device.run("put care/1 dose=1").success().removed_fields == ["name"])
        try device.daemon.set(.full)
        #expect(try device.run("set care/2 dose=1").summary == "1 disk_full" && device.status().unsent == 2)
    }

    @Test func aChangeToARecordThatLostItsNameToAnotherDoesNotTouchThatOne() throws {
        let clinic = try Clinic(terms: "--can edit")
        let connect = try clinic.amara.goOffline()
        try clinic.amara.run("put care/visit text=mine").success()
        try clinic.amara.run("set care/visit allergy=nuts").success()
        try clinic.site.admin("put care/visit text=theirs")
        try connect()
        try clinic.sync()
        #expect(try clinic.edits() == ["care/visit conflict exists", "care/visit conflict exists"])
        #expect(try clinic.fields("visit") == ["text": "theirs"])
    }

    @Test func keepingAChangeToARemovedRecordBringsAllOfItBack() throws {
        let clinic = try Clinic(terms: "--can edit")
        let connect = try clinic.amara.goOffline()
        try clinic.amara.run("set care/1 dose=9").success()
        try clinic.site.admin("rm care/1")
        try connect()
        try clinic.sync()
        try clinic.amara.run("outbox keep", #require(clinic.amara.outbox().first).id.text).success()
        try clinic.sync()
        #expect(try clinic.fields("1") == ["dose": "9", "name": "Okafor", "nurse": "Amara"])
    }

    @Test func aDiscardedDocumentIsKeptForTheLengthOfTheHistory() throws {
        let clinic = try Clinic()
        let site = clinic.site
        let connect = try clinic.amara.goOffline()
        try clinic.amara.run("put care/1/wound --file", site.folder.write("photo", "pixels")).success()
        try site.admin("user suspend amara")
        try connect()
        try clinic.amara.run("sync")
        let id = try site.admin("edits --waiting").edits[0].id.text
        try site.admin("edits discard", id)
        try site.admin("edits get \(id) --out", site.folder["saved"])
        #expect(try site.folder.read("saved") == "pixels")
        try site.configure("history: 1s")
        try site.start()
        try eventually("it has gone", seconds: 90) { try site.storedDocuments() == 0 }
        #expect(try site.attempt("edits get \(id) --out", site.folder["again"]).status == 8)
    }

    @Test func theConsoleShowsBothSidesAsTextAndSettles() throws {
        let clinic = try Clinic()
        let connect = try clinic.amara.goOffline()
        try clinic.amara.run("set care/1 dose=<b>9").success()
        try clinic.feed(["1,Okafor,Amara,<i>4"] + Clinic.rows.dropFirst()).success()
        try connect()
        try clinic.sync()
        let browser = try Browser()
        let base = "https://\(clinic.site.place.text)/console/edits"
        try browser.open(
            clinic.site.admin("console").url.text.replacing(
                clinic.site.network.place.text, with: clinic.site.place.text))
        let page = try browser.open(base)
        #expect(page.text.contains("&#60;b&#62;9") && page.text.contains("&#60;i&#62;4"))
        let id = try clinic.site.admin("edits").edits[0].id.text
        #expect(try browser.open(base, "-d", "id=\(id)&as=accept&form=\(page.formToken)").status == 303)
        #expect(try clinic.fields("1").dose == "<b>9" && browser.open(base).text.contains("No edit is"))
    }
}
