import CurfewCore
import CurfewSystem
import Glibc

/// Accepts connections and spreads them over one lane for each core.
package final class HTTPServer: Sendable {
    private let running = Guarded(0)
    private let lanes: [Lane]
    private let listener: Descriptor
    private let stopped: Wakeup

    package init(listener: Descriptor, tls: TLSContext?, responder: any Responder) throws {
        // OpenSSL writes without MSG_NOSIGNAL.
        signal(SIGPIPE, SIG_IGN)
        (self.listener, stopped) = (listener, try Wakeup())
        let spareFiles = 128
        let capacity = max(4, min(Limits.connections, Host.raiseFileLimit() - spareFiles) / Host.cores)
        lanes = try (0..<Host.cores).map { [running] _ in
            try Lane(tls: tls, responder: responder, capacity: capacity, running: running)
        }
        try Host.spawnThread(accept)
    }

    /// Stops listening, and blocks for up to five seconds while the requests in progress are answered.
    @Sendable package func stop() {
        stopped.ring()
        shutdown(listener.number, Int32(SHUT_RDWR))
        for lane in lanes { lane.async { lane.stop() } }
        _ = running.wait(until: .after(seconds: 5)) { $0 == 0 ? true : nil }
    }

    @Sendable private func accept() {
        let stop = stopped.descriptor.number
        var turn = 0
        while !waitUntilReady([listener.number, stop], until: .never).contains(stop) {
            do {
                guard let (socket, peer) = try Sockets.accept(listener), let peer else { continue }
                turn = (turn + 1) % lanes.count
                lanes[turn].offer(socket, peer: peer)
            } catch {
                if waitUntilReady([stop], until: .after(milliseconds: 250)).isEmpty { log(Failure(error).message) }
            }
        }
    }
}
