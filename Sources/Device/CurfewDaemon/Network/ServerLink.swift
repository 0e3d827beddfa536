import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewSystem
import CurfewTransport

/// The way to one server. What comes out of it is verified, or is an error that changes nothing.
final class ServerLink: Sendable {
    /// Each has its own connection, so that a long poll or a large sync holds up no check-in.
    enum Lane: CaseIterable {
        case main, checkIn, poll, sync, write

        var seconds: Int { self == .sync || self == .write ? 300 : self == .poll ? Wait.seconds + 15 : 15 }
    }

    private struct Knowledge {
        var trust: Trust
        var preferred: String?
        /// The server's signed time, for the dates of its certificate when the wall clock is wrong.
        var time: (seconds: Int64, expires: Deadline)?
    }

    /// Drawn at each start, so that devices spread over the servers.
    private static let place = UInt.random(in: 0 ... .max)

    /// These move to another of the servers only at their next try, though a former address is tried at once.
    /// The first three may have taken effect, and would be
    /// refused the second time. With the poll, all of a lost server's devices would reach the next one at once.
    private static let triedOnce = [
        DeviceRoutes.prove.path, DeviceRoutes.changePassword.path, DeviceRoutes.write.path, DeviceRoutes.wait.path,
    ]

    let machine: Machine
    private let clients: [Lane: HTTPClient]
    private let known: Guarded<Knowledge>

    init(_ trust: Trust, on machine: Machine) throws {
        self.machine = machine
        known = Guarded(Knowledge(trust: trust))
        clients = try Dictionary(
            uniqueKeysWithValues: Lane.allCases.map { ($0, try HTTPClient(proxy: machine.configuration.proxy)) })
    }

    /// First contact. Nothing but the fingerprint is believed, and nothing private is sent before it is matched.
    convenience init(meeting url: ServerURL, fingerprint: Bytes, keySet: Int64, on machine: Machine) throws {
        let chain = try Self.hello(url.text, nonce: Random.token(), HTTPClient(proxy: machine.configuration.proxy))
            .keySets
        try self.init(Trust(fingerprint: fingerprint, atLeast: keySet, chain: chain ?? []), on: machine)
    }

    var trust: Trust { known.current.trust }

    /// Catches up with a server that has moved, from the address in a newer invite.
    func follow(_ invite: Invite) throws {
        guard invite.keySet > trust.set.number else { return }
        try refresh(from: invite.url.text, .main)
    }

    /// Later requests use new connections.
    func dropConnections() { for client in clients.values { client.dropConnection() } }

    func interrupt(_ lane: Lane) { clients[lane]?.cancel(forGood: false) }
    func close() { for client in clients.values { client.cancel(forGood: true) } }

    /// Sends a signed request, and returns the verified reply with any ciphertext beside it.
    func exchange<Request, Reply: Message>(
        _ route: Route<Request, Reply>, signed body: String, lane: Lane = .main, lease: String? = nil
    )
        throws
        -> (reply: Verified<Reply>, objects: [Blob])
    {
        try atAnyAddress(for: route.path) { url in
            let reply = try decode(
                SignedReply.self, post(route.path, Bytes(body.utf8), to: url, lane, lease: lease), url, route.path)
            let verified = try verify(reply, as: Reply.self)
            known.withLock { $0.trust.heard(from: url) }
            return (verified, reply.objects ?? [])
        }
    }

    /// Over TLS that is verified as for any other request.
    func serverTime() throws -> Int64 {
        let nonce = Random.token()
        let reply = try post(
            DeviceRoutes.hello.path, JSON.encode(Hello(nonce: nonce)), expecting: SignedReply.self, .main)
        let time = try verify(reply, as: SignedTime.self).payload
        guard time.nonce == nonce else { throw Failure.staleReply }
        return time.time
    }

    /// For replies that are not signed.
    func post<Reply: Decodable>(_ path: String, _ body: Bytes, expecting: Reply.Type, _ lane: Lane) throws -> Reply {
        try atAnyAddress(for: path) { try decode(Reply.self, post(path, body, to: $0, lane), $0, path) }
    }

    /// Ciphertext, which the caller checks against a manifest.
    func download(signed body: String) throws -> Bytes {
        try atAnyAddress(for: DeviceRoutes.download.path) { url in
            let reply = try post(DeviceRoutes.download.path, Bytes(body.utf8), to: url, .sync)
            guard reply.status != 200 || reply.contentType != "application/octet-stream" else { return reply.body }
            _ = try decode(Empty.self, reply, url, DeviceRoutes.download.path)
            throw reply.stranger(at: url)
        }
    }

