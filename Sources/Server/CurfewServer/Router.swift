import CurfewCore
import CurfewCrypto
import CurfewHTTP
import CurfewProtocol
import CurfewStore
import CurfewSystem

/// A device's request, not yet verified.
struct Call: Sendable {
    let body: Bytes
    let address: IPAddress
    /// The number of the newest key set that the device has.
    let keySet: Int64

    init(_ request: Request, _ configuration: ServerConfiguration) throws {
        body = request.body
        address = try configuration.client(peer: request.peer, forwardedFor: request.head.headers["x-forwarded-for"])
        keySet = request.head.parameter(DeviceRoutes.keySetParameter).flatMap { Int64($0) } ?? 0
    }

    func message() throws -> JWS { try JWS(String(decoding: body, as: UTF8.self)) }
}

/// The table of routes, with each one's limit and who may call it.
struct Router: Responder {
    private struct Endpoint: Sendable {
        var methods = ["POST"]
        var limit = Limits.deviceRequest
        var needsToken = false
        /// A large body is read only from a device that names its lease in a header.
        var needsLease = false
        var type = "application/json"
        let handle: @Sendable (Request) async throws -> Bytes
    }

    private let server: Server
    private var endpoints: [String: Endpoint] = [:]

    init(_ server: Server) {
        self.server = server
        page("/healthz") {
            try server.store.read { _ = try $0.policies() }
            return ["status": "ok"]
        }
        page("/v1/keys") { ["keys": server.identity.current.keys, "key_sets": server.identity.chain] }

        device(DeviceRoutes.hello, server.hello)
        device(DeviceRoutes.checkIn, server.checkIn)
        device(DeviceRoutes.wait, server.wait)
        device(DeviceRoutes.receipt, server.takeReceipt)
        device(DeviceRoutes.copyReport, server.takeCopyReport)
        device(DeviceRoutes.sync, limit: Limits.syncRequest, server.sync)
        endpoints[DeviceRoutes.download.path] = Endpoint(type: "application/octet-stream") {
            try server.download(Call($0, server.configuration))
        }
        device(DeviceRoutes.write, limit: Limits.adminRequest, server.write)
        endpoints[DeviceRoutes.write.path]?.needsLease = true
        device(DeviceRoutes.namedKey, server.namedKey)
        device(DeviceRoutes.startSignIn, server.startSignIn)
        device(DeviceRoutes.prove, server.prove)
        device(DeviceRoutes.finishSignIn, server.finishSignIn)
        device(DeviceRoutes.changePassword, server.changePassword)

        reading(AdminRoutes.showPolicies, Administration.showPolicies)
        writing(AdminRoutes.changePolicies, Administration.changePolicies)
        writing(AdminRoutes.removePolicy, Administration.removePolicy)
        writing(AdminRoutes.addUser, Administration.addUser)
        writing(AdminRoutes.setUser, Administration.setUser)
        writing(AdminRoutes.inviteUser, Administration.inviteUser)
        writing(AdminRoutes.resetUser, Administration.resetUser)
        reading(AdminRoutes.showUser, Administration.showUser)
        reading(AdminRoutes.listUsers, Administration.listUsers)
        writing(AdminRoutes.setUserStatus, Administration.setUserStatus)
        reading(AdminRoutes.showDevice, Administration.showDevice)
        writing(AdminRoutes.setDevice, Administration.setDevice)
        reading(AdminRoutes.listDevices, Administration.listDevices)
        writing(AdminRoutes.setDeviceStatus, Administration.setDeviceStatus)
        reading(AdminRoutes.exportKey, Administration.exportKey)
        writing(AdminRoutes.putRecord, Administration.putRecord)
        writing(AdminRoutes.importRecords, Administration.importRecords)
        writing(AdminRoutes.upload, Administration.upload)
        writing(AdminRoutes.importUsers, Administration.importUsers)
        writing(AdminRoutes.removeRecord, Administration.removeRecord)
        reading(AdminRoutes.listRecords, Administration.listRecords)
        reading(AdminRoutes.listCollections, Administration.listCollections)
        writing(AdminRoutes.share, Administration.share)
    }

