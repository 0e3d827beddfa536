import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewEnvelope
import CurfewHTTP
import CurfewProtocol
import CurfewSystem

/// Sends devices their records.
struct SyncService: DeviceFacing {
    let server: Server

    /// One page of changes.
    @Sendable func sync(_ call: Call) async throws -> Response {
        let (id, verified) = try sender(of: call, SyncRequest.self)
        let request = verified.payload
        var (manifest, bodies, holdings) = try store.read { tables in
            let enrolment = try receiver(id, permit: request.permit, tables, call)
            if request.era == nil { try requireNoOnlyCopy(on: enrolment, at: request.cursors, tables) }
            let access = try RecordStore(master: master, tables: tables).access(of: enrolment.user)
            let namesOnly = try authority(tables, call).isRestricted(enrolment)
            let held = try tables.holdings.all(of: id)
            var (manifest, bodies) = try page(for: request, of: enrolment, access, held, namesOnly: namesOnly, tables)
            // The page goes too, for a device of another maker that ignores `era` and gives nothing back.
            if let asked = request.era, case let era = try tables.history.position().era, era > asked {
                manifest.era = era
            }
            if !manifest.more { try complete(&manifest, for: enrolment, access, tables) }
            let holdings = held.after(request, answeredWith: manifest, from: access)
            return (manifest, bodies, holdings == held ? nil : holdings)
        }
        // What a device may hold is on record before it is sent.
        if let holdings { try await store.write { try $0.holdings.save(holdings, of: id) } }
        guard request.packed == true else {
            return Response(json: try JSON.encode(identity.reply(manifest, known: call.keySet, objects: bodies)))
        }
        bodies.insert(manifest.packEntries(), at: 0)
        let reply = try identity.reply(manifest, known: call.keySet, objects: bodies)
        return Response(try reply.packed(), type: Packing.contentType)
    }

    /// A sync would delete own records that the server has lost, from a device that cannot give them back.
    private func requireNoOnlyCopy(on enrolment: Enrolment, at cursors: [String: Int64], _ tables: Tables) throws {
        let era = try tables.history.position().era
        guard era > 0 else { return }
        let hasOnlyCopy: Bool
        if let own = try RecordStore(master: master, tables: tables, owner: enrolment.user).collection(
            named: Names.own),
            let cursor = cursors[own.id]
        {
            let sent = try tables.holdings.all(of: enrolment.id).first { $0.collection == own.id }?.revision ?? 0
            hasOnlyCopy = try cursor > max(sent, tables.history.keptRevision(of: own, since: era - 1))
        } else {
            hasOnlyCopy = try cursors.keys.contains { id in
                try tables.records.collection(id: Manifest.collection(behind: id)) == nil
            }
        }
        guard hasOnlyCopy else { return }
        throw Failure(
            .forbidden, "This device has records that the server has lost, and a sync would delete them.",
            hint: "Have Curfew upgraded on this device. It then gives them back.")
    }

    /// A device looks at these only on the last page.
    private func complete(_ page: inout Manifest, for enrolment: Enrolment, _ access: [Access], _ tables: Tables) throws
    {
        for (index, part) in access.enumerated() { page.collections[index].digest = Blob(try part.digest()) }
        let rights = try RecordStore(master: master, tables: tables).rights(of: enrolment.user, with: access)
        if !rights.collections.isEmpty {
            page.rights = try master.vaultKey(of: enrolment.id, tables).seal(rights, as: Rights.purpose)
        }
        let backlog = try tables.edits.backlog(of: enrolment.user)
        if backlog.count > 0, !page.stamp.hasSuffix(Manifest.namesOnly) {
            page.waiting = "\(backlog.count) \(backlog.last)"
        }
    }

    private func page(
        for request: SyncRequest, of enrolment: Enrolment, _ access: [Access], _ held: [StoredHolding], namesOnly: Bool,
        _ tables: Tables
    ) throws -> (Manifest, [Blob]) {
        let suffix = namesOnly ? Manifest.namesOnly : ""
        var manifest = Manifest(
            enrolment: enrolment.id, nonce: request.nonce, time: server.clock(),
            stamp: try tables.policies.current().stamp(for: enrolment.user) + suffix,
            collections: try access.map {
                .init(id: $0.id + suffix, digest: Blob(CollectionDigest.empty), revision: try $0.revision())
            },
            entries: [], more: false)
        let limit = (request.limit ?? .max).clamped(to: Limits.smallestPage...Limits.page)
        let mostEntries = request.packed == true ? Limits.objectsInPackedPage : Limits.objectsInPage
        var changes: [PageSealer.Change] = []
        var size = 0
        let holdings = Dictionary(held.map { ($0.collection, $0) }) { $1 }
        for (part, collection) in zip(access, manifest.collections) where !manifest.more {
            let cursor = request.cursors[collection.id] ?? 0
            guard cursor < collection.revision else { continue }
            let known = request.removalsKnown(of: collection.id, in: part, held: holdings[collection.id])
            try part.changes(since: cursor, skippingRemovalsThrough: known, withBodies: !namesOnly) { object in
                manifest.more = changes.count == mostEntries || size >= limit
                guard !manifest.more else { return false }
                size += Manifest.entrySize + (object.content.map { max($0.body.count, $0.sealedName.count) } ?? 0)
                changes.append(PageSealer.Change(collection: collection.id, object: object))
                return true
            }
        }
        let sealer = PageSealer(
            master: master, vaultKey: try master.vaultKey(of: enrolment.id, tables), namesOnly: namesOnly)
        do {
            var bodies: [Blob] = []
            var room = limit
            // Only sealing shows which records are logins, which take more room.
            for sealed in try sealer.seal(changes) where room > 0 {
                room -= sealed.size
                manifest.entries.append(sealed.entry)
                if let body = sealed.body { bodies.append(body) }
            }
            if manifest.entries.count < changes.count { manifest.more = true }
            return (manifest, bodies)
        } catch let damage as PageSealer.Damage {
            throw RecordStore(master: master, tables: tables).damage(to: damage.object)
        }
    }
}
