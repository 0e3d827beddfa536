import CurfewCore
import CurfewRig

/// One run of wrk, which posts the lines of a file in turn and counts the replies that hold what is expected.
struct Load {
    static let connections = 64
    static let seconds = 5

    private static let script = """
        local requests, expected, next_one, threads = {}, {}, 0, {}
        good, bad = 0, 0
        function setup(thread) table.insert(threads, thread) end
        function init(arguments)
            for line in io.lines(arguments[1]) do
                table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = arguments[2]}, line))
            end
            for index = 3, #arguments do table.insert(expected, arguments[index]) end
        end
        function request()
            next_one = next_one % #requests + 1
            return requests[next_one]
        end
        function response(status, headers, body)
            for _, text in ipairs(expected) do
                if status == 200 and body:find(text, 1, true) then good = good + 1 return end
            end
            bad = bad + 1
        end
        function done(summary, latency)
            print(string.format('{"good":%d,"bad":%d,"microseconds":%d,"p99":%d}',
                threads[1]:get("good"), threads[1]:get("bad"), summary.duration, latency:percentile(99)))
        end
        """

    let good: Int
    let bad: Int
    let perSecond: Int
    let p99Milliseconds: Int

    init(url: String, bodies: String, type: String, expecting texts: [String]) throws {
        let folder = try Scratch()
        let options = [
            "-t1", "-c\(Self.connections)", "-d\(Self.seconds)s", "-s", try folder.write("load.lua", Self.script),
        ]
        let result = try Child(["wrk"] + options + [url, "--", folder.write("bodies", bodies), type] + texts).finish()
            .success()
        withExtendedLifetime(folder) {}
        (good, bad) = (result.good.integer, result.bad.integer)
        perSecond = good * 1_000_000 / result.microseconds.integer
        p99Milliseconds = (result.p99.integer + 999) / 1000
        guard good > 0 else { throw RigError("No reply from \(url) was the expected one.") }
    }
}