    func bodyLimit(for head: RequestHead) throws(Response) -> Int {
        let endpoint = try endpoint(for: head)
        guard endpoint.needsToken || endpoint.needsLease else { return endpoint.limit }
        let (scheme, token) = head.headers["authorization"]?.cut(at: " ") ?? ("", "")
        guard endpoint.needsToken else {
            let (id, lease) = token.cut(at: ".") ?? ("", "")
            let activity = try? server.store.read { try $0.enrolment(id)?.activity }
            guard [activity?.issuedLease, activity?.acknowledgedLease].contains(lease) else {
                throw Response(403, Server.leaseNeeded)
            }
            return endpoint.limit
        }
        let hash = Hashing.sha256(Bytes(token.trimmed.utf8))
        let isKnown: Bool
        do { isKnown = try server.store.read { try $0.hasToken(hash: hash) } } catch { throw Self.response(to: error) }
        guard isKnown, scheme.lowercased() == "bearer" else {
            var refusal = Response(
                401,
                Failure(.forbidden, "The server does not accept this token.", hint: "Use this server's admin.yaml."))
            refusal.headers.append("WWW-Authenticate: Bearer")
            throw refusal
        }
        return endpoint.limit
    }

    func respond(to request: Request) async -> Response {
        do {
            let endpoint = try endpoint(for: request.head)
            return Response(try await endpoint.handle(request), type: endpoint.type)
        } catch {
            return Self.response(to: error)
        }
    }

    private func endpoint(for head: RequestHead) throws(Response) -> Endpoint {
        guard let endpoint = endpoints[head.path] else {
            throw Response(
                404, Failure(.notFound, "There is no route \(head.path.quoted).", hint: "This is a Curfew server."))
        }
        guard endpoint.methods.contains(head.method) else {
            var refusal = Response(405, "This route does not take that method.", hint: "Use \(endpoint.methods[0]).")
            refusal.headers.append("Allow: \(endpoint.methods.joined(separator: ", "))")
            throw refusal
        }
        return endpoint
    }

    private static func response(to error: any Error) -> Response {
        let failure = Failure(error)
        switch failure.code {
        case .usage, .invalidInput: return Response(400, failure)
        case .untrusted, .wrongFactor: return Response(401, failure)
        case .forbidden, .stale, .locked, .unenrolled: return Response(403, failure)
        case .notFound: return Response(404, failure)
        case .throttled: return Response(429, failure)
        case .serverUnreachable, .daemonUnreachable: return Response(503, failure)
        case .failed, .corrupt, .diskFull:
            // The cause names the server's files, which are no business of a client.
            log("\(failure.message) \(failure.hint)")
            let hint = "Its log has the cause. Try again later."
            return Response(500, Failure(.failed, "The server could not complete the request.", hint: hint))
        }
    }

    private mutating func page(_ path: String, _ content: @escaping @Sendable () throws -> JSONObject) {
        endpoints[path] = Endpoint(methods: ["GET", "HEAD"], limit: 0) { _ in try JSON.encode(content()) }
    }

    private mutating func device<Input, Output>(
        _ route: Route<Input, Output>, limit: Int = Limits.deviceRequest,
        _ handle: @escaping @Sendable (Call) async throws -> some Encodable & Sendable
    ) {
        endpoints[route.path] = Endpoint(limit: limit) { [configuration = server.configuration] request in
            try JSON.encode(await handle(Call(request, configuration)))
        }
    }

    private mutating func reading<Input, Output>(
        _ route: Route<Input, Output>, _ act: @escaping @Sendable (Administration) -> (Input) throws -> Output
    ) {
        admin(route) { [server] input in try server.store.read { try act(Administration(server, $0))(input) } }
    }

    private mutating func writing<Input, Output>(
        _ route: Route<Input, Output>, _ act: @escaping @Sendable (Administration) -> (Input) throws -> Output
    ) {
        admin(route) { [server] input in try await server.store.write { try act(Administration(server, $0))(input) } }
    }

    private mutating func admin<Input, Output>(
        _ route: Route<Input, Output>, _ handle: @escaping @Sendable (Input) async throws -> Output
    ) {
        endpoints[route.path] = Endpoint(limit: Limits.adminRequest, needsToken: true) {
            try JSON.encode(await handle(JSON.decode(Input.self, from: $0.body)))
        }
    }
}
