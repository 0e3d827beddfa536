import CurfewCore
import CurfewProtocol
import CurfewRig
import Testing

struct EncodingTests {
    @Test func base64URLHasItsOwnDigitsAndNoPadding() {
        #expect([[], [0xFB], [0xFB, 0xFF], [0xFB, 0xFF, 0xBF]].map(\Bytes.base64URL) == ["", "-w", "-_8", "-_-_"])
        var random = Seeded(3)
        for length in 0..<200 {
            let bytes = (0..<length).map { _ in UInt8(random.number(0...255)) }
            #expect(Bytes(base64URL: bytes.base64URL.utf8) == bytes)
        }
    }

    @Test func aFormIsReadAsBrowsersWriteIt() {
        let pairs = [("q", "a+b c&d=é#%"), ("empty", "")]
        #expect(formEncoded(pairs).formValues == ["q": "a+b c&d=é#%", "empty": ""])
        #expect("a=1+2&a=3&b&c=%FF".formValues == ["a": "1 2", "b": "", "c": ""])
        #expect("q=a+b|c&code=x%2Fy&z=[1]#é 5%".formValues == ["q": "a b|c", "code": "x/y", "z": "[1]#é 5%"])
    }

    @Test func theRefusalThatReleasedDevicesKnowByItsWordsKeepsThem() {
        #expect(
            JWS.badSignature
                == Failure(
                    .untrusted, "The message does not carry a valid signature.",
                    hint: "It was ignored. If this goes on, tell your administrator."))
    }

    @Test func aHostAndPortHasNothingElse() {
        #expect(
            ["Ward.example:80", "[::1]", "10.0.0.1:65535"].map { HostAndPort($0, defaultPort: 443)?.text } == [
                "ward.example:80", "[::1]:443", "10.0.0.1:65535",
            ])
        for text in [
            "", ":1", "a:", "a:0", "a:65536", "a:1/", "u@a:1", "a?b", "a b", "a%41", "::1", "[a]", "[1.2.3.4]",
            "[::1]x", "é",
        ] {
            #expect(HostAndPort(text, defaultPort: 443) == nil, "\(text)")
        }
    }

    @Test(arguments: ["A", "AB", "AAB", "AA==", "AA A", "AA+A", "AA/A", "AAAAA", "é"])
    func aValueHasOneSpelling(text: String) { #expect(Bytes(base64URL: text.utf8) == nil) }

    @Test(arguments: [("A", 4), ("AA", 16), ("AAA", 64)])
    func aLastDigitHasNoSpareBitSet(start: String, spellings: Int) {
        let texts = (UInt8.min ... .max).map { Bytes(start.utf8) + [$0] }
        let read = texts.compactMap { text in Bytes(base64URL: text).map { $0.base64URLDigits == text } }
        #expect(read == Array(repeating: true, count: spellings))
    }

    @Test(arguments: [(1023, "1023 B"), (1536, "1.5 KiB"), (32 << 10, "32 KiB"), (64 << 30, "64 GiB")])
    func aSizeIsSpokenInItsUnit(bytes: Int, text: String) { #expect(spoken(bytes: bytes) == text) }

    @Test func textCannotWorkATerminal() {
        #expect("a\u{1B}[2J\n\u{9B}\u{202E}é".printable == #"a\u{1b}[2J\u{a}\u{9b}\u{202e}é"#)
    }

    @Test func theFirstSlashEndsTheCollection() throws {
        let path = try RecordPath("ward 3/\u{301}a/b#c")
        #expect(path.collection == "ward 3" && path.name == "\u{301}a/b#c")
        for text in ["door", "/door", "ward/", "ward/a\tb", "ward/" + String(repeating: "é", count: 257)] {
            #expect(failure { _ = try RecordPath(text) }?.code == .invalidInput)
        }
    }

    @Test func damagedJSONIsAnErrorThatRepeatsNoValue() throws {
        var random = Seeded(4)
        let whole = try JSON.encode(
            CheckIn(enrolment: "hunter2", nonce: "\"é\n😀", counter: .max, leaseId: nil, lease: "", passwordEpoch: -1))
        let refusals = (0..<3000).compactMap { _ in
            failure { _ = try JSON.decode(CheckIn.self, from: random.mutated(whole)) }
        }
        #expect(refusals.count > 2000)
        #expect(refusals.allSatisfy { $0.code == .invalidInput && !$0.message.contains("hunter2") })
    }
}
