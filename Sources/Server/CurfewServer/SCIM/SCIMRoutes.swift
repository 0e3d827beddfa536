import CurfewCore
import CurfewHTTP
import CurfewProtocol

/// SCIM 2.0 (RFC 7643 and 7644), with which an identity provider keeps users and groups. `SCIMService` has the rules.
struct SCIMRoutes {
    static let root = "/scim/v2"
    private static let messages = "urn:ietf:params:scim:api:messages:2.0"
    /// Adding more members than this gives way to withdrawals.
    private static let manyMembers = 200

    let server: Server
    let call: Call

    static func add(to routes: inout Routes) {
        routes.endpoints[root] = Endpoint(
            methods: ["GET", "POST", "PUT", "PATCH", "DELETE"], limit: Limits.scimRequest, access: .token(.provision)
        ) { [server = routes.server] call in
            do {
                return try await SCIMRoutes(server: server, call: call).respond()
            } catch let error as SCIMError {
                return refusal(error.kind == .uniqueness ? 409 : 400, error.failure, error.kind)
            } catch {
                return restating(Router.response(to: error))
            }
        }
    }

    static func base(of server: Server) -> String { server.identity.url.text + root }

    /// One of the server's usual refusals, in SCIM's form.
    static func restating(_ response: Response) -> Response {
        guard let body = try? JSON.decode(FailureBody.self, from: response.body) else { return response }
        var restated = refusal(response.status, body.error, response.status == 400 ? .invalidValue : nil)
        restated.headers = response.headers
        return restated
    }

    private static func refusal(_ status: Int, _ failure: Failure, _ kind: SCIMError.Kind?) -> Response {
        var body: SCIMValue = [
            "schemas": ["\(messages):Error"], "status": "\(status)", "detail": "\(failure.message) \(failure.hint)",
        ]
        if let kind { body["scimType"] = .text(kind.rawValue) }
        return reply(body, status: status)
    }

    private static func reply(_ body: SCIMValue?, status: Int = 200) -> Response {
        Response(body.flatMap { try? JSON.encode($0) } ?? [], type: "application/scim+json", status: status)
    }

    private static func reply(page: [SCIMValue], start: Int = 1, total: Int) -> Response {
        reply([
            "schemas": ["\(messages):ListResponse"], "Resources": .list(page), "totalResults": .number(total),
            "startIndex": .number(start), "itemsPerPage": .number(page.count),
        ])
    }

    private func respond() async throws -> Response {
        let path = call.head.path.dropFirst(Self.root.count).split(separator: "/").map(String.init)
        guard path.last != ".search", path != ["Bulk"], path != ["Me"] else {
            throw Response(501, "This server has no /.search, /Bulk or /Me.", hint: "Use /Users and /Groups.")
        }
        guard let type = SCIMType.allCases.first(where: { $0.endpoint == path.first }), path.count <= 2 else {
            return try describe(path)
        }
        let query = try SCIMQuery(call.head.query.formValues, for: type)
        switch (call.head.method, path.dropFirst().first) {
        case ("GET", nil):
            let (page, total) = try await read { try $0.list(type, query) }
            return Self.reply(page: page, start: query.start, total: total)
        case ("GET", let id?):
            return Self.reply(try await read { try $0.view(of: $0.find(type, id), query) })
        case ("POST", nil):
            let change = try await parse { try SCIMChange(whole: $0, of: type, members: .add) }
            return try await write(as: urgency(of: change)) { service in
                let resource = try service.create(type, change)
                var response = Self.reply(try service.view(of: resource, query), status: 201)
                response.headers.append("Location: \(service.location(type, resource.id))")
                return response
            }
        case ("PUT", let id?):
            let change = try await parse { try SCIMChange(whole: $0, of: type, members: .replace) }
            return try await update(type, id, change, showing: query)
        case ("PATCH", let id?):
            let change = try await parse { try SCIMChange(patch: $0, of: type) }
            // A group may be large. The RFC wants a body only if attributes are asked for.
            let isShown = type == .user || call.head.parameter("attributes") != nil
            return try await update(type, id, change, showing: isShown ? query : nil)
        case ("DELETE", let id?):
            try await write(as: .withdrawal) { try $0.delete(type, id) }
            return Self.reply(nil, status: 204)
        default:
            throw wrongMethod(allowed: path.count == 1 ? "GET, POST" : "GET, PUT, PATCH, DELETE")
        }
    }

    private func update(_ type: SCIMType, _ id: String, _ change: SCIMChange, showing query: SCIMQuery?) async throws
        -> Response
    {
        // The RFC would have all or nothing, but a leaver must not stay for the sake of a name that is taken, a full disk
        // or an import.
        if change.takesAccessAway { try await write(as: .withdrawal) { try $0.withdraw(type, id, change) } }
        return try await write(as: urgency(of: change)) { service in
            let resource = try service.update(type, id, change)
            return try query.map { Self.reply(try service.view(of: resource, $0)) } ?? Self.reply(nil, status: 204)
        }
    }

    private func describe(_ path: [String]) throws -> Response {
        let discovery = SCIMDiscovery(base: Self.base(of: server))
        let all = ["Schemas": discovery.schemas, "ResourceTypes": discovery.resourceTypes][path.first ?? ""]
        let id = path.dropFirst().joined(separator: "/").replacing("%3A", with: ":")
        let one = path == ["ServiceProviderConfig"] ? discovery.configuration : all?.first { $0["id"].text == id }
        guard let found = one.map({ [$0] }) ?? (id.isEmpty ? all : nil) else {
            throw Failure(.notFound, "There is no \(call.head.path.quoted).", hint: "Use /Users and /Groups.")
        }
        guard call.head.method == "GET" else { throw wrongMethod(allowed: "GET") }
        return one.map { Self.reply($0) } ?? Self.reply(page: found, total: found.count)
    }

    private func wrongMethod(allowed: String) -> Response {
        var refusal = Response(405, "This route does not take that method.", hint: "Use \(allowed).")
        refusal.headers.append("Allow: \(allowed)")
        return refusal
    }

    private func urgency(of change: SCIMChange) -> Urgency {
        change.members.reduce(0) { $0 + $1.ids.count } > Self.manyMembers ? .long : .usual
    }

    /// A large body takes a while, which must hold up no check-in.
    private func parse(_ make: @escaping @Sendable (SCIMValue) throws -> SCIMChange) async throws -> SCIMChange {
        guard call.body.count > Limits.deviceRequest else { return try make(SCIMValue(json: call.body)) }
        return try await WorkPool.reads.run { try make(SCIMValue(json: call.body)) }
    }

    private func read<Value: Sendable>(_ body: @escaping @Sendable (SCIMService) throws -> Value) async throws -> Value
    {
        try await WorkPool.reads.run { try server.store.read { try body(service($0)) } }
    }

    private func write<Value: Sendable>(as urgency: Urgency, _ body: @escaping @Sendable (SCIMService) throws -> Value)
        async throws -> Value
    {
        try await server.administer(as: urgency) { try body(service($0)) }
    }

    /// The token is looked up again inside the transaction, so a revocation holds for requests that are under way.
    private func service(_ tables: Tables) throws -> SCIMService {
        SCIMService(
            admin: try Authorized(bearerOf: call, on: server, tables))
    }
}
