import CurfewGate
import CurfewProtocol

/// A machine's clocks, and the truth about them.
struct TrueClocks {
    var now: Int64
    var boot: Int
    var booted: Int64
    /// How far the wall clock is from the true time.
    var offset: Int64
}

/// What the design says of one device, worked out from the true time and from what the server issued. It never looks
/// at the gate's state. A copy of it is kept with each copy of that state, since a device cannot know what it did
/// not store.
struct DeviceOracle {
    struct Asked {
        var nonce: String
        var serial: Int
        /// The true time of the request, with the skew that the device had then.
        var time: Int64
        var boots: Int64
    }

    enum Attempt { case none, running, overtaken }

    private(set) var seen: TrueClocks
    /// The two limits of the design: forward jumps count as time, and time powered off can be hidden by a clock that
    /// is behind. This is the first less the second, with what unclean restarts were charged.
    private(set) var skew: Int64 = 0
    /// How far the clock was set back and not put right.
    var behind: Int64 = 0
    /// The time for which the machine is known to have been on.
    private(set) var measured: Int64 = 0
    private(set) var boots: Int64 = 0
    var storedAt: Int64 = 0
    /// From a start until a clean stop.
    var isRunning = false

    /// Of the last request.
    var lastSerial = 0
    var asked: Asked?
    var askedByFile: Asked?
    var lease: Lease?
    var terms = Terms()
    /// Of the last lease that changed it and could not be stored. It holds too, until a restart or a lease that is stored.
    var unstoredIdleLockSeconds: Int64?
    /// By phone.
    var extraDays: Int64 = 0
    var wrongCodes = 0
    var codeWaitEnds: Int64 = 0
    var leaseAsked = Asked(nonce: "", serial: 0, time: 0, boots: 0)
    var place: String?
    var heardOf: Position?
    /// Whether a lease has come by network since the unlock began.
    var isRenewed = false
    var hasSignedIn = false
    var isSuspended = false
    var mustSignIn = false
    /// By the server's word, which its next lease takes back.
    var isSignInOld = false
    var passwordEpoch: Int64 = 0
    var ending: Ending?
    /// After a check-in that brought no verdict, whether `erase_after` allows an erasure, and whether it calls for one.
    var mayHaveErased = false
    var owesErasure = false
    /// Whether the engine itself cut its last check-in short.
    var wasInterrupted = false

    var failures = 0
    var waitEnds: Int64 = 0
    var attempt = Attempt.none
    /// Nil while locked.
    var lastUse: Int64?

    /// When the last verdict arrived, in measured time, and the earliest true time from which silence may count.
    var heard: (measured: Int64, time: Int64) = (0, 0)
    /// The furthest that the clock has been ahead at a start since then.
    var aheadAtStart: Int64 = 0

    init(at clocks: TrueClocks) { seen = clocks }

    /// For a first sign-in, which starts the enrolment.
    mutating func begin(at clocks: TrueClocks) {
        self = DeviceOracle(at: clocks)
        isRunning = true
    }

    /// `wasDue` is whether the erasure was due when the check-in began.
    mutating func missVerdict(wasDue: Bool) {
        mayHaveErased = mayErase
        owesErasure = wasDue && mustErase
    }

    var age: Int64? { lease == nil ? nil : seen.now + skew - leaseAsked.time }
    var timeLeft: Int64? {
        lease?.durationSeconds.map { ($0 + extraDays * 86_400) * 1000 - (seen.now + skew - leaseAsked.time) }
    }
    var idleLeft: Int64? {
        let seconds = [terms.idleLockSeconds, unstoredIdleLockSeconds].compactMap { $0 }.min()
        return lastUse.flatMap { used in seconds.map { used + $0 * 1000 - seen.now } }
    }
    var isExpired: Bool { timeLeft ?? 0 < 0 }
    var isWaiting: Bool { measured < waitEnds }
    private var isOutOfBoots: Bool { boots - leaseAsked.boots > terms.maxOfflineBoots ?? .max }
    private var isRolledBack: Bool { terms.onClockRollback == .lock && behind > terms.clockToleranceSeconds * 1000 }

    var isCurrent: Bool {
        hasSignedIn && ending == nil
            && !(isSuspended || mustSignIn || isSignInOld || isExpired || isOutOfBoots || isRolledBack)
    }

    var mustErase: Bool { terms.eraseAfterSeconds.map { measured - heard.measured >= $0 * 1000 } ?? false }
    var mayErase: Bool { terms.eraseAfterSeconds.map { seen.now + aheadAtStart - heard.time >= $0 * 1000 } ?? false }

    /// Nil if the reason that the gate gives is not true.
    func confirm(_ staleness: Staleness) -> Happening? {
        switch staleness {
        case .stateInvalid where !hasSignedIn: .staleInvalid
        case .suspended where isSuspended: .staleSuspended
        case .signInRequired where mustSignIn || isSignInOld || isExpired && lease?.bound == .signIn: .staleSignIn
        case .offlineLimit where isExpired: .staleOffline
        case .bootLimit where isOutOfBoots: .staleBoots
        case .clockRollback where isRolledBack: .staleRollback
        default: nil
        }
    }

    mutating func pass(to clocks: TrueClocks) {
        let isNewBoot = clocks.boot != seen.boot
        let unmeasured = isNewBoot ? clocks.booted - seen.now : 0
        let lead = behind - unmeasured - (clocks.offset - seen.offset)
        behind = max(0, lead)
        skew += max(0, -lead) - unmeasured
        // An unclean restart costs at least the minute that it could have hidden.
        if isNewBoot, isRunning { skew += max(0, 60_000 - max(0, -lead)) }
        measured += clocks.now - seen.now - unmeasured
        if isNewBoot {
            boots += 1
            aheadAtStart = max(aheadAtStart, clocks.offset)
        }
        seen = clocks
    }

    mutating func lock() {
        lastUse = nil
        if attempt == .running { attempt = .overtaken }
    }

    /// Draws the consequences of what has changed.
    mutating func settle() {
        if attempt == .none, failures >= terms.passwordAttempts { mustSignIn = true }
        if !isCurrent || idleLeft ?? 1 <= 0 { lock() }
    }
}
