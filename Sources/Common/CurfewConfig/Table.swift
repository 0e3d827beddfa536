import CurfewCore

/// The rows of a CSV or JSON Lines file.
package struct Table {
    package struct Row {
        package let line: Int
        /// Exactly as they are in the file. A CSV's keys are its header in lower case.
        package var cells: [String: Bytes]

        package func text(_ key: String) -> String? { cells[key].map { String(decoding: $0, as: UTF8.self).trimmed } }
    }

    /// How many rows may stand above the header.
    private static let titleRows = 20

    package let path: String
    /// Empty for JSON Lines.
    package private(set) var columns: [String] = []
    package private(set) var rows: [Row] = []
    /// What was read in one of two possible ways.
    package private(set) var warnings: [String] = []

    /// A CSV's header is the first row that has all the columns of one of `headers`.
    package init(path: String, headers: [Set<String>]) throws(Failure) {
        self.path = path
        let (text, isWindows) = try TextFile.read(path, limit: Limits.importFile)
        if isWindows {
            warnings.append("\(path) is not UTF-8, so it was read as Windows-1252. Check a name with accents.")
        }
        let start = Bytes(text.lazy.filter { $0 > 32 }.prefix(2))
        guard start != Bytes("[{".utf8) else {
            throw error("This is a JSON array, not JSON Lines.", hint: "Convert it with: jq -c '.[]'", line: 1)
        }
        guard !start.isEmpty else { throw error("The file is empty.", hint: "Check what made it.", line: 1) }
        if start[0] == UInt8(ascii: "{") { try readJSON(text) } else { try readCSV(text, headers: headers) }
    }

    package func error(_ message: String, hint: String, line: Int) -> Failure {
        Failure.invalid(message, hint: hint).located(in: path, line: line)
    }

    /// Adds the line to whatever `body` refuses.
    package func at<Value>(line: Int, _ body: () throws -> Value) throws(Failure) -> Value {
        do { return try body() } catch { throw Failure(error).located(in: path, line: line) }
    }

    private mutating func add(_ cells: [(key: String, value: Bytes)], line: Int) throws(Failure) {
        guard rows.count < Limits.importRows else {
            throw error("A file can have at most \(Limits.importRows) rows.", hint: "Split it.", line: line)
        }
        var row = Row(line: line, cells: Dictionary(minimumCapacity: cells.count))
        for (key, value) in cells where row.cells.updateValue(value, forKey: key) != nil {
            throw error("\(key.quoted) is there twice.", hint: "Keep one of the two.", line: line)
        }
        rows.append(row)
    }

    private mutating func readJSON(_ text: Bytes) throws(Failure) {
        for (index, slice) in text.split(separator: 10, omittingEmptySubsequences: false).enumerated() {
            let line = Bytes(slice)
            guard !line.isBlank else { continue }
            let members = try at(line: index + 1) { try JSONLine.members(of: line) }
            try add(members.map { ($0.key.lowercased() == "name" ? "name" : $0.key, $0.value) }, line: index + 1)
        }
    }

    private mutating func readCSV(_ text: Bytes, headers: [Set<String>]) throws(Failure) {
        let found = ",;\t|".utf8.compactMap { Self.header(CSVReader(text, separator: $0), among: headers) }
        // A title can be the one word "Name", so a header with more columns wins.
        guard
            var (reader, header) = found.min(by: {
                ($0.1.count == 1 ? 1 : 0, $0.0.line) < ($1.1.count == 1 ? 1 : 0, $1.0.line)
            })
        else {
            let wanted = headers[0].sorted().map(\.quoted).joined(separator: ", ")
            throw error(
                "No header row with the column \(wanted) was found.", hint: "Add it above the first row.", line: 1)
        }
        let (width, keys) = (header.count, header.filter { $0 == "name" })
        var above = CSVReader(text, separator: reader.separator)
        var row = try? above.next()
        while let cells = row, above.line < reader.line {
            defer { row = try? above.next() }
            guard width == 1 || cells.count(where: { !$0.isBlank }) < header.count(where: { !$0.isEmpty }) else {
                throw error(
                    "This row is as wide as the one on line \(reader.line) that looks like the header.",
                    hint: "Give the header a column \"name\", and remove what is above it.", line: above.line)
            }
        }
        reader.skipsSpace = width > 1 && row?.dropFirst().allSatisfy { $0.first == 32 } == true
        if reader.skipsSpace {
            warnings.append("The header has a space after each separator, so that space is left out of the values too.")
        }
        while header.last == "" { header.removeLast() }
        columns = header.filter { !$0.isEmpty }
        if let twice = columns.first(where: { name in columns.count { $0 == name } > 1 }) {
            throw error("The header has \(twice.quoted) twice.", hint: "Rename one of the two.", line: reader.line)
        }
        while true {
            let next = Result { try reader.next() }
            guard let cells = try at(line: reader.line, next.get) else { return }
            let stray = cells.indices.first { ($0 >= header.count || header[$0].isEmpty) && !cells[$0].isBlank }
            guard stray == nil, cells.count >= header.count else {
                let cause =
                    stray.flatMap { $0 < width ? "Column \($0 + 1) has a value, but no name in the header." : nil }
                    ?? "The row has \(counted(cells.count, "cell")), and the header \(header.count)."
                throw error(
                    cause,
                    hint: "Put quotes around a value that has the separator in it, and remove notes below the table.",
                    line: reader.line)
            }
            guard
                !zip(cells, header).contains(where: {
                    $1 == (keys.first ?? "title") && $0.count < 8 && Self.key($0) == $1
                })
            else {
                throw error(
                    "This row looks like a second header.",
                    hint: "Keep one header, with nothing like it above or below.", line: reader.line)
            }
            if warnings.count < 5, cells.contains(where: { reader.looksLikeRows($0, width: width) }) {
                warnings.append(
                    "\(path):\(reader.line): A quoted value runs over lines that look like rows. Check for a stray quotation mark."
                )
            }
            try add(zip(header, cells).filter { !$0.0.isEmpty }, line: reader.line)
        }
    }

    private static func header(_ reader: CSVReader, among headers: [Set<String>]) -> (CSVReader, [String])? {
        var (reader, alone) = (reader, (CSVReader, [String])?.none)
        for _ in 0...titleRows {
            guard let keys = (try? reader.next())?.map(key) else { break }
            guard headers.contains(where: { $0.isSubset(of: keys) }) else { continue }
            if keys.count > 1 { return (reader, keys) }
            alone = alone ?? (reader, keys)
        }
        return alone
    }

    private static func key(_ cell: Bytes) -> String { String(decoding: cell, as: UTF8.self).trimmed.lowercased() }
}
