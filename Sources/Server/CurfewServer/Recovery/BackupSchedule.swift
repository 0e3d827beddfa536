import CurfewConfig
import CurfewCore
import CurfewCrypto
import CurfewSystem

/// The `backups` section of `server.yaml`.
struct BackupSettings: Sendable {
    let folder: String
    let seconds: Int64
    let keep: Int

    init(_ section: Setting) throws {
        let settings = try section.section(keys: ["folder", "every", "keep"])
        let place = try settings.required("folder")
        folder = Files.resolved(try place.path())
        guard !(folder + "/").hasPrefix(Files.resolved(Files.parent(of: section.file)) + "/") else {
            throw place.error(
                "Backups inside the server's folder would be lost with it.", hint: "Name a folder on other storage.")
        }
        seconds = max(1, try settings["every"]?.parsed(Durations.parse) ?? 86_400)
        keep =
            try settings["keep"]?.parsed { text in
                guard let count = Int(text), count > 0 else {
                    throw Failure.invalid("\(text.quoted) is not a count.", hint: "Give how many to keep, from 1.")
                }
                return count
            } ?? 14
    }
}

/// Makes a backup whenever the folder has none that is recent, so neither a restart nor another server disturbs it.
final class BackupSchedule: Sendable {
    /// A try takes room for a copy of the database, so one that failed is not soon repeated.
    private static let longestRest: Int64 = 600

    let settings: BackupSettings
    /// For administrators, while something is wrong.
    let warning = Guarded<String?>(nil)
    private let backup: Backup
    private let failedTry = Guarded<(failure: Failure, until: Deadline)?>(nil)
    private let hasLooked = Guarded(false)

    init(_ settings: BackupSettings, of directory: String) {
        self.settings = settings
        backup = Backup(directory: directory)
    }

    func follow(on server: Server) async throws {
        if let (failure, until) = failedTry.current, !until.hasPassed { throw failure }
        do { try await makeIfDue(on: server) } catch {
            failedTry.withLock { $0 = (Failure(error), .after(seconds: min(settings.seconds, Self.longestRest))) }
            warning.withLock { $0 = "The scheduled backups are failing. The server's log has the cause." }
            throw error
        }
        do { try await WorkPool.files.run { try self.backup.requireKeyElsewhere(for: "A backup") } } catch {
            warning.withLock { $0 = "The key to the backups is in the server's folder. Move it off that machine." }
            throw error
        }
        warning.withLock { $0 = nil }
    }

    private func makeIfDue(on server: Server) async throws {
        let now = server.clock()
        // A restored database does not know of the backups after the one that it came from.
        let isUnrecorded =
            try !hasLooked.current && server.store.glance(Backup.lastTime) ?? 0 <= now - settings.seconds
        let isMade = try await WorkPool.files.run { [self] in
            // A share that is not mounted must not be replaced by a folder on the server's own disk.
            guard try Files.kind(of: settings.folder) == .folder else {
                throw Failure(
                    .failed, "There is no folder \(settings.folder) for the backups.", hint: "Make it, or mount it.")
            }
            let prefix = "curfew-\(try backup.serverName())-"
            let turn = try Files.openOrCreate("\(settings.folder)/\(prefix)lock")
            defer { withExtendedLifetime(turn) {} }
            guard try turn.lock(waiting: false) else { return false }
            func name(at time: Int64) -> String {
                prefix + Timestamp(time).rfc3339.filter { !"-:".contains($0) } + ".backup"
            }
            let own = try Files.list(settings.folder).filter {
                $0.hasPrefix(prefix) && $0.dropFirst(prefix.count).wholeMatch(of: /\d{8}T\d{6}Z\.backup(\.new)?/) != nil
            }
            // Those from a clock that was ahead count for nothing, and wait for their date.
            let earlier = own.filter { $0.hasSuffix(".backup") && $0 <= name(at: now + 60) }.sorted()
            guard isUnrecorded || earlier.last.map({ $0 <= name(at: now - settings.seconds) }) ?? true else {
                return false
            }
            let lacks = try backup.copy(to: "\(settings.folder)/\(name(at: now))", server.configuration, at: now)
            for text in lacks { log(text) }
            // An older one may have the last copy.
            guard lacks.isEmpty else {
                log("No older backup is removed while a document is lost.")
                server.lostDocuments.surveySoon()
                return true
            }
            let unfinished = own.filter { $0.hasSuffix(".new") && $0 < name(at: now - 86_400) }
            for old in earlier.filter({ $0 != name(at: now) }).dropLast(settings.keep - 1) + unfinished {
                try Files.remove("\(settings.folder)/\(old)")
            }
            return true
        }
        hasLooked.withLock { $0 = true }
        if isMade { try await server.store.write { try Backup.note(in: $0, server.master) } }
    }
}
