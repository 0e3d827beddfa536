import CurfewCore
import CurfewStore
import CurfewSystem

/// A server's folder, opened: its settings, master key, journal and database. It serves nothing itself.
struct OpenFolder: Sendable {
    let configuration: ServerConfiguration
    let master: MasterKey
    let journal: Journal
    let store: Store

    init(_ folder: ServerFolder, onNews: (@Sendable (News) -> Void)? = nil) throws {
        guard try Files.exists(folder.configuration) else {
            throw Failure.invalid(
                "There is no \(folder.configuration).",
                hint: "Make a server with: curfew-server init --dir \(folder.path.shellWord) --url https://HOST:PORT")
        }
        configuration = try ServerConfiguration(file: folder.configuration)
        master = MasterKey(try folder.read(.master))
        journal = Journal(path: Files.resolved(configuration.journal), master: master)
        store = try Store(configuration.database, create: false, onNews: onNews, onJournal: journal.catchUp)
        journal.follow(store)
        guard try store.read({ try $0.setting(MasterKey.Purpose.check.rawValue) }) == master.tag(.check, of: "") else {
            throw Failure(
                .corrupt, "\(folder.file(of: .master)) does not belong to this database.",
                hint: "Restore the keys and the database from the same server.")
        }
    }
}
