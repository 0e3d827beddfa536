import CurfewCore
import CurfewRig
import CurfewSystem

/// One run of wrk, which posts the lines of a file in turn, or else gets the URL.
struct Load {
    static let seconds = 4

    private static let script = """
        local requests, last, started = {}, 0, 0
        function setup(thread)
            thread:set("share", started)
            started = started + 1
        end
        function init(arguments)
            local count = 0
            for line in io.lines(arguments[1]) do
                count = count + 1
                if line == "" or count % tonumber(arguments[2]) == share then
                    requests[#requests + 1] = wrk.format(line == "" and "GET" or "POST", nil, nil, line)
                end
            end
        end
        function request()
            last = last % #requests + 1
            return requests[last]
        end
        function done(summary, latency)
            print(string.format('{"replies":%d,"refusals":%d,"microseconds":%d,"p99":%d}',
                summary.requests, summary.errors.status, summary.duration, latency:percentile(99)))
        end
        """

    /// Replies with status 200.
    let good: Int
    let refusals: Int
    let perSecond: Double
    let p99Milliseconds: Double

    init(_ url: String, bodies: Bytes = [10], headers: [String] = [], connections: Int = 64) throws {
        let folder = try Scratch()
        let wrk = try Self.start(url, bodies, headers, connections: connections, seconds: Self.seconds, in: folder)
        let result = try withExtendedLifetime(folder) { try wrk.finish().success() }
        (good, refusals) = (result.replies.integer - result.refusals.integer, result.refusals.integer)
        perSecond = Double(good * 1_000_000 / result.microseconds.integer)
        p99Milliseconds = Double(result.p99.integer) / 1000
        guard good > 0 else { throw RigError("\(url) refused every request.") }
    }

    static func start(
        _ url: String, _ bodies: Bytes, _ headers: [String], connections: Int, seconds: Int, in folder: Scratch
    )
        throws -> Child
    {
        let file = try Files.openOrCreate(folder["bodies"])
        try file.store(bodies, at: 0)
        Host.raiseFileLimit()
        // With a handshake for each request, one thread of wrk would be the limit.
        let threads = headers.contains("Connection: close") ? 2 : 1
        let options = [
            "-t\(threads)", "-c\(connections)", "-d\(seconds)s", "--timeout=99s", "-s",
            try folder.write("load.lua", script),
        ]
        return try Child(["wrk"] + options + headers.flatMap { ["-H", $0] } + [url, "--", file.name, "\(threads)"])
    }
}
