import CurfewCore
import CurfewRig
import CurfewSystem
import Glibc
import Testing

/// Searches all the memory of a daemon that the test has started, with what it keeps out of core dumps. That takes
/// root, as the daemon forbids its own user to look.
struct DaemonMemory {
    private typealias Find = @convention(c) (UnsafeRawPointer, Int, UnsafeRawPointer, Int) -> UnsafeRawPointer?
    private static let piece = 128 << 10

    let daemon: Service
    /// By name. Each has at least 32 bytes.
    var secrets: [String: Bytes]

    /// Expects these secrets and no others, once the threads that served the last requests have let go.
    func expect(only names: Set<String>, _ when: String, sourceLocation: SourceLocation = #_sourceLocation) throws {
        try eventually("the daemon is idle") { try areAllThreads("S") }
        daemon.signal(SIGSTOP)
        defer { daemon.signal(SIGCONT) }
        try eventually("every thread stands still") { try areAllThreads("T") }
        let found = try search()
        #expect(Set(found.keys) == names, "\(when): \(found)", sourceLocation: sourceLocation)
    }

    /// Where each secret is. Half of one counts, as `free` writes over the start of a block.
    private func search() throws -> [String: [String]] {
        let memory = try Files.open("/proc/\(daemon.pid)/mem")
        let find = unsafeBitCast(dlsym(nil, "memmem"), to: Find.self)
        let halves = secrets.flatMap { name, secret in
            [(name, Bytes(secret.prefix(secret.count / 2))), (name, Bytes(secret.suffix(secret.count / 2)))]
        }
        // The pieces overlap, so that no secret falls between two.
        let zeros = Bytes(repeating: 0, count: Self.piece + 64)
        var found: [String: [String]] = [:]
        for (region, title) in try regions() {
            for start in stride(from: region.lowerBound, to: region.upperBound, by: Self.piece) {
                let size = min(zeros.count, region.upperBound - start)
                let bytes = try memory.read(upTo: size, at: start)
                try require(bytes.count == size, "all of \(title) is read")
                guard memcmp(bytes, zeros, size) != 0 else { continue }
                for (name, half) in halves where find(bytes, size, half, half.count) != nil {
                    found[name, default: []].append("\(title) near \(String(start, radix: 16))")
                }
            }
        }
        return found
    }

    private func areAllThreads(_ state: String) throws -> Bool {
        try Files.list("/proc/\(daemon.pid)/task").allSatisfy {
            (try? text("task/\($0)/stat", limit: 1024))?.split(separator: " ").dropFirst(2).first == state[...]
        }
    }

    /// Leaves out only the kernel's own pages, and address space that is reserved but has never held anything.
    private func regions() throws -> [(Range<Int>, String)] {
        var (regions, current) = ([(Range<Int>, String)](), (Range<Int>, String)?.none)
        for line in try text("smaps", limit: 4 << 20).utf8.split(separator: 10) {
            guard line.contains(45) || line.starts(with: "Rss:".utf8) || line.starts(with: "Swap:".utf8) else {
                continue
            }
            let words = line.split(separator: 32).map { String(decoding: $0, as: UTF8.self) }
            if let (start, end) = words[0].cut(at: "-"), let start = Int(start, radix: 16),
                let end = Int(end, radix: 16)
            {
                let name = words.dropFirst(5).joined()
                current = name.hasPrefix("[v") ? nil : (start..<end, "\(words[0]) \(name)".trimmed)
                if words[1] == "---p" { continue }
            } else if words[1] == "0" {
                continue
            }
            if let region = current.take() { regions.append(region) }
        }
        return regions
    }

    private func text(_ name: String, limit: Int) throws -> String {
        String(decoding: try Files.open("/proc/\(daemon.pid)/\(name)").read(upTo: limit), as: UTF8.self)
    }
}
