import CurfewRig
import CurfewSimulation
import CurfewTraits
import Testing

/// A few histories. `scripts/simulate` runs enough for every move and happening.
@Suite(.blocking) struct SimulationTests {
    @Test(arguments: [0, 20]) func historiesKeepEveryPromise(firstSeed: Int) throws {
        let counts = try Simulation.run(seeds: firstSeed..<firstSeed + 20)
        #expect(counts.contains { $0.name == "released" && $0.count > 0 })
    }

    @Test func aSeedAlwaysTellsTheSameStory() throws {
        #expect(try Simulation.story(of: 7) == Simulation.story(of: 7))
        #expect(try Simulation.story(of: 7) != Simulation.story(of: 8))
    }
}
