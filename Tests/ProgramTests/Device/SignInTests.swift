import CurfewCore
import CurfewRig
import CurfewSystem
import CurfewTraits
import Testing

@Suite(.blocking) struct SignInTests {
    private static let steps = ["hello", "signin/start", "signin/prove", "sync", "signin/finish"]

    /// Answers prompts on another thread, for a sign-in that the test holds up.
    private func answerInBackground(_ signIn: Child, as person: Person) throws -> () throws -> Outcome {
        let outcome = Guarded<Result<Outcome, any Error>?>(nil)
        nonisolated(unsafe) let person = person
        try Host.spawnThread {
            let result = Result { try person.answerAll(signIn) }
            outcome.withLock { $0 = result }
        }
        return { try #require(outcome.wait(until: .after(seconds: 90)) { $0 }).get() }
    }

    @Test func aDeviceThatNeverSignedInOpensNothing() throws {
        let device = try Device()
        for command in ["unlock", "ls", "get ward/door", "checkin", "sync", "passwd", "signin"] {
            let outcome = try device.run(command, typing: ["correct horse battery"])
            #expect(outcome.summary == "5 unenrolled never" && outcome.prompts.isEmpty, "\(command)")
        }
        #expect(try device.run("signout").success().changed == false)
    }

    @Test(arguments: steps) func aLostReplySkipsNoStepAndSpendsNoInvite(step: String) throws {
        let site = try Site()
        let (person, device) = try (site.addUser(), Device())
        site.network.on(step) { passage in
            _ = try passage.forward()
            return Gateway.lost
        }
        #expect(try device.signIn(person).status == 7)
        #expect(try device.standing() == "unenrolled never")
        #expect(try device.remains() == [])
        site.network.on(step, nil)
        #expect(try device.signIn(person).success().state == "locked")
        #expect(try site.admin("device list").devices.items.filter { $0.status == "active" }.count == 1)
        #expect(try Device().signIn(person).summary == "9 forbidden")
    }

    @Test(arguments: steps + ["checkin"]) func aSignOutWaitsForTheSignInAndLeavesNothing(step: String) throws {
        let site = try Site()
        let (person, device, hold) = try (site.addUser(), Device(), site.network.hold(step))
        let signIn = try answerInBackground(device.launch("signin", [person.invite]), as: person)
        try hold.waitForReply()
        let signOut = try device.launch("signout")
        _ = try device.status()
        #expect(signOut.isRunning)
        hold.release()
        try signIn().success()
        #expect(try signOut.finish().success().reason == "signed_out")
        #expect(try device.remains() == [])
        try eventually("the server hears") { try site.admin("device list").devices[0].reason == "signed_out" }
    }

    @Test(arguments: [1, 2]) func aSignInAbandonedAtAPromptLeavesNothing(prompt: Int) throws {
        let site = try Site()
        let (person, device) = try (site.addUser(), Device())
        let signIn = try device.launch("signin", [person.invite])
        let first = try signIn.nextLine()
        if prompt == 2 {
            try signIn.type(person.answer(first))
            #expect(try signIn.nextLine().prompt == "code")
        }
        let signOut = try device.launch("signout")
        signIn.kill()
        #expect(try signOut.finish().success().state == "unenrolled")
        #expect(try device.remains() == [])
        try device.signIn(person).success()
    }

    @Test func aSignInCutShortByAKillIsSweptAway() throws {
        let site = try Site()
        let (person, device, hold) = try (site.addUser(), Device(), site.network.hold("signin/finish"))
        let signIn = try answerInBackground(device.launch("signin", [person.invite]), as: person)
        try hold.waitForReply()
        device.daemon.kill()
        #expect(try signIn().summary == "7 daemon_unreachable")
        hold.release()
        try device.start()
        try eventually("the files go") { try device.remains() == [] }
        try device.signIn(person).success()
    }

    @Test(arguments: [false, true]) func aFirstSignInThatGotRecordsAndNeverFinishedIsAudited(isRestored: Bool) throws {
        let site = try Site()
        let person = try site.addUser()
        site.network.on("signin/finish") { _ in Gateway.lost }
        #expect(try Device().signIn(person).status == 7)
        if isRestored {
            try site.operate("backup", site.folder["backup"]).success()
            try site.loseAndRestore(withJournal: true)
        } else {
            try site.server.shift(wall: 3700)
        }
        try eventually("it is logged") { try !site.events("--type signin_failed").isEmpty }
        #expect(
            try site.events("--type signin_failed").map { $0.hasSuffix("may have records of 1 collection") } == [true])
        #expect(try site.query("SELECT count(*) FROM enrolments") == "0")
    }

