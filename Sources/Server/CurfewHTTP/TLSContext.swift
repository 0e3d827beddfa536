import COpenSSL
import CurfewCore
import CurfewSystem

/// A certificate chain and its key, for TLS 1.3 alone.
package final class TLSContext: @unchecked Sendable {
    let pointer: OpaquePointer?

    package init(certificateFile: String, keyFile: String) throws {
        pointer = SSL_CTX_new(TLS_server_method())
        defer { ERR_clear_error() }
        guard let pointer, curfew_require_tls13(pointer) == 1 else {
            throw Failure(.failed, "OpenSSL cannot offer TLS 1.3.", hint: "Check the OpenSSL installation.")
        }
        curfew_configure_server(pointer)
        // Otherwise OpenSSL asks the terminal for the passphrase of an encrypted key.
        SSL_CTX_set_default_passwd_cb(pointer) { _, _, _, _ in 0 }
        for file in [certificateFile, keyFile] { _ = try Files.open(file) }
        guard SSL_CTX_use_certificate_chain_file(pointer, certificateFile) == 1 else {
            throw Failure.invalid(
                "\(certificateFile) holds no usable certificate.",
                hint: "Give a PEM file with the server's certificate first, then its intermediates.")
        }
        guard SSL_CTX_use_PrivateKey_file(pointer, keyFile, SSL_FILETYPE_PEM) == 1,
            SSL_CTX_check_private_key(pointer) == 1
        else {
            throw Failure.invalid(
                "\(keyFile) is not the key of \(certificateFile).",
                hint: "Give the certificate's own private key, in PEM format and without a passphrase.")
        }
    }

    deinit { SSL_CTX_free(pointer) }
}
