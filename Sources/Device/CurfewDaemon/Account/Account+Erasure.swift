import CurfewCore
import CurfewCrypto
import CurfewProtocol
import CurfewSystem

extension Account {
    /// Returns false if there was nothing to sign out of.
    func signOut() throws -> Bool {
        if let enrolment = try enrolmentIfUsable() {
            try enrolment.keeper.apply(.end(.signedOut))
        } else if case .foreign = occupant {
            vacate(because: .signedOut, parcel: nil)
            eraseNow()
        } else {
            return false
        }
        // Someone who signs out may switch off next, so the receipt gets a moment to leave.
        _ = try? errands.wait(for: errands.request(), until: .after(seconds: Enrolment.graceSeconds))
        return true
    }

    /// Signs the receipt while the key exists, and erases. The receipt leaves only after that.
    func retire(_ enrolment: Enrolment, because ending: Ending) {
        log("Device \(enrolment.id) is being erased: \(ending.rawValue).")
        let parcel = enrolment.parcel(ending)
        if state.withLock({ $0.ledger.value.active }) == enrolment.place.label {
            vacate(because: ending, parcel: parcel)
        }
        enrolment.shutDown()
        eraseNow()
    }

    /// What fails here is left to the errands, which retry it.
    func eraseNow() {
        try? finishErasures()
        watchers.ring()
        requestErrands()
    }

    /// A user who has nothing here costs no thread.
    func requestErrands() {
        state.withLock { state in
            var isIdle =
                state.ledger.value.erasures.isEmpty && state.ledger.value.unsent.isEmpty && !state.isCopyUnreported
            if case .unread = state.occupant { isIdle = false }
            if !isIdle, !state.hasChores {
                state.hasChores =
                    (try? errands.start("An erasure or its receipt will be retried") { try self.runErrands() }) != nil
            }
        }
        errands.request()
    }

    private func vacate(because ending: Ending, parcel: Ledger.Parcel?) {
        state.withLock { state in
            state.occupant = .nobody
            state.ledger.insist { ledger in
                if let label = ledger.active { ledger.schedule(label, parcel: parcel) }
                ledger.lastEnding = ending
            }
        }
    }

    private func runErrands() throws -> Int64? {
        loadIfNeeded()
        _ = try enrolmentIfUsable()
        defer { watchers.ring() }
        // One errand that keeps failing must not hold up the others.
        let unsent = { self.state.withLock { $0.ledger.value.unsent } }
        let outcomes =
            [Result(catching: finishErasures), Result(catching: reportCopy)]
            + unsent().map { parcel in Result { try deliver(parcel) } }
        for outcome in outcomes { try outcome.get() }
        return nil
    }

    /// The key goes first: without it, whatever is left of the files is noise.
    private func finishErasures() throws {
        try erasing.withLock { _ in
            let outcomes = state.withLock { $0.ledger.value.erasures }.map { erasure in
                Result {
                    let destroyed = Result { try machine.keys.destroy(erasure.label) }
                    try place(erasure.label).remove()
                    try destroyed.get()
                    state.withLock {
                        $0.ledger.insist { ledger in
                            ledger.erasures.removeAll { $0.label == erasure.label }
                            if let parcel = erasure.parcel {
                                ledger.unsent = (ledger.unsent + [parcel]).suffix(Limits.unsentReceipts)
                            }
                        }
                    }
                }
            }
            for outcome in outcomes { try outcome.get() }
        }
    }

    private func deliver(_ parcel: Ledger.Parcel) throws {
        let verdict = try ServerLink(parcel.trust, on: machine).exchange(DeviceRoutes.receipt, signed: parcel.receipt)
            .reply
        guard verdict.payload.enrolment == parcel.enrolment, verdict.payload.nonce == parcel.nonce else {
            throw Failure.staleReply
        }
        state.withLock { $0.ledger.insist { $0.unsent.removeAll { $0 == parcel } } }
    }

    private func reportCopy() throws {
        guard state.withLock({ $0.isCopyUnreported }), case .foreign(let file?, _) = occupant else { return }
        let report = try JSON.encode(CopyReport(enrolment: file.id, witness: file.witness))
        _ = try ServerLink(file.trust, on: machine).post(
            DeviceRoutes.copyReport.path, report, expecting: Empty.self, .main)
        state.withLock { $0.isCopyUnreported = false }
    }
}

extension Enrolment {
    /// Nil if the key cannot sign. That must not hold up an erasure.
    func parcel(_ ending: Ending) -> Ledger.Parcel? {
        let (nonce, held) = (Random.token(), keeper.gate.state.held)
        let receipt = Receipt(nonce: nonce, reason: ending, leaseId: held?.lease.id, leaseCounter: held?.counter)
        return (try? sign(receipt)).map {
            Ledger.Parcel(enrolment: id, nonce: nonce, receipt: $0, trust: link.trust)
        }
    }

    /// Stops everything that could write to its files.
    func shutDown() {
        stop()
        cache.close()
    }
}
