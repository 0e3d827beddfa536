import CurfewCore
import CurfewGate
import CurfewProtocol
import CurfewRig
import CurfewSystem
import Testing

struct GateClockTests {
    @Test func passesTheWorkedCases() throws {
        let file = Tree(try Files.read(Checkout.root + "/Tests/Cases/clock.json", limit: 1 << 20))
        let policy = "max_offline=\(file.lease_duration.integer)s clock_tolerance=\(file.clock_tolerance.integer)s"
        try #require(!file.cases.items.isEmpty)
        for example in file.cases.items {
            func reading(_ step: Tree) -> ClockReading {
                ClockReading(
                    boot: step.boot.text, boottime: Int64(step.boottime.integer) * 1000,
                    wall: Int64(step.wall.integer) * 1000)
            }
            var device = try VirtualDevice(policy, at: reading(example.steps[0]))
            var pending: Verdict?
            for step in example.steps.items {
                device.now = reading(step)
                if ["checkin", "request"].contains(step.event.text) { pending = device.request() }
                if ["checkin", "reply"].contains(step.event.text) { try device.deliver(#require(pending)) }
                let standing = device.standing
                #expect(standing == (step.expect == "current" ? "locked" : step.expect.text), "\(example.name.text)")
                #expect(device.gate.age == Int64(step.age.integer) * 1000, "\(example.name.text)")
            }
        }
    }

    @Test(arguments: 0..<60) func noClockChangeOrRestartWinsBackRecordedTime(seed: Int) throws {
        var (device, random) = (try VirtualDevice(), Seeded(seed))
        var measured: Int64 = 0
        for _ in 0..<80 {
            let (before, amount) = (try #require(device.gate.age), Int64(random.number(1...4000)))
            var passed: Int64 = 0
            switch random.number(0...6) {
            case 0...2:
                device.pass(amount, asleep: amount % 2 == 0)
                passed = amount * 1000
            case 3: device.setClock(by: -amount)
            case 4: device.setClock(by: amount / 4)
            case 5:
                device.send(.stopping)
                device.setClock(by: -amount)
                device.reboot()
            default:
                device.send(.stopping)
                device.restart()
            }
            measured += passed
            let standing = device.standing
            #expect(try #require(device.gate.age) >= before + passed)
            if measured > 36_000_000 { #expect(standing == "offline_limit") }
        }
    }

    @Test(arguments: 0..<30) func aCheckInRepairsAnyClock(seed: Int) throws {
        var (device, random) = (try VirtualDevice(), Seeded(seed))
        device.setClock(by: Int64(random.number(-1_800_000_000...1_800_000_000)))
        #expect(device.standing != "locked")
        let verdict = device.request()
        let delay = Int64(random.number(0...3000))
        device.pass(delay)
        try device.deliver(verdict)
        #expect(device.standing == "locked")
        #expect(device.gate.timeLeft == (36_000 - delay) * 1000)
    }

    @Test func anExpiryIsStoredAtOnceAndOutlivesAKill() throws {
        var device = try VirtualDevice("max_offline=20s")
        device.pass(21)
        #expect(device.standing == "offline_limit")
        device.setClock(by: -15)
        device.reboot()
        #expect(device.standing == "offline_limit")
    }

    @Test func restartsAreCounted() throws {
        var device = try VirtualDevice("max_offline_boots=2")
        device.reboot()
        device.restart()
        #expect(device.gate.warnings.isEmpty)
        device.reboot()
        #expect(device.standing == "locked" && device.gate.warnings == [.lastBoot])
        device.reboot()
        #expect(device.standing == "boot_limit")
        try device.checkIn()
        #expect(device.standing == "locked")
    }

    @Test func aDeviceWithoutAClockBatteryCountsItsUptime() throws {
        var device = try VirtualDevice("max_offline=10h on_clock_rollback=count_uptime max_offline_boots=5")
        device.pass(6 * 3600)
        device.send(.stopping)
        device.now.wall = 0
        device.reboot()
        #expect(device.standing == "locked")
        device.pass(4 * 3600 + 1)
        #expect(device.standing == "offline_limit")
    }

    @Test func theTimerIsSetForTheNextChange() throws {
        var device = try VirtualDevice("max_offline=40s idle_lock=5s")
        device.unlock()
        var seen: [String] = []
        for _ in 0..<3 {
            let wait = device.gate.timeToNextTick
            device.now.boottime += wait
            device.now.wall += wait
            seen.append("\(wait) \(device.standing) \(device.gate.warnings.count)")
        }
        #expect(seen == ["5000 locked 0", "25000 locked 1", "10001 offline_limit 0"])
    }

    @Test func readingPutsOffTheIdleLockButSleepLocks() throws {
        var device = try VirtualDevice("idle_lock=10m")
        device.unlock()
        for _ in 0..<3 {
            device.pass(599)
            #expect(device.send(.read) == nil)
        }
        device.pass(5, asleep: true)
        #expect(device.send(.read) == .locked)
        #expect(device.actions.contains(.wipeKeys) && device.actions.contains(.checkIn(first: true)))
    }

    @Test func erasureNeedsSilenceAndOneLastTry() throws {
        var device = try VirtualDevice("max_offline=1h erase_after=1d")
        device.pass(86_399)
        device.send(.lastTryFailed)
        #expect(device.standing == "offline_limit")
        device.pass(1)
        #expect(device.standing == "offline_limit" && device.gate.isErasureDue)

        var answered = device
        try answered.checkIn(.suspended)
        answered.send(.lastTryFailed)
        #expect(answered.standing == "suspended")

        device.send(.lastTryFailed)
        #expect(device.standing == "erase_after" && device.actions.contains(.erase(.eraseAfter)))
    }

    @Test func aClockStepErasesNothingButTimePoweredOffCounts() throws {
        var device = try VirtualDevice("max_offline=1h erase_after=1d")
        var shelved = device
        device.setClock(by: 365 * 86_400)
        device.send(.lastTryFailed)
        #expect(device.standing == "offline_limit")
        shelved.reboot(off: 86_401)
        #expect(shelved.gate.isErasureDue)
    }

    @Test func puttingAWrongClockRightAtARestartErasesNothing() throws {
        var device = try VirtualDevice("max_offline=1h erase_after=1d")
        device.now.wall = 0
        try device.checkIn()
        device.now.wall = device.serverTime * 1000
        device.reboot(off: 60)
        #expect(!device.gate.isErasureDue)
    }
}
