import CurfewConfig
import CurfewCore
import CurfewProtocol

/// The records in a CSV or JSON Lines file, all of them checked.
struct RecordFile {
    /// A password manager's export, with the field that each of its columns becomes.
    private struct Manager {
        let signature: Set<String>
        let title: String
        let fields: [String: String]
    }

    private static let managers = [
        Manager(
            signature: ["name", "login_uri", "login_username", "login_password"], title: "name",
            fields: [
                "login_uri": "url", "login_username": "username", "login_password": "password", "login_totp": "totp",
                "collections": "folder",
            ]),
        Manager(
            signature: ["group", "title", "username", "password", "url"], title: "title", fields: ["group": "folder"]),
    ]
    /// What a password manager keeps for its own use.
    private static let bookkeeping: Set = [
        "favorite", "type", "reprompt", "icon", "last modified", "created", "archiveddate",
    ]

    private(set) var items: [ImportBatch.Item] = []
    private(set) var warnings: [String] = []

    init(path: String, collection: String) throws {
        let table = try Table(path: path, headers: [["name"], Self.managers[1].signature])
        let manager = Self.managers.first {
            $0.signature.isSubset(of: table.columns) && ($0.title == "name" || !table.columns.contains("name"))
        }
        warnings = table.warnings
        var lines: [String: Int] = [:]
        for var row in manager.map({ logins(in: table, from: $0) }) ?? table.rows {
            let name = row.text("name") ?? ""
            row.cells["name"] = nil
            try table.at(line: row.line) {
                _ = try RecordPath("\(collection)/\(name)")
                try Names.check(fields: row.cells.map { ($0, $1.count) })
                if let first = lines.updateValue(row.line, forKey: name) {
                    throw Failure.invalid(
                        "\(name.quoted) is already on line \(first).", hint: "Each record needs a name of its own.")
                }
            }
            items.append(ImportBatch.Item(name: name, fields: row.cells.mapValues(Blob.init)))
        }
    }

    /// Titles repeat in a password manager, so those that do get their folder and user name, and only then a number.
    private mutating func logins(in table: Table, from manager: Manager) -> [Table.Row] {
        let rows = table.rows.filter { $0.text("group")?.split(separator: "/").dropFirst().first != "Recycle Bin" }
        if rows.count < table.rows.count { warnings.append("The recycle bin was left out.") }
        let titles = rows.map { row in row.text(manager.title).flatMap { $0.isEmpty ? nil : $0.printable } ?? "untitled"
        }
        func repeated(_ names: [String]) -> Set<String> {
            Set(Dictionary(names.map { ($0, 1) }, uniquingKeysWith: +).filter { $1 > 1 }.keys)
        }
        let common = repeated(titles)
        let stems = zip(rows, titles).map { row, title in
            let folder = row.text("group")?.cut(at: "/")?.after ?? row.text("folder") ?? row.text("collections")
            let details = [folder, row.text("username") ?? row.text("login_username")].compactMap { $0?.printable }
                .filter { !$0.isEmpty }
            return common.contains(title) && !details.isEmpty ? "\(title) (\(details.joined(separator: ", ")))" : title
        }
        var numbers = Dictionary(uniqueKeysWithValues: repeated(stems).map { ($0, 0) })
        if !numbers.isEmpty {
            warnings.append(
                "These are numbered by their order in the file, which can change: \(numbers.keys.sorted().joined(separator: ", "))."
            )
        }
        return zip(rows, stems).map { row, stem in
            var login = row
            login.cells = Dictionary(
                row.cells.filter { !$1.isEmpty && $0 != manager.title && !Self.bookkeeping.contains($0) }.map {
                    (manager.fields[$0] ?? $0, $1)
                }
            ) { $1 }
            // Bitwarden puts commas between a login's sites.
            if let sites = row.text("login_uri"), !sites.isEmpty {
                login.cells["url"] = Bytes(sites.replacing(",http", with: "\nhttp").utf8)
            }
            if login.cells.isEmpty { login.cells["notes"] = [] }
            numbers[stem]? += 1
            login.cells["name"] = Bytes((numbers[stem].map { "\(stem) \($0)" } ?? stem).utf8)
            return login
        }
    }
}
