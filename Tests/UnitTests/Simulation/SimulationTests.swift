import Testing

struct SimulationTests {
    @Test func everyHistoryKeepsThePromises() throws {
        #expect(try Simulation.run(histories: Simulation.usualHistories, firstSeed: 0).missing == [])
    }

    @Test func aSeedTellsOneStoryWithSignaturesOrWithout() throws {
        let (scenery, other) = (try Scenery(), try Scenery())
        for seed in 0..<30 {
            let story = Simulation.story(of: seed, in: scenery, isSigned: true)
            #expect(!story.isEmpty && story == Simulation.story(of: seed, in: other, isSigned: false))
        }
    }
}
