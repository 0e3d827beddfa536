import CurfewConfig
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewSystem

/// `curfew-server restore`. `History` has the rules.
package struct Restore: Sendable {
    package struct Report: Encodable, Sendable {
        package var profile: String
        /// The one that was replayed.
        @Nullable package var journal: String?
        package var replayed = 0
        /// How many users wait to be confirmed.
        package var unconfirmed = 0
        /// Where the server that was in the folder has gone.
        package var previous: String?
        package var warnings: [String] = []
        package var changed = true
    }

    /// What became of the backup's database.
    private struct Outcome: Sendable {
        var report: Report
        var token: String
        var keySet: KeySet?
        /// Whether a journal was replayed to its end.
        var isWhole: Bool
        /// Whether the backup was made from this very folder. Otherwise this may be a rehearsal.
        var isOrigin: Bool
    }

    /// Without one, the journal is looked for where the server kept it.
    package var journal: String?
    /// Likewise, for a backup that is older than the journal's cut.
    package var archive: String?
    /// Also allows a restore without a whole journal.
    package var requiresSignIn = false
    package var clock = systemClock

    private let folder: ServerFolder
    private var staging: ServerFolder
    private let backup: String
    private let key: String

    package init(directory: String, backup: String, key: String) {
        folder = ServerFolder(path: Files.resolved(directory))
        staging = ServerFolder(path: "\(folder.path)/restoring")
        self.backup = backup
        self.key = key
    }

    /// Nothing in the folder is touched until the backup has been opened and the journal replayed.
    package func run() async throws -> Report {
        let (file, secret) = try openInputs()
        try Files.makeFolder(folder.path)
        let claim = try folder.claim()
        defer { withExtendedLifetime(claim) { try? Files.remove(staging.path) } }
        // They would go on giving leases from a database that no longer hears of revocations.
        try (try? ServerConfiguration(file: folder.configuration))?.database.requireNoServer()
        let (outcome, journal) = try await stage(file, secret)
        try Files.remove(staging.origin)
        // Only the folder's own server has stopped for certain, so only its journal may be written on.
        let named =
            ServerConfiguration.journal(in: folder.configuration)
            ?? (outcome.isOrigin ? ServerConfiguration.journal(in: staging.configuration) : nil)
        let own = Files.resolved(named ?? folder.journal)
        let continued = outcome.isWhole && journal?.path == own ? own : nil
        var report = outcome.report
        report.warnings += try localiseSettings(continuing: continued, isOrigin: outcome.isOrigin)
        try staging.writeProfile(
            url: ServerURL(outcome.keySet?.urls[0] ?? ""), pin: outcome.keySet?.pins.first?.bytes, caFile: nil,
            token: outcome.token)
        report.previous = try install(keepingJournal: outcome.isWhole && journal?.path == folder.journal)
        report.warnings = try checkKeysAndAddress(outcome) + report.warnings
        return report
    }

    /// Does all but put the result in place, so the folder's server can go on running.
    package func rehearse() async throws -> Report {
        let (file, secret) = try openInputs()
        let isNew = try !Files.exists(folder.path)
        var trial = self
        trial.staging = ServerFolder(path: "\(folder.path)/restoring-dry-run")
        try Files.makeFolder(folder.path)
        let turn = try Files.openOrCreate("\(folder.path)/dry-run.lock")
        try turn.lock(waiting: true)
        defer { withExtendedLifetime(turn) { try? Files.remove(isNew ? folder.path : trial.staging.path) } }
        var report = try await trial.stage(file, secret).outcome.report
        report.changed = false
        return report
    }

    private func openInputs() throws -> (Descriptor, X25519Key) {
        try (Files.openInput(backup), X25519Key(seed: ServerFolder.readKey(at: key, mustBePrivate: false)))
    }

    private func stage(_ file: Descriptor, _ secret: X25519Key) async throws -> (outcome: Outcome, journal: Journal?) {
        try Files.remove(staging.path)
        try Files.makeFolder(staging.keys)
        _ = try BackupFile.read(file, key: secret, into: staging.path)
        let master = try MasterKey(staging.read(.master))
        let journal = try chooseJournal(master)
        let store = try Store(.file(staging.database), create: false, clock: clock)
        defer { store.close() }
        return (try await store.write { try recover($0, from: journal, master) }, journal)
    }

    /// The one that was given, or else the longest of those that the folder and the backup name.
    private func chooseJournal(_ master: MasterKey) throws -> Journal? {
        let named = [folder, staging].compactMap { ServerConfiguration.journal(in: $0.configuration) }
        let folders = [archive] + [folder, staging].map { ServerConfiguration.archive(in: $0.configuration) }
        let archives = folders.compactMap { $0.map { ArchiveFolder(path: Files.resolved($0)) } }
        func open(_ path: String) -> Journal { Journal(path: Files.resolved(path), master: master, archives: archives) }
        let found = (named + [folder.journal]).map(open)
            .filter { (try? Files.exists($0.path)) == true }.max { $0.lastSeq() < $1.lastSeq() }
        guard let given = journal.map(open) else {
            guard found != nil || requiresSignIn else {
                throw Failure(
                    .usage, "A backup lacks later revocations, and its journal is not where the server kept it.",
                    hint: "Give --journal FILE. If it is lost, give --require-signin.")
            }
            return found
        }
        // A slip in the path must pass neither for an old journal nor for a lost one.
        _ = try Files.openInput(given.path)
        if let found, found.lastSeq() > given.lastSeq() {
            throw Failure.invalid(
                "\(found.path) is newer than the journal that was given, or that one is damaged.",
                hint: "Give it as --journal.")
        }
        return given
    }

    private func recover(_ tables: Tables, from journal: Journal?, _ master: MasterKey) throws -> Outcome {
        var report = Report(profile: folder.profile)
        var isWhole = journal != nil
        let recovery = try Recovery(master: master, tables: tables).run {
            let before = try tables.journal.lastJournalEntry()
            do { try journal?.replay(into: tables) } catch let failure as Failure where failure.code == .invalidInput {
                guard requiresSignIn else {
                    throw failure.with(hint: "\(failure.hint) To use as much of it as is sound, add --require-signin.")
                }
                isWhole = false
                let isUsed = try tables.journal.lastJournalEntry() > before
                report.warnings.append(
                    "\(failure.message) \(isUsed ? "It was used as far as it is sound." : "Nothing of the journal was replayed.")"
                )
            }
        }
        if !isWhole {
            try Recovery(master: master, tables: tables).beginEra(after: nil)
        } else if requiresSignIn {
            try tables.history.doubtEveryone(era: nil)
        }
        report.journal = journal?.path
        report.replayed = recovery.replayed
        report.unconfirmed = try tables.history.unconfirmedUserCount()
        if report.unconfirmed > 0 { report.warnings.append(History.notice(unconfirmed: report.unconfirmed)) }
        if isWhole, try !tables.recoveryNotes.journalHasRecords() {
            report.warnings.append("This journal is from 0.1.0, so records are as in the backup, and devices follow.")
        }
        if let warning = recovery.documentWarning { report.warnings.append(warning) }
        let isOrigin = (try? Files.read(staging.origin, limit: Limits.configurationFile)) == folder.whereabouts
        if !isOrigin, try tables.webhooks.pauseAll(because: "The server was restored in another place.") > 0 {
            report.warnings.append(
                "The webhooks are paused. Unless this is a rehearsal, start each with: curfew-admin webhook test")
        }

        let name = "restored-\(Random.bytes(3).hex)"
        try AuditLog(master: master, tables: tables).record("token_add", by: AuditLog.server, detail: "\(name): admin")
        let token = try tables.tokens.issue(TokenRequest(name: name), role: .admin, expires: nil, master: master)
        return try Outcome(
            report: report, token: token, keySet: tables.keySets.keyChain().last?.selfSigned(), isWhole: isWhole,
            isOrigin: isOrigin)
    }

    /// A rehearsal must never write to the live server's journal, database, documents, backups, archive or users. Returns warnings.
    private func localiseSettings(continuing journal: String?, isOrigin: Bool) throws -> [String] {
        var settings = try SettingsEditor(path: staging.configuration)
        let hadJournal = try settings.unset("journal")
        let hadDatabase = try settings.unset("database")
        let hadDocuments = try settings.unset("documents")
        let hadBackups = try !isOrigin && settings.unset("backups")
        let hadRetention = try !isOrigin && settings.unset("retention")
        let hadMail = try !isOrigin && settings.unset("mail")
        if let journal, journal != folder.journal { try settings.set("journal", to: journal) }
        try Files.replace(staging.configuration, with: settings.bytes)
        var warnings: [String] = []
        if hadBackups {
            warnings.append(
                "The scheduled backups are switched off. Unless this is a rehearsal, set them again in server.yaml.")
        }
        if hadRetention {
            warnings.append("The retention is switched off. Unless this is a rehearsal, set it again in server.yaml.")
        }
        if hadMail { warnings.append("Mail is switched off. Unless this is a rehearsal, set it again in server.yaml.") }
        if hadDocuments {
            warnings.append(
                "The documents are restored to \(folder.documents). To use another folder, move its files there and set documents again in server.yaml."
            )
        }
        if hadDatabase {
            warnings.append(
                "It is restored to SQLite in this folder. To go back to PostgreSQL, give curfew-server move an empty database. Unless this is a rehearsal, no other server may go on using the old one."
            )
        }
        if journal == nil, hadJournal || ServerConfiguration.journal(in: folder.configuration) != nil {
            warnings.append(
                "The journal setting is switched off, so a new one is written in this folder. Unless this is a rehearsal, set it again in server.yaml."
            )
        }
        return warnings
    }

    /// Returns warnings.
    private func checkKeysAndAddress(_ outcome: Outcome) throws -> [String] {
        var warnings: [String] = []
        do {
            let configuration = try ServerConfiguration(file: folder.configuration)
            if outcome.keySet?.isAt(configuration.urls, pin: configuration.pin) != true {
                try folder.writeProfile(
                    url: configuration.url, pin: configuration.pin, caFile: nil, token: outcome.token)
                warnings.append(
                    "The address or the certificate has changed since this backup. Check server.yaml before you start.")
            }
        } catch {
            warnings.append("Put this right before you start: \(Failure(error).message)")
        }
        if (try? Ed25519Key(seed: folder.read(.root)))?.publicKey != outcome.keySet?.root.x.bytes {
            warnings.append("This backup does not have the current root key, which keys rotate needs.")
        }
        if !outcome.isWhole {
            warnings.append(
                "This backup has key set \(outcome.keySet?.number ?? 0). If devices have seen a later one, run keys rotate until the number is above it."
            )
        }
        return warnings
    }

    /// The configuration goes first and comes last, so that a server never starts on half of each.
    private func install(keepingJournal: Bool) throws -> String? {
        let new = try Files.list(staging.path).filter { $0 != "server.yaml" } + ["server.yaml"]
        let extra = ["curfew.db-wal", "curfew.db-shm", "documents"] + (keepingJournal ? [] : ["journal"])
        let old = try Set(new + extra).sorted { $0 == "server.yaml" && $1 != $0 }.filter {
            try Files.exists("\(folder.path)/\($0)")
        }
        let aside = "\(folder.path)/before-restore-\(clock())-\(Random.bytes(2).hex)"
        for name in old {
            try Files.makeFolder(aside)
            try Files.move("\(folder.path)/\(name)", to: "\(aside)/\(name)")
        }
        for name in new where try Files.exists("\(staging.path)/\(name)") {
            try Files.move("\(staging.path)/\(name)", to: "\(folder.path)/\(name)")
        }
        return old.isEmpty ? nil : aside
    }
}
