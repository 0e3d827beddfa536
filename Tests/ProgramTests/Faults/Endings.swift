import CurfewCore
import CurfewRig

/// The administrator's half of a revocation, while the device is away.
struct Revocation: Operation {
    func perform(on stage: Stage, isStruck: () -> Bool) throws -> Outcome {
        try stage.site.attempt("device revoke", stage.device.id)
    }

    func check(_ trial: Trial, on stage: Stage) throws {
        let record = try stage.record()
        if record.status != "revoked" {
            try require(!trial.isAcknowledged && trial.mishap != nil, "the revocation is kept")
            try stage.requireGoodStanding(after: trial)
            try stage.site.admin("device revoke", stage.device.id)
        } else {
            try require(record.confirmed == false, "only the device confirms")
        }
        try require(stage.site.events("--type device_revoke").count == 1, "the log has it once")
        try stage.site.admin("audit verify")
        try stage.requireErasureEnds(as: "revoked")
    }
}

/// The device's half of a revocation, up to its receipt.
struct Erasure: Operation {
    func prepare(_ stage: Stage) throws {
        try stage.device.daemon.stop()
        try stage.site.admin("device revoke", stage.device.id)
    }

    func perform(on stage: Stage, isStruck: () -> Bool) throws -> Outcome {
        try stage.connect()
        let outcome = try stage.device.run("checkin")
        try eventually("the erasure ends or is struck") { isStruck() || (try? stage.isConfirmed()) == true }
        return outcome
    }

    func check(_ trial: Trial, on stage: Stage) throws {
        try stage.requireNoEarlyConfirmation()
        if try trial.outcome.status == 5 || stage.device.standing() != "locked" {
            try stage.requireStanding("unenrolled revoked")
            try eventually("the erasure resumes offline") { try stage.device.remains() == [] }
        }
        try stage.requireErasureEnds(as: "revoked")
    }
}

struct SignOut: Operation {
    func perform(on stage: Stage, isStruck: () -> Bool) throws -> Outcome {
        try stage.connect()
        return try stage.device.run("signout")
    }

    func check(_ trial: Trial, on stage: Stage) throws {
        try require(trial.isAcknowledged || trial.mishap != nil, "it works without a fault: \(trial.outcome)")
        try stage.requireNoEarlyConfirmation()
        if !trial.isAcknowledged, try stage.device.standing() == "locked" {
            try stage.requireDoorOpens()
            try stage.device.run("signout").success()
        }
        try stage.requireStanding("unenrolled signed_out")
        try eventually("the erasure resumes offline") { try stage.device.remains() == [] }
        try stage.requireErasureEnds(as: "signed_out")
    }
}

extension Stage {
    fileprivate func isConfirmed() throws -> Bool {
        let record = try record()
        return record.status == "revoked" && record.confirmed == true
    }

    fileprivate func requireNoEarlyConfirmation() throws {
        try require(!isConfirmed() || device.remains() == [], "an erasure is confirmed only when it is done")
    }

    fileprivate func requireErasureEnds(as reason: String) throws {
        try connect()
        try device.run("checkin")
        try eventually("the erasure is confirmed") { try isConfirmed() }
        try require(device.remains() == [], "nothing is left")
        try requireStanding("unenrolled \(reason)")
    }
}
