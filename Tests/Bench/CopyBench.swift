import CurfewCore
import CurfewCrypto
import CurfewRig
import CurfewSystem

/// Documents on their way to the server and on to a device, beside rclone crypt through rclone's own WebDAV server over TLS.
/// Each round has a new server, and begins with nothing waiting to be written.
enum CopyBench {
    static let large = Bench(name: "large", summary: "Putting and syncing 512 MiB, beside rclone crypt and the disk.") {
        let folder = try Scratch()
        try Files.makeFolder(folder["source"])
        try Child.output("sh", "-c", #"head -c 512M /dev/urandom >"$0/source/0""#, folder.path)
        let disk = try (0..<3).map { _ in
            defer { try? Files.remove(folder["copy"]) }
            return try timed("dd", "if=\(folder["source/0"])", "of=\(folder["copy"])", "bs=4M", "conv=fsync")
        }
        let hash = try timed("openssl", "dgst", "-sha256", folder["source/0"])
        return try compare(in: folder, rounds: 3) + [("dd_seconds", disk.percentile(50)), ("sha256_seconds", hash)]
    }

    static let many = Bench(name: "many", summary: "The same with 10,000 documents of 100 kB.") {
        let folder = try Scratch()
        try Files.makeFolder(folder["source"])
        let split = #"head -c 1000000000 /dev/urandom | split -b 100000 -d -a 4 - "$0/source/""#
        try Child.output("sh", "-c", split, folder.path)
        return try compare(in: folder, rounds: 1)
    }

    private static func compare(in folder: Scratch, rounds: Int) throws -> Figures {
        let runs = try (0..<rounds).map { _ in try curfew(in: folder) + rclone(in: folder) }
        let medians = runs[0].indices.map { index in (runs[0][index].name, runs.map { $0[index].value }.percentile(50))
        }
        let time = Dictionary(uniqueKeysWithValues: medians)
        return medians
            + ["put", "sync"].map {
                ("\($0)_times_rclone", (time["rclone_\($0)_seconds"] ?? 0) / (time["\($0)_seconds"] ?? 0))
            }
    }

    private static func curfew(in folder: Scratch) throws -> Figures {
        let (site, device) = try (Site(shimmed: false), Device(shimmed: false))
        try device.signIn(site.addUser()).success()
        try device.unlock().success()
        // This forgets the peak that the KDF set.
        try Child.output("sh", "-c", "echo 5 >/proc/\(device.daemon.pid)/clear_refs")
        let put = try timed { try site.admin("put scans --file", folder["source"]) }
        let sync = try timed {
            try site.admin("share scans --user amara")
            try device.run("sync").success()
        }
        let last = try Files.list(folder["source"]).last ?? ""
        let check = #"\#(Checkout.program("curfew").shellWord) cat "scans/$1" | cmp - "$0/$1""#
        try Child(["sh", "-c", check, folder["source"], last], environment: DataBench.socket(of: device)).finish()
            .success()
        return try [
            ("put_seconds", put), ("sync_seconds", sync), ("server_peak_megabytes", site.server.megabytes("VmHWM")),
            ("daemon_peak_megabytes", device.daemon.megabytes("VmHWM")),
        ]
    }

    /// Its pause between requests is off, as that would make it many times slower. It syncs nothing to the disk.
    private static func rclone(in source: Scratch) throws -> Figures {
        let (folder, authority, place) = try (Scratch(), PrivateCA(), Scratch.port())
        let program = "\(Checkout.root)/.build/tools/rclone/bin/rclone"
        let settings = """
            [server]
            type = webdav
            url = https://\(place.text)
            pacer_min_sleep = 0s
            [crypt]
            type = crypt
            remote = server:
            password = \(try Child.output(program, "obscure", Random.token()))
            """
        let rclone = try [program, "--config", folder.write("rclone.conf", settings)]
        try Files.makeFolder(folder["served"])
        let serving = ["--addr", place.text, "--cert", authority.certificate, "--key", authority.key]
        let server = try Neighbour(rclone + ["serve", "webdav", folder["served"]] + serving, at: place, in: folder)
        defer { server.stop() }
        func copy(_ from: String, to: String) throws -> Double {
            try timed {
                try Child(rclone + ["copy", from, to, "--ca-cert", authority.authority]).finish().success()
            }
        }
        let (put, sync) = try (copy(source["source"], to: "crypt:"), copy("crypt:", to: folder["fetched"]))
        try Child.output("diff", "-rq", source["source"], folder["fetched"])
        return [("rclone_put_seconds", put), ("rclone_sync_seconds", sync)]
    }

    private static func timed(_ words: String...) throws -> Double { try timed { try Child(words).finish().success() } }

    private static func timed(_ work: () throws -> Void) throws -> Double {
        try Child.output("sync")
        return try milliseconds(of: work) / 1000
    }
}
