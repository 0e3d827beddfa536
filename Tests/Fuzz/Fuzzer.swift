import CurfewCore
import CurfewCrypto
import CurfewSystem
import Glibc

// What libFuzzer calls. Only `scripts/fuzz` builds this file.

private let chosen = Host.variable("CURFEW_FUZZ_TARGET").flatMap { FuzzTarget.all[$0] }

/// Writes the target's seeds into the corpus, or without a target lists them all.
@_cdecl("LLVMFuzzerInitialize")
public func prepare(_: UnsafeRawPointer, _: UnsafeRawPointer) -> Int32 {
    guard let chosen, let corpus = Host.variable("CURFEW_FUZZ_CORPUS") else {
        print(FuzzTarget.all.keys.sorted().joined(separator: "\n"))
        exit(0)
    }
    stopOnError {
        for (number, seed) in try chosen.seeds().enumerated() {
            try Files.replace("\(corpus)/seed-\(number)", with: seed)
        }
    }
    return 0
}

@_cdecl("LLVMFuzzerTestOneInput")
public func fuzz(_ start: UnsafePointer<UInt8>?, _ count: Int) -> Int32 {
    stopOnError { _ = try chosen?.check(Bytes(UnsafeBufferPointer(start: start, count: count))) }
    return 0
}

/// Stands in for libargon2, which would allow only a few inputs a second.
@_cdecl("argon2id_hash_raw")
public func quickHash(
    passes: UInt32, memory: UInt32, lanes: UInt32, secret: UnsafeRawPointer, secretSize: Int, salt: UnsafeRawPointer,
    saltSize: Int, hash: UnsafeMutableRawPointer, hashSize: Int
) -> Int32 {
    stopOnError {
        let cost = Argon2id(memoryKib: memory, passes: passes, lanes: lanes)
        try require(cost.isWithinBounds, "only a cost within the bounds reaches Argon2")
    }
    let input = Bytes(UnsafeRawBufferPointer(start: secret, count: secretSize))
    let digest = Hashing.sha256(input + UnsafeRawBufferPointer(start: salt, count: saltSize))
    UnsafeMutableRawBufferPointer(start: hash, count: hashSize).copyBytes(from: digest)
    return 0
}

private func stopOnError(_ body: () throws -> Void) {
    do { try body() } catch { fatalError("\(error)") }
}
