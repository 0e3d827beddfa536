openapi: 3.1.0
info:
  title: Curfew
  version: 0.2.0
  description: >-
    The routes of a Curfew server, but for /console and /scim/v2. protocol.md explains the signed messages.
    x-roles lists the roles that may use an administrator's route. A listing's next is the after of its next page.
    An administrator's reply has a Curfew-Warning header for each fault of the server, and a Curfew-Position, which the
    next request should send back. protocol.md also explains Curfew-Transfer, with which a request can go in pieces.
paths:
  /healthz:
    get:
      summary: Whether the database answers, and takes writes
      parameters: [{name: writes, in: query, description: '`ignore` is for a load balancer', schema: {type: string}}]
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Health'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /metrics:
    get:
      summary: Prometheus metrics. It needs no token from loopback unless there is a proxy.
      security: [{token: []}, {}]
      responses:
        '200': {description: Done, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/keys:
    get:
      summary: The lease keys as a JWK set, and the chain of key sets
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Keys'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/jwks:
    get:
      summary: The key of assertions, as a JWK set
      responses:
        '200': {description: Done, content: {application/json: {schema: {type: object, required: [keys], properties: {keys: {type: array, items: {type: object}}}}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/revocations:
    get:
      summary: A signed page of revoked and suspended devices
      parameters: [{name: after, in: query, schema: {type: string}}]
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/hello:
    post:
      summary: Key sets and signed time
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Hello'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/signin/start:
    post:
      summary: Start a sign-in
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/signin/prove:
    post:
      summary: Give a password and a code
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/signin/sso:
    post:
      summary: Start or poll the provider's device grant
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/signin/finish:
    post:
      summary: Get the first lease
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/checkin:
    post:
      summary: Get a verdict
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/wait:
    post:
      summary: Wait up to 40 s for news, or get a ticket for a stream
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Hint'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/stream:
    post:
      summary: Wait up to an hour for news, with a line feed for each heartbeat before the hint
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/StreamRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Hint'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/sync:
    post:
      summary: Get a page of changes
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}, application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/removals:
    post:
      summary: Get only what has been removed or unshared
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/download:
    post:
      summary: Get pieces of documents
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/edits:
    post:
      summary: Deliver edits, with the header that protocol.md describes
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/EditDelivery'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/edits/waiting:
    post:
      summary: Get the user's edits that are in conflict or held
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/history:
    post:
      summary: Get the history of the user's own collection
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/write:
    post:
      summary: Change the user's own collection, from a device of 0.1.0
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/key:
    post:
      summary: Get a named key
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/assertion:
    post:
      summary: Get an assertion for an app's backend
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/return/keys:
    post:
      summary: Give named keys back to a server that has lost history
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/return/records:
    post:
      summary: Give the user's own records back
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/password:
    post:
      summary: Change the password
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/events:
    post:
      summary: Deliver the last events of an erased enrolment
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/receipt:
    post:
      summary: Confirm an erasure
      requestBody: {$ref: '#/components/requestBodies/Signed'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/SignedReply'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/copy-report:
    post:
      summary: Report files found without their device key
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/CopyReport'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/policy/show:
    post:
      summary: Show policies
      x-roles: [admin, helpdesk, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/PolicyName'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/PolicyList'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/policy/change:
    post:
      summary: Set or replace policies, or preview that
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/PolicyChange'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/PolicyList'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/policy/remove:
    post:
      summary: Remove a policy
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/PolicyName'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Change'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/add:
    post:
      summary: Add a user, with an invite
      description: The role enrol may add only the kind app, with no policy and no groups.
      x-roles: [admin, enrol]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/UserRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/import:
    post:
      summary: Add and update users, all or none
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/UserImport'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/UserImportReport'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/set:
    post:
      summary: Set the policy, the groups or the address
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/UserRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/invite:
    post:
      summary: Invite another device
      description: Only an admin may invite a machine account, or a password user who has no credential. The role enrol may invite only the kind app.
      x-roles: [admin, helpdesk, enrol]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/UserRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/cancel-invites:
    post:
      summary: Cancel unused invites
      x-roles: [admin, helpdesk]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/UserRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/reset:
    post:
      summary: Forget a credential, with an invite
      x-roles: [admin, helpdesk]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/UserRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/confirm:
    post:
      summary: Let users back in after the server has lost history
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Confirmation'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/ConfirmationReport'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/show:
    post:
      summary: Show a user and their devices
      x-roles: [admin, helpdesk, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/UserRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/list:
    post:
      summary: List users
      x-roles: [admin, helpdesk, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Listing'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/UserPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/status:
    post:
      summary: Suspend, resume or revoke a user
      x-roles: [admin, helpdesk]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/StatusChange'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/today:
    post:
      summary: List what needs someone today
      x-roles: [admin, helpdesk, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Listing'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/ConcernPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/group/list:
    post:
      summary: List groups
      x-roles: [admin, helpdesk, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Listing'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/GroupPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/group/show:
    post:
      summary: Show a group
      x-roles: [admin, helpdesk, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/GroupRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Group'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/group/set:
    post:
      summary: Set a group's policy
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/GroupRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/GroupChange'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/group/remove:
    post:
      summary: Empty a group, and end its shares and its policy
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/GroupRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/GroupChange'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/collection/access:
    post:
      summary: List who can see a collection or a record
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/ReaderQuery'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/ReaderPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/device/show:
    post:
      summary: Show a device
      x-roles: [admin, helpdesk, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/DeviceRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Device'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/device/set:
    post:
      summary: Set its policy, or clear its flags
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/DeviceRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Device'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/device/extend:
    post:
      summary: Make a code for more time by phone
      x-roles: [admin, helpdesk]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/ExtensionRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/ExtensionGrant'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/device/list:
    post:
      summary: List devices
      x-roles: [admin, helpdesk, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Listing'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/DevicePage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/device/status:
    post:
      summary: Suspend, resume or revoke a device
      x-roles: [admin, helpdesk]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/StatusChange'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Device'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/device/answer:
    post:
      summary: Answer a check-in by file
      x-roles: [admin, helpdesk]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/FileRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/FileAnswer'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/key/export:
    post:
      summary: Export a named key
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/KeyExport'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/KeyExport'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/record/put:
    post:
      summary: Store a whole record
      x-roles: [admin, feed]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/RecordRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/RecordChange'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/record/import:
    post:
      summary: Stage up to 1,000 records; the batch with finish applies them all
      description: The body can also be packed, as protocol.md says.
      x-roles: [admin, feed]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/ImportBatch'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/ImportReport'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/record/upload:
    post:
      summary: Upload 1 MiB of a document; a shorter piece is the last
      x-roles: [admin, feed]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Upload'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Uploaded'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/record/parcel:
    post:
      summary: Upload up to 100 pieces of any documents, which is quicker
      description: The body is a Parcel, packed as protocol.md says.
      x-roles: [admin, feed]
      security: [{token: []}]
      requestBody: {required: true, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/ParcelTaken'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/record/remove:
    post:
      summary: Remove a record or a document
      x-roles: [admin, feed]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/RecordRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/RecordChange'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/record/list:
    post:
      summary: List a collection
      x-roles: [admin, feed]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Listing'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/RecordPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/record/get:
    post:
      summary: Read a record
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/RecordRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/RecordContent'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/record/piece:
    post:
      summary: Read 1 MiB of a document
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/PieceRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/PieceContent'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/record/export:
    post:
      summary: Read a collection's records
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Listing'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/ContentPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/record/purge:
    post:
      summary: Delete a record with its history and edits
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/RecordRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Purged'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/history/list:
    post:
      summary: List revisions, newest first
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/HistoryQuery'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/RevisionPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/history/undo:
    post:
      summary: Undo a revision
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/UndoRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/UndoReport'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/edit/list:
    post:
      summary: List edits
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/EditQuery'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/EditPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/edit/get:
    post:
      summary: Read what an edit holds
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/EditId'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/RecordContent'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/edit/accept:
    post:
      summary: Apply an edit that waits
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/EditId'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Edit'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/edit/discard:
    post:
      summary: Discard an edit that waits
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/EditId'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Edit'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/user/give-back:
    post:
      summary: Give a user their own records from before a revocation
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/UserRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/GivenBack'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/device/account:
    post:
      summary: List what was on a device
      x-roles: [admin, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/DeviceRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/DeviceAccount'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/collection/list:
    post:
      summary: List collections
      x-roles: [admin, feed]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Listing'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/CollectionPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/collection/share:
    post:
      summary: Share or unshare a collection
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/ShareRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Collection'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/audit/list:
    post:
      summary: List events
      x-roles: [admin, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/AuditQuery'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/EventPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/audit/verify:
    post:
      summary: Check the next stretch of the audit log
      x-roles: [admin, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/AuditCheck'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/AuditProof'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/webhook/add:
    post:
      summary: Send audit events to a URL
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/WebhookRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/webhook/list:
    post:
      summary: List webhooks
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Listing'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/WebhookPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/webhook/remove:
    post:
      summary: Remove a webhook
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/WebhookId'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Change'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/webhook/test:
    post:
      summary: Queue a test event, and end any rest or pause
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/WebhookId'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/mail/list:
    post:
      summary: List the mail that the mail server has not taken yet
      x-roles: [admin, helpdesk, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/MailQuery'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/MailPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/mail/test:
    post:
      summary: Queue a test message, which is tried once, and have failed mail tried again
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/MailTest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Mail'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/token/add:
    post:
      summary: Make a token
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/TokenRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Token'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/token/list:
    post:
      summary: List tokens
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Listing'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/TokenPage'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/token/revoke:
    post:
      summary: Revoke a token
      x-roles: [admin]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/TokenRequest'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/Change'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/admin/console:
    post:
      summary: Make a one-time link to the console
      x-roles: [admin, helpdesk, auditor]
      security: [{token: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}}
      responses:
        '200': {description: Done, content: {application/json: {schema: {$ref: '#/components/schemas/ConsoleLink'}}}}
        default: {$ref: '#/components/responses/Refusal'}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  requestBodies:
    Signed:
      description: A compact JWS, signed by the device key.
      required: true
      content: {application/jose: {schema: {type: string}}, text/plain: {schema: {type: string}}}
  responses:
    Refusal:
      description: The cause and the next step. Status 429 has Retry-After, and 507 is a full disk.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: {$ref: '#/components/schemas/Failure'}
    Failure:
      type: object
      required: [code, message, hint]
      properties:
        code: {type: string}
        message: {type: string}
        hint: {type: string}
        reason: {type: string}
        line: {type: integer, format: int64}
        attempts_left: {type: integer, format: int64}
        retry_after_seconds: {type: integer, format: int64}
    Empty:
      type: object
    Change:
      type: object
      required: [changed]
      properties:
        changed: {type: boolean}
        warnings: {type: array, items: {type: string}}
    StreamRequest:
      type: object
      required: [ticket, stamp, seconds]
      properties:
        ticket: {type: string}
        stamp: {type: string}
        seconds: {type: integer, format: int64}
    Hint:
      type: object
      required: [changed]
      properties:
        changed: {type: boolean}
        spread_seconds: {type: integer, format: int64}
        ticket: {type: string}
        away: {type: boolean}
    KeyLink:
      type: object
      required: [number, root, set]
      properties:
        number: {type: integer, format: int64}
        root: {type: string, contentEncoding: base64url}
        set: {type: string}
        endorsement: {type: string}
    SignedReply:
      type: object
      required: [message]
      properties:
        message: {type: string}
        key_sets: {type: array, items: {$ref: '#/components/schemas/KeyLink'}}
        objects: {type: array, items: {type: string, contentEncoding: base64url}}
    Keys:
      type: object
      required: [keys, key_sets]
      properties:
        keys: {type: array, items: {type: object}}
        key_sets: {type: array, items: {$ref: '#/components/schemas/KeyLink'}}
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string}
    Hello:
      type: object
      required: [nonce]
      properties:
        nonce: {type: string}
    CopyReport:
      type: object
      required: [enrolment, witness]
      properties:
        enrolment: {type: string}
        witness: {type: string, contentEncoding: base64url}
    Listing:
      type: object
      properties:
        after: {type: string}
        limit: {type: integer, format: int64}
        search: {type: string}
        user: {type: string}
        collection: {type: string}
        unconfirmed: {type: boolean}
        flagged: {type: boolean}
        ending: {type: boolean}
        stopped: {type: boolean}
        machine: {type: string}
        group: {type: string, description: Only its members or their devices}
        status: {type: string, enum: [active, suspended, revoked], description: Of users or devices}
        sort: {type: string, enum: [user, host, last_checked, lease_ends_by], description: 'Users sort only by user. A row that moves between two pages can be missed or repeated.'}
        reverse: {type: boolean, description: With sort}
    PolicyName:
      type: object
      properties:
        name: {type: string}
    PolicyChange:
      type: object
      required: [policies, replace, dry_run]
      properties:
        policies: {type: object, additionalProperties: {type: object, additionalProperties: {type: string}}}
        replace: {type: boolean}
        dry_run: {type: boolean}
        based_on: {type: integer, format: int64}
    PolicyBook:
      type: object
      required: [version, settings]
      properties:
        version: {type: integer, format: int64}
        settings: {type: object, additionalProperties: {type: object, additionalProperties: {type: string}}}
    Affected:
      type: object
      required: [policy, devices, users]
      properties:
        policy: {type: string}
        devices: {type: integer, format: int64}
        users: {type: array, items: {type: string}}
    PolicyList:
      type: object
      required: [book, names, changes, warnings, changed, affected]
      properties:
        book: {$ref: '#/components/schemas/PolicyBook'}
        names: {type: array, items: {type: string}}
        changes: {type: array, items: {type: string}}
        warnings: {type: array, items: {type: string}}
        changed: {type: boolean}
        affected: {type: array, items: {$ref: '#/components/schemas/Affected'}}
    UserRequest:
      type: object
      required: [name]
      properties:
        name: {type: string}
        policy: {type: string}
        groups: {type: array, items: {type: string}}
        kind: {type: string, enum: [password, sso, machine, app]}
        email: {type: string, description: Read only when a user is added or set. An empty one takes the address away.}
        no_mail: {type: boolean, description: Returns an invite that would be mailed. It takes the role admin.}
        invite_seconds: {type: integer, format: int64}
        reset_password: {type: boolean}
        reset_totp: {type: boolean}
        replace: {type: string}
        reach: {$ref: '#/components/schemas/Reach'}
    User:
      type: object
      required: [name, status, kind, policy, groups, has_password, has_totp]
      properties:
        name: {type: string}
        status: {type: string, enum: [active, suspended, revoked]}
        kind: {type: string, enum: [password, sso, machine, app]}
        policy: {type: string}
        groups: {type: array, items: {type: string}}
        policy_group: {type: string, description: The group that gives the policy}
        has_password: {type: boolean}
        has_totp: {type: boolean}
        confirmed: {type: boolean, description: False from a loss of the server's history until an administrator confirms}
        devices: {type: array, items: {$ref: '#/components/schemas/Device'}}
        others: {type: array, items: {$ref: '#/components/schemas/Device'}, description: After a replacement}
        open_invites: {type: array, items: {type: string, format: date-time}}
        email: {type: string, description: Where the user's mail goes}
        invite: {type: string}
        mailed_to: {type: string, description: In place of an invite that is mailed}
        invite_expires: {type: string, format: date-time}
        changed: {type: boolean}
        warnings: {type: array, items: {type: string}}
    UserRow:
      type: object
      required: [line, user]
      properties:
        line: {type: integer, format: int64}
        user: {$ref: '#/components/schemas/UserRequest'}
    UserImport:
      type: object
      required: [rows, suspend_missing, dry_run]
      properties:
        rows: {type: array, items: {$ref: '#/components/schemas/UserRow'}}
        suspend_missing: {type: boolean}
        dry_run: {type: boolean}
        confirm: {type: boolean, description: Confirms its users even after a loss of history that nobody has acted on}
        max_suspend: {type: integer, format: int64, description: 'Default: a fifth of the active users, or 10 if that is more'}
        kind: {type: string, enum: [password, sso, machine, app]}
    UserImportReport:
      type: object
      required: [added, updated, suspended, confirmed, unchanged, warnings]
      properties:
        added: {type: array, items: {$ref: '#/components/schemas/User'}}
        updated: {type: array, items: {type: string}}
        suspended: {type: array, items: {type: string}}
        confirmed: {type: array, items: {type: string}}
        unchanged: {type: integer, format: int64}
        warnings: {type: array, items: {type: string}}
        refusal: {$ref: '#/components/schemas/Failure', description: 'In a dry run, why a real one would be refused'}
    Confirmation:
      type: object
      required: [names, all]
      properties:
        names: {type: array, items: {type: string}, description: Empty if all is true}
        all: {type: boolean}
        with_devices: {type: boolean, description: Their devices need no sign-in}
    ConfirmationReport:
      type: object
      required: [confirmed, devices, unconfirmed, changed, warnings]
      properties:
        confirmed: {type: array, items: {type: string}}
        devices: {type: array, items: {type: string}}
        unconfirmed: {type: integer, format: int64}
        changed: {type: boolean}
        warnings: {type: array, items: {type: string}}
    Reach:
      description: Whether a device's change is for its whole machine. Without it, a revocation suspends the others there.
      type: string
      enum: [machine, only]
    StatusChange:
      type: object
      required: [subject, status]
      properties:
        subject: {type: string}
        status: {type: string, enum: [active, suspended, revoked]}
        reason: {type: string}
        reach: {$ref: '#/components/schemas/Reach'}
    DeviceRequest:
      type: object
      required: [id]
      properties:
        id: {type: string}
        contents: {type: boolean}
        after: {type: string, description: The `next` of an account's previous page}
        policy: {type: string}
        for_seconds: {type: integer, format: int64}
        clear_policy: {type: boolean}
        clear_flags: {type: boolean}
    Signal:
      type: object
      required: [name, confidence, evidence]
      properties:
        name: {type: string}
        confidence: {type: string}
        evidence: {type: string}
    Concern:
      type: object
      required: [kind, text]
      properties:
        kind: {type: string, enum: [server, delivery, unconfirmed, stopped, ending, edits, flagged, feed, backup]}
        text: {type: string}
        remedy: {type: string, description: A command}
        count: {type: integer, format: int64}
        collection: {type: string}
    ConcernPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Concern'}}
        next: {type: string}
    GroupRequest:
      type: object
      required: [name]
      properties:
        name: {type: string}
        policy: {type: string, description: An empty one takes it away}
        priority: {type: integer, format: int64, description: From 0 to 1000}
        dry_run: {type: boolean}
    Group:
      type: object
      required: [name, member_count, policy, priority]
      properties:
        name: {type: string}
        member_count: {type: integer, format: int64}
        policy: {type: [string, 'null']}
        priority: {type: integer, format: int64}
        shares:
          type: array
          items:
            type: object
            required: [collection, can, assigned_by]
            properties:
              collection: {type: string}
              can: {type: string, enum: [read, add, edit]}
              assigned_by: {type: [string, 'null']}
    GroupPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Group'}}
        next: {type: string}
    GroupChange:
      type: object
      required: [group, moves, warnings, dry_run, changed]
      properties:
        group: {$ref: '#/components/schemas/Group'}
        moves:
          type: array
          items:
            type: object
            required: [from, to, user_count, users, changes]
            properties:
              from: {type: string}
              to: {type: string}
              user_count: {type: integer, format: int64}
              users: {type: array, items: {type: string}, description: The first 20}
              changes: {type: array, items: {type: string}}
        warnings: {type: array, items: {type: string}}
        dry_run: {type: boolean}
        changed: {type: boolean}
    ReaderQuery:
      type: object
      required: [path]
      properties:
        path: {type: string, description: A collection or a record}
        after: {type: string}
        limit: {type: integer, format: int64}
    Reader:
      type: object
      required: [user, status, can, through]
      properties:
        user: {type: string}
        status: {type: string, enum: [active, suspended]}
        can: {type: string, enum: [read, add, edit]}
        through: {type: array, items: {$ref: '#/components/schemas/Share'}}
    ReaderPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Reader'}}
        next: {type: string}
    Holding:
      type: object
      required: [collection, records, sent, state]
      properties:
        collection: {type: string}
        records: {type: integer, format: int64}
        sent: {type: string, format: date-time}
        state: {type: string, enum: [current, behind, names_only]}
    ExtensionRequest:
      type: object
      required: [id, request, for_seconds]
      properties:
        id: {type: string}
        request: {type: string, description: What the user reads out}
        for_seconds: {type: integer, description: From now}
    ExtensionGrant:
      type: object
      required: [code, until, lease_ends_by, device]
      properties:
        code: {type: string}
        until: {type: string, format: date-time, description: The end of the lease with this code}
        lease_ends_by: {type: [string, 'null'], format: date-time}
        device: {$ref: '#/components/schemas/Device'}
    Device:
      type: object
      required: [id, user, hostname, machine, serial, last_address, policy, policy_until, protection, hardware_lease, status, reason, confirmed, opens, why_not, version, last_checked, lease_ends_by, lease_restarts, flags, signals]
      properties:
        id: {type: string}
        user: {type: string}
        hostname: {type: string}
        machine: {type: [string, 'null'], description: The same for all enrolments of one daemon}
        others: {type: array, items: {$ref: '#/components/schemas/Device'}, description: Those on its machine that a change of status also stops}
        serial: {type: [string, 'null']}
        last_address: {type: [string, 'null']}
        policy: {type: string}
        policy_until: {type: [string, 'null'], format: date-time}
        protection: {type: string, enum: [software, tpm, attested_tpm]}
        hardware_lease: {type: boolean}
        status: {type: string, enum: [active, suspended, revoked]}
        reason: {type: [string, 'null']}
        confirmed: {type: boolean}
        opens: {type: boolean, description: False once it has reported that it is shut or while it is active and its lease has ended}
        why_not: {type: [string, 'null'], description: What stops it or will}
        version: {type: [string, 'null'], description: By its own word}
        last_checked: {type: [string, 'null'], format: date-time}
        lease_ends_by: {type: [string, 'null'], format: date-time, description: If the device's clock is true}
        lease_restarts: {type: [integer, 'null'], format: int64, description: Null if there is no limit}
        flags: {type: array, items: {type: string}}
        signals: {type: array, items: {$ref: '#/components/schemas/Signal'}}
        contents: {type: array, items: {$ref: '#/components/schemas/Holding'}}
        changed: {type: boolean}
        warnings: {type: array, items: {type: string}}
    FileRequest:
      type: object
      required: [messages]
      properties:
        messages: {type: array, items: {type: string}}
    FileAnswer:
      type: object
      required: [reply, verdict, device]
      properties:
        reply: {type: string}
        verdict: {type: string}
        edits: {type: integer, format: int64}
        device: {$ref: '#/components/schemas/Device'}
    KeyExport:
      type: object
      required: [device, name]
      properties:
        device: {type: string}
        name: {type: string}
        key: {type: string}
    RecordRequest:
      type: object
      required: [path]
      properties:
        path: {type: string}
        fields: {type: object, additionalProperties: {type: string, contentEncoding: base64url}}
    RecordChange:
      type: object
      required: [path, changed, shared, removed_fields]
      properties:
        path: {type: string}
        changed: {type: boolean}
        shared: {type: boolean}
        removed_fields: {type: array, items: {type: string}}
    Record:
      type: object
      required: [path, collection, name, updated]
      properties:
        path: {type: string}
        collection: {type: string}
        name: {type: string}
        updated: {type: string, format: date-time}
        size: {type: integer, format: int64}
        title: {type: string}
    Upload:
      type: object
      required: [collection, number, bytes]
      properties:
        collection: {type: string}
        number: {type: integer, format: int64}
        bytes: {type: string, contentEncoding: base64url}
        file: {type: string}
    Parcel:
      type: object
      required: [collection, pieces]
      properties:
        collection: {type: string}
        bytes_left: {type: integer, format: int64, description: 'What is still to come after these, so that a lack of room shows at once'}
        pieces:
          type: array
          items:
            type: object
            required: [number]
            properties:
              number: {type: integer, format: int64}
              file: {type: string}
              name: {type: string, description: 'With the size of the whole document, it lets a later dry run find this upload'}
              size: {type: integer, format: int64}
    ParcelTaken:
      type: object
      required: [files]
      properties:
        files: {type: array, items: {type: string}, description: The upload of each piece}
    EarlierUpload:
      type: object
      required: [name, file, pieces, digest]
      properties:
        name: {type: string}
        file: {type: string}
        pieces: {type: integer, format: int64}
        digest: {type: string, contentEncoding: base64url, description: Of those pieces}
    Uploaded:
      type: object
      required: [file]
      properties:
        file: {type: string}
    ImportItem:
      type: object
      required: [name]
      properties:
        name: {type: string}
        fields: {type: object, additionalProperties: {type: string, contentEncoding: base64url}}
        digest: {type: string, contentEncoding: base64url}
        file: {type: string}
        size: {type: integer, format: int64, description: 'Of a document. In a dry run it can stand for the digest, and it finds an earlier upload.'}
    ImportFinish:
      type: object
      required: [prune]
      properties:
        prune: {type: boolean}
        folder: {type: string}
        max_delete: {type: integer, format: int64, description: 'Default: a fifth of what was there, or 10 if that is more'}
        max_add: {type: integer, format: int64}
        drop_fields: {type: array, items: {type: string}}
        title: {type: string}
    ImportBatch:
      type: object
      required: [collection, dry_run, items]
      properties:
        collection: {type: string}
        dry_run: {type: boolean}
        items: {type: array, items: {$ref: '#/components/schemas/ImportItem'}}
        ticket: {type: string, contentEncoding: base64url}
        is_table: {type: boolean, description: The items are rows of a CSV file}
        is_abandoned: {type: boolean, description: 'Gives up the import of that ticket, so that edits need not wait for it'}
        finish: {$ref: '#/components/schemas/ImportFinish'}
    ImportReport:
      type: object
      required: [added, updated, removed, removed_count, shared]
      properties:
        added: {type: array, items: {type: string}}
        updated: {type: array, items: {type: string}}
        removed: {type: array, items: {type: string}}
        removed_count: {type: integer, format: int64}
        shared: {type: boolean}
        ticket: {type: string, contentEncoding: base64url}
        unmatched: {type: array, items: {type: string}}
        conflicts: {type: integer, format: int64}
        dropped: {type: object, additionalProperties: {type: integer, format: int64}, description: 'In a dry run, how many records lose each field'}
        changed: {type: object, additionalProperties: {type: integer, format: int64}, description: 'In a dry run, how many get another value in each field'}
        reassigned: {type: integer, format: int64, description: 'In a dry run, how many get another value in an assigning field'}
        uploads: {type: array, items: {$ref: '#/components/schemas/EarlierUpload'}, description: 'In a dry run, those that can be carried on'}
        undecided: {type: array, items: {type: string}, description: 'In a dry run, the documents for which the size does not tell, so that the run must be repeated with their digests'}
        refusal: {$ref: '#/components/schemas/Failure', description: 'In a dry run, why a real one would be refused'}
    ShareRequest:
      type: object
      required: [collection, users, groups, shared]
      properties:
        collection: {type: string}
        users: {type: array, items: {type: string}}
        groups: {type: array, items: {type: string}}
        shared: {type: boolean}
        can: {type: string, enum: [read, add, edit]}
        assigned_by: {type: string, description: 'Left out, each stays as it was. An empty one is all records.'}
    Collection:
      type: object
      required: [name, records, users, groups, shares]
      properties:
        shares: {type: array, items: {$ref: '#/components/schemas/Share'}}
        name: {type: string}
        records: {type: integer, format: int64}
        users: {type: array, items: {type: string}}
        groups: {type: array, items: {type: string}}
        changed: {type: boolean}
        warnings: {type: array, items: {type: string}}
    Share:
      type: object
      required: [can, assigned_by]
      properties:
        user: {type: string}
        group: {type: string}
        can: {type: string, enum: [read, add, edit]}
        assigned_by: {type: [string, 'null']}
    RecordContent:
      type: object
      required: [path, fields]
      properties:
        path: {type: string}
        fields: {type: object, additionalProperties: {type: string, contentEncoding: base64url}}
        size: {type: integer, format: int64}
        file: {type: string}
    ContentPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/RecordContent'}}
        next: {type: string}
    PieceRequest:
      type: object
      required: [file, number]
      properties:
        file: {type: string}
        number: {type: integer, format: int64}
    PieceContent:
      type: object
      required: [bytes]
      properties:
        bytes: {type: string, contentEncoding: base64url}
    HistoryQuery:
      type: object
      required: [path]
      properties:
        path: {type: string}
        before: {type: integer, format: int64}
    Revision:
      type: object
      required: [revision, time, actor, added, updated, removed]
      properties:
        revision: {type: integer, format: int64}
        time: {type: string, format: date-time}
        actor: {type: string}
        added: {type: integer, format: int64}
        updated: {type: integer, format: int64}
        removed: {type: integer, format: int64}
        path: {type: string}
    RevisionPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Revision'}}
        next: {type: string}
    UndoRequest:
      type: object
      required: [collection, dry_run]
      properties:
        collection: {type: string}
        revision: {type: integer, format: int64}
        dry_run: {type: boolean}
    Purged:
      type: object
      required: [changed, under]
      properties:
        changed: {type: boolean}
        under: {type: integer, format: int64, description: How many records still lie under its name}
    UndoReport:
      type: object
      required: [revision, actor, added, updated, removed, kept_count, kept, dry_run, changed]
      properties:
        revision: {type: integer, format: int64}
        actor: {type: string}
        added: {type: integer, format: int64}
        updated: {type: integer, format: int64}
        removed: {type: integer, format: int64}
        kept_count: {type: integer, format: int64}
        kept: {type: array, items: {type: string}}
        dry_run: {type: boolean}
        changed: {type: boolean}
    EditState:
      type: string
      enum: [pending, applied, conflict, held, discarded]
    EditQuery:
      type: object
      properties:
        collection: {type: string}
        states: {type: array, items: {$ref: '#/components/schemas/EditState'}}
        after: {type: integer, format: int64}
    EditId:
      type: object
      required: [id]
      properties:
        id: {type: string}
    Edit:
      type: object
      required: [id, seq, path, user, device, action, made, received, state, reason, fields, unset]
      properties:
        id: {type: string}
        seq: {type: integer, format: int64}
        path: {type: string}
        user: {type: string}
        device: {type: string}
        action: {type: string, enum: [set, document, remove]}
        made: {type: string, format: date-time}
        received: {type: string, format: date-time}
        state: {$ref: '#/components/schemas/EditState'}
        reason: {type: [string, 'null']}
        fields: {type: object, additionalProperties: {type: string, contentEncoding: base64url}}
        unset: {type: array, items: {type: string}}
        size: {type: integer, format: int64}
        theirs: {type: object, additionalProperties: {type: string, contentEncoding: base64url}}
    EditPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Edit'}}
        next: {type: string}
    DocumentPiece:
      type: object
      required: [header, number, bytes]
      properties:
        header: {type: string, contentEncoding: base64url}
        number: {type: integer, format: int64}
        bytes: {type: string, contentEncoding: base64url}
    EditDelivery:
      type: object
      required: [edits]
      properties:
        edits: {type: array, items: {type: string}}
        piece: {$ref: '#/components/schemas/DocumentPiece'}
        enrolment_copy: {type: string, contentEncoding: base64url}
        era: {type: integer, format: int64}
    GivenBack:
      type: object
      required: [records, changed]
      properties:
        records: {type: integer, format: int64}
        changed: {type: boolean}
    HeldRecord:
      type: object
      required: [path, reads, first_read, last_read]
      properties:
        path: {type: string}
        reads: {type: integer, format: int64}
        first_read: {type: [string, 'null'], format: date-time}
        last_read: {type: [string, 'null'], format: date-time}
    DeviceAccount:
      type: object
      required: [records, own_records, searches, listings, exact, gaps, known_until, revoked, erased]
      properties:
        records: {type: array, items: {$ref: '#/components/schemas/HeldRecord'}}
        own_records: {type: integer, format: int64}
        searches: {type: integer, format: int64}
        listings: {type: integer, format: int64}
        archived_reads: {type: integer, format: int64}
        exact: {type: boolean}
        gaps: {type: boolean}
        known_until: {type: [string, 'null'], format: date-time}
        revoked: {type: [string, 'null'], format: date-time}
        erased: {type: [string, 'null'], format: date-time}
        next: {type: string}
    AuditQuery:
      type: object
      properties:
        since: {type: string, format: date-time}
        until: {type: string, format: date-time}
        after: {type: integer, format: int64}
        newest_first: {type: boolean}
        user: {type: string}
        device: {type: string}
        object: {type: string}
        type: {type: string}
        archived: {type: boolean}
    ArchivedEvents:
      type: object
      required: [through, until]
      properties:
        through: {type: integer, format: int64}
        until: {type: string, format: date-time}
    Event:
      type: object
      required: [seq, time, received, actor, type, user, device, object, detail]
      properties:
        seq: {type: integer, format: int64}
        time: {type: string, format: date-time}
        received: {type: string, format: date-time}
        actor: {type: string}
        type: {type: string}
        user: {type: [string, 'null']}
        device: {type: [string, 'null']}
        object: {type: [string, 'null']}
        detail: {type: [string, 'null']}
    AuditCheck:
      type: object
      properties:
        after: {type: integer, format: int64}
        checkpoint: {type: string}
        archived: {type: boolean}
    AuditProof:
      type: object
      required: [events]
      properties:
        events: {type: integer, format: int64}
        checkpoint: {type: string}
        fault: {type: string}
        archived: {$ref: '#/components/schemas/ArchivedEvents'}
    TokenRequest:
      type: object
      required: [name]
      properties:
        name: {type: string}
        role: {type: string, enum: [admin, helpdesk, auditor, feed, enrol, scim]}
        collections: {type: array, items: {type: string}}
        expires_seconds: {type: integer, format: int64}
    Token:
      type: object
      required: [name, role, collections, expires]
      properties:
        name: {type: string}
        role: {type: string, enum: [admin, helpdesk, auditor, feed, enrol, scim]}
        collections: {type: array, items: {type: string}}
        expires: {type: [string, 'null'], format: date-time}
        token: {type: string}
        changed: {type: boolean}
    ConsoleLink:
      type: object
      required: [url, expires]
      properties:
        url: {type: string}
        expires: {type: string, format: date-time}
    UserPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/User'}}
        next: {type: string}
    DevicePage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Device'}}
        next: {type: string}
    RecordPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Record'}}
        next: {type: string}
    CollectionPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Collection'}}
        next: {type: string}
    EventPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Event'}}
        next: {type: string}
        archived: {$ref: '#/components/schemas/ArchivedEvents'}
    TokenPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Token'}}
        next: {type: string}
    MailTest:
      type: object
      required: [to]
      properties:
        to: {type: string}
    MailQuery:
      type: object
      properties:
        id: {type: string, description: Only this message}
        after: {type: string}
    Mail:
      type: object
      required: [id, kind, to, made, problem]
      properties:
        id: {type: string}
        kind: {type: string, enum: [test, invite, summary, lease, signin]}
        to: {type: string}
        made: {type: string, format: date-time}
        problem: {oneOf: [{$ref: '#/components/schemas/Failure'}, {type: 'null'}], description: Why its last try failed}
    MailPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Mail'}}
        next: {type: string}
    WebhookRequest:
      type: object
      required: [url]
      properties:
        url: {type: string}
        types: {type: array, items: {type: string}}
    WebhookId:
      type: object
      required: [id]
      properties:
        id: {type: string}
    Webhook:
      type: object
      required: [id, url, types, state, sent, newest, problem]
      properties:
        id: {type: string}
        url: {type: string}
        types: {type: array, items: {type: string}}
        state: {type: string, enum: [working, failing, paused]}
        sent: {type: integer, description: The seq up to which it has had its events}
        newest: {type: integer, description: The seq of the audit log's last event}
        problem: {type: [string, 'null']}
        secret: {type: string, description: Only when it is added}
        changed: {type: boolean}
    WebhookPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Webhook'}}
