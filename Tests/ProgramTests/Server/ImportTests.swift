import CurfewCore
import CurfewProtocol
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

@Suite(.blocking) struct ImportTests {
    private func feed(_ site: Site, _ text: String, _ options: String = "") throws -> Outcome {
        try site.attempt("import ward \(options)", site.folder.write("feed", text))
    }

    private func rows(_ count: Int, _ value: String) -> String {
        "name,code\n" + (0..<count).map { "r\($0),\(value)\n" }.joined()
    }

    private func found(_ word: String, on device: Device) throws -> Int {
        try device.run("search \(word)").success().records.items.count
    }

    @Test func aFeedAddsUpdatesAndPrunesAndSendsNothingTwice() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        try site.admin("put ward/scan --file", site.folder.write("scan", "x"))
        #expect(try feed(site, rows(2500, "old")).json.added == 2500)
        try device.run("sync").success()
        let sent = Guarded(0)
        site.network.on("sync") { passage in
            let reply = try passage.forward()
            try sent.withLock { $0 += try Gateway.entries(in: reply).count { $0.content != nil } }
            return reply
        }
        let next = rows(2400, "old").replacing("r7,old", with: "r7,new")
        #expect(try feed(site, next, "--prune --max-delete 100").status == 2)
        let plan = try feed(site, next, "--prune --dry-run").json
        #expect(plan.removed == 101 && plan.changes.update == ["r7"] && plan.changed == false)
        #expect(try feed(site, "name,code\n", "--prune --max-delete 9999").status == 2)
        #expect(try feed(site, next + "r9,twice\n").error.line == 2402)
        #expect(try site.admin("ls ward").records.items.count == 2502)
        #expect(try feed(site, "name,code\nscan,1\n").status == 2 && site.attempt("put ward/scan --file -").status == 2)
        let done = try feed(site, next, "--prune --max-delete 101").json
        #expect([done.added, done.updated, done.removed, done.unchanged] == [0, 1, 101, 2399])
        #expect(try feed(site, next, "--prune").json.changed == false)
        #expect(try device.run("sync").json.records == 2401 && sent.current == 1)
    }

    @Test func anEmptyFileBlanksNoDocumentUnasked() throws {
        let site = try Site()
        let folder = site.folder["scans"]
        try Files.makeFolder(folder)
        for (name, text) in [("a", "x"), ("b", "")] { try site.folder.write("scans/" + name, text) }
        #expect(try site.admin("put ward/scans --file", folder).added == 2)
        #expect(try site.admin("put ward/scans --file", folder).unchanged == 2)
        let file = try site.folder.write("scans/a", "")
        for (target, source) in [("scans", folder), ("scans/a", file), ("new", file)] {
            let refusal = try site.attempt("put ward/\(target) --file", source)
            #expect(refusal.status == 2 && refusal.error.message.text.contains("is empty"))
        }
        #expect(try site.admin("put ward/scans --allow-empty --file", folder).updated == 1)
    }

    @Test func anImportThatLosesItsServerSaysWhatMayHaveChanged() throws {
        let site = try Site()
        try site.server.stop()
        #expect(try feed(site, rows(20_000, "a")).error.hint.text.hasPrefix("Nothing was changed. "))
        #expect(try feed(site, rows(1, "a")).error.hint.text.hasPrefix("The server has either all of it or none."))
    }

    @Test func aChangeDuringAnImportOrABatchSentTwiceSpoilsNothing() throws {
        let site = try Site()
        func begin() throws -> ImportBatch {
            var batch = ImportBatch(collection: "ward", dryRun: false)
            batch.items = [.init(name: "a", fields: ["n": Blob([1])])]
            batch.ticket = try site.send(AdminRoutes.importRecords, batch).ticket
            batch.finish = .init(prune: false, folder: nil, maxDelete: nil)
            return batch
        }
        try site.admin("put ward/b n=0")
        #expect(throws: Failure.self) { try site.send(AdminRoutes.importRecords, begin()) }
        var batch = try begin()
        batch.items = []
        try site.admin("put ward/b n=1")
        #expect(throws: Failure.self) { try site.send(AdminRoutes.importRecords, batch) }
        #expect(try site.admin("ls ward").records.items.map(\.name) == ["b"])
    }

    @Test func passwordManagersExportsBecomeLogins() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        try feed(
            site,
            """
            folder,favorite,type,name,notes,fields,reprompt,login_uri,login_username,login_password,login_totp
            Work,1,login,Mail,"two
            lines",,0,https://mail.example.org,amara," p""w,",
            ,,login,Mail,,,0,,bela,x,
            """
        ).success()
        try feed(
            site,
            """
            "Group","Title","Username","Password","URL","Notes","TOTP","Icon","Last Modified","Created"
            "Root","Rota","Zoë Ł’","007","","","","0","2026-01-01T00:00:00Z","2026-01-01T00:00:00Z"
            "Root/Recycle Bin","Old","","x","","","","0","2026-01-01T00:00:00Z","2026-01-01T00:00:00Z"
            """
        ).success()
        try device.run("sync").success()
        try device.unlock().success()
        #expect(
            try device.run("ls").json.records.items.map(\.name) == [
                "Mail (Work, amara)", "Mail (bela)", "Rota", "door",
            ])
        #expect(
            try device.run("get", "ward/Mail (Work, amara)").json.fields == [
                "folder": "Work", "notes": "two\nlines", "url": "https://mail.example.org", "username": "amara",
                "password": " p\"w,",
            ])
        #expect(
            try device.run("search ZOE l' rot").json.records == [
                ["path": "ward/Rota", "collection": "ward", "name": "Rota", "fields": ["username"]]
            ])
        #expect(try found("zoe mail", on: device) == 0)
        try device.run("lock").success()
        #expect(try device.run("search zoe").summary == "3 locked")
    }

    @Test func aListOfStaffSuspendsNoKiosk() throws {
        let site = try Site()
        for words in ["amara", "bela", "kiosk --machine"] { try site.admin("user add \(words)") }
        let file = try site.folder.write("users", "name\namara\n")
        #expect(try site.admin("user import --suspend-missing", file).changes.suspend == ["bela"])
    }

    @Test func usersAreImportedAllOrNoneAndNobodyComesBack() throws {
        let site = try Site()
        for name in ["amara", "bela", "chen"] { try site.admin("user add", name) }
        try site.admin("user revoke bela")
        func users(_ text: String, _ options: String = "") throws -> Outcome {
            try site.attempt("user import --suspend-missing \(options)", site.folder.write("users", text))
        }
        func statuses() throws -> [Tree] { try site.admin("user list").users.items.map(\.status) }
        let good = "Name;Groups;Policy\nAMARA;\"day, night\";\nbela;;\ndevi;day;\n"
        let bad = try users(good + "eli;;none\n")
        #expect(bad.status == 2 && bad.error.line == 5)
        #expect(
            try users(good, "--dry-run").json.users[0].invite == .missing
                && statuses() == ["active", "revoked", "active"])
        let report = try users(good).success()
        #expect(try statuses() == ["active", "revoked", "suspended", "active"])
        #expect(try site.admin("user show amara").groups == ["day", "night"])
        #expect(try FakeDevice(site).start(invite: report.users[0].invite.text).offer.user == "devi")
        #expect(try users(good).json.changed == false)
    }

    @Test func aKillAtAnyWriteOfAnImportLeavesAWholeState() throws {
        let site = try Site(onPostgres: false)
        try feed(site, rows(1100, "old")).success()
        var states = Set<Int>()
        for write in sequence(first: 1, next: { $0 * 3 / 2 + 1 }) {
            try site.start()
            try site.server.set(.cut, "\(write)")
            let isDone = try feed(site, rows(1200, "new").replacing("r0,new\n", with: ""), "--prune").status == 0
            try site.server.clear(.cut)
            try site.start()
            let plan = try feed(site, rows(1100, "old"), "--prune --dry-run").success()
            #expect([[0, 0, 0], [1, 1099, 100]].contains([plan.added, plan.updated, plan.removed]))
            states.insert(plan.removed.integer)
            if isDone { break }
        }
        #expect(states == [0, 100])
    }

    @Test func aKillAtAnyWriteOfASyncLeavesAWholeState() throws {
        let site = try Site()
        try feed(site, rows(600, "old")).success()
        try site.admin("put ward/scan --file", site.folder.write("scan", "old"))
        let device = try site.enrolledDevice()
        site.network.cut()

        try feed(site, rows(700, "new")).success()
        try site.admin("put ward/scan --file", site.folder.write("scan", "new"))

        var states = Set<String>()
        for write in sequence(first: 1, next: { $0 * 3 / 2 + 1 }) {
            try device.start()
            try device.daemon.set(.cut, "\(write)")
            try site.network.connect()
            _ = try device.run("sync")
            device.daemon.kill()
            site.network.cut()
            try device.daemon.clear(.cut)
            try device.start()
            try device.unlock().success()
            let state = try
                "\(found("old", on: device)) \(found("new", on: device)) \(device.launch("cat ward/scan", json: false).finish().text)"
            #expect(["600 0 old", "0 700 new"].contains(state))
            states.insert(state)
            if state.hasSuffix("new") { break }
        }
        #expect(states.count == 2)
    }

    @Test func noFileHoldsANameAFieldOrContentInTheClear() throws {
        let site = try Site(onPostgres: false)
        let device = try site.enrolledDevice()
        try site.attempt("import QZcollection", site.folder.write("feed", "name,QZfield\nQZname,QZvalue\n")).success()
        try site.admin(
            "put QZcollection/QZdocument --file", site.folder.write("scan", String(repeating: "QZcontent", count: 9000))
        )
        try site.admin("share QZcollection --user amara")
        try device.unlock().success()
        for words in [
            "put me/QZownrecord QZfield=QZvalue", "put me/QZfilename --file \(site.folder["scan"])", "key QZkeyname",
            "cat QZcollection/QZdocument",
        ] {
            try device.run(words).success()
        }
        #expect(try found("qzvalue", on: device) == 2)
        let pattern = "qz(collection|field|name|value|document|content|ownrecord|filename|keyname)"
        func leaks(in places: [String]) throws -> String {
            try Child(["grep", "-rlaiE", pattern] + places).finish().text
        }
        #expect(try leaks(in: [site.folder["feed"]]) != "")
        #expect(try site.folder.files(in: "server").contains("server/curfew.db-wal"))
        #expect(try leaks(in: [site.folder["server"], device.folder.path]) == "")
        #expect(!(site.server.log + device.daemon.log).contains("QZ"))
    }

    @Test func aSyncShowsProgressOnlyOnATerminal() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        let hold = site.network.hold("download")
        try site.admin("put ward/scan --file", site.folder.write("scan", "12345"))
        let (piped, terminal) = try (
            device.launch("sync"),
            Child(
                ["script", "-qec", "\(Checkout.program("curfew")) sync", "/dev/null"],
                environment: ["CURFEW_SOCKET": device.folder["socket"]])
        )
        try terminal.read(through: "0 B of 5 B")
        hold.release()
        #expect(try terminal.finish().text.contains("Up to date") && piped.finish().errors == "")
    }
}
