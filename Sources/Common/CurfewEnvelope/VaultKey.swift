import CurfewCore
import CurfewCrypto
import CurfewSystem

/// The account data key of one enrolment, which wraps the key of each record that the enrolment holds.
package final class VaultKey: Sendable {
    package let secret: SecretBytes
    private let enrolment: String

    package init(_ secret: consuming SecretBytes, enrolment: String) {
        self.secret = secret
        self.enrolment = enrolment
    }

    package func wrap(_ recordKey: borrowing SecretBytes, of object: ObjectVersion) throws -> Bytes {
        try context(object).seal(recordKey, under: secret)
    }

    package func unwrap(_ wrapped: Bytes, of object: ObjectVersion) throws -> SecretBytes {
        try context(object).open(wrapped, under: secret, or: SealedRecord.damaged)
    }

    /// Finds a record without an index of names.
    package func tag(for path: RecordPath) throws -> Bytes {
        try Context(purpose: "name tag").adding("path", bytes: path.text.normalisedBytes).tag(under: secret)
    }

    private func context(_ object: ObjectVersion) -> Context {
        object.context("record key").adding("account", enrolment)
    }
}
