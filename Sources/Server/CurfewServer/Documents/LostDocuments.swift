import CurfewCore
import CurfewSystem

/// The documents whose files are missing from the folder. Every file is looked for at a start and each day after it, and
/// one that is lost every few seconds, until it is back or its record has another.
final class LostDocuments: Sendable {
    private static let secondsBetweenSurveys: Int64 = 86_400

    private let store: Store
    private let master: MasterKey
    private let files = Guarded<Set<String>>([])
    private let nextSurvey = Guarded(Deadline.after(seconds: 0))

    init(store: Store, master: MasterKey) {
        self.store = store
        self.master = master
    }

    var warning: String? {
        let count = files.withLock { $0.count }
        return count == 0
            ? nil : "The content of \(counted(count, "document")) is lost. The server's log names each. Put them again."
    }

    func contains(_ file: String) -> Bool { files.withLock { $0.contains(file) } }

    func surveySoon() { nextSurvey.withLock { $0 = .after(seconds: 0) } }

    /// It passes over a file that no record has now.
    func add(_ file: String) throws {
        let name = try store.read { tables in
            try tables.documents.object(holding: file).flatMap { try tables.records.object(id: $0.id) }.map {
                RecordStore(master: master, tables: tables).loggedName(of: $0) ?? $0.id
            }
        }
        guard let name, files.withLock({ $0.insert(file).inserted }) else { return }
        log("The content of \(name.quoted) is lost. Put the document again, or its file \(file) back in the folder.")
    }

    @Sendable func look() async throws {
        guard let (folder, mark) = try? store.glance({ try $0.pieces.folderInUse() }) else { return }
        for file in files.withLock({ Array($0) })
        where try await WorkPool.tending.run({ try self.isOver(file, in: folder) }) {
            files.withLock { _ = $0.remove(file) }
        }
        guard nextSurvey.current.hasPassed else { return }
        nextSurvey.withLock { $0 = .after(seconds: Self.secondsBetweenSurveys) }
        do { try await survey(folder, mark) } catch {
            surveySoon()
            throw error
        }
    }

    private func survey(_ folder: DocumentStore, _ mark: FolderMark) async throws {
        var last = ""
        while case let page = try store.glance({ try $0.pieces.fileSizes(after: last) }), let end = page.last {
            guard !Task.isCancelled else { return }
            try await WorkPool.tending.run {
                let missing = try page.filter { id, size in
                    try size.map { try folder.open(id, size: $0) == nil } ?? false
                }
                try folder.require(mark)
                for file in missing { try self.add(file.id) }
            }
            last = end.id
        }
    }

    private func isOver(_ file: String, in folder: DocumentStore) throws -> Bool {
        let size = try store.read { try $0.documents.object(holding: file) == nil ? nil : $0.pieces.fileSize(of: file) }
        return try size.map { try folder.open(file, size: $0) != nil } ?? true
    }
}
