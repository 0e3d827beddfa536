import CurfewCore
import CurfewRig
import CurfewSQLite
import CurfewStore
import Testing

struct StoreTests {
    private let folder: Scratch

    init() throws { folder = try Scratch() }

    @Test func aFailedWriteSpoilsNoOtherInItsCommit() async throws {
        let store = try Store(path: folder["db"], create: true)
        defer { store.close() }
        await withTaskGroup { group in
            for number in 0..<200 {
                group.addTask {
                    try? await store.write { tables in
                        try tables.save(setting: "\(number)", [1])
                        if number % 3 == 0 { throw RigError("refused") }
                    }
                }
            }
        }
        let stored = try store.read { tables in try (0..<200).filter { try tables.setting("\($0)") != nil } }
        #expect(stored == (0..<200).filter { $0 % 3 != 0 })
    }

    @Test func migrationsRunOnceAndWholly() throws {
        let database = try Database(path: folder["db"], create: true)
        let scripts = ["CREATE TABLE t (a); INSERT INTO t VALUES (1)", "UPDATE t SET a = a + 1"]
        try database.migrate([scripts[0]])
        #expect(failure { try database.migrate(scripts + ["nonsense"]) } != nil)
        for _ in 0..<2 { try database.migrate(scripts) }
        #expect(try database.all("SELECT a FROM t") { $0.integer() } == [2])
        #expect(try database.first("PRAGMA journal_mode") { $0.text() } == "wal")
        #expect(failure { try database.migrate([scripts[0]]) }?.hint == "Upgrade Curfew.")
    }

    @Test func aMissingDatabaseIsNotTakenForAnEmptyOne() {
        #expect(failure { _ = try Store(path: folder["db"], create: false) } != nil)
    }
}
