import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewStore
import CurfewSystem

extension Administration {
    func listCollections(_: Listing) throws -> Page<CollectionView> {
        Page(items: try tables.allCollections().map(view(of:)), next: nil)
    }

    func share(_ request: ShareRequest) throws -> CollectionView {
        let name = try Names.collection(request.collection)
        let collection = try request.shared ? findOrMakeCollection(name) : collection(named: name)
        var (isChanged, warnings) = (false, [String]())
        let users = try request.users.map(request.shared ? unrevokedUser : user)
        for user in users where try tables.set(shared: request.shared, collection, with: user) { isChanged = true }
        for group in request.groups {
            try Names.check(group, of: "group")
            if try tables.set(shared: request.shared, collection, withGroup: group) { isChanged = true }
            if try !tables.hasMembers(group: group) { warnings.append("Nobody is in the group \(group.quoted).") }
        }
        for user in users where !request.shared {
            if try tables.collections(sharedWith: user).contains(where: { $0.id == collection.id }) {
                warnings.append("\(user.name.quoted) still receives \(name.quoted) through a group.")
            }
        }
        var view = try view(of: collection)
        if request.shared, view.records == 0 { warnings.append("\(name.quoted) has no records yet.") }
        (view.changed, view.warnings) = (isChanged, warnings)
        return view
    }

    func collection(named name: String) throws -> StoredCollection {
        if let found = try tables.collection(tag: master.tag(.collectionTag, of: name)) { return found }
        let names = try tables.allCollections().map(self.name)
        let hint = Spelling.hint(for: name, among: names, otherwise: "List them with: curfew-admin ls")
        throw Failure(.notFound, "There is no collection \(name.quoted).", hint: hint)
    }

    func findOrMakeCollection(_ name: String) throws -> StoredCollection {
        let tag = try master.tag(.collectionTag, of: name)
        if let found = try tables.collection(tag: tag) { return found }
        guard name != "me" else {
            throw Failure.invalid(
                "The collection name \"me\" is reserved for each user's own.", hint: "Choose another.")
        }
        guard try tables.allCollections().count < Limits.collections else {
            throw Failure.invalid(
                "There can be at most \(Limits.collections) collections.", hint: "Use one that exists.")
        }
        let id = Random.token()
        let sealedName = try master.seal(SecretBytes(copying: name.utf8), as: .collectionName, of: id)
        let collection = StoredCollection(id: id, sealedName: sealedName)
        try tables.add(collection, tag: tag)
        return collection
    }

    private func name(of collection: StoredCollection) throws -> String {
        String(
            decoding: try master.open(collection.sealedName, as: .collectionName, of: collection.id).revealed(),
            as: UTF8.self)
    }

    private func view(of collection: StoredCollection) throws -> CollectionView {
        let (users, groups) = try tables.shares(of: collection)
        return CollectionView(
            name: try name(of: collection), records: try tables.recordCount(in: collection), users: users,
            groups: groups)
    }
}
