import CurfewConfig
import CurfewCore
import CurfewCrypto
import CurfewHTTP
import CurfewProtocol
import CurfewStore
import CurfewSystem

/// Makes a new server's folder.
package struct Setup: Sendable {
    package var listen: String?
    package var certificate: String?
    package var key: String?
    /// The authority that administrators' clients should trust for a supplied certificate.
    package var caFile: String?
    package var isBehindProxy = false
    package var allowsSoftwareKeys = false

    private let folder: ServerFolder
    private let url: ServerURL

    package init(directory: String, url: String) throws {
        folder = ServerFolder(path: Files.resolved(directory))
        self.url = try ServerURL(url)
    }

    /// The configuration is written last, so a folder without one holds nothing that was ever in use.
    package func run() async throws -> (profile: String, fingerprint: String) {
        let address = try check()
        for path in [folder.path, folder.keys] { try Files.makeFolder(path) }
        let claim = try folder.claim()
        defer { withExtendedLifetime(claim) {} }
        for key in ServerFolder.Key.allCases { try folder.make(key) }
        let makesCertificate = certificate == nil && !isBehindProxy
        let (ownCertificate, ownKey) = ("keys/tls.crt", "keys/tls.key")
        if makesCertificate {
            try Certificate.writeSelfSigned(
                host: url.place.host, certificateFile: "\(folder.path)/\(ownCertificate)",
                keyFile: "\(folder.path)/\(ownKey)")
        }
        let pin = try (makesCertificate ? "\(folder.path)/\(ownCertificate)" : certificate)
            .flatMap(ServerConfiguration.pin)
        let token = "curfew_" + Random.bytes(32).base64URL
        let identity = try await makeDatabase(token: token, pin: pin)
        try write(
            folder.profile, comment: "The first administrator's profile for curfew-admin. Keep it secret.",
            ["url": url.text, "pin": pin?.base64URL, "ca_file": caFile.map(Files.resolved), "token": token])
        try write(
            folder.configuration, comment: "Read when the server starts. Paths are taken from this folder.",
            [
                "url": url.text, "listen": address.text, "tls": isBehindProxy ? "off" : nil,
                "trusted_proxies": isBehindProxy ? "127.0.0.1, ::1" : nil,
                "certificate": makesCertificate ? ownCertificate : certificate.map(Files.resolved),
                "key": makesCertificate ? ownKey : key.map(Files.resolved),
            ])
        return (folder.profile, identity.fingerprint.base64URL)
    }

    private func check() throws -> HostAndPort {
        for file in [folder.configuration, folder.database, folder.keys, folder.profile] where try Files.exists(file) {
            throw Failure.invalid(
                "\(folder.path) already holds a server: \(file) exists. Nothing was changed.",
                hint: "Start it with curfew-server run, or choose another folder.")
        }
        if let certificate, let key {
            _ = try Certificate(file: certificate)
            _ = try TLSContext(certificateFile: certificate, keyFile: key)
        } else if key != nil || certificate != nil && !isBehindProxy {
            throw Failure(.usage, "--cert and --key go together.", hint: "Give both, or neither for a self-signed one.")
        }
        for file in [certificate, caFile].compactMap({ $0 }) { _ = try Certificate(file: file) }
        guard listen != nil || !isBehindProxy else {
            throw Failure(.usage, "--behind-proxy needs --listen.", hint: "Add, for example: --listen 127.0.0.1:8080")
        }
        return try listen.map(ServerConfiguration.address) ?? ServerConfiguration.defaultAddress(for: url)
    }

    private func makeDatabase(token: String, pin: Bytes?) async throws -> Identity {
        let store = try Store(path: folder.database, create: true)
        defer { store.close() }
        let check = try MasterKey(folder.read(.master)).tag(.check, of: "")
        try await store.write { tables in
            var book = PolicyBook()
            let values = allowsSoftwareKeys ? [PolicyKey.minimumProtection.rawValue: "software"] : [:]
            try book.set(PolicyBook.defaultName, values, replacing: true)
            try tables.save(book)
            try tables.save(setting: MasterKey.Purpose.check.rawValue, check)
            try tables.addToken(hash: Hashing.sha256(Bytes(token.utf8)), name: "admin")
        }
        return try await Identity(folder: folder, store: store, url: url, pin: pin)
    }

    private func write(_ path: String, comment: String, _ values: KeyValuePairs<String, String?>) throws {
        let lines = values.compactMap { key, value in value.map { "\(key): \(Setting.quote($0))\n" } }
        try Files.replace(path, with: Bytes("# \(comment)\nversion: 1\n\(lines.joined())".utf8))
    }
}
