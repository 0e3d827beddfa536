import CurfewCore
import CurfewHTTP
import CurfewProtocol

enum RecordRoutes {
    static func add(to routes: inout Routes) {
        let syncs = SyncService(server: routes.server)
        routes.endpoints[DeviceRoutes.sync.path] = Endpoint(
            limit: Limits.syncRequest, workload: .slow, handle: syncs.sync)
        routes.device(DeviceRoutes.removals, limit: Limits.syncRequest, RemovalService(server: routes.server).removals)
        let downloads = DownloadService(server: routes.server)
        routes.endpoints[DeviceRoutes.download.path] = Endpoint(workload: .slow) { call in
            Response(try await downloads.download(call), type: Packing.contentType)
        }
        routes.device(
            DeviceRoutes.write, .lease, limit: Limits.adminRequest, OwnRecordService(server: routes.server).write)
        routes.writing(AdminRoutes.putRecord, RecordService<Feed>.put)
        routes.writing(AdminRoutes.importRecords, ImportService<Feed>.importRecords) {
            $0.finish == nil ? .usual : .long
        }
        let uploads = UploadService(server: routes.server)
        routes.inSteps(AdminRoutes.upload, Feed.permission, uploads.take(upload:_:))
        routes.inSteps(AdminRoutes.parcel, Feed.permission, uploads.take(_:_:))
        routes.writing(AdminRoutes.removeRecord, RecordService<Feed>.remove) { _ in .withdrawal }
        routes.reading(AdminRoutes.listRecords, RecordService<Feed>.list)
        routes.writing(AdminRoutes.getRecord, RecordService<Manage>.get)
        routes.inSteps(AdminRoutes.getPiece, Manage.permission) { [server = routes.server] request, call in
            let read = try server.store.read { tables in
                try RecordService<Manage>(admin: Authorized(bearerOf: call, on: server, tables)).piece(request)
            }
            return PieceContent(bytes: Blob(try await WorkPool.documents.run(read)))
        }
        routes.writing(AdminRoutes.exportRecords, RecordService<Manage>.export)
        routes.reading(AdminRoutes.listCollections, CollectionService<Feed>.list)
        routes.writing(AdminRoutes.share, CollectionService<Manage>.share) {
            !$0.shared ? .withdrawal : $0.assignedBy == nil ? .usual : .long
        }
    }
}
