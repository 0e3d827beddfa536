import CurfewCore
import CurfewCrypto
import CurfewSystem

/// One version of one record.
package struct ObjectVersion: Equatable, Sendable {
    package let id: String
    package let version: Int64

    package init(id: String, version: Int64) { (self.id, self.version) = (id, version) }

    func context(_ purpose: String) -> Context {
        Context(purpose: purpose).adding("object", id).adding("object version", version)
    }
}

/// A record's ciphertext. The name and each field are sealed apart, each under its own key from the record's.
package struct SealedRecord: Equatable, Sendable {
    package struct Field: Equatable, Sendable {
        package var name: Bytes
        package var value: Bytes
    }

    package static let damaged = Failure(
        .corrupt, "A stored record is damaged or was tampered with, so it was not opened.",
        hint: "Connect to a network and run: curfew sync")

    package var name: Bytes
    package var fields: [Field]

    package init(path: RecordPath, fields: [String: Bytes], as object: ObjectVersion, key: borrowing SecretBytes) throws
    {
        name = try object.context("record name").seal(bytes: path.text.utf8, under: key)
        self.fields = try fields.sorted { $0.key < $1.key }.enumerated().map { index, field in
            Field(
                name: try Self.nameContext(object, index, of: fields.count).seal(bytes: field.key.utf8, under: key),
                value: try Self.valueContext(object, field.key).seal(bytes: field.value, under: key))
        }
    }

    package init(_ bytes: Bytes) throws(Failure) {
        var reader = Unpacker(bytes)
        guard reader.number(UInt8.self) == 1, let name = reader.sized() else { throw Self.damaged }
        (self.name, fields) = (name, [])
        while !reader.rest.isEmpty {
            guard fields.count < Limits.fieldsInRecord, let name = reader.sized(), let value = reader.sized() else {
                throw Self.damaged
            }
            fields.append(Field(name: name, value: value))
        }
        guard !fields.isEmpty else { throw Self.damaged }
    }

    package var bytes: Bytes {
        var packer = Packer()
        packer.add(number: UInt8(1))
        for part in [name] + fields.flatMap({ [$0.name, $0.value] }) { packer.add(sized: part) }
        return packer.bytes
    }

    package static func path(_ name: Bytes, of object: ObjectVersion, key: borrowing SecretBytes) throws -> RecordPath {
        let text = try object.context("record name").open(name, under: key, or: damaged).revealed()
        return try RecordPath(String(decoding: text, as: UTF8.self))
    }

    /// Opens every field, in the order of their names.
    package func open(as object: ObjectVersion, key: borrowing SecretBytes) throws -> [OpenField] {
        try fields.enumerated().map { index, field in
            let context = Self.nameContext(object, index, of: fields.count)
            let name = String(
                decoding: try context.open(field.name, under: key, or: Self.damaged).revealed(), as: UTF8.self)
            return OpenField(
                name: name, value: try Self.valueContext(object, name).open(field.value, under: key, or: Self.damaged))
        }
    }

    /// The count is bound so that no field can be dropped unnoticed.
    private static func nameContext(_ object: ObjectVersion, _ index: Int, of count: Int) -> Context {
        object.context("field name").adding("index", index).adding("count", count)
    }

    private static func valueContext(_ object: ObjectVersion, _ name: String) -> Context {
        object.context("field value").adding("field", name)
    }
}

/// A decrypted field, which is wiped when the last reference goes.
package final class OpenField: Sendable {
    package let name: String
    package let value: SecretBytes

    init(name: String, value: consuming SecretBytes) {
        self.name = name
        self.value = value
    }
}
