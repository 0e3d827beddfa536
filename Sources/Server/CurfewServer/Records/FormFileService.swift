import CurfewCore

/// A file from a browser. Between its preview and its use it is kept as an upload: sealed, and for a day at most.
struct FormFileService<Need: Managing>: AdminService {
    static var tooLarge: Failure {
        .invalid(
            "The console takes a file of up to \(spoken(bytes: Limits.formFile)).",
            hint: "Send a larger one with curfew-admin.")
    }

    let admin: Authorized<Need>

    /// Returns its id.
    func keep(_ bytes: Bytes) throws -> String {
        guard bytes.count <= Limits.formFile else { throw Self.tooLarge }
        var id: String?
        for (number, start) in stride(from: 0, through: bytes.count, by: Limits.piece).enumerated() {
            id = try records.documents.receive(Bytes(bytes[start...].prefix(Limits.piece)), number: number, of: id).id
        }
        return id ?? ""
    }

    func content(of id: String) throws -> Bytes {
        guard let file = try tables.documents.upload(id, owner: nil, at: now), file.size <= Limits.formFile else {
            throw Failure.invalid(
                "That file has been applied already, or was kept for over a day.", hint: "Choose it again.")
        }
        return try (0..<file.pieces).flatMap {
            try records.documents.plaintext(ofPiece: $0, of: id, noting: server.lostDocuments)()
        }
    }

    /// Of the last import into the collection that came from a form.
    func lastSettings(for collection: String) throws -> [String: String] {
        try tables.setting(settingName(collection)).map {
            try JSON.decode([String: String].self, from: master.open($0, as: .importForm, of: collection).revealed())
        } ?? [:]
    }

    func remember(_ settings: [String: String], for collection: String) throws {
        try tables.save(
            setting: settingName(collection),
            master.seal(SecretBytes(copying: JSON.encode(settings)), as: .importForm, of: collection))
    }

    private func settingName(_ collection: String) throws -> String {
        "import form \(try master.tag(.importForm, of: collection).hex)"
    }

    func release(_ id: String) throws { try tables.documents.release(id) }
}
