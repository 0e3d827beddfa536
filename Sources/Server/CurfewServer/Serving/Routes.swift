import CurfewCore
import CurfewHTTP
import CurfewProtocol

/// The table of routes. Each feature adds its own.
struct Routes {
    let server: Server
    var endpoints: [String: Endpoint] = [:]

    init(_ server: Server) {
        self.server = server
        let features = [
            GroupRoutes.add,
            HealthRoutes.add, CheckInRoutes.add, SignInRoutes.add, RecordRoutes.add, KeyRoutes.add, PeopleRoutes.add,
            FleetRoutes.add, PolicyRoutes.add, AuditRoutes.add, TokenRoutes.add, RecoveryRoutes.add, ConsoleRoutes.add,
            EditRoutes.add, HistoryRoutes.add, WebhookRoutes.add, SCIMRoutes.add, MailRoutes.add,
        ]
        for add in features { add(&self) }
        AuditRoutes.chainBeforeReading(in: &self)
    }

    /// JSON for anyone.
    mutating func page(
        _ path: String, _ access: Endpoint.Guard,
        _ content: @escaping @Sendable (Call) throws -> some Encodable & Sendable
    ) {
        endpoints[path] = Endpoint(methods: ["GET", "HEAD"], limit: 0, access: access) {
            Response(json: try JSON.encode(content($0)))
        }
    }

    mutating func device<Input, Output>(
        _ route: Route<Input, Output>, _ access: Endpoint.Guard = .none, limit: Int = Limits.deviceRequest,
        workload: Workload = .slow, _ handle: @escaping @Sendable (Call) async throws -> some Encodable & Sendable
    ) {
        endpoints[route.path] = Endpoint(limit: limit, access: access, workload: workload) {
            Response(json: try JSON.encode(await handle($0)))
        }
    }

    /// A long listing gets a queue of its own, so that it holds up no check-in.
    mutating func reading<Service: AdminService, Input, Output>(
        _ route: Route<Input, Output>, _ act: @escaping @Sendable (Service) -> (Input) throws -> Output
    ) {
        admin(route, act) { [store = server.store] _, body in try await WorkPool.reads.run { try store.read(body) } }
    }

    /// For work between transactions, which has to look the token up again itself.
    mutating func inSteps<Input, Output>(
        _ route: Route<Input, Output>, _ permission: Permission,
        _ act: @escaping @Sendable (Input, Call) async throws -> Output
    ) {
        endpoints[route.path] = Endpoint(limit: Limits.adminRequest, access: .token(permission)) { [server] call in
            try await Self.response(with: act(Self.input(of: call, on: server), call), changedUpTo: 0, from: server)
        }
    }

    mutating func writing<Service: AdminService, Input, Output>(
        _ route: Route<Input, Output>, _ act: @escaping @Sendable (Service) -> (Input) throws -> Output,
        as urgency: @escaping @Sendable (Input) -> Urgency = { _ in .usual }
    ) {
        admin(route, act) { [server] input, body in
            let output = try await server.administer(as: urgency(input), body)
            if (output as? FileAnswer)?.edits ?? 0 > 0 { try await server.journal.require(server.history.position) }
            return output
        }
    }

    /// The service's type says which right it needs.
    private mutating func admin<Service: AdminService, Input, Output>(
        _ route: Route<Input, Output>, _ act: @escaping @Sendable (Service) -> (Input) throws -> Output,
        in transaction:
            @escaping @Sendable (Input, @escaping @Sendable (Tables) throws -> Output) async throws -> Output
    ) {
        endpoints[route.path] = Endpoint(limit: Limits.adminRequest, access: .token(Service.Need.permission)) {
            [server] call in
            let input: Input = try await Self.input(of: call, on: server)
            let lastEntry = Guarded<Int64>(0)
            let output = try await transaction(input) { tables in
                let output = try act(Service(admin: Authorized(bearerOf: call, on: server, tables)))(input)
                if tables.hasJournalled { try lastEntry.withLock { $0 = try tables.journal.lastJournalEntry() } }
                return output
            }
            return try Self.response(with: output, changedUpTo: lastEntry.current, from: server)
        }
    }

    /// It also heeds what the caller shows of the server's history.
    private static func input<Input: Decodable>(of call: Call, on server: Server) async throws -> Input {
        let packable = call.head.headers["content-type"] == Packing.contentType ? Input.self as? any Packable.Type : nil
        let input = try packable?.init(packed: call.body) as? Input ?? JSON.decode(Input.self, from: call.body)
        let shown = call.head.headers[Position.header.lowercased()].map { [$0] } ?? []
        try await server.history.heed(shown + ((input as? FileRequest)?.positions ?? []), in: server.store)
        return input
    }

    /// A change that is committed is reported as made, even if the database has gone since.
    private static func response(with output: some Encodable, changedUpTo: Int64, from server: Server) throws
        -> Response
    {
        var warnings = (try? server.store.glance(server.warnings)) ?? []
        if server.journal.failure == nil, server.journal.written.current < changedUpTo {
            warnings.append("This is in force, but the journal is busy with an import, and has it only after that.")
        }
        var warned = output as? any Warned
        for warning in warnings { warned?.warn(warning) }
        var response = Response(json: try warned.map { try JSON.encode($0) } ?? JSON.encode(output))
        response.headers = warnings.map { "\(AdminRoutes.warningHeader): \($0)" }
        if let position = server.history.signedPosition { response.headers.append("\(Position.header): \(position)") }
        return response
    }
}

/// A reply that can say what is wrong with the server, which is known only after the commit.
private protocol Warned: Encodable {
    mutating func warn(_ text: String)
}

extension DeviceView: Warned { mutating func warn(_ text: String) { warnings = (warnings ?? []) + [text] } }
extension UserView: Warned { mutating func warn(_ text: String) { warnings = (warnings ?? []) + [text] } }
extension CollectionView: Warned { mutating func warn(_ text: String) { warnings = (warnings ?? []) + [text] } }
extension GroupChange: Warned { mutating func warn(_ text: String) { warnings.append(text) } }
extension Change: Warned { mutating func warn(_ text: String) { warnings = (warnings ?? []) + [text] } }
extension PolicyList: Warned { mutating func warn(_ text: String) { warnings.append(text) } }
extension ConfirmationReport: Warned { mutating func warn(_ text: String) { warnings.append(text) } }
extension UserImportReport: Warned { mutating func warn(_ text: String) { warnings.append(text) } }
