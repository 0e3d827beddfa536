import CurfewCore
import CurfewDeviceKey
import CurfewEnvelope
import CurfewProtocol
import CurfewSystem

/// Documents as the server sealed them, one file each. One that is still arriving ends in `.part`.
package struct DocumentFolder: Sendable {
    /// A download, which carries on from the whole pieces that are already here.
    package final class Arrival {
        package let document: Manifest.Document
        package private(set) var piece = 0
        private let path: String
        private var hash = PieceHash.empty

        fileprivate init(_ document: Manifest.Document, path: String) throws {
            (self.document, self.path) = (document, path)
            guard let part = try Files.openIfPresent(path + ".part") else { return }
            while piece < document.size / Limits.piece,
                case let bytes = try part.read(upTo: range.count, at: range.lowerBound),
                bytes.count == range.count
            {
                (hash, piece) = (PieceHash.adding(bytes, to: hash), piece + 1)
            }
        }

        package var isWhole: Bool { piece > document.size / Limits.piece }
        package var bytesLeft: Int { max(0, document.size - piece * Limits.piece) }
        private var range: Range<Int> { DocumentStream.range(ofPiece: piece, size: document.size) }

        /// The file gets its name only once its hash is the one in the manifest.
        package func add(_ bytes: Bytes) throws {
            guard bytes.count == range.count else { throw Failure.notAsSigned }
            try Files.openOrCreate(path + ".part").store(bytes, at: range.lowerBound)
            (hash, piece) = (PieceHash.adding(bytes, to: hash), piece + 1)
            guard isWhole else { return }
            guard hash == document.hash.bytes else {
                try Files.remove(path + ".part")
                throw Failure.notAsSigned
            }
            try Files.move(path + ".part", to: path)
        }
    }

    let path: String

    static func isPlausible(_ document: Manifest.Document) -> Bool {
        Label(document.file) != nil && (0...Limits.document).contains(document.size)
    }

    package func arrival(of document: Manifest.Document) throws -> Arrival {
        try Files.makeFolder(path)
        return try Arrival(document, path: "\(path)/\(document.file)")
    }

    func open(_ file: String) throws -> Descriptor? { try Files.openIfPresent("\(path)/\(file)") }

    func remove(_ file: String) throws { try Files.remove("\(path)/\(file)") }

    func missing(among documents: [Manifest.Document]) throws -> [Manifest.Document] {
        let here = Set(try Files.list(path))
        return documents.filter { !here.contains($0.file) }
    }

    func keep(only files: [String]) throws {
        let wanted = Set(files)
        for name in try Files.list(path) where !wanted.contains(name.cut(at: ".")?.before ?? name) { try remove(name) }
    }
}
