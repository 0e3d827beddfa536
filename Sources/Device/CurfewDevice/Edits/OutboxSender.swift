import CurfewAPI
import CurfewCore
import CurfewPorts
import CurfewProtocol
import CurfewVault

/// Delivers the outbox, on a connection of its own. It needs no key and no lease, so it goes on after a lock, an expiry or
/// an erasure.
final class OutboxSender: Sendable {
    private typealias Answer = (entry: Outbox.Entry, outcome: EditsTaken.Outcome)

    private struct State {
        /// By the edit's id, from the last reply.
        var outcomes: [String: EditsTaken.Outcome] = [:]
        var progress: Progress?
        /// Of enrolments that have ended.
        var links: [String: ServerLink] = [:]
    }

    private static let bytesInDelivery = 256 << 10

    private let device: Device
    private let slot: EnrolmentSlot
    private let state = Guarded(State())

    private var outbox: Outbox { device.outbox }
    private var job: RetryingJob { device.deliveries }

    init(_ device: Device, slot: EnrolmentSlot) {
        self.device = device
        self.slot = slot
    }

    /// Starts on whatever is there, and returns the number of that run. Without an outbox there is no job at all.
    @discardableResult
    func resume() -> Int? {
        guard (try? outbox.tally() == nil) != true else { return nil }
        try? job.start("Edits could not be sent", run)
        return job.request()
    }

    func stop() {
        job.stop()
        for link in state.current.links.values { link.close() }
    }

    /// Returns the server's answer to one edit, if that comes in a moment.
    func deliver(_ id: String, waiting: Bool) -> EditsTaken.Outcome? {
        let isFailing = job.failure != nil
        guard let run = resume(), waiting, !isFailing else { return nil }
        _ = try? job.wait(for: run, upTo: RetryPolicy.grace)
        return state.withLock { $0.outcomes[id] }
    }

    /// For someone who may switch off next.
    func deliverForAMoment() { if let run = resume() { _ = try? job.wait(for: run, upTo: RetryPolicy.grace) } }

    func now(telling caller: any Prompter) throws {
        guard try outbox.tally()?.unsent ?? 0 > 0, let run = resume() else { return }
        while try !job.wait(for: run, upTo: 150), !job.isStopped {
            if let progress = state.current.progress { try caller.tell(.progress(progress)) }
        }
    }

    // MARK: By file

    /// The oldest that fit. A document waits for a network, and so do later edits of its name.
    func messagesForFile(room: Int) throws -> [String] {
        var room = room
        return try carried().prefix {
            room -= $0.entry.signed.utf8.count + 2
            return room >= 0
        }.map(\.entry.signed)
    }

    /// Returns whether a reply from a file is about edits.
    func take(_ reply: SignedReply) throws -> Bool {
        guard (try? JWS(reply.message).type) == EditsTaken.type else { return false }
        let carried = try carried()
        for origin in try outbox.origins() {
            guard let taken = try? link(to: origin).verify(reply, as: EditsTaken.self).payload else { continue }
            try note(
                Self.pair(carried.filter { $0.enrolment == origin.enrolment }.map(\.entry), with: taken),
                of: origin.enrolment, isByFile: true)
        }
        resume()
        return true
    }

    private func carried() throws -> [(enrolment: String, entry: Outbox.Entry)] {
        var found: [(enrolment: String, entry: Outbox.Entry)] = []
        var size = 0
        for origin in try outbox.origins() {
            var blocked = Set<Bytes>()
            var last: Int64 = 0
            while found.count < Limits.editsInFile, size < Limits.carriedFile,
                case let entries = try outbox.unsent(of: origin.enrolment, after: last, bytes: Self.bytesInDelivery),
                let newest = entries.last
            {
                for entry in entries where entry.reason != .damaged {
                    if entry.file != nil { blocked.insert(entry.tag) }
                    guard !blocked.contains(entry.tag) else { continue }
                    found.append((origin.enrolment, entry))
                    size += entry.signed.utf8.count
                }
                last = newest.serial
            }
        }
        return Array(found.prefix(Limits.editsInFile))
    }

    // MARK: Over the network

    @Sendable private func run() throws -> Int64? {
        defer {
            state.withLock { $0.progress = nil }
            device.listeners.notify()
        }
        let outcome = Result(catching: deliverAll)
        switch slot.occupant {
        case .enrolled, .nobody: try outbox.tidy { slot.enrolled?.id }
        case .unread, .foreign: break
        }
        try outcome.get()
        return try outbox.tally()?.unsent ?? 0 > 0 ? RetryPolicy.pauseOfEdits : nil
    }

