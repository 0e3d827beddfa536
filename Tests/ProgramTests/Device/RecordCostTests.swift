import CurfewCore
import CurfewProtocol
import CurfewRig
import CurfewSQLite
import CurfewSystem
import CurfewTraits
import Testing

/// The work that a device and the server leave out must not be missed.
@Suite(.blocking) struct RecordCostTests {
    private func feed(_ collection: String, _ rows: [String], at site: Site) throws {
        let file = try site.folder.write("rows", "name,note\n" + rows.joined(separator: "\n") + "\n")
        try site.admin("import \(collection) --prune --max-delete 999 --max-add 999", file)
    }

    @Test func aLaterSearchFollowsEachChange() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        func found(_ words: String, after change: String? = nil) throws -> [String] {
            if let change {
                try site.admin(change)
                try device.run("sync").success()
            }
            return try device.run("search \(words)").success().records.items.map(\.name.text)
        }
        try feed("list", (0..<300).map { "r\($0),Zoë-\($0)-" }, at: site)
        try site.admin("share list --user amara --can edit")
        try device.unlock().success()
        #expect(try found("zoe-7-", after: "put list/last note=heron") == ["r7"])
        #expect(try found("zoe").count == 300 && found("r299 e-299-") == ["r299"] && found("r299 e-298-") == [])
        // The new version takes the row of the old one, and leaves as many rows.
        #expect(try found("otter", after: "put list/last note=otter") == ["last"] && found("heron") == [])
        #expect(try found("otter", after: "put list/r7 note=otter") == ["last", "r7"] && found("zoe-7-") == [])
        #expect(try found("otter", after: "rm list/last") == ["r7"])
        #expect(
            try found("stoat", after: "put list/large note=\(String(repeating: "x", count: 9000))stoat") == ["large"])
        site.network.cut()
        try device.run("put list/r8 note=otter").success()
        #expect(try found("otter") == ["r7", "r8"] && found("zoe-8-") == [])
    }

    @Test func aSyncWithNoNewsAsksForNothingButStillMendsADocument() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        try site.admin("put ward/scan --file", site.folder.write("scan", "a scan"))
        try device.run("sync").success()
        site.network.on("sync") { _ in Gateway.lost }
        #expect(try device.run("sync").success().records == 2)
        let document = try device.folder[device.stateFile("documents/")]
        try Files.remove(document)
        #expect(try device.run("sync").status != 0)
        site.network.on("sync", nil)
        try device.run("sync").success()
        #expect(try Files.exists(document))
    }

    @Test(arguments: [false, true]) func diskSpaceComesBackAndAFullDiskDoesNoHarm(isOfFirstRelease: Bool) throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        let path = try device.folder[device.stateFile("cache.db")]
        func size() throws -> Int { try Files.open(path).size() + Files.open(path + "-wal").size() }
        func alter(_ script: String) throws {
            try device.daemon.stop()
            try Database(path: path, access: .exclusive).execute(script)
        }
        try feed("list", (0..<10).map { "r\($0),\(String(repeating: "x", count: 200_000))" }, at: site)
        try site.admin("share list --user amara")
        try device.run("sync").success()
        try alter(
            (isOfFirstRelease ? "PRAGMA auto_vacuum = NONE; VACUUM;" : "")
                + "CREATE TABLE former AS SELECT zeroblob(4000000); DROP TABLE former")
        try device.daemon.set(.full)
        try device.start()
        try eventually("it has tried") { device.daemon.log.contains("could not give disk space back") }
        try device.unlock().success()
        #expect(try device.doorCode() == "4711" && size() > 6_000_000)
        try device.daemon.clear(.full)
        try site.admin("unshare list --user amara")
        try eventually("the space is back") { try size() < 1_200_000 }
        #expect(try device.doorCode() == "4711" && device.run("sync").success().records == 1)
    }

    @Test func aNewCollectionShowsInNoReadUntilAllOfItIsHere() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        let count = Limits.objectsInPackedPage + 10
        try feed("list", (0..<count).map { "r\($0),heron" }, at: site)
        let pages = Guarded(0)
        site.network.on("sync") { passage in
            pages.withLock { exchange(&$0, with: 1) } == 0 ? try passage.forward() : Gateway.lost
        }
        try device.unlock().success()
        try site.admin("share list --user amara")
        func found(_ command: String) throws -> Int { try device.run(command).success().records.items.count }
        #expect(try device.run("sync").status == 7 && device.run("get list/r0").error.code == "not_found")
        #expect(try found("search heron") == 0 && found("ls") == 1)

        try site.admin("rm list/r0")
        try site.admin("put list/r1 note=otter")
        site.network.on("sync", nil)
        #expect(try device.run("sync").success().records.integer == count)
        #expect(try found("ls list") == count - 1 && found("search otter") == 1)
        #expect(try device.run("get list/r0").error.code == "not_found")
    }

    @Test(arguments: ["", "--assigned-by note"]) func aFirstSyncGetsOnlyTheRemovalsThatFollowItsStart(terms: String)
        throws
    {
        let site = try Site()
        let device = try site.enrolledDevice()
        try device.daemon.stop()
        try feed("list", (0..<20).map { "old\($0),amara" }, at: site)
        try site.admin("share list --user amara \(terms)")
        try feed("list", (0..<510).map { "r\($0),amara" }, at: site)
        let sent = Guarded<[Manifest.Entry]>([])
        defer { site.network.on("sync", nil) }
        site.network.on("sync") { passage in
            let reply = try passage.forward()
            let entries = try Gateway.entries(in: reply)
            let isFirst = sent.withLock { sent in
                defer { sent += entries }
                return sent.isEmpty
            }
            if isFirst { for name in ["r0", "r1"] { try site.admin("rm list/\(name)") } }
            return reply
        }
        try device.start()
        #expect(try device.run("sync").success().records == 509)
        #expect(sent.withLock { [$0.count { $0.content != nil }, $0.count { $0.content == nil }] } == [510, 2])
        #expect(
            try site.admin("device show --contents", device.id).contents.items.map(\.state) == ["current", "current"])
    }
}
