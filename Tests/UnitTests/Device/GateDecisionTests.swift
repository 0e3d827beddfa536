import CurfewGate
import CurfewProtocol
import CurfewRig
import Testing

struct GateDecisionTests {
    private let waysIn: [Gate.Event] = [.prompt(.password, since: 0), .attemptBegan(.password), .read]

    @Test func everyStaleReasonClosesEveryWayIn() throws {
        let causes: [String: (inout VirtualDevice) throws -> Void] = [
            "offline_limit": { $0.pass(36_001) }, "clock_rollback": { $0.setClock(by: -301) },
            "boot_limit": { $0.reboot() }, "suspended": { try $0.checkIn(.suspended) },
            "signin_required": { try $0.checkIn(.signInRequired, cause: .fork) },
            "state_invalid": { $0 = try VirtualDevice(signedIn: false) },
        ]
        for (reason, cause) in causes {
            var device = try VirtualDevice("max_offline=10h idle_lock=off max_offline_boots=0")
            device.unlock()
            try cause(&device)
            for event in waysIn {
                guard case .stale(let staleness) = device.send(event) else {
                    Issue.record("\(event) passed under \(reason)")
                    continue
                }
                #expect(staleness.reason.rawValue == reason)
            }
        }
    }

    @Test func onlyASignInRepairsLostState() throws {
        var device = try VirtualDevice(signedIn: false)
        try device.checkIn()
        #expect(device.standing == "state_invalid")
        try device.signIn()
        #expect(device.standing == "locked")
    }

    @Test func aLeaseThatEndsDuringTheKDFReleasesNothing() throws {
        var device = try VirtualDevice("max_offline=10s")
        #expect(device.send(.attemptBegan(.password)) == nil)
        device.pass(11)
        #expect(device.send(.attemptSucceeded(unlocking: .all)) != nil)
        try device.checkIn()
        #expect(device.standing == "locked" && device.gate.attemptsLeft(with: .password) == 10)
    }

    @Test(arguments: [false, true]) func aLockOrASleepDuringTheKDFWins(sleeps: Bool) throws {
        var device = try VirtualDevice()
        device.send(.attemptBegan(.password))
        if sleeps { device.pass(60, asleep: true) } else { device.send(.lock) }
        #expect(device.send(.attemptSucceeded(unlocking: .all)) == .locked)
        #expect(device.unlock() == nil)
    }

    @Test func aRefusalOfALeaseStillEndsASuspension() throws {
        var device = try VirtualDevice()
        try device.checkIn(.suspended)
        try device.checkIn(.refused, cause: .network)
        #expect(device.standing == "locked")
    }

    @Test func aRenewalDoesNotReopenWhatExpiryLocked() throws {
        var device = try VirtualDevice("max_offline=10s")
        device.unlock()
        device.pass(11)
        try device.checkIn()
        #expect(device.standing == "locked" && device.actions.contains(.wipeKeys))
    }

    /// The daemon wipes its keys before it finds that the step cannot be stored.
    @Test(arguments: ["signin", "expired", "current"]) func aLeaseThatCannotBeStoredStillLocks(kind: String) throws {
        var device = try VirtualDevice()
        device.unlock()
        if kind == "expired" { device.terms.maxOfflineSeconds = 10 }
        let verdict = try verified(device.request())
        device.pass(11)
        let event: Gate.Event = kind == "signin" ? .signedIn(verdict) : .verdict(verdict)
        device.send(.unstored(event))
        #expect(device.standing == (kind == "current" ? "unlocked" : "locked"))
        #expect(device.gate.state.held?.lease.id == "lease 1")
    }

    @Test(arguments: [120, 400] as [Int64]) func aShorterIdleLockHoldsThoughItsLeaseCannotBeStored(idle: Int64) throws {
        var device = try VirtualDevice()
        device.unlock()
        device.pass(idle)
        device.terms.idleLockSeconds = 300
        try device.send(.unstored(.verdict(verified(device.request()))))
        #expect(device.standing == (idle < 300 ? "unlocked" : "locked"))
        device.pass(180)
        #expect(device.standing == "locked")

        device.terms.idleLockSeconds = 900
        try device.checkIn()
        device.unlock()
        device.pass(899)
        #expect(device.standing == "unlocked")
    }

    @Test func aVerdictCountsOnceAndOnlyForItsOwnRequest() throws {
        var device = try VirtualDevice()
        let (older, newer) = (device.request(), device.request())
        var foreign = newer
        foreign.enrolment = "another"
        #expect(try device.deliver(older) == .unexpectedVerdict)
        #expect(try device.deliver(foreign) == .unexpectedVerdict)
        #expect(try device.deliver(newer) == nil)
        device.pass(100)
        #expect(try device.deliver(newer) == .unexpectedVerdict)
        #expect(device.gate.age == 100_000)
    }