    /// The server of an enrolment that has ended may be gone for good, which must not fail the present one's syncs.
    private func deliverAll() throws {
        let origins = try outbox.origins()
        guard let live = slot.enrolled?.id else {
            return try doEach(origins.map { origin in { try self.deliver(origin) } })
        }
        defer { for origin in origins where origin.enrolment != live { try? deliver(origin) } }
        for origin in origins where origin.enrolment == live { try deliver(origin) }
    }

    /// An edit that the server puts off holds up only the later ones of its record.
    private func deliver(_ origin: Outbox.Origin) throws {
        let link = try link(to: origin)
        var blank = EditDelivery(edits: [], enrolmentCopy: origin.enrolmentCopy)
        // The era is read first, as it moves on only once the applied edits are unsent again.
        if let live = slot.enrolled, live.id == origin.enrolment, case let era = live.store.file.recordsEra ?? 0,
            try outbox.applied.hasAnyToRepeat(of: live.id)
        {
            blank.era = era
        }
        func send(_ entries: [Outbox.Entry], piece: DocumentPiece?) throws -> [Answer] {
            var delivery = blank
            (delivery.edits, delivery.piece) = (entries.map(\.signed), piece)
            let taken = try link.deliver(delivery, of: origin.enrolment, pass: origin.pass)
            let answers = Self.pair(entries, with: taken)
            guard answers.count == entries.count else { throw Failure.misplacedReply }
            return answers
        }
        var blocked = Set<Bytes>()
        var last: Int64 = 0
        var done = 0
        while case let entries = try outbox.unsent(of: origin.enrolment, after: last, bytes: Self.bytesInDelivery),
            let first = entries.first
        {
            let next = first.file == nil ? Array(entries.prefix { $0.file == nil }) : [first]
            last = next[next.count - 1].serial
            let batch = next.filter { !blocked.contains($0.tag) }
            guard !batch.isEmpty else { continue }
            let total = try done + (outbox.tally()?.unsentBytes ?? 0)
            func report(_ more: Int) {
                state.withLock { $0.progress = Progress(.unsent, done: done + more, total: total) }
            }
            report(0)
            let answers = try first.file == nil ? send(batch, piece: nil) : upload(first, by: send, report)
            for (entry, outcome) in answers where outcome.state == .pending && outcome.reason != .damaged {
                blocked.insert(entry.tag)
            }
            try note(answers, of: origin.enrolment)
            done += batch.reduce(0) { $0 + $1.size }
        }
    }

    /// The server says which piece it wants, so a document goes on where it stopped.
    private func upload(
        _ entry: Outbox.Entry, by send: ([Outbox.Entry], DocumentPiece?) throws -> [Answer], _ report: (Int) -> Void
    ) throws -> [Answer] {
        var number = entry.size <= Self.bytesInDelivery ? 0 : nil
        while true {
            let piece = number.flatMap { try? outbox.piece($0, of: entry) }
            guard piece != nil || number == nil else { return [(entry, .init(for: entry.signed, .pending, .damaged))] }
            let answers = try send([entry], piece)
            guard let wanted = answers[0].outcome.nextPiece else { return answers }
            guard wanted != number, (0...entry.size / Limits.piece).contains(wanted) else {
                throw Failure.misplacedReply
            }
            number = wanted
            report(wanted * Limits.piece)
        }
    }

    private static func pair(_ entries: [Outbox.Entry], with taken: EditsTaken) -> [Answer] {
        let outcomes = Dictionary(taken.outcomes.map { ($0.hash, $0) }) { $1 }
        return entries.compactMap { entry in outcomes[EditsTaken.Outcome.hash(of: entry.signed)].map { (entry, $0) } }
    }

    /// Also for an edit that its author gives up because it is damaged.
    func note(
        _ answers: [(entry: Outbox.Entry, outcome: EditsTaken.Outcome)], of enrolment: String, isByFile: Bool = false
    ) throws {
        let through = try outbox.note(answers, of: enrolment, isByFile: isByFile)
        state.withLock { $0.outcomes = Dictionary(answers.map { ($0.entry.id, $0.outcome) }) { $1 } }
        guard answers.contains(where: { $0.outcome.state != .pending }) else { return }
        // The gate hears first, or it would miss them. One that cannot be reached hears at the next answer.
        guard let live = slot.enrolled, live.id == enrolment else { return }
        _ = try? live.gate.apply(.outboxMoved(made: 0, taken: through))
        if live.gate.storageFailure == nil { try outbox.forget(through: through, of: enrolment) }
        live.sync.requestAnyway()
    }

    private func link(to origin: Outbox.Origin) throws -> ServerLink {
        if let live = slot.enrolled, live.id == origin.enrolment { return live.store.link }
        return try state.withLock { state in
            let link = try state.links[origin.enrolment] ?? ServerLink(origin.trust, on: device)
            state.links[origin.enrolment] = link
            return link
        }
    }
}
