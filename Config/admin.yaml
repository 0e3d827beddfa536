# A profile for curfew-admin. `curfew-server init` writes the first one, with PIN and TOKEN filled in.
# It is read from --profile FILE, $CURFEW_ADMIN_PROFILE or ~/.config/curfew/admin.yaml.
version: 1

url: https://curfew.example.org:8443

# Whoever has the token controls the server. Let nobody else read this file.
token: TOKEN

# The hash of a self-signed server's TLS key. Leave it out if an authority signed the certificate.
pin: PIN

# In place of the pin: a private authority, trusted beside the system's.
# ca_file: office-ca.pem

# Default: $https_proxy.
# proxy: http://proxy.example.org:3128
