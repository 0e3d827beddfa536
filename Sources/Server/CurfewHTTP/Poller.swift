import CLinux
import CurfewSystem
import Glibc

/// Waits for many sockets at once.
struct Poller {
    private let descriptor: Descriptor
    private var ready = [Int32](repeating: 0, count: 8)

    init() throws { descriptor = try Descriptor(epoll_create1(Int32(EPOLL_CLOEXEC)), name: "a poller") }

    /// Nil is not watched at all, as a watched socket reports a hang-up whatever is asked. False if it cannot be done.
    @discardableResult
    func change(_ file: Descriptor, from old: Channel.Progress?, to new: Channel.Progress?) -> Bool {
        guard old != new else { return true }
        let operation = old == nil ? EPOLL_CTL_ADD : new == nil ? EPOLL_CTL_DEL : EPOLL_CTL_MOD
        let events = new == .needsRoom ? EPOLLOUT : EPOLLIN
        return curfew_watch(descriptor.number, operation, file.number, events.rawValue) == 0
    }

    mutating func wait(milliseconds: Int32) -> ArraySlice<Int32> {
        let count = curfew_ready_files(descriptor.number, &ready, milliseconds)
        return ready.prefix(max(0, Int(count)))
    }
}
