import CurfewAuthority
import CurfewProtocol

/// The fleet in numbers.
package struct Census: Sendable {
    package var statuses: [AccessStatus: Int] = [:]
    package var unconfirmed = 0
    package var flagged = 0
    package var ending = 0
    /// Active devices by the first of `horizons` within which their lease ends. One more is for those beyond.
    package var leaseEnds = [Int](repeating: 0, count: horizons.count + 1)

    package static let horizons: [Int64] = [0, 6, 12, 24, 48, 72, 168].map { $0 * 3600 }
}

package struct StoredHolding: Equatable, Sendable {
    /// As the manifest has it.
    package var collection: String
    package var revision: Int64
    package var sent: Int64

    package init(collection: String, revision: Int64, sent: Int64) {
        (self.collection, self.revision, self.sent) = (collection, revision, sent)
    }
}

/// Questions about many devices at once.
extension Tables {
    private static let fleet = "FROM enrolments e JOIN users u ON u.id = e.user WHERE signed_in IS NOT NULL"
    private static let status = "iif(u.status = 'active' OR e.status = 'revoked', e.status, u.status)"
    private static let isUnconfirmed = "acknowledged_status IS NOT \(status)"
    private static let isFlagged = "flags != '' AND acknowledged_status IS NOT 'revoked'"
    private static let isEnding = "\(status) = 'active' AND ends_by - ?1 BETWEEN 1 AND (ends_by - last_checked) / 4"
    private static let policyName = "iif(exception IS NOT NULL AND coalesce(exception_ends > ?1, 1), exception, policy)"

    /// In the order of enrolment.
    package func enrolments(_ listing: Listing, of user: User?, at now: Int64, limit: Int) throws -> [Enrolment] {
        let text = listing.search?.folded ?? ""
        let conditions = [
            (user != nil, "u.id = ?2"), (listing.unconfirmed == true, Self.isUnconfirmed),
            (listing.flagged == true, Self.isFlagged),
            (listing.ending == true, Self.isEnding),
            (
                !text.isEmpty,
                "(instr(folded, ?3) OR instr(lower(e.id || ' ' || hostname || ' ' || coalesce(serial, '') || ' ' || coalesce(last_address, '')), ?3))"
            ),
        ]
        return try database.all(
            """
            \(Self.selection) WHERE signed_in IS NOT NULL \(conditions.filter(\.0).map { "AND \($1)" }.joined(separator: " "))
            AND number > coalesce((SELECT number FROM enrolments WHERE id = ?4), 0) ORDER BY number LIMIT ?5
            """, now, user?.id, text, listing.after, limit, read: Self.enrolment)
    }

    package func census(at now: Int64) throws -> Census {
        var census = Census()
        let sql =
            "SELECT \(Self.status) = 'active', \(Self.status) = 'revoked', \(Self.isUnconfirmed), \(Self.isFlagged), \(Self.isEnding), ends_by - ?1"
        try database.step("\(sql) \(Self.fleet)", [now]) { row in
            let (isActive, isRevoked) = (row.integer() == 1, row.integer() == 1)
            census.statuses[isActive ? .active : isRevoked ? .revoked : .suspended, default: 0] += 1
            census.unconfirmed += Int(row.integer())
            census.flagged += Int(row.integer())
            census.ending += Int(row.integer())
            let left = row.integer()
            if isActive { census.leaseEnds[Census.horizons.firstIndex { left <= $0 } ?? Census.horizons.count] += 1 }
            return true
        }
        return census
    }

    /// How many devices that are not revoked have each policy and protection.
    package func deviceCounts(at now: Int64) throws -> [(policy: String, protection: Protection, count: Int)] {
        try database.all(
            "SELECT \(Self.policyName), protection, count(*) \(Self.fleet) AND \(Self.status) != 'revoked' GROUP BY 1, 2",
            now
        ) {
            ($0.text(), try $0.choice(), Int($0.integer()))
        }
    }

    package func users(withDevicesUnder policy: String, at now: Int64, limit: Int) throws -> [String] {
        try database.all(
            "SELECT DISTINCT u.name \(Self.fleet) AND \(Self.status) != 'revoked' AND \(Self.policyName) = ?2 LIMIT ?3",
            now, policy, limit
        ) { $0.text() }
    }

    /// The devices that are revoked or suspended, by id.
    package func stoppedDevices(after id: String, limit: Int) throws -> [(id: String, status: AccessStatus)] {
        try database.all(
            """
            SELECT e.id, \(Self.status) \(Self.fleet) AND e.status != 'active' AND e.id > ?1
            UNION SELECT e.id, \(Self.status) FROM users u CROSS JOIN enrolments e ON u.id = e.user
            WHERE u.status != 'active' AND signed_in IS NOT NULL AND +e.id > ?1 ORDER BY 1 LIMIT ?2
            """, id, limit
        ) { ($0.text(), try $0.choice()) }
    }

    package func holdings(of enrolment: String) throws -> [StoredHolding] {
        try database.all("SELECT collection, revision, sent FROM holdings WHERE enrolment = ? ORDER BY 1", enrolment) {
            StoredHolding(collection: $0.text(), revision: $0.integer(), sent: $0.integer())
        }
    }

    package func save(_ holdings: [StoredHolding], of enrolment: String) throws {
        try database.run("DELETE FROM holdings WHERE enrolment = ?", enrolment)
        for holding in holdings {
            try database.run(
                "INSERT INTO holdings VALUES (?, ?, ?, ?)", enrolment, holding.collection, holding.revision,
                holding.sent)
        }
    }
}
