import CurfewProtocol

/// What each thing that happens to a device does to its oracle. What grants something is void on a failing disk, and what
/// takes something away holds.
extension DeviceOracle {
    /// What the engine has to do about it.
    enum Duty: Comparable {
        case refuse, allow
        /// It must also outlast a crash.
        case store
        /// It must also make older copies of the state invalid.
        case storeForGood
    }

    var mayPrompt: Bool { isCurrent && !isWaiting && (isRenewed || !terms.onlineOnly) }

    /// Only what was stored is left.
    mutating func restart() {
        unstoredIdleLockSeconds = nil
        lastUse = nil
        attempt = .none
        mayHaveErased = false
        owesErasure = false
        settle()
    }

    /// The password on the disk must be no older than one that the device has had.
    mutating func find(passwordEpoch found: Int64) {
        if found < passwordEpoch { mustSignIn = true }
        passwordEpoch = max(passwordEpoch, found)
        settle()
    }

    mutating func ask(_ nonce: String, serial: Int, byFile: Bool) -> Duty {
        let request = Asked(nonce: nonce, serial: serial, time: seen.now + skew, boots: boots)
        lastSerial = serial
        if byFile { askedByFile = request } else { asked = request }
        return .store
    }

    mutating func beginAttempt() -> Duty {
        attempt = .running
        failures += 1
        startWait()
        return .storeForGood
    }

    /// Returns whether it opens.
    mutating func endAttempt(rightly: Bool) -> Bool {
        let opens = rightly && attempt == .running && isCurrent
        attempt = .none
        if rightly { failures = 0 }
        startWait()
        if opens { lastUse = seen.now }
        return opens
    }

    func awaits(_ verdict: Verdict) -> Bool { [asked, askedByFile].contains { $0?.nonce == verdict.nonce } }

    /// A verdict that is truly the server's, for this enrolment. One that ends a sign-in comes with that password's epoch.
    mutating func take(_ verdict: Verdict, endingSignInAt epoch: Int64?, canStore: Bool) -> Duty {
        if verdict.verdict == .revoked {
            ending = .revoked
            return .allow
        }
        let isByFile = askedByFile?.nonce == verdict.nonce
        guard let request = isByFile ? askedByFile : asked, request.nonce == verdict.nonce else { return .refuse }
        let isVoid = verdict.lease != nil && !canStore
        if !(isVoid && epoch != nil) {
            heard = (measured, verdict.time * 1000)
            aheadAtStart = 0
        }
        if isVoid {
            var stored = self
            _ = stored.take(verdict, endingSignInAt: epoch, canStore: true)
            stored.settle()
            if lastUse != nil, stored.lastUse == nil { lock() }
            let idleLock = stored.terms.idleLockSeconds
            if idleLock != terms.idleLockSeconds { unstoredIdleLockSeconds = idleLock }
            return .refuse
        }
        if let position = Position(signed: verdict.position), position >= heardOf ?? position { heardOf = position }
        endRequests(through: request, isDecisive: verdict.verdict != .refused && verdict.verdict != .replayed)
        let wasSuspended = isSuspended
        if verdict.verdict != .replayed { isSuspended = verdict.verdict == .suspended }
        if verdict.verdict == .signInRequired {
            if verdict.cause == Cause.signInAge.rawValue { isSignInOld = true } else { mustSignIn = true }
        }
        if let granted = verdict.lease {
            isSignInOld = false
            hold(granted, from: request, byFile: isByFile)
            if let epoch { signIn(at: epoch) }
        }
        return hasSignedIn && isSuspended && !wasSuspended ? .storeForGood : .store
    }

    private mutating func endRequests(through request: Asked, isDecisive: Bool) {
        func isOver(_ other: Asked?) -> Bool {
            other?.serial == request.serial || isDecisive && other?.serial ?? 0 < request.serial
        }
        if isOver(asked) { asked = nil }
        if isOver(askedByFile) { askedByFile = nil }
    }

    private mutating func hold(_ granted: Lease, from request: Asked, byFile: Bool) {
        lease = granted
        terms = granted.terms
        unstoredIdleLockSeconds = nil
        extraDays = 0
        wrongCodes = 0
        codeWaitEnds = 0
        leaseAsked = request
        behind = 0
        guard !byFile || place == nil else { return }
        place = granted.id
        isRenewed = !byFile
    }

    private mutating func signIn(at epoch: Int64) {
        hasSignedIn = true
        mustSignIn = false
        passwordEpoch = epoch
        failures = 0
        startWait()
        lock()
    }

    private mutating func startWait() {
        waitEnds = measured + (failures < 3 ? 0 : min(900_000, 2000 << (failures - 3)))
    }
}
