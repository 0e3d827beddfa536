// CurfewSQLite is the SQL interface that the cache and the server's store are written against. `Database` is the one on SQLite.
import CurfewCore

/// A connection to a database, for one thread at a time. Statements are in SQLite's spelling.
package protocol SQLConnection: AnyObject {
    /// What an error calls the database.
    var name: String { get }
    var isInTransaction: Bool { get }

    /// Visits rows while `visit` returns true. Returns the number of rows changed.
    @discardableResult
    func step(_ sql: String, _ values: [any SQLValue], visit: (inout Row) throws -> Bool) throws -> Int
    /// Runs one statement for each list of values, and returns how many rows each changed.
    func runEach(_ sql: String, _ lists: [[any SQLValue]]) throws -> [Int]
    func execute(_ script: String) throws
    func begin(_ access: SQLAccess) throws
    func end(committing: Bool) throws
    /// Visits rows that are too many to hold at once. `visit` must not use this connection.
    func scan(_ sql: String, visit: (inout Row) throws -> Void) throws
    func schemaVersion() throws -> Int
    func set(schemaVersion: Int) throws
}

package enum SQLAccess: Sendable {
    /// One snapshot.
    case reading
    /// No other writer runs meanwhile, but for those that are `besideWriters`.
    case writing
    /// Each statement checks for itself that its row is as expected, so others of this kind may run beside it.
    case swapping
    /// It changes only rows that nobody holds, so it runs beside any other and waits for none.
    case besideWriters
}

extension SQLConnection {
    /// Runs the scripts that this database has not had yet. A released script is never edited.
    package func migrate(_ schema: Schema) throws {
        guard try schemaVersion() != schema.version else { return }
        try transaction {
            let found = try schemaVersion()
            guard found == 0 || (schema.firstVersion...schema.version).contains(found) else {
                throw Failure.newerFormat(name, version: found)
            }
            for script in schema.scripts.suffix(schema.version - found) { try execute(script) }
            try set(schemaVersion: schema.version)
        }
    }

    package func transaction<Value>(_ access: SQLAccess = .writing, _ body: () throws -> Value) throws -> Value {
        try begin(access)
        do {
            let value = try body()
            try end(committing: true)
            return value
        } catch {
            try? end(committing: false)
            throw error
        }
    }

    /// Undoes the changes of `body` if it fails. It throws if the enclosing transaction is lost too.
    package func savepoint<Value>(keeping: Bool = true, _ body: () throws -> Value) throws -> Result<Value, any Error> {
        try run("SAVEPOINT step")
        let result = Result(catching: body)
        if case .failure(let error) = result {
            guard isInTransaction else { throw error }
            try run("ROLLBACK TO step")
        } else if !keeping {
            try run("ROLLBACK TO step")
        }
        try run("RELEASE step")
        return result
    }

    /// Returns the number of rows changed.
    @discardableResult
    package func run(_ sql: String, _ values: any SQLValue...) throws -> Int {
        try step(sql, values) { _ in true }
    }

    package func first<Value>(_ sql: String, _ values: any SQLValue..., read: (inout Row) throws -> Value) throws
        -> Value?
    {
        var value: Value?
        try step(sql, values) {
            value = try read(&$0)
            return false
        }
        return value
    }

    package func all<Value>(_ sql: String, _ values: any SQLValue..., read: (inout Row) throws -> Value) throws
        -> [Value]
    {
        try all(sql, values: values, read: read)
    }

    package func all<Value>(_ sql: String, values: [any SQLValue], read: (inout Row) throws -> Value) throws -> [Value]
    {
        var found: [Value] = []
        try step(sql, values) {
            found.append(try read(&$0))
            return true
        }
        return found
    }
}

extension Failure {
    /// What a statement fails with when it is interrupted.
    package static let gaveWay = Failure(
        .failed, "A change gave way to a more urgent one.", hint: "Try again.", condition: .gaveWay)
}

/// The first script makes the first version that was released, and each later one the next version.
package struct Schema: Sendable {
    let firstVersion: Int
    package let scripts: [String]

    package init(firstVersion: Int, scripts: [String]) {
        self.firstVersion = firstVersion
        self.scripts = scripts
    }

    package var version: Int { firstVersion + scripts.count - 1 }
}
