extension Gate.Step {
    /// None before the fourth attempt, then 2 s, doubling up to a quarter of an hour.
    static func delay(after failures: Int) -> Int64 { failures < 3 ? 0 : min(2000 << min(failures - 3, 20), 900_000) }

    func admitAttempt() throws(Refusal) {
        try requireCurrent()
        if gate.state.delay > 0 { throw .throttled(milliseconds: gate.state.delay) }
    }

    /// The attempt counts as a failure from here on, so that a kill during the KDF gains nothing.
    mutating func beginAttempt() throws(Refusal) {
        try admitAttempt()
        guard !gate.isAttempting else { throw .throttled(milliseconds: 1000) }
        (gate.isAttempting, gate.isAttemptOvertaken) = (true, false)
        gate.state.failures += 1
        gate.state.delay = Self.delay(after: gate.state.failures)
        store(.required)
    }

    /// A right factor resets its counter even if the lease ended while it was being checked.
    mutating func endAttempt(unlocking: Bool) throws(Refusal) {
        guard gate.isAttempting else { throw .locked }
        gate.isAttempting = false
        (gate.state.failures, gate.state.delay) = (0, 0)
        store(.wanted)
        try requireCurrent()
        guard unlocking else { return }
        guard !gate.isAttemptOvertaken else { throw .locked }
        gate.lastUse = gate.now.boottime
    }
}
