/// Runs histories of the real gate and authority, one for each seed.
enum Simulation {
    /// A history that broke a promise.
    struct Counterexample: Error, CustomStringConvertible {
        var seed: Int
        var story: [String]

        var description: String {
            (story + ["Seed \(seed) fails. To run it again: scripts/simulate 1 \(seed)"]).joined(separator: "\n")
        }
    }

    /// As many as the tests run. They are enough for every move and happening, and for every planted bug.
    static let usualHistories = 3000

    /// The first 300 histories, and every 100th after them, sign and verify every message.
    static func run(histories: Int, firstSeed: Int) throws -> Tally {
        let scenery = try Scenery()
        var tally = Tally()
        for index in 0..<histories {
            let (seed, isSigned) = (firstSeed &+ index, index < 300 || index % 100 == 0)
            let stage = Stage(seed: seed, tally: tally, isTold: false)
            do {
                try History(post: Post(scenery: scenery, stage: stage, isSigned: isSigned)).run()
            } catch {
                throw Counterexample(seed: seed, story: story(of: seed, in: scenery, isSigned: isSigned))
            }
            tally = stage.tally
        }
        return tally
    }

    /// Each step of one history, and at the end the promise that it broke, if any.
    static func story(of seed: Int, in scenery: Scenery, isSigned: Bool) -> [String] {
        let stage = Stage(seed: seed, tally: Tally(), isTold: true)
        do {
            try History(post: Post(scenery: scenery, stage: stage, isSigned: isSigned)).run()
            return stage.story ?? []
        } catch {
            return (stage.story ?? []) + ["Broken: \((error as? BrokenPromise)?.promise ?? "\(error)")"]
        }
    }
}
