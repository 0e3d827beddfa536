import CurfewCore
import CurfewSystem

/// One thread and the connections that live on it. It runs their short requests too, which spares each of those two
/// changes of thread.
final class Lane: TaskExecutor, @unchecked Sendable {
    private struct Inbox {
        var work: [@Sendable () -> Void] = []
        var isAsleep = false
        var arrivals = 0
    }

    let scratch = UnsafeMutableRawBufferPointer.allocate(byteCount: 32 << 10, alignment: 1)
    let tls: TLSContext?
    let responder: any Responder
    private(set) var poller: Poller
    private let capacity: Int
    private let running: Guarded<Int>
    private let inbox = Guarded(Inbox())
    private let bell: Wakeup
    private var connections: [Int32: Connection] = [:]
    private var inHand: [Workload: Int] = [:]
    private var isStopping = false

    /// `running` counts the lanes that have not ended.
    init(tls: TLSContext?, responder: any Responder, capacity: Int, running: Guarded<Int>) throws {
        (self.tls, self.responder, self.capacity, self.running) = (tls, responder, capacity, running)
        (poller, bell) = try (Poller(), Wakeup())
        guard poller.change(bell.descriptor, from: nil, to: .needsInput) else { throw Failure.system("watch sockets") }
        try Host.spawnThread(run)
        running.withLock { $0 += 1 }
    }

    deinit { scratch.deallocate() }

    /// Waits while the lane has its share of new connections for one turn. In a rush the rest then queue in the
    /// kernel, where they cost nothing, and the handshakes that have begun get to finish.
    func offer(_ socket: Descriptor, peer: IPAddress) {
        _ = inbox.wait(until: .after(milliseconds: 100)) { $0.arrivals < 3 ? true : nil }
        inbox.withLock { $0.arrivals += 1 }
        async {
            self.inbox.withLock { $0.arrivals -= 1 }
            self.adopt(socket, peer: peer)
        }
    }

    /// Any thread may call this.
    func async(_ work: @escaping @Sendable () -> Void) {
        let wasAsleep = inbox.withLock { inbox in
            inbox.work.append(work)
            return exchange(&inbox.isAsleep, with: false)
        }
        if wasAsleep { bell.ring() }
    }

    func enqueue(_ job: consuming ExecutorJob) {
        let (job, executor) = (UnownedJob(job), asUnownedTaskExecutor())
        async { job.runSynchronously(on: executor) }
    }

    /// When the lane is full, a connection that is near its deadline makes room, so idle clients keep nobody out.
    private func adopt(_ socket: Descriptor, peer: IPAddress) {
        if connections.count >= capacity {
            let some = connections.values.lazy.filter(\.isExpendable).prefix(64)
            some.min { $0.deadline < $1.deadline }?.close()
        }
        guard connections.count < capacity, !isStopping else { return }
        let connection = Connection(socket, peer: peer, lane: self)
        connections[socket.number] = connection
        connection.wake()
    }

    func forget(_ socket: Descriptor) { connections[socket.number] = nil }

    /// False if there is too much such work already. Long polls leave a quarter of the connections to others.
    func begin(_ workload: Workload) -> Bool {
        let limit = workload == .essential ? .max : workload == .waiting ? capacity * 3 / 4 : Limits.requestsInHand
        guard inHand[workload, default: 0] < limit else { return false }
        inHand[workload, default: 0] += 1
        return true
    }

    func end(_ workload: Workload) { inHand[workload, default: 0] -= 1 }

    func stop() {
        isStopping = true
        for connection in connections.values { connection.stop() }
    }

    @Sendable private func run() {
        var nextSweep = Deadline.after(seconds: 1)
        while !isStopping || !connections.isEmpty || inHand.values.contains(where: { $0 > 0 }) {
            let isIdle = inbox.withLock { inbox in
                inbox.isAsleep = inbox.work.isEmpty
                return inbox.isAsleep
            }
            let ready = poller.wait(milliseconds: !isIdle ? 0 : connections.isEmpty ? -1 : 1000)
            inbox.withLock { $0.isAsleep = false }
            for number in ready {
                if number == bell.descriptor.number { bell.reset() } else { connections[number]?.wake() }
            }
            for work in inbox.withLock({ exchange(&$0.work, with: []) }) { work() }
            guard nextSweep.hasPassed else { continue }
            let now = Deadline.after(seconds: 0)
            for connection in connections.values.filter({ $0.deadline < now }) { connection.expire() }
            nextSweep = .after(seconds: 1)
        }
        running.withLock { $0 -= 1 }
    }
}
