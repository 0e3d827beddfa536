import CurfewAuthority
import CurfewCore
import CurfewProtocol
import CurfewStore
import CurfewSystem

/// What administrators do, inside one transaction.
struct Administration {
    let master: MasterKey
    let identity: Identity
    let tables: Tables
    let hasTPMRoots: Bool
    let now = Clocks.wallSeconds

    init(_ server: Server, _ tables: Tables) {
        hasTPMRoots = server.configuration.tpmRoots != nil
        (master, identity, self.tables) = (server.master, server.identity, tables)
    }

    var library: Library { Library(master: master, tables: tables) }

    /// The last second of a time that starts now.
    func end(after seconds: Int64) throws -> Int64 {
        guard (1...Limits.durationSeconds).contains(seconds) else {
            throw Failure.invalid(
                "The duration must be from 1s to \(Durations.typed(Limits.durationSeconds)).", hint: "Give another.")
        }
        return now + seconds
    }

    /// Whether a move from one status to another changes anything. Nothing follows a revocation.
    func isChange(from old: AccessStatus, _ change: StatusChange, hint: String) throws -> Bool {
        guard change.reason?.utf8.count ?? 0 <= Limits.name else {
            throw Failure.invalid("The reason is longer than \(Limits.name) bytes.", hint: "Shorten it.")
        }
        guard old != .revoked || change.status == .revoked else {
            throw Failure.invalid("\(change.subject.quoted) is revoked, and that cannot be undone.", hint: hint)
        }
        return old != change.status
    }
}
