import CurfewCore

extension TransportError {
    /// The `reason` of a failure that is `offline`.
    package static let offlineReason = "no_network"
    package static let proxyReason = "proxy"
    package static let cancelledReason = "interrupted"

    package func failure(reaching url: String) -> Failure {
        switch self {
        case .offline(let cause):
            Failure(
                .serverUnreachable, "Cannot reach the server at \(url): \(cause).",
                hint: "Connect to a network and try again.", reason: Self.offlineReason)
        case .proxy(let cause):
            Failure(
                .serverUnreachable, "Cannot reach the server at \(url): \(cause).",
                hint: "Check the proxy's address and password.", reason: Self.proxyReason)
        case .unreachable(let cause):
            Failure(
                .serverUnreachable, "Cannot reach the server at \(url): \(cause).",
                hint: "Check the network and any proxy, and that the server runs.")
        case .untrusted(let cause):
            Failure(
                .untrusted, "What answered at \(url) is not the expected server: \(cause).",
                hint: "If this network has a login page, log in first. A private CA needs the ca_file setting.")
        case .cancelled:
            Failure(
                .serverUnreachable, "The request to \(url) was interrupted.", hint: "Try again.",
                reason: Self.cancelledReason)
        }
    }
}

extension HTTPReply {
    /// The reply's JSON, or the error that the server gave, or a description of whatever else answered.
    package func value<Value: Decodable>(_ type: Value.Type, from url: String) throws(Failure) -> Value {
        if status == 200, let value = try? JSON.decode(type, from: body) { return value }
        if status != 200, let refusal = try? JSON.decode(FailureBody.self, from: body) { throw refusal.error }
        throw stranger(at: url)
    }

    /// Says what answered in the server's place. The reason is its status and content type.
    package func stranger(at url: String) -> Failure {
        let answer = "HTTP \(status)" + (contentType.map { " (\($0.prefix(60).printable))" } ?? "")
        return Failure(
            .serverUnreachable, "Something other than the Curfew server answered at \(url): \(answer).",
            hint: "A proxy or a network's login page may be in the way. Log in to the network, or try another.",
            reason: answer)
    }
}
