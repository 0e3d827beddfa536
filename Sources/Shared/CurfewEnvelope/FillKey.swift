import CurfewCore
import CurfewCrypto

/// The three fields of a record that autofill may have.
package final class Login: Sendable {
    package let url: String
    package let username: String
    package let password: SecretBytes

    fileprivate init(url: String, username: String, password: consuming SecretBytes) {
        self.url = url
        self.username = username
        self.password = password
    }

    /// Whether an export left a placeholder where the user name or the password belongs. Such a login is never filled.
    package var hasPlaceholder: Bool {
        KeePassPlaceholder.occurs(in: username.utf8) || password.withBytes { KeePassPlaceholder.occurs(in: $0) }
    }

    /// Whether a record with these fields can be a login, which spares opening the values of one that cannot.
    package static func isPossible(with names: [String]) -> Bool {
        ["url", "password"].allSatisfy(names.map { $0.lowercased() }.contains)
    }

    package convenience init?(_ fields: [OpenField]) {
        func field(_ name: String) -> OpenField? { fields.first { $0.name.lowercased() == name } }
        func text(_ field: OpenField?) -> String { String(decoding: field?.value.revealed() ?? [], as: UTF8.self) }
        let user = field("username") ?? field("user") ?? field("email")
        guard let url = field("url"), let password = field("password"), password.value.count > 0,
            url.value.count + password.value.count + (user?.value.count ?? 0) <= Limits.login
        else { return nil }
        self.init(url: text(url), username: text(user), password: password.value.copy())
        if hasPlaceholder { return nil }
    }
}

/// Opens the logins of one enrolment. It comes from the vault key, and does not lead back to it or to any record's key.
package final class FillKey: Sendable {
    private let secret: SecretBytes
    private let context: Context

    package init(_ vaultKey: VaultKey) throws {
        context = Context(purpose: "login").adding("account", vaultKey.enrolment)
        secret = try context.derive(from: vaultKey.secret)
    }

    package func seal(_ login: Login, of object: ObjectVersion) throws -> Bytes {
        var head = Packer()
        for text in [login.url, login.username] { head.add(text: text) }
        return try context.adding(object).seal(
            SecretBytes(copying: head.bytes).followed(by: login.password), under: secret)
    }

    package func open(_ sealed: Bytes, of object: ObjectVersion) throws -> Login {
        let plaintext = try context.adding(object).open(sealed, under: secret, or: SealedRecord.damaged)
        var start = 0
        func text() -> String {
            let count = plaintext.slice(start..<start + 4).revealed().reduce(0) { $0 << 8 | Int($1) }
            start += 4 + count
            return String(decoding: plaintext.slice(start - count..<start).revealed(), as: UTF8.self)
        }
        let url = text()
        let username = text()
        return Login(
            url: url, username: username, password: plaintext.slice(min(start, plaintext.count)..<plaintext.count))
    }
}
