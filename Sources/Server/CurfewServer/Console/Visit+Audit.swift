import CurfewCore
import CurfewHTTP
import CurfewProtocol

extension Visit {
    private static let filters = [
        ("user", "User", ""), ("device", "Device id", ""), ("object", "Record or collection", "ward/door"),
        ("type", "Type", "read"),
        ("since", "Since", "2026-03-01 or 3d"), ("until", "Until", ""),
    ]

    func audit() throws -> Response {
        var query = try query()
        (query.newestFirst, query.after) = (true, self["before"].flatMap { Int64($0) })
        let found = try admin.allowed(AdminRoutes.listEvents).audit.events(query, limit: Self.rows)
        let fields = Self.filters.map { HTML.field($1, name: $0, value: self[$0], hint: $2) }
        let older = found.next.map {
            "/console/audit?" + formEncoded(Self.filters.map { ($0.0, self[$0.0] ?? "") } + [("before", $0)])
        }
        return page(
            "Audit log", in: "audit",
            """
            <form><div class="grid">\(fields)</div><div class="row"><button>Filter</button><button formaction="/console/audit.csv">Export CSV</button></div></form>
            <section>\(table(of: found.items, withDevice: true))</section>\(if: older != nil, #"<a class="button" href="\#(older)">Older</a>"#)
            """)
    }

    func auditCSV() throws -> Response {
        let found = try admin.allowed(AdminRoutes.listEvents).audit.events(query(), limit: Limits.exportedEvents + 1)
        guard found.next == nil else {
            throw Failure.invalid(
                "An export has at most \(Limits.exportedEvents) events.",
                hint: "Narrow it, or use: curfew-admin audit --csv")
        }
        var response = Response(
            Bytes((AuditEvent.csvHeader + found.items.map(\.csv).joined()).utf8), type: "text/csv; charset=utf-8")
        response.headers = [#"Content-Disposition: attachment; filename="curfew-audit.csv""#]
        return response
    }

    func table(of events: [AuditEvent], withDevice: Bool) -> HTML {
        let rows: [[HTML]] = events.map { event in
            let about: [HTML] = ["\(event.user)", event.device.map { .link($0, to: "device", ["id": $0]) } ?? ""]
            let time: HTML =
                #"<time title="Event \#(event.seq), received \#(event.received.utc)">\#(event.time.utc)</time>"#
            return [time, "\(event.actor)", event.type == "gap" ? #"<b class="bad">gap</b>"# : "\(event.type)"]
                + (withDevice ? about : [])
                + ["\([event.object, event.detail].compactMap { $0 }.joined(separator: ": "))"]
        }
        return .table(
            ["Time", "Who", "What"] + (withDevice ? ["User", "Device"] : []) + ["Details"], rows, empty: "No events.")
    }

    private func query() throws -> AuditQuery {
        var query = AuditQuery()
        (query.user, query.device, query.object, query.type) = (
            self["user"], self["device"], self["object"], self["type"]?.trimmed
        )
        query.since = try self["since"].map { try Timestamp(typed: $0, now: admin.now) }
        query.until = try self["until"].map { try Timestamp(typed: $0, now: admin.now, isEnd: true) }
        return query
    }
}
