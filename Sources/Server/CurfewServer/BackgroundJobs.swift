import CurfewCore
import CurfewProtocol
import CurfewSystem
import Dispatch

/// What a running server does without being asked.
struct BackgroundJobs {
    private var timers: [RepeatingJob] = []

    init(_ server: Server) {
        every(1, server.followRotation)
        every(1) { try await Self.followJournal(server) }
        every(1) { try await Self.followCheckIns(server) }
        every(1) { if server.store.writer.wantsWrite { try await server.store.write { _ in } } }
        every(2) { try await Survey.renewIfDue(in: server.store) }
        every(10) { try await Self.tidy(server) }
        every(10) { Host.giveBackFreeMemory() }
        every(2, server.documentKeeper.tend)
        every(2, server.lostDocuments.look)
        every(1, server.chainer.chain)
        every(60, server.addCheckpoint)
        every(TransferMark.keptSeconds) { server.transfers.age() }
        every(1, WebhookSender(server).startThoseDue)
        if let mail = server.configuration.mail {
            every(1, MailSender(mail, on: server).sendThoseDue)
            if !mail.reminders.isEmpty { every(2, ReminderJob(kinds: mail.reminders, server: server).run) }
            if !mail.summaryRecipients.isEmpty { every(2, DailySummary(settings: mail, server: server).queueIfDue) }
        }
        if let rechecks = server.rechecks { every(min(60, rechecks.provider.settings.recheckSeconds), rechecks.run) }
        if let retention = server.retention { every(2) { try await retention.follow(on: server) } }
        if let backups = server.backups {
            every(min(5, backups.settings.seconds)) { try await backups.follow(on: server) }
        }
    }

    func stop() { for timer in timers { timer.stop() } }

    private mutating func every(_ seconds: Int64, _ work: @escaping @Sendable () async throws -> Void) {
        timers.append(RepeatingJob(pausing: .seconds(Int(seconds)), work))
    }

    /// The file follows what other servers write. If it is the database that is behind, any write mends that.
    private static func followJournal(_ server: Server) async throws {
        let written = server.journal.written.current
        let stored = try server.store.glance { try $0.history.position() }
        if written > stored.seq { try await server.store.write { _ in } }
        if written < stored.seq, server.journal.failure == nil { try await WorkPool.files.run(server.journal.catchUp) }
        try server.history.reach(stored)
    }

    private static func followCheckIns(_ server: Server) async throws {
        let store = server.store
        if server.markFile.isBehind { try await WorkPool.files.run(server.markFile.save) }
        guard let mark = store.writer.lastCheckIn.current, try store.glance({ try $0.history.hasLost(mark) }) else {
            return
        }
        try await store.write { _ in }
    }

    private static func tidy(_ server: Server) async throws {
        try await WorkPool.files.run(server.journal.catchUp)
        server.limiter.forgetIdle()
        try await Expiry(server: server).sweep()
        try await ExpiredSignIns(server: server).sweep()
        try await Leftovers(store: server.store).sweepExpired()
    }
}

/// Runs again a pause after each run has ended. A failure is logged when it differs from the one before.
private final class RepeatingJob: @unchecked Sendable {
    private let timer = DispatchSource.makeTimerSource()
    private let pause: DispatchTimeInterval
    private let state = Guarded((run: Task<Void, Never>?.none, failure: Failure?.none))

    init(pausing pause: DispatchTimeInterval, _ work: @escaping @Sendable () async throws -> Void) {
        self.pause = pause
        timer.setEventHandler { [self] in state.withLock { $0.run = Task { await self.run(work) } } }
        timer.schedule(deadline: .now() + pause)
        timer.activate()
    }

    func stop() {
        timer.cancel()
        state.current.run?.cancel()
    }

    private func run(_ work: () async throws -> Void) async {
        var failure: Failure?
        do { try await work() } catch { failure = Failure(error) }
        let last = state.withLock { exchange(&$0.failure, with: failure) }
        if let failure, failure != last, !timer.isCancelled { log(failure.message) }
        timer.schedule(deadline: .now() + pause)
    }
}
