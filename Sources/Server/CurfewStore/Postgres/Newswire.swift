import CurfewCore
import CurfewSystem

/// Carries news to every server on one PostgreSQL database.
final class Newswire: Sendable {
    /// As many ids as fit in a notification.
    private static let mostUsers = 500

    /// Each running server shares this lock, which is how they can be found.
    private static let presence = 1_668_641_383
    private static let start = "SELECT pg_advisory_lock_shared(\(presence)); LISTEN curfew"

    private let stop: Wakeup

    /// After a break in the connection anyone may have missed something, so that is news for everyone.
    init(url: String, deliver: @escaping @Sendable (News) -> Void) throws {
        let stop = try Wakeup()
        self.stop = stop
        @Sendable func isStopped(within milliseconds: Int64) -> Bool {
            !waitUntilReady([stop.descriptor.number], until: .after(milliseconds: milliseconds)).isEmpty
        }
        try Host.spawnThread {
            repeat {
                guard let link = try? Postgres(url: url), (try? link.execute(Self.start)) != nil else { continue }
                deliver(News(isForEveryone: true))
                while !isStopped(within: 0), let payloads = try? link.notifications(or: stop.descriptor) {
                    for payload in payloads {
                        deliver(
                            News(users: Set(payload.listItems.compactMap { Int64($0) }), isForEveryone: payload == "*"))
                    }
                }
            } while !isStopped(within: 500)
        }
    }

    deinit { stop.ring() }

    /// False if the database cannot be asked. It takes a moment to notice that a server has stopped.
    static func hasListeners(at url: String) -> Bool {
        let sql = "SELECT pg_try_advisory_xact_lock(\(presence))"
        let link = try? Postgres(url: url, patienceSeconds: 10)
        func isFree(after milliseconds: Int64) -> Bool? {
            _ = waitUntilReady([], until: .after(milliseconds: milliseconds))
            return try? link?.first(sql) { $0.integer() == 1 }
        }
        return isFree(after: 0) == false && isFree(after: 200) != true && isFree(after: 2000) != true
    }

    /// It is sent if and when the transaction commits.
    static func send(_ news: News, through link: Postgres) throws {
        let isWide = news.isForEveryone || news.users.count > mostUsers
        try link.run("SELECT pg_notify('curfew', ?)", isWide ? "*" : news.users.map(String.init).joined(separator: ","))
    }
}
