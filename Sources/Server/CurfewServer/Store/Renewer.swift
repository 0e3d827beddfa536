import CurfewCore
import Dispatch

/// Stores check-ins in PostgreSQL, on a connection and a queue of their own. It takes no lock but that of each device's row,
/// and passes over a row that is held, so it waits for no writer on any server. Those that are waiting share a commit.
final class Renewer: @unchecked Sendable {
    private let location: StoreLocation
    private let writer: Writer
    private let clock: ServerClock
    private let queue = DispatchQueue(label: "renewals")
    /// Nil once it is closing.
    private let waiting = Guarded<[WaitingRenewal]?>([])
    /// For use on the queue.
    private var tables: Tables?

    init(at location: StoreLocation, beside writer: Writer, clock: @escaping ServerClock) {
        self.location = location
        self.writer = writer
        self.clock = clock
    }

    var queueLength: Int { waiting.withLock { $0?.count ?? 0 } }

    func add(_ renewal: WaitingRenewal) {
        let isTaken = waiting.withLock { waiting in
            if waiting?.isEmpty == true { queue.async(execute: commitWaiting) }
            waiting?.append(renewal)
            return waiting != nil
        }
        if !isTaken { renewal.answer(.failure(Store.stopping)) }
    }

    /// Blocks until the commit that is under way is done, and leaves the rest to the writer.
    func close() {
        if let rest = waiting.withLock({ $0.take() }), !rest.isEmpty { writer.add(rest) }
        queue.sync { tables = nil }
    }

    @Sendable private func commitWaiting() {
        guard let batch = waiting.withLock({ $0 == nil ? nil : exchange(&$0, with: []) }) else { return }
        // The writer may have a connection where no other can be had.
        guard let tables = try? admittedTables() else { return writer.add(batch) }
        do {
            let stored = try tables.database.transaction(.besideWriters) { try tables.renewals.store(batch) }
            writer.note(stored, beside: tables)
            stored.answer()
        } catch {
            writer.noteFailure(error)
            for waiting in batch { waiting.answer(.failure(error)) }
        }
    }

    private func admittedTables() throws -> Tables? {
        let tables = try self.tables ?? Tables(location.connect(), survey: Guarded(nil))
        self.tables = tables
        tables.startBatch(at: clock())
        return try writer.admitsRenewals(beside: tables) ? tables : nil
    }
}
