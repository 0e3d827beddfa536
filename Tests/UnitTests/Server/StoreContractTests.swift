import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewRig
import CurfewSystem
import Testing

@testable import CurfewServer

/// What the server relies on, in both stores. `scripts/test` also runs the tests of the server's programs on both.
@Suite(.serialized) struct StoreContractTests {
    enum Engine: CaseIterable {
        case sqlite, postgres
    }

    private func withStore(_ engine: Engine, _ body: (Store, StoreLocation) async throws -> Void) async throws {
        let (folder, cluster) = try (Scratch(), engine == .postgres ? Cluster() : nil)
        let location = try cluster.map { try StoreLocation(url: $0.url()) } ?? .file(folder["db"])
        #expect(failure { _ = try Store(location, create: false) } != nil, "A missing database is not an empty one.")
        let store = try Store(location, create: true, clock: { 50_000 })
        defer { withExtendedLifetime((folder, cluster)) { store.close() } }
        try await store.write { tables in
            var book = PolicyBook()
            try book.set(PolicyBook.defaultName, [:], replacing: true)
            try tables.policies.save(book)
        }
        try await body(store, location)
    }

    @discardableResult
    private static func enrol(_ name: String, _ tables: Tables, change: (inout Enrolment) -> Void = { _ in }) throws
        -> Enrolment
    {
        try tables.users.addUser(named: name, kind: .password)
        var enrolment = Enrolment(
            id: "id-" + name, user: try #require(try tables.users.find(named: name)), publicKey: [4],
            facts: DeviceFacts(hostname: "Host-" + name, serial: nil, protection: .software))
        (enrolment.signedIn, enrolment.activity.acknowledgedLease, enrolment.activity.acknowledgedStatus) = (
            1, "a", .active
        )
        (enrolment.activity.lastChecked, enrolment.activity.endsBy) = (1000, 100_000)
        change(&enrolment)
        try tables.enrolments.add(enrolment, sealedVaultKey: [])
        return enrolment
    }

    /// The long write would never end by itself. On PostgreSQL the withdrawal can also be another server's.
    @Test(arguments: [(Engine.sqlite, false), (.postgres, false), (.postgres, true)])
    func aLongWriteGivesWayToAWithdrawalAndRunsAgain(engine: Engine, isFromAnother: Bool) async throws {
        try await withStore(engine) { store, location in
            let other = try isFromAnother ? Store(location, create: false) : nil
            defer { other?.close() }
            let runs = Guarded(0)
            async let long: Void = store.write(as: .long) { tables in
                try tables.save(setting: "run \(runs.current)", [])
                runs.withLock { $0 += 1 }
                guard try tables.setting("withdrawn") == nil else { return }
                let endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
                _ = try tables.database.first(endless) { $0.integer() }
            }
            try await offload { try eventually("it runs") { runs.current > 0 } }
            try await (other ?? store).write(as: .withdrawal) { try $0.save(setting: "withdrawn", []) }
            try await long
            #expect(try store.read { try $0.setting("run 0") == nil && $0.setting("run \(runs.current - 1)") != nil })
        }
    }

    @Test func aGrantThatWaitedIsNotMadeAfterItsWithdrawal() async throws {
        try await withStore(.sqlite) { store, _ in
            let isHeld = Guarded(true)
            store.writer.add(.usual, { _ in isHeld.wait(until: .never) { $0 ? nil : true } }, finish: { _ in })
            try await offload { try eventually("it runs") { store.writer.queueLength == 0 } }
            for (urgency, value) in [(Urgency.usual, UInt8(1)), (.withdrawal, 0)] {
                store.writer.add(urgency, { try $0.save(setting: "shared", [value]) }, finish: { _ in })
            }
            isHeld.withLock { $0 = false }
            #expect(try await store.write(as: .long) { try $0.setting("shared") } == [0])
        }
    }

