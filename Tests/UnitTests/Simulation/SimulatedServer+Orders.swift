import CurfewAuthority
import CurfewProtocol

/// What an administrator or an operator does. Each order goes to the row and to the oracle.
extension SimulatedServer {
    func journal() { backup?.journalled = enrolment }

    func set(_ status: AccessStatus, ofUser: Bool) {
        guard oracle.status != .revoked else { return }
        if ofUser {
            (enrolment.user.status, oracle.userStatus) = (status, status)
        } else {
            (enrolment.ownStatus, oracle.deviceStatus) = (status, status)
            journal()
        }
    }

    func changePassword() {
        oracle.password += 1
        enrolment.user.passwordEpoch = oracle.password
    }

    func changePolicy() {
        book = stage.index(below: post.scenery.books.count)
        backup?.books.append(book)
    }

    func setException(ending: Int64?) {
        (enrolment.exception, enrolment.exceptionEnds) = (ending == nil ? nil : Scenery.exception, ending)
        oracle.exceptionEnds = ending
        journal()
    }

    func backUp() { backup = Backup(enrolment: enrolment, oracle: oracle, book: book, books: [book]) }

    /// Follows `Tables.recover`. The key sets stay, as the manual has the operator rotate until they are back.
    func restore(withJournal: Bool) throws {
        guard let backup else { return }
        if withJournal {
            let user = enrolment.user
            enrolment = backup.journalled ?? backup.enrolment
            enrolment.user = user
        } else {
            (enrolment, book) = (backup.enrolment, backup.book)
            enrolment.passwordEpoch = Enrolment.restoredEpoch
            oracle.forget(allSince: backup.oracle)
        }
        for index in withJournal ? backup.books : [book] {
            for name in [enrolment.user.policy, enrolment.exception].compactMap({ $0 }) {
                let limit = try post.scenery.books[index].named(name).terms.maxOfflineSeconds
                enrolment.activity.endsBy = max(enrolment.activity.endsBy, limit.map { stage.seconds + 1 + $0 } ?? .max)
            }
        }
        (oracle.counter, oracle.isRestored, openSignIn) = (enrolment.activity.counter, true, nil)
        if !withJournal { backUp() }
        try checkRow()
    }
}
