import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewRig
import CurfewSQLite
import CurfewSystem
import Testing

@testable import CurfewServer

struct StoreTests {
    private let folder: Scratch

    init() throws { folder = try Scratch() }

    /// As UTF-8, its text would end where the packed finding starts.
    @Test func noEventPassesForAFindingOrHidesOne() throws {
        var text = Packer()
        text.add(raw: Bytes("x ".utf8) + Bytes(repeating: 0xFF, count: 84) + Bytes("y".utf8) + [1])
        for part in ["erased", ""] { text.add(text: part) }
        var event = Packer()
        for number: Int64 in [1, 0] { event.add(number: number) }
        var batch = EventBatch([], through: 2)
        batch.packed = Blob(event.bytes + [UInt8(text.bytes.count)] + text.bytes)
        let user = User(id: 1, name: "amara", status: .active, policy: "default", passwordEpoch: 0, stamp: 0)
        var enrolment = Enrolment(
            id: "e", user: user, publicKey: [], facts: DeviceFacts(hostname: "", serial: nil, protection: .software))
        let observations = Observation.taking(batch, from: &enrolment)
        let master = MasterKey(Random.key())
        var arrival = Arrival(enrolment: "e", revision: 1, received: 0)
        try arrival.seal(observations, of: user, under: master)
        #expect(EventBatch(batch.events, through: 2).events == batch.events && batch.events[0].note.hasPrefix("???"))
        #expect(observations.count == 2 && observations[1] == .finding(type: "gap", detail: "1 event lost"))
        #expect(arrival.open(under: master)?.observations == observations)
    }

    @Test(arguments: [false, true]) func aReplayCountsLeasesOfAPolicyThatCameAndWent(ofUser: Bool) async throws {
        let (live, restored) = try (Store(.file(folder["a"]), create: true), Store(.file(folder["b"]), create: true))
        defer { for store in [live, restored] { store.close() } }
        let start = Clocks.wallSeconds
        var policies = try book("max_offline=1h")
        try policies.set("voyage", settings("max_offline=20d"), replacing: true)
        let entries = try await live.write { [policies] tables in
            try tables.policies.save(policies)
            try tables.users.addUser(named: "amara", kind: .password)
            let user = try #require(try tables.fleet.users(limit: 1).first)
            let facts = DeviceFacts(hostname: "laptop", serial: nil, protection: .tpm)
            var enrolment = Enrolment(id: "e", user: user, publicKey: [1], facts: facts)
            enrolment.signedIn = start
            try tables.enrolments.add(enrolment, sealedVaultKey: [1])
            for (name, changed) in [("voyage", try book("max_offline=20d")), ("default", policies)] {
                try ofUser ? tables.groupPolicies.settle(user.id, own: name) : tables.policies.save(changed)
            }
            return try tables.journal.journalEntries(after: 0, limit: 100)
        }
        let endsBy = try await restored.write { tables in
            try tables.save(setting: "policies", JSON.encode(PolicyBook()))
            for (seq, entry) in entries { _ = try tables.journal.replay(entry, seq: seq) }
            return try tables.enrolments.find("e")?.activity.endsBy
        }
        #expect(endsBy ?? 0 > start + 20 * 86_400)
    }

    @Test func writesThatNobodyWaitsForDoNotPileUpBehindAStalledOne() async throws {
        let (store, isStalled, runs) = try (Store(.file(folder["a"]), create: true), Guarded(false), Guarded(0))
        defer { store.close() }
        let stalled = Task {
            try await store.write { _ in
                isStalled.withLock { $0 = true }
                _ = isStalled.wait { $0 ? nil : true }
            }
        }
        _ = try await offload { isStalled.wait { $0 ? true : nil } }
        for _ in 0..<Limits.requestsInHand + 10 {
            await #expect(throws: Failure.self) {
                try await store.write(until: .now()) { _ in runs.withLock { $0 += 1 } }
            }
        }
        isStalled.withLock { $0 = false }
        try await stalled.value
        #expect(try await store.write { _ in runs.current } == Limits.requestsInHand)
    }

    @Test func migrationsRunOnceAndWholly() throws {
        let database = try Database(path: folder.write("db", ""))
        let scripts = ["CREATE TABLE t (a); INSERT INTO t VALUES (1)", "UPDATE t SET a = a + 1"]
        try database.migrate(Schema(firstVersion: 1, scripts: [scripts[0]]))
        #expect(failure { try database.migrate(Schema(firstVersion: 1, scripts: scripts + ["nonsense"])) } != nil)
        for _ in 0..<2 { try database.migrate(Schema(firstVersion: 1, scripts: scripts)) }
        #expect(try database.all("SELECT a FROM t") { $0.integer() } == [2])
        #expect(try database.first("PRAGMA journal_mode") { $0.text() } == "wal")
        #expect(
            failure { try database.migrate(Schema(firstVersion: 1, scripts: [scripts[0]])) }?.hint == "Upgrade Curfew.")
    }
}
