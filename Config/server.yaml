# The server's settings. `curfew-server init` writes this file into the server's folder, and `run` reads it at start.
# Relative paths are taken from that folder.
version: 1

# Where devices reach the server. It goes into invites and into the signed key set.
url: https://curfew.example.org:8443

# Default: the URL's port, on every address, or on loopback alone if the URL's host is loopback.
listen: "[::]:8443"

# A PEM chain and its key. Devices pin a self-signed certificate, and check any other against their authorities.
certificate: keys/tls.crt
key: keys/tls.key

# For minimum_protection=attested_tpm: the PEM certificates of the TPM makers that you trust, with their intermediates.
# tpm_roots: tpm-makers.pem

# Behind a reverse proxy that ends TLS, speak plain HTTP, and believe X-Forwarded-For from these addresses only.
# Keep `certificate` only if the proxy presents it. The proxy must let a reply take 50 seconds.
# tls: off
# trusted_proxies: [127.0.0.1, "::1"]
