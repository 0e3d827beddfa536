// The simulation as a program, which scripts/simulate builds. It exits with 3 if a promise is broken.
import Glibc

let words = CommandLine.arguments.dropFirst()
let numbers = words.compactMap { Int($0) }.filter { $0 >= 0 }
guard numbers.count == words.count, numbers.count <= 2, numbers.first != 0 else {
    print("Usage: scripts/simulate [HISTORIES] [FIRST_SEED], or scripts/simulate --planted")
    exit(2)
}
let (histories, firstSeed) = (numbers.first ?? Simulation.usualHistories, numbers.dropFirst().first ?? 0)
do {
    let tally = try Simulation.run(histories: histories, firstSeed: firstSeed)
    for (name, count) in tally.counts { print("\(count)\t\(name)") }
    print("\(histories) histories from seed \(firstSeed) kept every promise.")
    if histories >= Simulation.usualHistories, !tally.missing.isEmpty {
        print("But these never happened: \(tally.missing.joined(separator: ", ")).")
        exit(1)
    }
} catch let found as Simulation.Counterexample {
    print(found)
    exit(3)
}
