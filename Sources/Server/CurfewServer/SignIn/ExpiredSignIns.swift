import CurfewAuthority
import CurfewCore

/// Ends the sign-ins that were never finished. A first one leaves no device, though it may have been sent records, so the
/// audit log is told.
struct ExpiredSignIns {
    let server: Server

    func sweep() async throws {
        while !Task.isCancelled, try !server.store.read({ try $0.signIns.someExpired().isEmpty }) {
            try await server.store.write { tables in
                for id in try tables.signIns.someExpired() { try end(on: id, tables) }
            }
        }
    }

    private func end(on id: String, _ tables: Tables) throws {
        if let enrolment = try tables.enrolments.find(id, unfinished: true), enrolment.signedIn == nil {
            let collections = counted(try tables.holdings.all(of: id).count, "collection")
            try server.audit(tables).record(
                "signin_failed", of: enrolment,
                detail: "never finished on \(enrolment.facts.hostname), which may have records of \(collections)")
        }
        try tables.signIns.forgetSignIn(on: id)
    }
}
