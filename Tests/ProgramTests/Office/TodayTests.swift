import CurfewCore
import CurfewProtocol
import CurfewRig
import CurfewTraits
import Testing

@Suite(.blocking) struct TodayTests {
    private func opening(of id: String, at site: Site) throws -> String {
        let device = try site.send(AdminRoutes.showDevice, DeviceRequest(id: id))
        return "\(device.opens) \(device.whyNot ?? "-")"
    }

    private func kinds(at site: Site) throws -> [String] { try site.admin("today").concerns.items.map(\.kind.text) }

    @Test func aResetDeviceIsShutOnlyOnceItHasSaidSo() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        let shown = try site.record(of: device)
        #expect(shown.opens == true && shown.why_not == .null && shown.version.text == Release.version)
        try device.daemon.stop()
        let person = try device.person
        person.invite = try site.admin("user reset amara --password").invite.text
        #expect(try opening(of: device.id, at: site) == "true password_changed")
        #expect(try site.admin("device list --stopped").devices.items.map(\.id.text) == [device.id])
        try device.start()
        try eventually("it reports that it is shut") {
            _ = try device.run("checkin")
            return try opening(of: device.id, at: site) == "false password_changed"
        }
        try device.signIn(person).success()
        #expect(try opening(of: device.id, at: site) == "true -" && kinds(at: site) == ["backup"])
    }

    @Test func aVerdictThatMayBeLostShutsNothing() throws {
        let site = try Site()
        let (reset, stolen, away) = try (
            FakeDevice(enrolledAt: site), FakeDevice(enrolledAt: site, as: "bela"),
            FakeDevice(enrolledAt: site, as: "chen")
        )
        try site.admin("user reset amara --password")
        try site.admin("device revoke", stolen.id)
        #expect(try reset.checkIn().verdict == .signInRequired && stolen.checkIn().verdict == .revoked)
        #expect(try opening(of: reset.id, at: site) == "true password_changed")

        try site.admin("policy set default allowed_networks=10.0.0.0/8")
        #expect(try away.checkIn().verdict == .refused && opening(of: away.id, at: site) == "true network")
        try site.admin("policy set default allowed_networks=")
        #expect(try away.checkIn().verdict == .lease && opening(of: away.id, at: site) == "true -")
        try site.admin("device set --clear-flags", away.id)
        #expect(try kinds(at: site) == ["unconfirmed", "stopped", "backup"])

        try site.server.shift(wall: 4 * 86_400)
        #expect(try [stolen, away].map { try opening(of: $0.id, at: site) } == ["true revoked", "false lease_ended"])
        #expect(try site.admin("device list --stopped").devices.items.map(\.id.text) == [reset.id, away.id])
        #expect(try site.admin("today").concerns.items.first { $0.kind == "stopped" }?["count"] == 2)
    }

    @Test func aRestoredServerKnowsOfTheBackupThatItCameFrom() throws {
        let site = try Site()
        try site.operate("backup", site.folder["backup"]).success()
        try site.loseAndRestore(withJournal: true)
        #expect(try kinds(at: site) == [])
    }

    @Test func aFeedAndABackupAreListedOnceTheyAreLate() throws {
        let site = try Site()
        let token = try site.admin("token add night --role feed").token.text
        let profile = try site.folder.write(
            "feed.yaml", site.folder.read("admin.yaml").replacing(site.token, with: token))
        let file = try site.folder.write("ward.csv", "name,code\ndoor,1\n")
        try site.admin("import ward \(file) --profile \(profile)")
        try site.operate("backup", site.folder["backup"]).success()
        #expect(try kinds(at: site) == [])
        try site.server.shift(wall: 27 * 3600)
        try site.admin("import ward \(file) --dry-run --profile \(profile)")
        #expect(try kinds(at: site) == ["feed"])
        try site.admin("import ward \(file) --profile \(profile)")
        #expect(try kinds(at: site) == [])
        try site.server.shift(wall: 3 * 86_400)
        #expect(try kinds(at: site) == ["feed", "backup"])
        try site.admin("token revoke night")
        #expect(try kinds(at: site) == ["backup"])
    }
}
