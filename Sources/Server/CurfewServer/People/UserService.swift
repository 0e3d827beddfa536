import CurfewAuthority
import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewTransport

/// Users, their invites and their status.
struct UserService<Need: Viewing>: AdminService {
    let admin: Authorized<Need>

    private static var inviteSeconds: Int64 { 7 * 86_400 }

    /// Adding the same user again changes nothing, and shows the invite again while it is unused. One that has
    /// expired before the user's first device is replaced, and one that is still to be mailed is mailed.
    func add(_ request: UserRequest) throws -> UserView where Need: Managing {
        let name = request.name.trimmed
        try Names.check(name, of: "user")
        if let user = try tables.users.find(named: name), user.status != .revoked {
            guard user.kind == request.kind ?? .password else {
                throw Failure.invalid(
                    "\(user.name.quoted) exists with another kind of account, which never changes.",
                    hint: "Revoke the user, and add them again.")
            }
            guard try !differs(user, from: request), try !hasOtherAddress(user, than: request) else {
                throw Failure.invalid(
                    "\(user.name.quoted) exists, with another policy, other groups or another address.",
                    hint: "Change those with: curfew-admin user set \(user.name.shellWord)")
            }
            let unused = try tables.signIns.unusedInvite(of: user, at: now)
            if unused == nil, try tables.enrolments.all(of: user).isEmpty { return try invite(request) }
            guard let unused, let address = try destination(of: request, for: user) else {
                return try view(of: user, invite: unused, changed: false)
            }
            let isNew = try !tables.addresses.wasMailed(unused, to: address)
            if isNew { try give(unused, to: user, at: address, isReset: false) }
            return try view(of: user, invite: unused, mailedTo: address, changed: isNew)
        }
        guard request.kind != .sso || server.provider != nil else {
            throw Failure.invalid(SSOService.noProvider.message, hint: "Add sso to server.yaml first.")
        }
        try Names.checkVisible(name, of: "user")
        try tables.users.addUser(named: name, kind: request.kind ?? .password)
        try record("user_add", user: user(named: name), detail: (request.kind ?? .password).rawValue)
        _ = try set(request)
        return try invite(request)
    }

    func set(_ request: UserRequest) throws -> UserView where Need: Managing {
        let user = try unrevokedUser(named: request.name)
        let isMoved = try hasOtherAddress(user, than: request)
        let warnings = try request.email.map { text in
            try AddressService(admin: admin).set(
                AddressService<Need>.checked(text, for: user.kind), of: user, from: .administrator)
        }
        var view =
            try differs(user, from: request)
            ? view(of: setAccess(of: user, to: request), changed: true) : view(of: user, changed: isMoved)
        if warnings?.isEmpty == false { view.warnings = warnings }
        return view
    }

    private func setAccess(of old: User, to request: UserRequest) throws -> User where Need: Managing {
        var user = old
        if let policy = request.policy {
            _ = try tables.policies.current().named(policy)
            try tables.groupPolicies.settle(user.id, own: policy)
        }
        if let groups = request.groups {
            guard groups.count <= Limits.groupsOfUser else {
                throw Failure.invalid("A user can be in at most \(Limits.groupsOfUser) groups.", hint: "Give fewer.")
            }
            for group in groups { try check(group: group) }
            try tables.users.save(groups: groups, of: user)
        }
        user = try self.user(named: user.name)
        let groups = try tables.users.groups(of: user).joined(separator: ", ")
        try record(
            "user_set", user: user,
            detail: "policy \(user.policy); " + (groups.isEmpty ? "no groups" : "groups \(groups)"))
        return user
    }

    func cancelInvites(_ request: UserRequest) throws -> UserView where Need: Supporting {
        let user = try user(named: request.name)
        let isChanged = try tables.signIns.unusedInvite(of: user, at: now) != nil
        try tables.signIns.removeInvites(of: user)
        if isChanged { try record("invites_cancel", user: user) }
        return try view(of: user, changed: isChanged)
    }

    func invite(_ request: UserRequest) throws -> UserView where Need: Supporting {
        try invite(request, isReset: false)
    }