    @Test func aRestartDuringAPromptIsNoWrongPassword() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        let unlock = try device.launch("unlock")
        #expect(try unlock.nextLine().prompt == "password")
        try device.reboot()
        #expect(try unlock.nextLine().error.code == "daemon_unreachable")
        #expect(try device.unlock("wrong").error.attempts_left == 9)
    }

    @Test func aPasswordOpensHoweverItsAccentsAreComposed() throws {
        let site = try Site()
        let (person, device) = try (site.addUser(), Device())
        person.password = "short"
        #expect(try device.signIn(person).summary == "2 invalid_input")
        person.password = "caf\u{E9} au lait, merci"
        try device.signIn(person).success()
        try device.unlock("cafe\u{301} au lait, merci\r").success()
    }

    @Test func aNewPasswordHoldsEverywhere() throws {
        let site = try Site()
        let (first, second) = try (site.enrolledDevice(), Device())
        let person = try first.person
        try person.inviteAgain()
        try second.signIn(person).success()
        let (old, new) = (person.password, "another long password")
        #expect(try first.run("passwd", typing: ["wrong", new]).error.attempts_left == 9)
        try first.run("passwd", typing: [old, new]).success()
        #expect(try first.unlock(old).status == 6)
        try first.unlock(new).success()
        try first.run("checkin").success()

        try second.wait(until: "stale signin_required")
        #expect(try second.signInAgain().summary == "6 wrong_factor")
        person.password = new
        try second.signInAgain().success()
        try second.unlock().success()
    }

    @Test func aLostReplyToANewPasswordSaysWhatToDo() throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        site.network.on("password") { passage in
            _ = try passage.forward()
            return Gateway.lost
        }
        let person = try device.person
        let outcome = try device.run("passwd", typing: [person.password, "another long password"])
        #expect(outcome.error.hint.text.contains("use the new one"))
        try device.wait(until: "stale signin_required")
        person.password = "another long password"
        try device.signInAgain().success()
    }

    @Test(arguments: ["--password", "--totp"]) func afterAResetOnlyTheNewInviteSignsIn(what: String) throws {
        let site = try Site()
        let device = try site.enrolledDevice()
        let (person, id) = (try device.person, device.id)
        person.invite = try site.admin("user reset amara", what).invite.text
        try device.wait(until: "stale signin_required")
        #expect(try device.signInAgain().summary == "9 forbidden")
        let outcome = try device.signIn(person)
        #expect(outcome.prompts == [what == "--password" ? "new_password" : "password", "code"])
        #expect(outcome.status == 0 && device.id == id)
    }

    @Test func signingInByNameNeedsSelfEnrol() throws {
        let site = try Site()
        let person = try site.enrolledDevice().person
        let device = try Device(
            configuration: "server: https://\(site.network.place.text)\nfingerprint: \(site.fingerprint)")
        #expect(try device.signIn(person, arguments: ["--user", "Amara"]).summary == "9 forbidden")
        try site.admin("policy set default self_enrol=true")
        #expect(try device.signIn(person, arguments: ["--user", "Amara"]).success().user == "amara")
    }

    @Test func aSoftwareKeyIsRefusedUnlessThePolicyAllowsIt() throws {
        let site = try Site(policy: "minimum_protection=tpm")
        let outcome = try Device().signIn(site.addUser())
        #expect(outcome.status == 9 && outcome.prompts.isEmpty && outcome.error.message.text.contains("TPM"))
    }
}
