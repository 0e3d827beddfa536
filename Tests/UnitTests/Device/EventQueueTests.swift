import CurfewCore
import CurfewDeviceKey
import CurfewProtocol
import CurfewRig
import CurfewVault
import Testing

struct EventQueueTests {
    @Test func theRingKeepsTheNewestAndItsNumbers() throws {
        let folder = try Scratch()
        let key = try SoftwareKeyFile(path: folder["key"]).create(Label())
        let queue = try EventQueue(path: folder["events"], device: key, known: 0)
        for number in 1...Limits.queuedEvents + 10 { queue.add(.read, "\(number)") }
        let reopened = try EventQueue(path: folder["events"], device: key, known: 5)
        let batch = try #require(reopened.batch(limit: 2))
        #expect(batch.events.map(\.note) == ["11", "12"] && batch.through == 12)
        reopened.serverHas(through: reopened.last)
        #expect(reopened.batch(limit: 2) == nil)
        #expect(try folder.bytes("events").count == (Limits.queuedEvents + 1) * 128)
    }

    @Test func aQueueOfALaterVersionIsLeftAlone() throws {
        let folder = try Scratch()
        let key = try SoftwareKeyFile(path: folder["key"]).create(Label())
        let queue = try EventQueue(path: folder.write("events", bytes: [2, 7]), device: key, known: 5)
        queue.add(.lock, "")
        #expect(try folder.bytes("events") == [2, 7] && queue.batch(limit: 2) == EventBatch([], through: 2))
    }

    @Test func aNoteIsCutInBytesSoThatItFitsItsSlot() {
        let event = DeviceEvent(number: 1, time: 0, type: .read, note: String(repeating: "é\r\n", count: 64))
        #expect(event.note == String(repeating: "\r\n", count: 32))
    }
}
