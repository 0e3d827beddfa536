import CurfewCore
import CurfewSystem

/// The documents that `put TARGET --file PATH` stands for.
package struct LocalDocuments {
    package struct Document: Sendable {
        package let path: RecordPath
        package let file: String
        /// Nil for a pipe, which can be read only once.
        package let size: Int?

        package func open() throws -> Descriptor { try Files.openInput(file) }
    }

    package static let emptyInput = Failure.invalid(
        "The input is empty, so nothing was changed.", hint: "Check the program that feeds it, or add --allow-empty.")

    package let collection: String
    /// For a folder, what every name starts with.
    package private(set) var folder: String?
    package private(set) var documents: [Document] = []
    package private(set) var warnings: [String] = []
    private var litter = 0
    /// The file that has each name. Swift compares text as the server does, however its accents are composed.
    private var files: [String: String] = [:]

    /// A target that ends in a slash, or is a collection alone, takes the file's own name.
    package init(target: String, path: String) throws {
        let (collection, name) = target.cut(at: "/") ?? (target, "")
        self.collection = try Names.collection(collection)
        let isPlace = name.isEmpty || name.hasSuffix("/")
        switch try Files.openInput(path).kind() {
        case .folder:
            folder = isPlace ? name : name + "/"
            try walk(path, as: folder ?? "")
            if litter > 0 {
                warnings.append("Left out: \(counted(litter, "item")) that a file manager made for itself.")
            }
        case .file(let size) where path != "-":
            try add(path, as: isPlace ? name + (path.split(separator: "/").last?.visible ?? "") : name, size: size)
        default:
            try add(path, as: name, size: nil)
        }
    }

    /// A folder often has an empty file or two, so there only one that would blank a document is refused.
    package func refuseEmptyFiles(replacing names: Set<String>) throws {
        let empty = documents.first { $0.size == 0 && (folder == nil || names.contains($0.path.name)) }
        guard let empty else { return }
        throw Failure.invalid(
            "The file is empty, so nothing was changed.", hint: "Check the program that wrote it, or add --allow-empty."
        ).located(in: empty.file, line: nil)
    }

    private mutating func walk(_ path: String, as prefix: String) throws {
        for name in try Files.list(path) {
            let file = "\(path)/\(name)"
            switch try Files.kind(of: file) {
            case .folder where FileManagerLitter.includes(folder: name): litter += 1
            case .file where FileManagerLitter.includes(file: name): litter += 1
            case .folder: try walk(file, as: "\(prefix)\(name.visible)/")
            case .file(let size): try add(file, as: prefix + name.visible, size: size)
            case .other: warnings.append("\(file) is a link or a special file, and was left out.")
            case nil: throw Failure.invalid("\(file) has gone, or its name is not UTF-8.", hint: "Rename it.")
            }
        }
    }

    private mutating func add(_ file: String, as name: String, size: Int?) throws {
        if let twin = files.updateValue(file, forKey: name) {
            let spellings = [twin, file].map {
                $0.unicodeScalars.map { $0.isASCII ? String($0) : $0.spelledOut }.joined()
            }
            throw Failure.invalid(
                "\(twin) and \(file) would be one document, as their names look the same.",
                hint: "Rename or remove one. They are spelled \(spellings.joined(separator: " and ")).")
        }
        do {
            guard size ?? 0 <= Limits.document else { throw Failure.documentTooLarge }
            documents.append(Document(path: try RecordPath("\(collection)/\(name)"), file: file, size: size))
        } catch {
            throw Failure(error).located(in: file, line: nil)
        }
    }
}
