import CurfewCore
import CurfewEnvelope
import CurfewKit
import CurfewSites

/// Autofill. It uses the fill key alone, whichever scope is open.
extension Session {
    func listLogins() throws {
        let found = try matches(id: nil).map(\.offer)
        try account.enrolment().keeper.note(.list)
        try client.send(WireReply(logins: Array(found.prefix(Limits.loginsOfSite))))
    }

    func fill() throws {
        guard let (offer, login) = try matches(id: request.login ?? "").first else {
            throw OfferedLogin.gone
        }
        try account.enrolment().keeper.note(.read, offer.id)
        try client.send(WireReply(fields: ["password"]))
        try client.send(raw: login.password)
    }

    private func matches(id: String?) throws -> [(offer: OfferedLogin, login: Login)] {
        // The URL is not repeated, as it may hold a password.
        guard let page = Site(request.url ?? "") else {
            throw Failure.invalid("This is not an https or http URL.", hint: "Write it like https://example.org.")
        }
        let enrolment = try account.enrolment()
        do {
            return try enrolment.readLogins { key in
                try enrolment.cache.logins(id: id, key: key) { id, login in
                    Site.all(in: login.url).compactMap { site in site.match(page).map { (site: site, match: $0) } }
                        .min { $0.match < $1.match }.map {
                            (OfferedLogin(id: id, username: login.username, site: $0.text, exact: $1 == .exact), login)
                        }
                }
            }.sorted { ($0.0.exact ? 0 : 1, $0.0.username, $0.0.id) < ($1.0.exact ? 0 : 1, $1.0.username, $1.0.id) }
        } catch let failure as Failure where failure.code == .locked {
            throw failure.with(hint: "Run: curfew unlock --scope fill")
        }
    }
}
