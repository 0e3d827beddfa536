import CurfewCore
import CurfewProtocol
import CurfewStore
import CurfewSystem

/// How other systems and waiting devices hear of changes.
extension Server {
    func revocations(_ call: Call) throws -> SignedReply {
        var list = RevocationList(time: Clocks.wallSeconds, after: call.head.parameter("after") ?? "")
        let page = try store.read { try $0.stoppedDevices(after: list.after, limit: 10 * Limits.rowsInPage) }
        list.next = page.count == 10 * Limits.rowsInPage ? page.last?.id : nil
        (list.revoked, list.suspended) = (
            page.filter { $0.status == .revoked }.map(\.id), page.filter { $0.status == .suspended }.map(\.id)
        )
        return try identity.reply(list, known: 0)
    }

    func wait(_ call: Call) async throws -> Hint {
        guard let (sighting, request) = try sight(call.message(), as: Wait.self), sighting.enrolment.signedIn != nil
        else { throw Self.unknownDevice }
        let (user, stamp) = (sighting.enrolment.user.id, request.payload.stamp)
        // The user is read again, as news that came before the wait was on record would otherwise be missed.
        // The two queries need no snapshot: whatever changes after either of them ends the wait.
        let isChanged = try await polls.wait(for: user, seconds: Wait.seconds) {
            try store.glance { tables in try tables.user(id: user).map(tables.policies().stamp) != stamp }
        }
        let spread = polls.spreadSeconds
        // After an answer every device would come back at once, to whichever server is left.
        guard !Task.isCancelled else { throw Failure.serverAway(Store.stopping.message, for: 0...spread) }
        return Hint(changed: isChanged, spreadSeconds: spread)
    }
}
