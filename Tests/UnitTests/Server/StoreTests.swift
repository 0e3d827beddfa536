import CurfewCore
import CurfewRig
import CurfewSQLite
import Testing

struct StoreTests {
    private let folder: Scratch

    init() throws { folder = try Scratch() }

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
}
