import CurfewCore
import CurfewCrypto
import CurfewDeviceKey
import CurfewEnvelope
import CurfewSystem

/// The vault key under a password and the device key. Its salt is sealed too, so without the device key a guess
/// cannot even start.
package struct Wrapper: Codable, Equatable, Sendable {
    private struct Content: Codable {
        var cost: Argon2id
        var salt: Blob
        var vaultKey: Blob
    }

    private let sealed: Blob

    package init(
        _ vaultKey: VaultKey, password: borrowing SecretBytes, cost: Argon2id, device: any DeviceKey, enrolment: String
    ) throws {
        var content = Content(cost: cost, salt: Blob(Random.bytes(16)), vaultKey: Blob([]))
        let context = Self.context(of: content, enrolment)
        content.vaultKey = Blob(try context.seal(vaultKey.secret, under: Self.key(password, content, device, context)))
        sealed = Blob(try device.seal(JSON.encode(content), in: Self.context("wrapper", enrolment)))
    }

    /// Nil means that the password is wrong.
    package func open(password: borrowing SecretBytes, device: any DeviceKey, enrolment: String) throws -> VaultKey? {
        guard let json = try device.unseal(sealed.bytes, in: Self.context("wrapper", enrolment)) else {
            throw Failure(.corrupt, "The stored key does not belong to this device.", hint: "Run: curfew signin")
        }
        let content = try JSON.decode(Content.self, from: json)
        let context = Self.context(of: content, enrolment)
        let key = try Self.key(password, content, device, context)
        guard let secret = try context.openIfAuthentic(content.vaultKey.bytes, under: key) else { return nil }
        return VaultKey(secret, enrolment: enrolment)
    }

    private static func key(
        _ password: borrowing SecretBytes, _ content: Content, _ device: any DeviceKey, _ context: Context
    ) throws -> SecretBytes {
        let stretched = try content.cost.hash(password, salt: content.salt.bytes)
        return try Hashing.hkdf(stretched.followed(by: device.harden(stretched)), info: context.bytes)
    }

    private static func context(_ purpose: String, _ enrolment: String) -> Context {
        Context(purpose: purpose).adding("account", enrolment).adding("factor", "password")
    }

    private static func context(of content: Content, _ enrolment: String) -> Context {
        context("wrapped vault key", enrolment).adding("kdf", "argon2id").adding("memory", content.cost.memoryKib)
            .adding("passes", content.cost.passes).adding("lanes", content.cost.lanes)
            .adding("salt", bytes: content.salt.bytes)
    }
}
