import CurfewSystem

/// The clients that want to hear of each change.
struct Watchers: Sendable {
    private let bells = Guarded<[Int32: Wakeup]>([:])

    /// `body` gets a descriptor that becomes readable at each `ring`.
    func watching(_ body: (Descriptor) throws -> Void) throws {
        let bell = try Wakeup()
        bells.withLock { $0[bell.descriptor.number] = bell }
        defer { bells.withLock { $0[bell.descriptor.number] = nil } }
        try body(bell.descriptor)
    }

    func ring() { bells.withLock { for bell in $0.values { bell.ring() } } }
}