    @Test func aLateRevocationHoldsButAnotherDevicesDoesNot() throws {
        var device = try VirtualDevice()
        let revocation = device.request(.revoked)
        try device.checkIn()
        device.unlock()
        var foreign = revocation
        foreign.enrolment = "another"
        try device.deliver(foreign)
        #expect(device.standing == "unlocked")
        try device.deliver(revocation)
        #expect(device.actions == [.wipeKeys, .erase(.revoked)])

        device.actions = []
        device.restart()
        #expect(device.actions == [.erase(.revoked)])
        try device.signIn()
        for event in waysIn { #expect(device.send(event) == .ended(.revoked)) }
    }

    @Test(arguments: [Verdict.Kind.unknown, .replayed, .refused])
    func someVerdictsNeitherRenewNorLock(kind: Verdict.Kind) throws {
        var device = try VirtualDevice()
        device.pass(100)
        device.unlock()
        var verdict = device.request(kind)
        verdict.counter = 500
        try device.deliver(verdict)
        #expect(device.standing == "unlocked" && device.gate.age == 100_000 && device.disk.counter == 500)
    }

    @Test func attemptsAreStoredFirstAndSlowDownFromTheFourth() throws {
        var device = try VirtualDevice()
        #expect(device.gate.handle(.attemptBegan(.password), at: device.now).storage == .required)
        var delays: [Int64] = []
        for _ in 0..<10 {
            if case .throttled(let wait) = device.send(.prompt(.password, since: 0)) {
                delays.append(wait / 1000)
                device.pass(wait / 1000)
            }
            #expect(device.send(.attemptBegan(.password)) == nil)
            device.restart()
        }
        #expect(delays == [2, 4, 8, 16, 32, 64, 128])
        try device.checkIn()
        #expect(device.standing == "signin_required")
        try device.signIn()
        #expect(device.unlock() == nil)
    }

    @Test func settingTheClockDoesNotShortenADelay() throws {
        var device = try VirtualDevice()
        for _ in 0..<3 { device.unlock(rightly: false) }
        device.setClock(by: 600)
        #expect(device.unlock() == .throttled(milliseconds: 2000))
    }

    @Test func theLastAttemptCanStillBeRight() throws {
        var device = try VirtualDevice("password_attempts=2")
        device.unlock(rightly: false)
        #expect(device.unlock() == nil)
        #expect(device.gate.attemptsLeft(with: .password) == 2)
    }

    @Test func attemptsDoNotRunSideBySide() throws {
        var device = try VirtualDevice()
        device.send(.attemptBegan(.password))
        #expect(device.send(.attemptBegan(.password)) == .throttled(milliseconds: 1000))
    }

    @Test func onlineOnlyNeedsANewLeaseForEachUnlock() throws {
        var device = try VirtualDevice("max_offline=online_only")
        let since = device.gate.state.counter
        #expect(device.send(.prompt(.password, since: since)) != nil)
        try device.checkIn()
        #expect(device.send(.prompt(.password, since: since)) == nil)
        device.unlock()
        device.pass(61)
        #expect(device.standing == "offline_limit")
    }

    /// Whatever happens, a read succeeds only after a right factor and inside a lease measured in true time.
    @Test(arguments: 0..<40) func readsNeedAFactorAndALease(seed: Int) throws {
        var (device, random) = (try VirtualDevice("max_offline=1h idle_lock=off"), Seeded(seed))
        var (leaseEnds, hasFactor, isSuspended, reads) = (device.serverTime + 3600, false, false, 0)
        for _ in 0..<150 {
            switch random.number(0...11) {
            case 0, 1: device.pass(Int64(random.number(1...1500)))
            case 2: device.setClock(by: Int64(random.number(-400...400)))
            case 3, 4:
                let verdict = device.request()
                device.pass(Int64(random.number(0...1000)))
                try device.deliver(verdict)
                (leaseEnds, isSuspended) = (verdict.time + 3600, false)
            case 5:
                try device.checkIn(.suspended)
                (isSuspended, hasFactor) = (true, false)
            case 6:
                device.restart()
                hasFactor = false
            case 7:
                device.send(.lock)
                hasFactor = false
            case 8: device.unlock(rightly: false)
            default: if device.unlock() == nil { hasFactor = true }
            }
            guard device.send(.read) == nil else { continue }
            reads += 1
            #expect(hasFactor && !isSuspended && device.serverTime <= leaseEnds)
        }
        #expect(reads > 0)
    }
}