    private func invite(_ request: UserRequest, isReset: Bool) throws -> UserView where Need: Supporting {
        let user = try unrevokedUser(named: request.name)
        try requireRightToInvite(user)
        let address = try destination(of: request, for: user)
        let expires = try end(after: request.inviteSeconds ?? Self.inviteSeconds)
        let replaced = try request.replace.map { try devices.revokeForReplacement($0, of: user, reach: request.reach) }
        let invite = StoredInvite(id: Random.token(), user: user.id, expires: expires, replaces: replaced?.id)
        try tables.signIns.add(invite, hash: Hashing.sha256(code(of: invite)), at: now)
        try give(invite, to: user, at: address, isReset: isReset)
        var view = try view(of: user, invite: invite, mailedTo: address, changed: true)
        view.warnings =
            (user.status == .suspended ? ["The invite works only once the user is resumed."] : [])
            + (replaced.map { ["Device \($0.id) is revoked."] + ($0.warnings ?? []) } ?? [])
        view.others = replaced?.others
        return view
    }

    /// Every device of the user needs a sign-in afterwards, and only the new invite can set what was reset.
    func reset(_ request: UserRequest) throws -> UserView where Need: Supporting {
        var user = try unrevokedUser(named: request.name)
        guard request.resetPassword == true || request.resetTotp == true else {
            throw Failure(.usage, "Say what to reset.", hint: "Add --password, --totp or both.")
        }
        var credentials = try tables.users.credentials(of: user)
        if request.resetPassword == true { credentials.passwordHash = nil }
        if request.resetTotp == true { credentials.sealedTotpSecret = nil }
        // With neither credential left, whoever has the invite is the user.
        if credentials.passwordHash == nil, credentials.sealedTotpSecret == nil, !principal.role.has(.manage) {
            throw Failure(
                .forbidden,
                "\(user.name.quoted) would have nothing left to prove, so the invite alone would open their data.",
                hint: "The role \(principal.role.rawValue) may not do that. Ask someone with the role admin.")
        }
        user.passwordEpoch += 1
        try tables.users.save(credentials, of: user)
        try tables.users.save(user)
        try tables.signIns.removeInvites(of: user)
        if user.kind == .sso { try tables.users.save(subject: nil, of: user) }
        try record(
            "user_reset", user: user,
            detail: [request.resetPassword == true ? "password" : nil, request.resetTotp == true ? "totp" : nil]
                .compactMap { $0 }.joined(separator: ", "))
        return try invite(request, isReset: true)
    }

    func setStatus(_ change: StatusChange) throws -> UserView where Need: Supporting {
        var user = try user(named: change.subject)
        let isChanged = try change.isChange(from: user.status, hint: "Add the user again with: curfew-admin user add")
        if isChanged {
            user.status = change.status
            try record("user_\(change.status.verb)", user: user, detail: change.reason)
            try tables.users.save(user)
            for var enrolment in try tables.enrolments.all(of: user) where enrolment.ownStatus == .active {
                enrolment.reason = change.status == .active ? nil : change.reason
                try tables.enrolments.save(enrolment)
            }
        }
        try tables.scim.noteStatusWasSet(of: user)
        if user.status == .revoked {
            try tables.signIns.removeInvites(of: user)
            try tables.users.save(Credentials(), of: user)
            try tables.users.save(groups: [], of: user)
        }
        var view = try show(UserRequest(name: user.name))
        view.changed = isChanged
        return view
    }

    func show(_ request: UserRequest) throws -> UserView {
        let user = try user(named: request.name)
        var view = try view(of: user)
        view.openInvites = try tables.signIns.unusedInviteEnds(of: user, at: now).map(Timestamp.init)
        view.devices = try tables.enrolments.all(of: user).map(devices.view(of:))
        return view
    }

    func list(_ listing: Listing) throws -> Page<UserView> {
        let found = try tables.lists.users(listing)
        return Page(items: try found.items.map { try view(of: $0) }, next: found.next)
    }

    /// A group that has members keeps its name, whatever is hidden in it.
    func check(group: String) throws {
        try Names.check(group, of: "group")
        if group.visible != group, try !tables.users.hasMembers(group: group) {
            try Names.checkVisible(group, of: "group")
        }
    }

