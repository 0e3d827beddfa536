import CurfewAuthority
import CurfewCore
import CurfewHTTP
import CurfewProtocol

/// What an administrator's service needs, as a type. The protocols say which right includes which.
protocol Right: Sendable {
    static var permission: Permission { get }
}

protocol Viewing: Right {}
protocol Supporting: Viewing {}
protocol Auditing: Viewing {}
protocol Feeding: Right {}
/// A right to a part of what an administrator does to users.
protocol Narrow: Right {}
protocol Managing: Supporting, Auditing, Feeding {}

enum View: Viewing { static let permission = Permission.view }
enum Support: Supporting { static let permission = Permission.support }
enum Audit: Auditing { static let permission = Permission.audit }
enum Feed: Feeding { static let permission = Permission.feed }
enum Enrol: Narrow { static let permission = Permission.enrol }
enum Invites: Narrow { static let permission = Permission.invite }
enum Provision: Narrow { static let permission = Permission.provision }
enum Manage: Managing { static let permission = Permission.manage }

/// An administrator who has been found to have a right, inside one transaction. No service can be made without one.
struct Authorized<Need: Right> {
    let principal: Principal
    let server: Server
    let tables: Tables
    let call: Call

    init(_ principal: Principal, on server: Server, _ tables: Tables, _ call: Call) throws {
        try principal.require(Need.permission)
        self.principal = principal
        self.server = server
        self.tables = tables
        self.call = call
    }

    /// The token is looked up inside the transaction, so a revocation holds for requests that are under way.
    init(bearerOf call: Call, on server: Server, _ tables: Tables) throws {
        try self.init(Principal(bearerIn: call.head, tables, server.master), on: server, tables, call)
    }

    /// For the server's own jobs, which may look.
    init(itself server: Server, _ tables: Tables) throws where Need == View {
        let call = Call(head: .empty, body: [], address: nil)
        try self.init(Principal(name: AuditLog.server, role: .auditor), on: server, tables, call)
    }

    /// For a service that has itself found a request to be within its role, and hands it to the one that does the work.
    func widened() throws -> Authorized<Manage> where Need: Narrow {
        try Authorized<Manage>(Principal(name: principal.name, role: .admin), on: server, tables, call)
    }
}

/// What administrators do. The API and the console call the same ones. A method that needs more than the service's least
/// right says so in a `where`, so the compiler refuses a call that was checked for less.
protocol AdminService: SendableMetatype {
    associatedtype Need: Right

    var admin: Authorized<Need> { get }

    init(admin: Authorized<Need>)
}

extension AdminService {
    var principal: Principal { admin.principal }
    var server: Server { admin.server }
    var tables: Tables { admin.tables }
    var master: MasterKey { server.master }
    var identity: Identity { server.identity }
    var now: Int64 { tables.now }
    var audit: AuditLog { server.audit(tables) }
    var records: RecordStore { RecordStore(master: master, tables: tables, author: principal.name) }

    func record(_ type: String, user: User? = nil, device: String? = nil, object: String? = nil, detail: String? = nil)
        throws
    {
        try audit.record(type, by: principal.name, user: user, device: device, object: object, detail: detail)
    }

    /// The last second of a time that starts now.
    func end(after seconds: Int64) throws -> Int64 {
        guard (1...Limits.durationSeconds).contains(seconds) else {
            throw Failure.invalid(
                "The duration must be from 1s to \(Durations.typed(Limits.durationSeconds)).", hint: "Give another.")
        }
        return now + seconds
    }
}

extension AdminService where Need: Viewing {
    var users: UserService<Need> { UserService(admin: admin) }
    var devices: DeviceService<Need> { DeviceService(admin: admin) }
}

extension Listing {
    var pageSize: Int { (limit ?? .max).clamped(to: 1...Limits.rowsInPage) }
}

extension StatusChange {
    /// Whether it changes anything. Nothing follows a revocation.
    func isChange(from old: AccessStatus, hint: String) throws -> Bool {
        guard reason?.utf8.count ?? 0 <= Limits.name else {
            throw Failure.invalid("The reason is longer than \(Limits.name) bytes.", hint: "Shorten it.")
        }
        guard old != .revoked || status == .revoked else {
            throw Failure.invalid("\(subject.quoted) is revoked, and that cannot be undone.", hint: hint)
        }
        return old != status
    }
}
