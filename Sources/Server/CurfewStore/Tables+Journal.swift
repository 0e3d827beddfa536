import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewSQLite
import CurfewSystem

/// The journal says, for each change that a restore must not undo, what some rows have become.
extension Tables {
    /// The tables that it covers, with the column that picks the rows.
    private static let journalled = [
        "users": "id", "enrolments": "id", "named_keys": "enrolment", "key_sets": "number", "tokens": "hash",
        "settings": "name",
        "memberships": "user", "user_shares": "user", "group_shares": "folded", "checkpoints": "seq",
    ]

    func journal(_ table: String, _ column: String, _ value: any SQLValue) throws {
        var packer = Packer()
        // The random bytes keep two histories of one database from ever looking alike.
        packer.add(raw: [1] + Random.bytes(8))
        packer.add(value: .text(table))
        packer.add(value: value.storage)
        for row in try database.all("SELECT * FROM \(table) WHERE \(column) = ?", value, read: { $0.columns() }) {
            packer.add(value: .text(row.map(\.name).joined(separator: ",")))
            for column in row { packer.add(value: column.value) }
        }
        try database.run(
            "INSERT INTO journal VALUES ((SELECT coalesce(max(seq), 0) + 1 FROM journal), ?)", packer.bytes)
        hasJournalled = true
    }

    package func lastJournalEntry() throws -> Int64 {
        try database.first("SELECT max(seq) FROM journal") { $0.integer() } ?? 0
    }

    package func journalEntries(after seq: Int64, limit: Int) throws -> [(seq: Int64, entry: Bytes)] {
        try database.all("SELECT seq, entry FROM journal WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit) {
            ($0.integer(), $0.bytes())
        }
    }

    /// The entry must be authentic, as it names columns.
    package func replay(_ entry: Bytes, seq: Int64) throws {
        var reader = Unpacker(entry)
        guard reader.raw(9)?.first == 1, case .text(let table) = reader.value(), let column = Self.journalled[table],
            let key = reader.value()
        else {
            throw Failure.newerFormat("The journal", version: Int(entry.first ?? 0))
        }
        // Check-ins are not in the journal, so the policy that this entry ends may have given leases.
        if table == "settings" { try assumeLeasesIssued(at: Clocks.wallSeconds) }
        if table == "users", case .integer(let id) = key { try assumeLeasesIssued(at: Clocks.wallSeconds, to: id) }
        // Other rows refer to a user, so that one is replaced in a single statement.
        if table != "users" { try database.run("DELETE FROM \(table) WHERE \(column) = ?", key) }
        while case .text(let names) = reader.value() {
            let row = names.split(separator: ",").map { (name: $0, value: reader.value() ?? .null) }
            if case .text(let id) = row.first(where: { $0.name == "collection" })?.value, try collection(id: id) == nil
            {
                continue
            }
            // A sign-in that was never finished has given its number back since.
            if table == "enrolments", let number = row.first(where: { $0.name == "number" }) {
                try database.run("DELETE FROM enrolments WHERE number = ?", number.value)
            }
            let columns = row.map { String($0.name) }
            let sql = insertion(into: table, columns) + (table == "users" ? orUpdate(columns, by: column) : "")
            try database.step(sql, row.map(\.value)) { _ in true }
        }
        try database.run("INSERT INTO journal VALUES (?, ?)", seq, entry)
    }

    /// Leases may have been issued that the database does not know of, so no "ends by" is earlier than a new one's end.
    package func assumeLeasesIssued(at now: Int64, to user: Int64? = nil) throws {
        for (name, policy) in try policies().book.resolveAll() {
            try database.run(
                """
                UPDATE enrolments SET ends_by = ?1 WHERE ends_by < ?1 AND acknowledged_status IS DISTINCT FROM 'revoked'
                AND \(user == nil ? "?3 IS NULL" : "user = ?3")
                AND (exception = ?2 OR (SELECT policy FROM users WHERE id = enrolments.user) = ?2)
                """, policy.terms.maxOfflineSeconds.map { now + 1 + $0 } ?? .max, name, user)
        }
    }

    /// Invites and sessions may have been used or withdrawn since the copy was made.
    package func forgetWhatIsPending(requiringSignIn: Bool) throws {
        for table in ["invites", "open_signins", "sessions"] { try database.run("DELETE FROM \(table)") }
        try database.run("UPDATE users SET stamp = ?", Self.newStamp)
        try restate(where: "number > ?", 0)
        news.isForEveryone = true
        guard requiringSignIn else { return }
        try database.run(
            "UPDATE enrolments SET password_epoch = ?, flags = flags || ',' || ? WHERE status != 'revoked'",
            Enrolment.restoredEpoch, Flag.restored.rawValue)
        for id in try database.all("SELECT id FROM enrolments WHERE status != 'revoked'", read: { $0.text() }) {
            try journal("enrolments", "id", id)
        }
    }
}

extension Packer {
    package mutating func add(value: SQLStorage) {
        switch value {
        case .null: add(raw: [0])
        case .integer(let number):
            add(raw: [1])
            add(number: number)
        case .text(let text):
            add(raw: [2])
            add(sized: Bytes(text.utf8))
        case .blob(let bytes):
            add(raw: [3])
            add(sized: bytes)
        }
    }
}

extension Unpacker {
    fileprivate mutating func value() -> SQLStorage? {
        switch number(UInt8.self) {
        case 0: .null
        case 1: number(Int64.self).map(SQLStorage.integer)
        case 2: sized().map { .text(String(decoding: $0, as: UTF8.self)) }
        case 3: sized().map(SQLStorage.blob)
        default: nil
        }
    }
}
