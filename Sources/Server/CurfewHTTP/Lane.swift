import CurfewCore
import CurfewSystem
import Dispatch

/// A serial queue and the connections that live on it.
final class Lane: @unchecked Sendable {
    let queue = DispatchQueue(label: "curfew.http")
    let scratch = UnsafeMutableRawBufferPointer.allocate(byteCount: 32 << 10, alignment: 1)
    let tls: TLSContext?
    let responder: any Responder
    private let capacity: Int
    private let open: Guarded<Int>
    private let sweeper: any DispatchSourceTimer
    private var connections: [ObjectIdentifier: Connection] = [:]

    /// `open` counts the connections of all lanes.
    init(tls: TLSContext?, responder: any Responder, capacity: Int, open: Guarded<Int>) {
        (self.tls, self.responder, self.capacity, self.open) = (tls, responder, capacity, open)
        sweeper = DispatchSource.makeTimerSource(queue: queue)
        sweeper.schedule(deadline: .now() + 1, repeating: 1, leeway: .milliseconds(200))
        sweeper.setEventHandler { [weak self] in self?.sweep() }
        sweeper.resume()
    }

    deinit {
        sweeper.cancel()
        scratch.deallocate()
    }

    /// When the lane is full, the connection nearest to its deadline makes room, so idle clients keep nobody out.
    func adopt(_ socket: Descriptor, peer: IPAddress) {
        if connections.count >= capacity {
            guard let victim = connections.values.filter(\.isExpendable).min(by: { $0.deadline < $1.deadline }) else {
                return
            }
            victim.close()
        }
        let connection = Connection(socket, peer: peer, lane: self)
        connections[ObjectIdentifier(connection)] = connection
        open.withLock { $0 += 1 }
    }

    func forget(_ connection: Connection) {
        if connections.removeValue(forKey: ObjectIdentifier(connection)) != nil { open.withLock { $0 -= 1 } }
    }

    func stop() { for connection in connections.values { connection.stop() } }

    private func sweep() {
        let now = Deadline.after(seconds: 0)
        for connection in connections.values.filter({ $0.deadline < now }) { connection.expire() }
    }
}
