import CurfewCore
import CurfewSystem
import Dispatch
import Glibc

/// Accepts connections and spreads them over one lane for each core.
package final class HTTPServer: @unchecked Sendable {
    private let queue = DispatchQueue(label: "curfew.accept")
    private let open = Guarded(0)
    private let lanes: [Lane]
    private let listener: Descriptor
    private var accepting: Watch?
    private var turn = 0

    package init(listener: Descriptor, tls: TLSContext?, responder: any Responder) {
        // OpenSSL writes without MSG_NOSIGNAL.
        signal(SIGPIPE, SIG_IGN)
        self.listener = listener
        let spareFiles = 128
        let capacity = max(1, min(Limits.connections, Host.raiseFileLimit() - spareFiles) / Host.cores)
        lanes = (0..<Host.cores).map { [open] _ in Lane(tls: tls, responder: responder, capacity: capacity, open: open)
        }
        queue.sync {
            let source = DispatchSource.makeReadSource(fileDescriptor: listener.number, queue: queue)
            accepting = Watch(source, on: listener) { [weak self] in self?.accept() }
            accepting?.isOn = true
        }
    }

    /// Stops listening, and blocks for up to five seconds while the requests in progress are answered.
    package func stop() {
        queue.sync { accepting = nil }
        shutdown(listener.number, Int32(SHUT_RDWR))
        for lane in lanes { lane.queue.sync(execute: lane.stop) }
        _ = open.wait(until: .after(seconds: 5)) { $0 == 0 ? true : nil }
    }

    private func accept() {
        do {
            for _ in 0..<32 {
                guard let (socket, peer) = try Sockets.accept(listener), let peer else { return }
                turn = (turn + 1) % lanes.count
                lanes[turn].queue.async { [lane = lanes[turn]] in lane.adopt(socket, peer: peer) }
            }
        } catch {
            log(Failure(error).message)
            accepting?.isOn = false
            queue.asyncAfter(deadline: .now() + .milliseconds(250)) { self.accepting?.isOn = true }
        }
    }
}