    /// The address that answered last comes first. The one from before a move is the last resort.
    private func atAnyAddress<Reply>(for path: String, _ request: (String) throws -> Reply) throws -> Reply {
        let (trust, preferred) = known.withLock { ($0.trust, $0.preferred) }
        let urls = trust.set.urls
        let first = preferred.flatMap(urls.firstIndex) ?? Int(Self.place % UInt(urls.count))
        var problem: Failure?
        let count = Self.triedOnce.contains(path) ? 1 : urls.count
        for url in (urls[first...] + urls[..<first]).prefix(count)
            + [trust.formerUrl].compactMap({ $0 })
        {
            do {
                let reply = try request(url)
                known.withLock { $0.preferred = url }
                return reply
            } catch let failure as Failure {
                let isOutage = [.serverUnreachable, .untrusted].contains(failure.code)
                guard isOutage, failure.reason != TransportError.cancelledReason else {
                    throw url == trust.formerUrl ? problem ?? failure : failure
                }
                problem = problem ?? failure
            }
        }
        known.withLock { if $0.preferred == preferred { $0.preferred = urls[(first + 1) % urls.count] } }
        throw problem ?? .staleReply
    }

    private func post(_ path: String, _ body: Bytes, to url: String, _ lane: Lane, lease: String? = nil) throws
        -> HTTPReply
    {
        do {
            do {
                return try attempt(url, path, body, lane, lease)
            } catch TransportError.untrusted(let cause) {
                // The server may have a new certificate, or this device a wrong clock. Only signed news can say so.
                do {
                    try refresh(from: url, lane)
                } catch let failure as Failure {
                    let answer =
                        failure.code == .serverUnreachable ? failure.reason.map { ", and it answers \($0)" } : nil
                    throw TransportError.untrusted(cause + (answer ?? ""))
                }
                return try attempt(url, path, body, lane, lease)
            }
        } catch let error as TransportError {
            throw error.failure(reaching: url)
        }
    }

    private func attempt(_ url: String, _ path: String, _ body: Bytes, _ lane: Lane, _ lease: String?) throws
        -> HTTPReply
    {
        let known = known.current
        let (set, time) = (known.trust.set, known.time.flatMap { $0.expires.hasPassed ? nil : $0.seconds })
        let tls: TLSTrust =
            set.pins.isEmpty
            ? .authorities(file: machine.configuration.caFile, time: time) : .pins(set.pins.map(\.bytes))
        let target = "\(url)\(path)?\(DeviceRoutes.keySetParameter)=\(set.number)"
        let type = body.first == UInt8(ascii: "{") ? "application/json" : "application/jose"
        let headers = ["Content-Type: \(type)"] + (lease.map { ["Authorization: Lease \($0)"] } ?? [])
        return try client(lane).post(target, body: body, headers: headers, trust: tls, seconds: lane.seconds)
    }

    private func decode<Reply: Decodable>(_ type: Reply.Type, _ reply: HTTPReply, _ url: String, _ path: String) throws
        -> Reply
    {
        do {
            return try reply.value(Reply.self, from: url)
        } catch {
            throw Self.unsigned(error, mayJudgeCredentials: DeviceRoutes.credentialPaths.contains(path))
        }
    }

    private func refresh(from url: String, _ lane: Lane) throws {
        let nonce = Random.token()
        let time = try verify(Self.hello(url, nonce: nonce, client(lane)), as: SignedTime.self).payload
        guard time.nonce == nonce else { throw Failure.staleReply }
        known.withLock { $0.time = (time.time, .after(seconds: 3600)) }
    }

    func verify<Reply: Message>(_ reply: SignedReply, as type: Reply.Type) throws -> Verified<Reply> {
        do throws(Failure) {
            var trust = trust
            try trust.advance(along: reply.keySets ?? [])
            known.withLock { if trust.set.number > $0.trust.set.number { $0.trust = trust } }
            return try trust.verify(type, reply.message)
        } catch {
            throw Failure(.untrusted, error.message, hint: error.hint)
        }
    }

    private func client(_ lane: Lane) throws -> HTTPClient {
        guard let client = clients[lane] else { throw TransportError.cancelled }
        return client
    }

    private static func hello(_ url: String, nonce: String, _ client: HTTPClient) throws -> SignedReply {
        do {
            let reply = try client.post(
                url + DeviceRoutes.hello.path, body: JSON.encode(Hello(nonce: nonce)),
                headers: ["Content-Type: application/json"], trust: .anyone, seconds: Lane.main.seconds)
            guard let signed = try? reply.value(SignedReply.self, from: url) else { throw reply.stranger(at: url) }
            return signed
        } catch let error as TransportError {
            throw error.failure(reaching: url)
        }
    }

    /// Whatever ends TLS can write an error, so one never passes for a verdict.
    private static func unsigned(_ failure: Failure, mayJudgeCredentials: Bool) -> Failure {
        switch failure.code {
        case .serverUnreachable, .forbidden, .untrusted:
            Failure(failure.code, failure.message, hint: failure.hint, retryAfterSeconds: failure.retryAfterSeconds)
        case .wrongFactor where mayJudgeCredentials, .throttled where mayJudgeCredentials,
            .invalidInput where mayJudgeCredentials:
            failure
        default:
            Failure(
                .serverUnreachable, "The server gave no verdict. \(failure.message)", hint: failure.hint,
                retryAfterSeconds: failure.retryAfterSeconds)
        }
    }
}

extension Failure {
    static let staleReply = Failure(
        .untrusted, "The server's reply is for another request or another device, so it was ignored.",
        hint: "Try again. If this goes on, something on the network is replaying messages.")
}
