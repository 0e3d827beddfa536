import CurfewSQLite

/// A row as a check-in left it. Check-ins are in no journal, so this is what shows that PostgreSQL has lost some, as
/// when it is restored or a standby takes over.
package struct CheckInMark: Codable, Equatable, Sendable {
    let enrolment: String
    let revision: Int64
}

extension Tables {
    func mark(of enrolment: String) throws -> CheckInMark? {
        try database.first("SELECT revision FROM enrolments WHERE id = ? AND signed_in IS NOT NULL", enrolment) {
            CheckInMark(enrolment: enrolment, revision: $0.integer())
        }
    }

    package func hasLost(_ mark: CheckInMark?) throws -> Bool {
        guard let mark else { return false }
        return try self.mark(of: mark.enrolment)?.revision ?? -1 < mark.revision
    }
}
