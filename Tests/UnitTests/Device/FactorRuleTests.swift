import CurfewCore
import CurfewGate
import CurfewProtocol
import CurfewVault
import Foundation
import Testing

struct FactorRuleTests {
    private func deviceWithPIN(_ policy: String = "") throws -> VirtualDevice {
        var device = try VirtualDevice("factors=password,pin \(policy)")
        device.send(.factorAdded(.pin, wrapper: "w"))
        return device
    }

    @Test(arguments: [(100, 10), (4, 4)]) func killedPINAttemptsDeleteThePINAlone(policy: Int, attempts: Int) throws {
        var device = try deviceWithPIN("password_attempts=\(policy)")
        for _ in 0..<attempts {
            device.pass(900)
            #expect(device.send(.attemptBegan(.pin)) == nil)
            device.restart()
        }
        #expect(device.send(.attemptBegan(.pin)) == .noFactor(.pin))
        #expect(device.disk.wrappers.isEmpty && device.actions.contains(.deleteWrappers))
        #expect(device.standing == "locked" && device.gate.attemptsLeft(with: .password) == policy)
    }

    @Test func aFactorWithdrawnDuringItsKDFOpensNothing() throws {
        var device = try deviceWithPIN()
        device.send(.attemptBegan(.pin))
        device.terms.factors = ["password"]
        try device.checkIn()
        #expect(device.send(.attemptSucceeded(unlocking: .all)) == .noFactor(.pin))
        #expect(device.send(.factorAdded(.pin, wrapper: "x")) == .notAllowed(.pin))
    }

    @Test func aQuietDayHasOneMilestoneAnHour() throws {
        var (device, milestones) = (try VirtualDevice("max_offline=3d"), 0)
        for minute in 0..<24 * 60 {
            device.pass(60)
            if device.gate.handle(.tick, at: device.now).isMilestone { milestones += 1 }
            if minute % 15 == 0 { try device.checkIn() } else { device.send(.tick) }
        }
        #expect(milestones == 24)
    }

    @Test func aRecoveryKeysChecksumCatchesEachSlip() throws {
        let key = "ABCD-EFGH-IJKL-MNOP-QRST-UVWX-YZ23-O5O4"
        #expect(try RecoveryKey.read(secret(key.lowercased())).revealed() == Bytes("ABCDEFGHIJKLMNOPQRSTUVWXYZ23".utf8))
        for index in key.indices where key[index] != "-" {
            for replacement in ["", key[index] == "7" ? "6" : "7"] {
                let slip = key.replacingCharacters(in: index...index, with: replacement)
                #expect(failure { _ = try RecoveryKey.read(secret(slip)) }?.code == .invalidInput)
            }
        }
    }
}
