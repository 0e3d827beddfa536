import CSQLite
import CurfewCore

package enum SQLStorage {
    case null
    case integer(Int64)
    case text(String)
    case blob(Bytes)

    func bind(to statement: OpaquePointer?, at index: Int32) -> Int32 {
        switch self {
        case .null: sqlite3_bind_null(statement, index)
        case .integer(let number): sqlite3_bind_int64(statement, index, number)
        case .text(let text): curfew_bind_text(statement, index, text, UInt64(text.utf8.count))
        case .blob(let bytes): curfew_bind_blob(statement, index, bytes, UInt64(bytes.count))
        }
    }
}

/// What can stand for a `?` in a statement.
package protocol SQLValue {
    var storage: SQLStorage { get }
}

extension SQLStorage: SQLValue {
    package var storage: SQLStorage { self }
}

extension Int64: SQLValue {
    package var storage: SQLStorage { .integer(self) }
}

extension Int: SQLValue {
    package var storage: SQLStorage { .integer(Int64(self)) }
}

extension String: SQLValue {
    package var storage: SQLStorage { .text(self) }
}

extension [UInt8]: SQLValue {
    package var storage: SQLStorage { .blob(self) }
}

extension Optional: SQLValue where Wrapped: SQLValue {
    package var storage: SQLStorage { self?.storage ?? .null }
}

/// The columns of one row, read from left to right.
package struct Row: ~Copyable {
    let statement: OpaquePointer?
    private var column: Int32 = -1

    init(statement: OpaquePointer?) { self.statement = statement }

    package mutating func optionalInteger() -> Int64? { advance() ? sqlite3_column_int64(statement, column) : nil }

    package mutating func optionalBytes() -> Bytes? {
        guard advance() else { return nil }
        let start = sqlite3_column_blob(statement, column)
        return Bytes(UnsafeRawBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column))))
    }

    package mutating func optionalText() -> String? { optionalBytes().map { String(decoding: $0, as: UTF8.self) } }
    package mutating func integer() -> Int64 { optionalInteger() ?? 0 }
    package mutating func bytes() -> Bytes { optionalBytes() ?? [] }
    package mutating func text() -> String { optionalText() ?? "" }

    /// Every column with its name, whatever its type.
    package mutating func columns() -> [(name: String, value: SQLStorage)] {
        (0..<sqlite3_column_count(statement)).map { index in
            let value: SQLStorage =
                switch sqlite3_column_type(statement, index) {
                case SQLITE_INTEGER: .integer(integer())
                case SQLITE_TEXT: .text(text())
                default: optionalBytes().map(SQLStorage.blob) ?? .null
                }
            return (String(cString: sqlite3_column_name(statement, index)), value)
        }
    }

    package mutating func choice<Choice: RawRepresentable<String>>() throws -> Choice {
        let text = text()
        guard let choice = Choice(rawValue: text) else {
            throw Failure(.corrupt, "The database holds the unknown value \(text.quoted).", hint: "Restore a backup.")
        }
        return choice
    }

    private mutating func advance() -> Bool {
        column += 1
        return sqlite3_column_type(statement, column) != SQLITE_NULL
    }
}
