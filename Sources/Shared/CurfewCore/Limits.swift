/// Every size limit. Sizes are bytes unless the name says otherwise.
package enum Limits {
    // What people type.
    package static let name = 512
    package static let secret = 1024
    package static let minimumPasswordCharacters = 12
    package static let minimumPINDigits = 6
    package static let invite = 2048
    package static let url = 255
    package static let otherURLs = 7
    package static let webhooks = 16
    package static let webhookURL = 2048
    package static let mailAddress = 254
    package static let durationSeconds: Int64 = 3650 * 86_400
    package static let extensionDays: Int64 = 30
    package static let configurationFile = 256 << 10
    package static let configurationDepth = 8

    // What the server keeps.
    package static let record = 1 << 20
    package static let fieldsInRecord = 256
    /// The URL, user name and password of a record that autofill offers.
    package static let login = 8 << 10
    package static let loginsOfSite = 100
    package static let policies = 256
    package static let networksInPolicy = 64
    package static let groupsOfUser = 64
    package static let namedKeys = 64
    package static let document = 64 << 30
    package static let ownRecords = 10_000
    package static let ownBytes = 1 << 30
    /// What one enrolment can have unsent.
    package static let unsentEdits = 20_000
    package static let unsentBytes = 2 << 30
    package static let editsInDelivery = 250
    package static let editsInFile = 1000

    // Feeds.
    package static let importFile = 256 << 20
    /// A file that comes through the console.
    package static let formFile = 32 << 20
    package static let importRows = 1_000_000
    package static let importedUsers = 20_000
    package static let columns = 1024
    /// How much of a document travels and is stored at a time.
    package static let piece = 1 << 20
    package static let filesInDownload = 100
    /// The pieces that an administrator sends in one request, and their bytes.
    package static let piecesInParcel = 100
    package static let parcel = 3 * piece
    /// How far beyond the first missing piece of an upload another may be.
    package static let piecesAhead = 16

    // SCIM.
    package static let scimRequest = 2 << 20
    /// A filter, or the path of an operation.
    package static let scimFilter = 2048
    package static let scimEmails = 16
    package static let scimOperations = 1000
    package static let scimPage = 200
    /// A page of groups ends with the one that brings it to this many.
    package static let scimMembersInPage = 20_000

    // The audit log and risk.
    package static let queuedEvents = 8192
    /// So few that a check-in fits a link which carries 16 kB on a connection.
    package static let eventsInCheckIn = 32
    /// Of those that a check-in brings.
    package static let eventsTakenAtOnce = 400
    package static let eventsInBatch = 2048
    package static let eventsInFile = 400
    package static let exportedEvents = 100_000
    package static let signals = 12
    package static let carriedFile = 2 << 20

    // HTTP.
    /// A nonce, or the id of a key or a lease, which a reply may repeat.
    package static let token = 128
    package static let requestHead = 16 << 10
    package static let requestHeaders = 100
    package static let deviceRequest = 16 << 10
    package static let syncRequest = 256 << 10
    package static let form = 128 << 10
    package static let eventsRequest = 2 << 20
    package static let adminRequest = 4 << 20
    package static let userImport = 32 << 20
    package static let reply = 16 << 20
    /// A server with one core takes as many as one with two.
    package static let connectionsOfCore = 32_768
    /// Requests of devices that are being worked on, for each core. More are turned away.
    package static let requestsInHand = 512
    package static let collections = 4096
    package static let objectsInPage = 500
    package static let objectsInPackedPage = 5000
    package static let page = 4 << 20
    package static let smallestPage = 2 << 10
    package static let removalsInPage = 2000
    package static let rowsInPage = 1000
    package static let headSeconds: Int64 = 10
    package static let bodySeconds: Int64 = 30
    /// Each time that so much more of a body has come, those seconds start again.
    package static let bodyPace = 64 << 10
    package static let writeSeconds: Int64 = 60
    package static let idleSeconds: Int64 = 75
    package static let lingerSeconds: Int64 = 2

    // The device.
    package static let frameToDaemon = 16 << 10
    package static let frameFromDaemon = 8 << 20

    package static let clientsOfUser = 64
    /// From git or the browser.
    package static let helperRequest = 64 << 10
    package static let loansOfUser = 32
    /// How many records a list for a screen has at most.
    package static let browsed = 5000
    package static let draft = 4 << 20
    package static let searchWords = 16
    package static let clipboard = 32 << 10
    package static let clipboardSeconds: Int64 = 60
    /// What downloads leave free on the disk.
    package static let roomBesideDocuments = 2 << 20
    package static let gateSlot = 16 << 10
    /// The ids that the gate's state has room for, of what a full disk has kept from being deleted.
    package static let hiddenIds = 128
    package static let ledgerSlot = 32 << 10
    package static let enrolmentFile = 256 << 10
    /// A TPM's intermediate certificates, together.
    package static let certificateChain = 12 << 10
    package static let keyFile = 16 << 20
    package static let unsentReceipts = 8
    package static let frameSeconds: Int64 = 5
    package static let graceSeconds: Int64 = 300
    package static let promptSeconds: Int64 = 300
}
