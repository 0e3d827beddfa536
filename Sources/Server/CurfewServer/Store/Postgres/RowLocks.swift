import CurfewSQLite

/// How writers and check-ins keep out of each other's way on PostgreSQL. On SQLite they take turns, and need none of it.
extension SQLConnection {
    /// Ends a query so that a writer holds the rows that it reads. A check-in could otherwise land before it saves one, and
    /// be undone.
    func holding(_ table: String) -> String {
        (self as? Postgres)?.access == .writing ? "FOR NO KEY UPDATE OF \(table)" : ""
    }

    func hold(table: String) throws {
        if self is Postgres { try execute("LOCK TABLE \(table) IN EXCLUSIVE MODE") }
    }

    /// The condition for a change that waits for nobody, and so passes over a row that is held.
    func unheld(_ condition: String, in table: String, by key: String, toRemove: Bool = false) -> String {
        guard self is Postgres else { return condition }
        let lock = toRemove ? "UPDATE" : "NO KEY UPDATE"
        return "\(key) = ANY (ARRAY (SELECT \(key) FROM \(table) WHERE \(condition) FOR \(lock) SKIP LOCKED))"
    }
}