    func user(named name: String) throws -> User {
        if let user = try tables.users.find(named: name) { return user }
        let names = try tables.fleet.users(limit: Limits.rowsInPage).map(\.name)
        let hint = Spelling.hint(for: name, among: names, otherwise: "List them with: curfew-admin user list")
        throw Failure(.notFound, "There is no user \(name.quoted).", hint: hint)
    }

    func unrevokedUser(named name: String) throws -> User {
        let user = try user(named: name)
        guard user.status != .revoked else {
            throw Failure.invalid("\(user.name.quoted) is revoked.", hint: "Add them again with: curfew-admin user add")
        }
        return user
    }

    /// Whoever has the invite of a user with nothing to prove is that user, and reads their records.
    private func requireRightToInvite(_ user: User) throws {
        guard user.kind != .sso, !principal.role.has(.manage) else { return }
        let credentials = try tables.users.credentials(of: user)
        guard credentials.passwordHash == nil, credentials.sealedTotpSecret == nil else { return }
        throw Failure(
            .forbidden, "\(user.name.quoted) has no password or authenticator, so an invite alone opens their data.",
            hint: "The role \(principal.role.rawValue) may not make it. Ask someone with the role admin.")
    }

    /// Nil if the caller gets the invite. An address in the request counts for nothing here.
    private func destination(of request: UserRequest, for user: User) throws -> MailAddress? {
        guard server.configuration.mail != nil, let address = try tables.addresses.address(of: user) else { return nil }
        guard request.noMail == true else { return address }
        guard principal.role.has(.manage) else {
            throw Failure(
                .forbidden,
                "The invites of \(user.name.quoted) are mailed, and the role \(principal.role.rawValue) may not see one.",
                hint: "Leave out --print, or ask someone with the role admin.")
        }
        return nil
    }

    /// Records it, and with an address queues it.
    private func give(_ invite: StoredInvite, to user: User, at address: MailAddress?, isReset: Bool) throws {
        try record(
            "user_invite", user: user, device: invite.replaces,
            detail: "until \(Timestamp(invite.expires).rfc3339)" + (address.map { "; mailed to \($0.text)" } ?? ""))
        guard let address else { return }
        let text = MailText.invite(
            identity.invite(code: try code(of: invite)), for: user, until: invite.expires, isReset: isReset)
        try mailQueue.add(text, to: address, holding: invite)
        try tables.addresses.noteMailing(of: invite, to: address)
    }

    private func hasOtherAddress(_ user: User, than request: UserRequest) throws -> Bool where Need: Managing {
        guard let text = request.email else { return false }
        return try AddressService<Need>.checked(text, for: user.kind)
            != tables.addresses.address(of: user, from: .administrator)
    }

    private func differs(_ user: User, from request: UserRequest) throws -> Bool {
        let groups = Set(try tables.users.groups(of: user).map(\.folded))
        let own = try tables.groupPolicies.source(of: user.id) == nil ? user.policy : PolicyBook.defaultName
        return request.policy ?? own != own
            || request.groups.map { Set($0.map(\.folded)) } ?? groups != groups
    }

    private func code(of invite: StoredInvite) throws -> Bytes {
        Bytes(try master.tag(.inviteCode, of: invite.id).prefix(16))
    }

    private func view(of user: User, invite: StoredInvite? = nil, mailedTo: MailAddress? = nil, changed: Bool? = nil)
        throws -> UserView
    {
        var view = UserView(
            name: user.name, status: user.status, policy: user.policy, groups: try tables.users.groups(of: user))
        let credentials = try tables.users.credentials(of: user)
        view.policyGroup = try tables.groupPolicies.source(of: user.id)
        view.kind = user.kind
        view.confirmed = user.isConfirmed
        view.hasPassword = credentials.passwordHash != nil
        view.hasTotp = credentials.sealedTotpSecret != nil
        view.email = try tables.addresses.address(of: user)?.text
        view.mailedTo = mailedTo?.text
        if let invite, mailedTo == nil { view.invite = identity.invite(code: try code(of: invite)).text }
        view.inviteExpires = invite.map { Timestamp($0.expires) }
        view.changed = changed
        return view
    }
}
