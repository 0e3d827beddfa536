import CurfewAPI
import CurfewCore
import CurfewEnvelope
import CurfewVault

/// Lists, searches and reads the cache with the outbox over it, and notes each of those for the audit log.
package struct RecordReader {
    private let enrolment: Enrolment
    private var cache: Cache { enrolment.cache }

    init(_ enrolment: Enrolment) { self.enrolment = enrolment }

    /// Everything, or what is in one collection or folder.
    package func list(_ place: String?) throws -> [Entry] {
        let wanted = place.map { $0.hasSuffix("/") ? String($0.dropLast()) : $0 }
        let collection = wanted.map { $0.cut(at: "/")?.before ?? $0 }
        let all = try enrolment.vault.readNames {
            try LocalRecords(enrolment: enrolment, key: $0).items(in: collection)
        }
        let items = all.filter { Self.isPath($0.path.text, in: wanted) }
        if let wanted, items.isEmpty, wanted != Names.own {
            throw Self.missing(
                "collection or folder", wanted, among: try collections().map(\.name).filter { $0 != wanted })
        }
        enrolment.gate.events.add(.list, "")
        return Self.entries(of: items)
    }

    package func collections() throws -> [CollectionEntry] {
        try enrolment.vault.readNames { try LocalRecords(enrolment: enrolment, key: $0).collections() }
    }

    /// For a screen: what lies under no record of a collection, or under one record.
    package func browse(_ place: String) throws -> EntryList {
        let parent = try place.cut(at: "/").map { _ in try RecordPath(place) }
        let found = try enrolment.vault.readNames {
            try LocalRecords(enrolment: enrolment, key: $0)
                .items(in: parent?.collection ?? place, under: parent, limit: Limits.browsed + 1)
        }
        enrolment.gate.events.add(.list, "")
        return EntryList(entries: Self.entries(of: found.items), hasMore: found.isCut)
    }

    package func browse(matching text: String) throws -> EntryList { try search(for: text, limit: Limits.browsed + 1) }

    package func search(for text: String, in place: String? = nil) throws -> [Entry] {
        try search(for: text, limit: .max).entries.filter { Self.isPath($0.path, in: place) }
    }

    private static func isPath(_ path: String, in place: String?) -> Bool {
        place.map { (path + "/").hasPrefix($0.hasSuffix("/") ? $0 : $0 + "/") } ?? true
    }

    private func search(for text: String, limit: Int) throws -> EntryList {
        let withValues = !enrolment.gate.tick().isRestricted
        let found = try enrolment.vault.search(withValues: withValues) { key, index in
            try LocalRecords(enrolment: enrolment, key: key)
                .search(for: text, withValues: withValues, index: index, limit: limit)
        }
        enrolment.gate.events.add(.search, "")
        return EntryList(entries: Self.entries(of: found.items), hasMore: found.isCut)
    }

    /// For a caller that hands a long list on in parts, or whose user is at work. It counts as use.
    package func requireNamesOpen() throws { try enrolment.gate.apply(.readNames) }

    /// Every field of a record, or the one that is named.
    package func fields(of typed: String, named field: String?) throws -> [OpenField] {
        try read(typed, field: field).fields
    }

    /// The same, with the names of those that have unsent values. Those are nil if nothing of the record is unsent.
    package func read(_ typed: String, field: String?) throws -> (fields: [OpenField], unsent: [String]?) {
        let (path, record, unsent) = try record(at: typed, mayNameField: field == nil, asDocument: false)
        return (try Self.pick(field, from: record, at: path), unsent)
    }

    private static func pick(_ field: String?, from record: [OpenField], at path: RecordPath) throws -> [OpenField] {
        guard let field else { return record }
        if let exact = record.first(where: { $0.name == field }) { return [exact] }
        let alike = record.filter { $0.name.folded == field.folded }
        guard alike.count == 1 else {
            let names = record.map(\.name)
            let hint = Spelling.hint(for: field, among: names, otherwise: "It has: \(names.joined(separator: ", ")).")
            throw Failure(.notFound, "\(path.text.quoted) has no field \(field.quoted).", hint: hint)
        }
        return alike
    }

    package func document(at typed: String) throws -> OpenDocument {
        let stretch = OpenStretch(asOfNow: enrolment.gate)
        do { return OpenDocument(stretch: stretch, reader: try reader(at: typed), enrolment: enrolment) } catch {
            enrolment.mendCacheSoon()
            throw error
        }
    }

    /// A sync can replace the file after the record is read, as when a document leaves the outbox. So a file counts as
    /// missing only if the record still names it afterwards.
    private func reader(at typed: String, after missed: String? = nil) throws -> DocumentReader {
        let (_, record, _) = try record(at: typed, mayNameField: true, asDocument: true)
        guard let key = DocumentKey(record) else { throw SealedRecord.damaged }
        do {
            return try enrolment.device.outbox.reader(of: key) ?? cache.reader(of: key)
        } catch let failure as Failure where failure.code == .notFound && key.file != missed {
            return try reader(at: typed, after: key.file)
        }
    }

    private func record(at typed: String, mayNameField: Bool, asDocument: Bool) throws -> (
        RecordPath, [OpenField], unsent: [String]?
    ) {
        let path = try RecordPath(typed)
        let record = try enrolment.vault.read { try LocalRecords(enrolment: enrolment, key: $0).record(at: path) }
        if let fields = record.fields {
            guard asDocument == (DocumentKey(fields) != nil) else { throw Self.ofOtherKind(path, isRecord: asDocument) }
            let made = path.collection == Names.own ? Names.own : record.overlay?.row.edit
            try enrolment.gate.events.addRead(of: record.confirmed?.id ?? made ?? "")
            return (path, fields, record.unsent)
        }
        if mayNameField, let mark = path.text.lastIndex(of: "#") {
            let words = [path.text[..<mark], path.text[mark...].dropFirst()].map(\.shellWord)
            throw Self.missing("record", path.text, among: [])
                .with(hint: "For one field, run: curfew get \(words.joined(separator: " "))")
        }
        let others = try cache.count() <= Limits.rowsInPage ? enrolment.vault.read { try cache.items(key: $0) } : []
        throw Self.missing("record", path.text, among: others.map(\.path.text).filter { $0 != path.text })
    }

    private static func ofOtherKind(_ path: RecordPath, isRecord: Bool) -> Failure {
        let (name, word) = (path.text.quoted, path.text.shellWord)
        return isRecord
            ? .invalid("\(name) is a record, not a document.", hint: "Run: curfew get \(word)")
            : .invalid("\(name) is a document.", hint: "Use curfew open, or: curfew cat \(word)")
    }

    private static func entries(of items: [Cache.Item]) -> [Entry] {
        items.map { item in
            var entry = Entry(path: item.path.text, size: item.size, fields: item.fields)
            entry.title = item.title
            entry.pending = item.isUnsent ? true : nil
            return entry
        }.sorted { $0.path < $1.path }
    }

    private static func missing(_ kind: String, _ name: String, among names: [String]) -> Failure {
        let hint = Spelling.hint(
            for: name, among: names, otherwise: "Look for it with curfew search, or run: curfew sync")
        return Failure(.notFound, "This device has no \(kind) \(name.quoted).", hint: hint)
    }
}

/// A document that can be read until the next lock.
package struct OpenDocument {
    package let stretch: OpenStretch
    fileprivate let reader: DocumentReader
    fileprivate let enrolment: Enrolment

    package var size: Int { reader.size }

    package func range(from offset: Int, length: Int) throws -> Range<Int> {
        guard (0...size).contains(offset), length >= 0 else {
            throw Failure.invalid(
                "The document has \(counted(size, "byte")), so there is no such range.", hint: "Give a smaller offset.")
        }
        return offset..<offset + min(length, size - offset)
    }

    /// Asks the gate, decrypts the start of `range` into `buffer`, and returns where in that the range's bytes are.
    package func read(_ range: Range<Int>, into buffer: UnsafeMutableRawBufferPointer) throws -> Range<Int> {
        try stretch.use()
        do { return try reader.read(range, into: buffer) } catch {
            enrolment.mendCacheSoon()
            throw error
        }
    }
}

extension Enrolment {
    /// The sync that follows a check-in fetches again what was found missing or damaged.
    fileprivate func mendCacheSoon() { if cache.mark() == nil { checkIns.requestIfIdle() } }
}
