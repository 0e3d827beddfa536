# Apply with: curfew-admin policy apply policies.yaml [--dry-run]
# Each policy named here is replaced whole; others stay as they are. docs/policy.md explains every key.
version: 1

policies:
  # Every other policy inherits what it leaves out from this one.
  default:
    max_offline: 72h
    idle_lock: 15m
    # Devices have software keys, which the built-in value (tpm) refuses.
    minimum_protection: software

  # Weeks away from any network. A device that stays silent for two months erases itself.
  voyage:
    max_offline: 21d
    warn_before: 3d
    max_signin_age: 90d
    erase_after: 60d

  # A desk that opens only while it can reach the server from the office.
  reception:
    max_offline: online_only
    idle_lock: 2m
    allowed_networks: [10.0.0.0/8, "fd00::/8"]

  # A board without a clock battery, whose date is wrong after each start.
  kiosk:
    on_clock_rollback: count_uptime
    max_offline_boots: 10
