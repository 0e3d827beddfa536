import CurfewCore
import CurfewCrypto
import CurfewDeviceKey
import CurfewEnvelope
import CurfewProtocol
import CurfewSecurityKey
import CurfewSystem

/// A secret under one factor and the device key. Its salt is sealed too, so without the device key a guess cannot
/// even start.
package struct Wrapper: Codable, Equatable, Sendable {
    private struct Content: Codable {
        var salt: Blob
        var secret: Blob
    }

    package let factor: Factor
    /// What the gate knows it by. It stays the same when the cost is raised.
    package let id: String
    package let cost: Argon2id
    package let credential: KeyCredential?
    /// For a PIN, where the chip counts the guesses.
    package private(set) var lock: CountedLock?
    private var sealed = Blob([])

    package init(
        _ secret: borrowing SecretBytes, under factor: Factor, answer: borrowing SecretBytes, cost: Argon2id,
        id: String = Random.token(), credential: KeyCredential? = nil, device: any DeviceKey, enrolment: String
    ) throws {
        (self.factor, self.id, self.cost, self.credential) = (factor, id, cost, credential)
        let salt = Random.bytes(16)
        let context = context(salt: salt, enrolment)
        var key = HeldSecret(try stretch(answer, salt: salt, device, context))
        if factor == .pin, let chip = device.chip {
            let inChip = HeldSecret(Random.key())
            lock = try chip.makeLock(on: inChip, auth: Self.auth(from: key), tries: Factor.attempts)
            if lock != nil { key = try Self.join(key, inChip) }
        }
        let content = Content(salt: Blob(salt), secret: Blob(try context.seal(secret, under: key.bytes)))
        sealed = Blob(try device.seal(JSON.encode(content), in: self.context("wrapper", enrolment)))
    }

    /// Nil means that the answer is wrong.
    package func open(answer: borrowing SecretBytes, device: any DeviceKey, enrolment: String) throws -> HeldSecret? {
        guard let json = try device.unseal(sealed.bytes, in: context("wrapper", enrolment)) else {
            throw Failure(.corrupt, "The stored key does not belong to this device.", hint: "Run: curfew signin")
        }
        let content = try JSON.decode(Content.self, from: json)
        let context = context(salt: content.salt.bytes, enrolment)
        var key = HeldSecret(try stretch(answer, salt: content.salt.bytes, device, context))
        if let lock {
            guard let inChip = try device.chip?.open(lock, auth: Self.auth(from: key)) else { return nil }
            key = try Self.join(key, inChip)
        }
        guard let secret = try context.openIfAuthentic(content.secret.bytes, under: key.bytes) else { return nil }
        return HeldSecret(secret)
    }

    private func stretch(_ answer: borrowing SecretBytes, salt: Bytes, _ device: any DeviceKey, _ context: Context)
        throws
        -> SecretBytes
    {
        let stretched = try cost.hash(answer, salt: salt)
        return try Hashing.hkdf(stretched.followed(by: device.harden(stretched)), info: context.bytes)
    }

    /// The chip's verifier comes after the whole KDF, so it makes no guess cheaper.
    private static func auth(from key: HeldSecret) throws -> HeldSecret {
        HeldSecret(try Context(purpose: "counted lock").derive(from: key.bytes))
    }

    private static func join(_ key: HeldSecret, _ inChip: HeldSecret) throws -> HeldSecret {
        HeldSecret(try Hashing.hkdf(key.bytes.followed(by: inChip.bytes), info: Context(purpose: "counted key").bytes))
    }

    private func context(_ purpose: String, _ enrolment: String) -> Context {
        Context(purpose: purpose).adding("account", enrolment).adding("factor", factor.rawValue).adding("key id", id)
    }

    private func context(salt: Bytes, _ enrolment: String) -> Context {
        context("wrapped vault key", enrolment).adding("kdf", "argon2id").adding("memory", Int(cost.memoryKib))
            .adding("passes", Int(cost.passes)).adding("lanes", Int(cost.lanes)).adding("salt", bytes: salt)
    }
}
