import CurfewSQLite

/// A row as a check-in left it. Check-ins are in no journal, so this is what shows that PostgreSQL has lost some, as
/// when it is restored or a standby takes over.
struct CheckInMark {
    let number: Int64
    let revision: Int64
}

extension Tables {
    func mark(of enrolment: String) throws -> CheckInMark? {
        try database.first("SELECT number, revision FROM enrolments WHERE id = ? AND signed_in IS NOT NULL", enrolment)
        {
            CheckInMark(number: $0.integer(), revision: $0.integer())
        }
    }

    func hasLostLastCheckIn() throws -> Bool {
        guard database is Postgres, let lastCheckIn else { return false }
        let sql = "SELECT revision FROM enrolments WHERE number = ?"
        return try database.first(sql, lastCheckIn.number) { $0.integer() } ?? -1 < lastCheckIn.revision
    }
}
