import CurfewAuthority
import CurfewCore
import CurfewProtocol
import CurfewSQLite

struct EnrolmentQueries: Queries {
    let tables: Tables

    static let enrolmentColumns = """
        e.id, \(UserQueries.userColumns), public_key, hostname, serial, protection, e.status, reason, exception,
            exception_ends, signed_in, e.password_epoch, owes_signin, counter, acknowledged_lease, issued_lease, issued_counter,
            acknowledged_status, ends_by, last_checked, last_address, flags, attestation_key, predecessor,
            machine, newest_restarts, most_restarts, longest_lease, exception_made,
            signals, accepted_signals, audited, lease_holder, is_chip_bound, chip_clock, chip_clock_seen
        """
    static let enrolments = "FROM enrolments e JOIN users u ON u.id = e.user"

    static func enrolment(from row: inout Row) throws -> Enrolment {
        var found = Enrolment(
            id: row.text(), user: try UserQueries.user(from: &row), publicKey: row.bytes(),
            facts: DeviceFacts(hostname: row.text(), serial: row.optionalText(), protection: try row.choice()))
        found.ownStatus = try row.choice()
        found.reason = row.optionalText()
        found.exception = row.optionalText()
        found.exceptionEnds = row.optionalInteger()
        found.signedIn = row.optionalInteger()
        found.passwordEpoch = row.integer()
        found.owesSignIn = row.integer() == 1
        found.activity.counter = row.integer()
        found.activity.acknowledgedLease = row.optionalText()
        found.activity.issuedLease = row.optionalText()
        found.activity.issuedCounter = row.integer()
        found.activity.acknowledgedStatus = row.optionalText().flatMap(AccessStatus.init)
        found.activity.endsBy = row.integer()
        found.activity.lastChecked = row.optionalInteger()
        found.activity.lastAddress = row.optionalText()
        found.activity.flags = Set(row.text().split(separator: ",").compactMap { Flag(rawValue: String($0)) })
        found.facts.attestationKey = row.optionalBytes().map(Blob.init)
        found.predecessor = row.optionalText()
        found.machine = row.optionalText()
        found.restarts = RestartLimits(newest: row.integer(), most: row.integer())
        found.longestLease = row.optionalInteger()
        found.exceptionMade = row.optionalInteger()
        found.facts.signals = row.optionalBytes().map(signals)
        found.acceptedSignals = row.text().split(separator: ",").map(String.init)
        found.activity.audited = row.integer()
        if let holder = row.optionalBytes() {
            var lease = ChipLease(holder: holder, isBound: row.integer() == 1)
            lease.clock = row.optionalInteger()
            lease.clockSeen = row.integer()
            found.chipLease = lease
        }
        return found
    }

    private static func signals(from bytes: Bytes) -> [Signal] {
        var reader = Unpacker(bytes)
        var signals: [Signal] = []
        func text() -> String { String(decoding: reader.sized() ?? [], as: UTF8.self) }
        while reader.rest.count >= 12, signals.count < Limits.signals {
            signals.append(Signal(name: text(), confidence: text(), evidence: text()))
        }
        return signals
    }

    private static func bytes(of signals: [Signal]) -> Bytes {
        var packer = Packer()
        for text in signals.flatMap({ [$0.name, $0.confidence, $0.evidence] }) { packer.add(text: text) }
        return packer.bytes
    }

    /// An enrolment whose first sign-in is not finished is found only with `unfinished`.
    func find(_ id: String, unfinished: Bool = false) throws -> Enrolment? {
        let found = try all(where: "e.id = ?", id).first
        return unfinished || found?.signedIn != nil ? found : nil
    }

    private func all(where condition: String, _ values: any SQLValue...) throws -> [Enrolment] {
        try database.all(
            "SELECT \(Self.enrolmentColumns) \(Self.enrolments) WHERE \(condition) \(database.holding("e"))",
            values: values,
            read: Self.enrolment)
    }

    func sealedVaultKey(of enrolment: String) throws -> Bytes {
        try database.first("SELECT vault_key FROM enrolments WHERE id = ?", enrolment) { $0.bytes() } ?? []
    }

    /// The counter of its last write to its user's own collection.
    func lastWrite(of enrolment: Enrolment) throws -> Int64 {
        try database.first("SELECT last_write FROM enrolments WHERE id = ?", enrolment.id) { $0.integer() } ?? 0
    }

    /// Whether it was ended by its own user or policy, while nobody distrusted it.
    func hasLeft(_ id: String) throws -> Bool {
        try database.first("SELECT has_left FROM enrolments WHERE id = ?", id) { $0.integer() == 1 } ?? false
    }

    func save(hasLeft: Bool, of enrolment: Enrolment) throws {
        guard try self.hasLeft(enrolment.id) != hasLeft else { return }
        try database.run("UPDATE enrolments SET has_left = ? WHERE id = ?", hasLeft ? 1 : 0, enrolment.id)
        if enrolment.signedIn != nil { try tables.journal.add("enrolments", "id", enrolment.id) }
    }

