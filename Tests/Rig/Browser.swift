/// curl with a cookie jar, for loopback servers whose certificates nobody vouches for.
package final class Browser {
    package struct Page {
        package let status: Int
        package let text: String
        package let location: String

        package var formToken: String { text.firstMatch(of: /name="form" value="([^"]+)"/).map { String($0.1) } ?? "" }
    }

    private let folder: Scratch

    package init() throws { folder = try Scratch() }

    @discardableResult
    package func open(_ url: String, _ options: String...) throws -> Page {
        let jar = [
            "-b", folder["jar"], "-c", folder["jar"], "-o", folder["page"], "-w", "%{http_code} %{redirect_url}",
        ]
        try folder.write("page", "")
        let result = try Child(["curl", "-sk", url] + jar + options).finish().text.cut(at: " ")
        return Page(
            status: Int(result?.before ?? "") ?? 0, text: try folder.read("page"), location: result?.after ?? "")
    }
}
