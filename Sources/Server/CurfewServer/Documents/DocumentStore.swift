import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewSystem

/// The folder of documents: a file for each, as devices get it. Its storage can hang, so requests use it between
/// their transactions.
struct DocumentStore: Sendable {
    let path: String
    /// Whether it is the usual one, in the server's folder. Any other is the administrator's to make.
    let isOwn: Bool

    func file(_ name: String) -> String { "\(path)/\(name)" }

    func add(_ mark: FolderMark) throws {
        if isOwn { try Files.makeFolder(path) }
        guard try Files.kind(of: Files.resolved(path)) == .folder else {
            throw Failure(
                .failed, "There is no folder \(path) for the documents.", hint: "Make it, or mount it.",
                condition: .documentsAway)
        }
        _ = try Files.openOrCreate(file(mark.name))
    }

    func require(_ mark: FolderMark) throws {
        guard try !Files.exists(file(mark.name)) else { return }
        throw Failure(
            .failed, "\(path) is not the folder that has the server's documents, as it lacks \(mark.name).",
            hint: "Mount that, or move all its files here. If they are lost, make that file, empty.",
            condition: .documentsAway)
    }

    /// Returns once they are on the disk. A piece can be stored again, as it has one ciphertext and one place.
    func store(_ pieces: [SealedPiece]) throws {
        try Files.store(
            pieces.map {
                FilePart(path: file($0.file), offset: DocumentStream.start(ofPiece: $0.number), bytes: $0.bytes[...])
            })
    }

    /// Nil unless the file is there, with at least that size.
    func open(_ id: String, size: Int) throws -> Descriptor? {
        try Files.openIfPresent(file(id)).flatMap { try $0.size() >= size ? $0 : nil }
    }

    /// Whether anything was ever written in a piece's place.
    func hasBegun(_ number: Int, of id: String) throws -> Bool {
        let start = try Files.openIfPresent(file(id))?.read(upTo: 16, at: DocumentStream.start(ofPiece: number))
        return start?.contains { $0 != 0 } ?? false
    }

    /// What documents may take.
    func room() -> Int { Files.space(at: path).map { $0.free - RoomQueries.margin } ?? .max }
}

/// An empty file whose name the database has. It tells the right folder from a share that is not mounted, or is another.
struct FolderMark: Equatable, Sendable {
    let name: String

    static func new() -> FolderMark { FolderMark(name: "curfew-documents-\(Random.bytes(4).hex)") }
}

struct SealedPiece: Sendable {
    let file: String
    let number: Int
    let bytes: Bytes
}

/// Where a transaction has found a piece. It is read afterwards.
enum PieceSource: Sendable {
    case database(Bytes)
    case folder(DocumentStore, FolderMark, file: String, range: Range<Int>)
    case lost

    /// Nil if it is lost. A folder that is away is an error.
    func read() throws -> Bytes? {
        switch self {
        case .database(let bytes): return bytes
        case .lost: return nil
        case .folder(let folder, let mark, let file, let range):
            let piece = try Files.openIfPresent(folder.file(file))?.read(upTo: range.count, at: range.lowerBound)
            guard piece?.count != range.count else { return piece }
            try folder.require(mark)
            return nil
        }
    }
}
