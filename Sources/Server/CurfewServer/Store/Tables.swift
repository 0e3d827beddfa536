import CurfewAuthority
import CurfewCore
import CurfewProtocol
import CurfewSQLite
import CurfewSystem

/// A feature's SQL, on the connection of one transaction.
protocol Queries {
    var tables: Tables { get }
}

extension Queries {
    var database: any SQLConnection { tables.database }
}

/// One connection, with the way to each feature's queries. It is lent to one thread at a time.
final class Tables: @unchecked Sendable {
    let database: any SQLConnection
    let survey: Guarded<Survey?>
    /// Nil if documents stay in the database.
    let documentStore: DocumentStore?
    var news = News()
    /// Whether the transaction has added to the journal.
    var hasJournalled = false
    /// An enrolment that the transaction has saved.
    var checkedIn: String?
    var lastPolicies: (stored: Bytes, resolved: Policies)?
    /// Whether those are from this transaction.
    var hasReadPolicies = false

    /// The time of the transaction, in Unix seconds.
    var now: Int64 = 0

    init(_ database: any SQLConnection, survey: Guarded<Survey?>, documents: DocumentStore? = nil) {
        documentStore = documents
        self.database = database
        self.survey = survey
    }

    var addresses: AddressQueries { AddressQueries(tables: self) }
    var arrivals: ArrivalQueries { ArrivalQueries(tables: self) }
    var assignments: AssignmentQueries { AssignmentQueries(tables: self) }
    var audit: AuditQueries { AuditQueries(tables: self) }
    var auditArchive: AuditArchiveQueries { AuditArchiveQueries(tables: self) }
    var claims: ClaimQueries { ClaimQueries(tables: self) }
    var conditions: ConditionQueries { ConditionQueries(tables: self) }
    var documents: DocumentQueries { DocumentQueries(tables: self) }
    var edits: EditQueries { EditQueries(tables: self) }
    var enrolments: EnrolmentQueries { EnrolmentQueries(tables: self) }
    var feedRuns: FeedRunQueries { FeedRunQueries(tables: self) }
    var fleet: FleetQueries { FleetQueries(tables: self) }
    var groupPolicies: GroupPolicyQueries { GroupPolicyQueries(tables: self) }
    var history: HistoryQueries { HistoryQueries(tables: self) }
    var holdings: HoldingQueries { HoldingQueries(tables: self) }
    var journal: JournalQueries { JournalQueries(tables: self) }
    var journalCuts: JournalCutQueries { JournalCutQueries(tables: self) }
    var keySets: KeySetQueries { KeySetQueries(tables: self) }
    var lists: ListQueries { ListQueries(tables: self) }
    var mail: MailQueries { MailQueries(tables: self) }
    var members: MemberQueries { MemberQueries(tables: self) }
    var namedKeys: NamedKeyQueries { NamedKeyQueries(tables: self) }
    var pieces: PieceQueries { PieceQueries(tables: self) }
    var policies: PolicyQueries { PolicyQueries(tables: self) }
    var recordJournal: RecordJournalQueries { RecordJournalQueries(tables: self) }
    var records: RecordQueries { RecordQueries(tables: self) }
    var recoveryNotes: RecoveryNotes { RecoveryNotes(tables: self) }
    var reminders: ReminderQueries { ReminderQueries(tables: self) }
    var renewals: RenewalQueries { RenewalQueries(tables: self) }
    var revisions: RevisionQueries { RevisionQueries(tables: self) }
    var room: RoomQueries { RoomQueries(tables: self) }
    var scim: SCIMQueries { SCIMQueries(tables: self) }
    var shares: ShareQueries { ShareQueries(tables: self) }
    var signIns: SignInQueries { SignInQueries(tables: self) }
    var staging: StagingQueries { StagingQueries(tables: self) }
    var tokens: TokenQueries { TokenQueries(tables: self) }
    var users: UserQueries { UserQueries(tables: self) }
    var webhooks: WebhookQueries { WebhookQueries(tables: self) }

    func startBatch(at time: Int64) {
        now = time
        news = News()
        hasJournalled = false
        checkedIn = nil
        hasReadPolicies = false
    }

    /// Runs `body`, and undoes whatever it changed.
    func rehearse<Value>(_ body: () throws -> Value) throws -> Value {
        let before = news
        defer { news = before }
        return try database.savepoint(keeping: false, body).get()
    }

    /// Undoes whatever `body` changed if it fails, and lets the transaction go on.
    func attempt<Value>(_ body: () throws -> Value) throws -> Value { try database.savepoint(body).get() }

    func setting(_ name: String) throws -> Bytes? {
        try database.first("SELECT value FROM settings WHERE name = ?", name) { $0.bytes() }
    }

    func save(setting name: String, _ value: Bytes) throws {
        try database.run("INSERT INTO settings VALUES (?, ?)" + orUpdate(["value"], by: "name"), name, value)
    }

    /// A restore brings it back too.
    func saveForGood(setting name: String, _ value: Bytes) throws {
        try save(setting: name, value)
        try journal.add("settings", "name", name)
    }
}