    func save(lastWrite: Int64, of enrolment: Enrolment) throws {
        try database.run("UPDATE enrolments SET last_write = ? WHERE id = ?", lastWrite, enrolment.id)
    }

    /// In the order of enrolment.
    func all(of user: User) throws -> [Enrolment] {
        try all(where: "e.user = ? AND signed_in IS NOT NULL ORDER BY number", user.id)
    }

    func add(_ enrolment: Enrolment, sealedVaultKey: Bytes) throws {
        try database.run(
            """
            INSERT INTO enrolments (number, id, user, public_key, vault_key)
            VALUES ((SELECT coalesce(max(number), 0) + 1 FROM enrolments), ?, ?, ?, ?)
            """, enrolment.id,
            enrolment.user.id, enrolment.publicKey, sealedVaultKey)
        try save(enrolment)
    }

    func save(_ enrolment: Enrolment) throws {
        try update(enrolment)
        // Check-ins never change these, and so need not bring the standing up to date.
        try database.run(
            "UPDATE enrolments SET status = ?, owes_signin = ? WHERE id = ?", enrolment.ownStatus.rawValue,
            enrolment.owesSignIn ? 1 : 0, enrolment.id)
        try updateStanding(where: "id = ?", enrolment.id)
        if enrolment.signedIn != nil { try tables.journal.add("enrolments", "id", enrolment.id) }
    }

    /// The new revision also stops any renewal that was decided before: see `RenewalQueries.store`.
    func updateStanding(where condition: String, _ value: any SQLValue) throws {
        try database.run(
            """
            UPDATE enrolments SET revision = revision + 1, standing = CASE WHEN status = 'revoked' THEN status
                ELSE coalesce((SELECT nullif(u.status, 'active') FROM users u WHERE u.id = enrolments.user), status) END
            WHERE \(condition)
            """, value)
    }

    /// It adds nothing to the journal.
    func save(checkedIn enrolment: Enrolment, was before: Enrolment) throws {
        if enrolment != before { try update(enrolment) }
    }

    private func update(_ enrolment: Enrolment) throws {
        let facts = enrolment.facts
        let activity = enrolment.activity
        if enrolment.signedIn != nil { tables.checkedIn = enrolment.id }
        try database.run(
            """
            UPDATE enrolments SET revision = revision + 1, hostname = ?, serial = ?, protection = ?, reason = ?, exception = ?,
                exception_ends = ?, signed_in = ?, password_epoch = ?, counter = ?, acknowledged_lease = ?,
                issued_lease = ?, issued_counter = ?, acknowledged_status = ?, ends_by = ?, last_checked = ?,
                last_address = ?, flags = ?, attestation_key = ?, lease_holder = ?, is_chip_bound = ?, chip_clock = ?,
                chip_clock_seen = ?, predecessor = ?, signals = ?, accepted_signals = ?, audited = ?,
                machine = ?, newest_restarts = ?, most_restarts = ?, longest_lease = ?, exception_made = ?
            WHERE id = ?
            """, facts.hostname, facts.serial, facts.protection.rawValue,
            enrolment.reason, enrolment.exception, enrolment.exceptionEnds, enrolment.signedIn, enrolment.passwordEpoch,
            activity.counter, activity.acknowledgedLease, activity.issuedLease, activity.issuedCounter,
            activity.acknowledgedStatus?.rawValue, activity.endsBy, activity.lastChecked, activity.lastAddress,
            activity.flags.sorted().map(\.rawValue).joined(separator: ","), facts.attestationKey?.bytes,
            enrolment.chipLease?.holder,
            enrolment.chipLease?.isBound == true ? 1 : 0, enrolment.chipLease?.clock, enrolment.chipLease?.clockSeen,
            enrolment.predecessor, facts.signals.map(Self.bytes), enrolment.acceptedSignals.joined(separator: ","),
            activity.audited, enrolment.machine, enrolment.restarts.newest, enrolment.restarts.most,
            enrolment.longestLease, enrolment.exceptionMade, enrolment.id)
    }

    private static let others = "e.id != ? AND signed_in IS NOT NULL AND standing != 'revoked'"

    func all(onMachineOf enrolment: Enrolment) throws -> [Enrolment] {
        guard let machine = enrolment.machine else { return [] }
        return try all(where: "\(Self.others) AND machine = ? ORDER BY number", enrolment.id, machine)
    }

    /// Those that `hasLeft`, itself among them.
    func thoseLeft(onMachineOf enrolment: Enrolment) throws -> [Enrolment] {
        try all(where: "(e.id = ? OR machine = ?) AND has_left = 1", enrolment.id, enrolment.machine)
    }

    /// Up to a page of those with its host name, where one of the two has proved no machine.
    func all(namedLike enrolment: Enrolment) throws -> [Enrolment] {
        let unproved = enrolment.machine == nil ? "" : "AND machine IS NULL"
        return try all(
            where: "\(Self.others) AND hostname = ? \(unproved) ORDER BY number LIMIT ?", enrolment.id,
            enrolment.facts.hostname, Limits.rowsInPage)
    }
}
