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

    /// Titles repeat in a password manager, so those that do get the user name, and then a number.
    private mutating func logins(in table: Table, from manager: Manager) -> [Table.Row] {
        let rows = table.rows.filter { $0.text("group")?.split(separator: "/").dropFirst().first != "Recycle Bin" }
        if rows.count < table.rows.count { warnings.append("The recycle bin was left out.") }
        let titles = rows.map { row in row.text(manager.title).flatMap { $0.isEmpty ? nil : $0.printable } ?? "untitled"
        }
        let uses = Dictionary(titles.map { ($0, 1) }, uniquingKeysWith: +)
        var taken = Set(titles.filter { uses[$0] == 1 })
        return zip(rows, titles).map { row, title in
            var login = row
            login.cells = Dictionary(
                row.cells.filter { !$1.isEmpty && $0 != manager.title && !Self.bookkeeping.contains($0) }.map {
                    (manager.fields[$0] ?? $0, $1)
                }
            ) { $1 }
            if login.cells.isEmpty { login.cells["notes"] = [] }
            var name = title
            if uses[title] != 1 {
                let stem = login.text("username").map { "\(title) (\($0.printable))" } ?? title
                name = (1...).lazy.map { $0 == 1 ? stem : "\(stem) \($0)" }.first { !taken.contains($0) } ?? stem
                taken.insert(name)
            }
            login.cells["name"] = Bytes(name.utf8)
            return login
        }
    }
}
