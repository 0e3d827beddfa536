import CurfewAuthority
import CurfewCore
import CurfewProtocol

struct PolicyQueries: Queries {
    let tables: Tables

    func current() throws -> Policies {
        let stored = try tables.setting("policies") ?? []
        tables.hasReadPolicies = true
        if let known = tables.lastPolicies, known.stored == stored { return known.resolved }
        let resolved = try Policies(JSON.decode(PolicyBook.self, from: stored))
        tables.lastPolicies = (stored, resolved)
        return resolved
    }

    /// A stamp follows the user's own policy, so a device that has another needs its user's stamp drawn again.
    func touchUsers(withExceptionAmong names: [String]) throws {
        let exceptions = try database.all("SELECT user, exception FROM enrolments WHERE exception IS NOT NULL") {
            (user: $0.integer(), policy: $0.text())
        }
        for exception in exceptions where names.contains(exception.policy) {
            try tables.users.touch("?1", exception.user)
        }
    }

    /// Every listener's stamp is looked at, and only those that have changed are told.
    func save(_ book: PolicyBook) throws {
        try tables.saveForGood(setting: "policies", JSON.encode(book))
        tables.news.isForEveryone = true
    }
}
