# Apply with: curfew-admin policy apply policies.yaml [--dry-run]
# Each policy named here is replaced whole; others stay as they are. docs/policy.md explains every key.
version: 1

policies:
  # Every other policy inherits what it leaves out from this one.
  default:
    max_offline: 72h
    idle_lock: 15m
    minimum_protection: tpm
    factors: [password, pin, security_key]

  # Weeks away from any network. A device that stays silent for two months erases itself.
  voyage:
    max_offline: 21d
    warn_before: 3d
    max_signin_age: 90d
    erase_after: 60d
    # The chip itself stops at the limit, whoever has root.
    hardware_lease: true
    max_offline_boots: 100
    factors: [password, security_key, recovery_key]

  # A desk that opens only while it can reach the server from the office.
  reception:
    max_offline: online_only
    idle_lock: 2m
    allowed_networks: [10.0.0.0/8, "fd00::/8"]

  # A board with no TPM and no clock battery, whose date is wrong after each start.
  kiosk:
    minimum_protection: software
    on_clock_rollback: count_uptime
    max_offline_boots: 10
