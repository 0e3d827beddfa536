import CurfewAuthority
import CurfewCore

extension Tables {
    package func namedKey(tag: Bytes, of enrolment: Enrolment) throws -> Bytes? {
        try database.first("SELECT key FROM named_keys WHERE enrolment = ? AND tag = ?", enrolment.id, tag) {
            $0.bytes()
        }
    }

    package func namedKeyCount(of enrolment: Enrolment) throws -> Int {
        try database.first("SELECT count(*) FROM named_keys WHERE enrolment = ?", enrolment.id) { Int($0.integer()) }
            ?? 0
    }

    package func add(namedKey sealed: Bytes, tag: Bytes, to enrolment: Enrolment) throws {
        try database.run("INSERT INTO named_keys VALUES (?, ?, ?)", enrolment.id, tag, sealed)
        try journal("named_keys", "enrolment", enrolment.id)
    }

    /// Whether the two have different keys of one name.
    package func namedKeysClash(_ earlier: String, _ enrolment: Enrolment) throws -> Bool {
        let sql =
            "SELECT 1 FROM named_keys a JOIN named_keys b USING (tag) WHERE a.enrolment = ? AND b.enrolment = ? AND a.key != b.key"
        return try database.first(sql, earlier, enrolment.id) { _ in true } ?? false
    }

    /// The earlier enrolment keeps its rows, so that its disks can still be recovered by its id.
    package func passNamedKeys(from earlier: String, to enrolment: Enrolment) throws {
        try database.run(
            "INSERT INTO named_keys SELECT ?, tag, key FROM named_keys WHERE enrolment = ? ON CONFLICT DO NOTHING",
            enrolment.id,
            earlier)
        try journal("named_keys", "enrolment", enrolment.id)
    }
}
