import CurfewCommandLine

await Program(
    name: "scripts/bench", summary: "Measures the release programs on loopback.", example: "scripts/bench checkin",
    commands: [
        CheckInBench.command, RevocationBench.command, DataBench.documents, DataBench.records, ConsoleBench.command,
    ]
).main()