    @Test(arguments: Engine.allCases) func oldThrottlesAreSweptThoughNobodySignsIn(engine: Engine) async throws {
        try await withStore(engine) { store, _ in
            let (throttle, now) = (SignInThrottle(failures: 9, last: 10), SignInThrottle.memory + 11)
            try await store.write { try $0.signIns.save(throttle, for: [1]) }
            #expect(
                try store.read { try !$0.documents.hasLeftovers(at: now - 1) && $0.documents.hasLeftovers(at: now) })
            try await store.write { try $0.documents.sweepLeftovers(at: now) }
            #expect(
                try store.read {
                    try $0.signIns.throttle(for: [1]) == SignInThrottle() && !$0.documents.hasLeftovers(at: now)
                })
        }
    }

    @Test(arguments: Engine.allCases) func aFailedWriteSpoilsNoOtherInItsCommit(engine: Engine) async throws {
        try await withStore(engine) { store, _ in
            await withTaskGroup { group in
                for number in 0..<200 {
                    group.addTask {
                        try? await store.write { tables in
                            try tables.save(setting: "\(number)", [1])
                            if number % 3 == 0 { throw RigError("refused") }
                            // The second of these breaks a constraint.
                            if number % 5 == 0 { for _ in 0..<2 { try tables.audit.add(checkpoint: "", seq: 1) } }
                        }
                    }
                }
            }
            let stored = try store.read { tables in try (0..<200).filter { try tables.setting("\($0)") != nil } }
            #expect(stored == (0..<200).filter { $0 % 3 != 0 && $0 % 5 != 0 })
        }
    }

    @Test(arguments: Engine.allCases) func twoServersTakeTurnsAndAReadSeesOneMoment(engine: Engine) async throws {
        try await withStore(engine) { store, location in
            let other = try Store(location, create: false)
            defer { other.close() }
            try await withThrowingTaskGroup(of: Void.self) { group in
                for server in [store, other] {
                    group.addTask {
                        for _ in 0..<100 {
                            try await server.write { try $0.save(setting: "n", ($0.setting("n") ?? []) + [1]) }
                            let (first, second) = try server.read { try ($0.setting("n"), $0.setting("n")) }
                            #expect(first == second)
                        }
                    }
                }
                try await group.waitForAll()
            }
            #expect(try store.read { try $0.setting("n")?.count } == 200)
        }
    }

    @Test(arguments: Engine.allCases) func aRenewalLosesToAnyChangeSinceItWasRead(engine: Engine) async throws {
        let changes: [(isStored: Bool, change: @Sendable (inout Enrolment, Tables) throws -> Void)] = [
            (true, { try $1.users.notifyDevices(of: $0.user) }),
            (
                false,
                {
                    $0.ownStatus = .revoked
                    try $1.enrolments.save($0)
                }
            ),
            (
                false,
                {
                    $0.user.status = .suspended
                    try $1.users.save($0.user)
                }
            ),
            (
                false,
                {
                    $0.user.passwordEpoch += 1
                    try $1.users.save($0.user)
                }
            ),
            (
                false,
                {
                    let before = $0
                    $0.activity.counter = 9
                    try $1.enrolments.save(checkedIn: $0, was: before)
                }
            ),
            (false, { try $1.history.assumeLeasesIssued(at: 90_000, to: $0.user.id) }),
            (false, { try $1.history.assumeCodesGiven() }),
            (
                false,
                {
                    var book = try $1.policies.current().book
                    book.version += 1
                    try $1.policies.save(book)
                }
            ),
        ]
        try await withStore(engine) { store, _ in
            for (number, (isStored, change)) in (changes + changes).enumerated() {
                let before = try await store.write { try Self.enrol("user\(number)", $0) }
                let renewals = try (number < changes.count ? [nil, Cause.risk] : [.risk, nil]).map {
                    try Self.renewal(of: before.id, in: store, refusedFor: $0)
                }
                try await store.write { tables in
                    var changed = before
                    try change(&changed, tables)
                }
                #expect(try await store.renew(renewals[0]) == isStored, "\(number)")
                for renewal in renewals {
                    #expect(try await store.renew(renewal) == false, "A copy of the request gets no second answer.")
                }
                let activity = try store.read { try $0.enrolments.find(before.id)?.activity }
                #expect((activity == renewals[0].decision.enrolment.activity) == isStored)
            }
        }
    }

    /// Each device last checked in at 1,000, with its chip bound.
    @Test(arguments: Engine.allCases) func aLostLeaseIsTakenToHaveHadTheTermsOfAnyPolicyInForce(engine: Engine)
        async throws
    {
        let cases: [(own: String, exception: String?, ends: Int64?, isLax: Bool)] = [
            ("strict", nil, nil, false), ("lax", nil, nil, true), ("strict", "lax", 1001, true),
            ("strict", "lax", 1000, false),
            ("lax", "strict", nil, false), ("lax", "strict", 90_001, false), ("lax", "strict", 90_000, true),
        ]
        try await withStore(engine) { store, _ in
            try await store.write { tables in
                var book = try tables.policies.current().book
                try book.set("strict", ["hardware_lease": "true", "max_offline_boots": "2"], replacing: true)
                try book.set("lax", ["max_offline_boots": "7"], replacing: true)
                try tables.policies.save(book)
                for (number, (own, exception, ends, _)) in cases.enumerated() {
                    let enrolment = try Self.enrol("user\(number)", tables) {
                        ($0.exception, $0.exceptionEnds) = (exception, ends)
                        ($0.restarts, $0.chipLease) = (RestartLimits(newest: 2, most: 3), ChipLease(holder: [1]))
                    }
                    try tables.database.run("UPDATE users SET policy = ? WHERE id = ?", own, enrolment.user.id)
                }
                try tables.history.assumeLeasesIssued(at: 90_000)
            }
            for (number, (_, _, _, isLax)) in cases.enumerated() {
                let found = try #require(try store.read { try $0.enrolments.find("id-user\(number)") })
                #expect(found.chipLease?.isBound == !isLax, "\(number)")
                #expect(found.restarts == RestartLimits(newest: isLax ? 7 : 2, most: isLax ? 7 : 3), "\(number)")
            }
        }
    }

    @Test func onPostgresACheckInWaitsWhileRowsArePutBack() async throws {
        try await withStore(.postgres) { store, location in
            guard case .postgres(let url) = location else { return }
            _ = try await store.write { try Self.enrol("a", $0) }
            let (renewal, isHeld) = try (Self.renewal(of: "id-a", in: store), Guarded(false))
            async let recovery: Void = store.write { tables in
                try tables.renewals.holdAll()
                isHeld.withLock { $0 = true }
                try eventually("the check-in waits") {
                    try Cluster.query("SELECT count(*) FROM pg_locks WHERE NOT granted", at: url) == "1"
                }
                try tables.history.assumeLeasesIssued(at: 90_000)
            }
            try await offload { try eventually("the rows are held") { isHeld.current } }
            #expect(try await store.renew(renewal) == false)
            try await recovery
        }
    }

    @Test func onPostgresACheckInIsStoredThoughNoNewConnectionCanBeHad() async throws {
        try await withStore(.postgres) { store, location in
            guard case .postgres(let url) = location else { return }
            _ = try await store.write { try Self.enrol("a", $0) }
            let renewal = try Self.renewal(of: "id-a", in: store)
            try Cluster.query(
                "ALTER DATABASE postgres ALLOW_CONNECTIONS false",
                at: url.replacing("/postgres?", with: "/template1?"))
            #expect(try await store.renew(renewal))
            #expect(try store.read { try $0.enrolments.find("id-a")?.activity.issuedLease } == "b")
        }
    }

    @Test func onSQLiteWhatARestoreNeedsOfACheckInIsJournalledWithIt() async throws {
        let changes: [(entries: Int64, change: (inout Enrolment) -> Void)] = [
            (0, { _ in }), (0, { $0.restarts.most = 1 }), (1, { $0.restarts.most = 3 }),
            (1, { $0.chipLease?.isBound = false }), (1, { $0.machine = "new" }),
        ]
        try await withStore(.sqlite) { store, _ in
            for (number, (entries, change)) in changes.enumerated() {
                let enrolment = try await store.write { tables in
                    try Self.enrol("user\(number)", tables) {
                        ($0.chipLease, $0.restarts) = (ChipLease(holder: [1]), RestartLimits(newest: 1, most: 2))
                        $0.chipLease?.isBound = true
                    }
                }
                let before = try store.read { try $0.history.position().seq }
                #expect(try await store.renew(Self.renewal(of: enrolment.id, in: store, change: change)))
                #expect(try store.read { try $0.history.position().seq } == before + entries, "\(number)")
            }
        }
    }

    @Test func onPostgresACheckInReachesTheJournalThoughItsFirstWriteFails() async throws {
        try await withStore(.postgres) { store, location in
            guard case .postgres(let url) = location else { return }
            _ = try await store.write { try Self.enrol("a", $0) }
            let before = try store.read { try $0.history.position().seq }
            try Cluster.query(
                "CREATE SEQUENCE tries; ALTER TABLE journal ADD CHECK (nextval('tries') > 1) NOT VALID", at: url)
            #expect(try await store.renew(Self.renewal(of: "id-a", in: store) { $0.machine = "new" }))
            try await offload {
                try eventually("it is journalled") { try store.read { try $0.history.position().seq } == before + 1 }
            }
            #expect(try Cluster.query("SELECT last_value FROM tries", at: url) == "2")
        }
    }

    /// Of the next counter. A refusal also raises a flag.
    private static func renewal(
        of id: String, in store: Store, refusedFor cause: Cause? = nil, change: (inout Enrolment) -> Void = { _ in }
    ) throws -> Renewal {
        let (snapshot, policies) = try store.read {
            try (#require(try $0.renewals.snapshot(of: id)), $0.policies.current())
        }
        var after = snapshot.enrolment
        after.activity.counter += 5
        change(&after)
        var verdict = Verdict(cause == nil ? .lease : .refused, enrolment: id, nonce: "", time: 50_000)
        verdict.cause = cause?.rawValue
        if cause == nil { after.activity.issuedLease = "b" } else { after.activity.flags.insert(.outsideNetwork) }
        let request = CheckIn(enrolment: id, nonce: "", counter: 5, leaseId: "a", lease: nil, passwordEpoch: 0)
        return try Renewal(
            snapshot, .init(verdict: verdict, enrolment: after), for: request, from: nil, under: policies,
            MasterKey(Random.key()))
    }

    /// The writer is this server's or another's. It has read one device, and saves that after the check-ins.
    @Test(arguments: [false, true]) func onPostgresACheckInWaitsForNoWriterAndUndoesNone(isFromAnother: Bool)
        async throws
    {
        try await withStore(.postgres) { store, location in
            let other = try isFromAnother ? Store(location, create: false, clock: { 50_000 }) : nil
            defer { other?.close() }
            try await store.write { for name in ["held", "plain", "refused"] { try Self.enrol(name, $0) } }
            let stage = Guarded((hasRead: false, mayEnd: false))
            async let revocation: Void = (other ?? store).write { tables in
                var held = try #require(try tables.enrolments.find("id-held"))
                stage.withLock { $0.hasRead = true }
                try eventually("the check-ins are answered") { stage.current.mayEnd }
                held.ownStatus = .revoked
                try tables.enrolments.save(held)
            }
            try await offload { try eventually("the writer has its turn") { stage.current.hasRead } }
            #expect(try await store.renew(Self.renewal(of: "id-plain", in: store)))
            #expect(try await store.renew(Self.renewal(of: "id-refused", in: store, refusedFor: .network)))
            for cause in [nil, Cause.network] {
                #expect(try await store.renew(Self.renewal(of: "id-held", in: store, refusedFor: cause)) == false)
            }
            stage.withLock { $0.mayEnd = true }
            try await revocation
            try store.read { (tables: Tables) throws in
                let refused = try #require(try tables.enrolments.find("id-refused"))
                #expect(
                    try refused.activity.flags == [.outsideNetwork]
                        && tables.conditions.condition(of: refused).denial == .network)
                #expect(try tables.arrivals.all(limit: 9).map(\.enrolment) == [refused.id])
            }
        }
    }

    @Test(arguments: Engine.allCases) func textStaysTextAndSortsByItsBytes(engine: Engine) async throws {
        let names = ["a-c", "ab", "o'brien ?1 $1 \"user\" -- \\", "zoë", "é%_"]
        try await withStore(engine) { store, _ in
            let user = try await store.write { tables in
                let user = try names.map { try Self.enrol($0, tables).user }[0]
                try tables.users.save(groups: names.reversed(), of: user)
                return user
            }
            try store.read { (tables: Tables) throws in
                #expect(try tables.users.groups(of: user).sorted() == names.sorted())
                #expect(try tables.users.groups(of: user).prefix(2) == ["a-c", "ab"])
                for name in names {
                    var listing = Listing()
                    listing.search = name
                    #expect(try tables.lists.users(listing).items.map(\.name) == [name])
                }
                #expect(try tables.enrolments.find("id-ab\0") == nil)
            }
        }
    }

    @Test(arguments: Engine.allCases) func aSurveyedFleetIsListedAsAScannedOneIs(engine: Engine) async throws {
        try await withStore(engine) { store, location in
            try await store.write { tables in
                for number in 0..<450 {
                    let enrolment = try Self.enrol("user\(number)", tables) { new in
                        if number % 2 == 0 { new.activity.endsBy = 60_000 + Int64(number) * 30 }
                        if number % 7 == 0 { new.activity.flags = [.fork] }
                        if number > 440, number % 2 == 1 { new.ownStatus = .revoked }
                    }
                    try tables.users.save(groups: [number < 4 ? "small" : "g\(number % 3)"], of: enrolment.user)
                }
                try tables.users.save(
                    User(id: 1, name: "user0", status: .suspended, policy: "default", passwordEpoch: 1, stamp: 0))
            }
            // A fleet is large by its highest number.
            let far = "UPDATE enrolments SET number = 30000 WHERE id = 'id-user449'"
            if case .postgres(let url) = location { try Cluster.query(far, at: url) }
            if case .file(let path) = location { try Child.output("sqlite3", path, far) }
            try await Survey.renewIfDue(in: store)
            try await store.write { tables in
                try Self.enrol("user99-late", tables) { $0.activity.endsBy = 50_900 }
                var revoked = try #require(try tables.enrolments.find("id-user2"))
                revoked.ownStatus = .revoked
                try tables.enrolments.save(revoked)
            }
            let scanning = try Store(location, create: false)
            defer { scanning.close() }
            func answers(of store: Store) throws -> [[String]] {
                func all(_ json: String, _ page: (Listing, Tables) throws -> ([String], String?)) throws -> [String] {
                    var listing = try JSON.decode(Listing.self, from: Bytes("{\(json), \"limit\": 130}".utf8))
                    var names: [String] = []
                    repeat {
                        let (found, next) = try store.read { tables in
                            tables.now = 50_250
                            return try page(listing, tables)
                        }
                        names += found
                        listing.after = next
                    } while listing.after != nil
                    return names
                }
                let common = [
                    #""search": "USER9""#, #""sort": "user""#, #""sort": "user", "reverse": true, "group": "G1""#,
                    #""sort": "user", "group": "small", "status": "active""#, #""status": "suspended""#,
                ]
                let ofDevices = [
                    #""search": "host-""#, #""search": "nowhere""#, #""ending": true"#,
                    #""search": "user2", "ending": true"#,
                    #""sort": "lease_ends_by", "reverse": true, "search": "user1""#, #""sort": "host", "group": "g2""#,
                    #""status": "revoked""#, #""status": "active", "sort": "host""#,
                    #""status": "revoked", "sort": "user", "search": "user4""#,
                ]
                return try common.map {
                    try all($0) { listing, tables in
                        let found = try tables.lists.users(listing)
                        return (found.items.map(\.name), found.next)
                    }
                }
                    + (common + ofDevices).map {
                        try all($0) { listing, tables in
                            let found = try tables.lists.enrolments(listing, of: nil)
                            return (found.items.map(\.user.name), found.next)
                        }
                    }
            }
            let surveyed = try answers(of: store)
            #expect(try surveyed == answers(of: scanning))
            #expect(
                surveyed.map(\.count) == [12, 451, 149, 3, 1, 12, 451, 149, 2, 1, 451, 0, 111, 17, 111, 149, 6, 444, 5])
            #expect(
                surveyed[1].prefix(3) == ["user0", "user1", "user10"] && surveyed[2].prefix(2) == ["user97", "user94"])
            let census = try store.read { try $0.fleet.census(at: 50_250) }
            #expect((census.time, census.unconfirmed, census.flagged, census.statuses[.active]) == (50_000, 7, 65, 444))
        }
    }
}
