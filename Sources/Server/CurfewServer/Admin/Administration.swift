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
    let server: Server
    let principal: Principal
    let call: Call
    let now = Clocks.wallSeconds

    init(_ server: Server, _ tables: Tables, as principal: Principal, _ call: Call) {
        (self.server, self.principal, self.call) = (server, principal, call)
        (master, identity, self.tables) = (server.master, server.identity, tables)
    }

    /// Itself, if the principal may use the route.
    func allowed<Input, Output>(_ route: Route<Input, Output>) throws -> Administration {
        try principal.require(route.permission)
        return self
    }

    func record(_ type: String, user: User? = nil, device: String? = nil, object: String? = nil, detail: String? = nil)
        throws
    {
        try audit.record(type, by: principal.name, user: user, device: device, object: object, detail: detail)
    }

    var audit: AuditLog { server.audit(tables) }
    var library: Library { Library(master: master, tables: tables) }

    /// The last second of a time that starts now.
    func end(after seconds: Int64) throws -> Int64 {
        guard (1...Limits.durationSeconds).contains(seconds) else {
            throw Failure.invalid(
                "The duration must be from 1s to \(Durations.typed(Limits.durationSeconds)).", hint: "Give another.")
        }
        return now + seconds
    }

    func pageSize(_ listing: Listing) -> Int { (listing.limit ?? .max).clamped(to: 1...Limits.rowsInPage) }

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
