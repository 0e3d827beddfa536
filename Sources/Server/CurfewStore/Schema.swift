/// The migrations, in order. A released one is never edited.
let schema = [
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT;
    CREATE TABLE key_sets (number INTEGER PRIMARY KEY, link BLOB NOT NULL) STRICT;
    CREATE TABLE tokens (hash BLOB PRIMARY KEY, name TEXT NOT NULL) STRICT;
    CREATE TABLE throttles (means BLOB PRIMARY KEY, failures INTEGER NOT NULL, last INTEGER NOT NULL) STRICT;
    CREATE INDEX throttles_by_age ON throttles (last);

    CREATE TABLE users (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, folded TEXT NOT NULL, status TEXT NOT NULL, policy TEXT NOT NULL,
        password_epoch INTEGER NOT NULL, stamp INTEGER NOT NULL,
        password_hash BLOB, totp_secret BLOB, totp_step INTEGER NOT NULL DEFAULT 0
    ) STRICT;
    CREATE INDEX users_by_name ON users (folded);
    CREATE UNIQUE INDEX users_in_use ON users (folded) WHERE status != 'revoked';
    CREATE TABLE memberships (
        user INTEGER NOT NULL REFERENCES users, folded TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (user, folded)
    ) STRICT;
    CREATE INDEX memberships_by_group ON memberships (folded);
    CREATE TABLE invites (
        id TEXT PRIMARY KEY, hash BLOB NOT NULL UNIQUE, user INTEGER NOT NULL REFERENCES users,
        expires INTEGER NOT NULL, enrolment TEXT
    ) STRICT;
    CREATE INDEX invites_by_user ON invites (user);

    CREATE TABLE enrolments (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, user INTEGER NOT NULL REFERENCES users,
        public_key BLOB NOT NULL, vault_key BLOB NOT NULL,
        hostname TEXT NOT NULL DEFAULT '', serial TEXT, protection TEXT NOT NULL DEFAULT '',
        status TEXT NOT NULL DEFAULT '', reason TEXT, exception TEXT, exception_ends INTEGER,
        signed_in INTEGER, password_epoch INTEGER NOT NULL DEFAULT 0,
        counter INTEGER NOT NULL DEFAULT 0, acknowledged_lease TEXT, issued_lease TEXT,
        issued_counter INTEGER NOT NULL DEFAULT 0, acknowledged_status TEXT, ends_by INTEGER NOT NULL DEFAULT 0,
        last_checked INTEGER, last_address TEXT, flags TEXT NOT NULL DEFAULT ''
    ) STRICT;
    CREATE INDEX enrolments_by_user ON enrolments (user);
    CREATE TABLE open_signins (
        enrolment TEXT PRIMARY KEY, token_hash BLOB NOT NULL, expires INTEGER NOT NULL,
        password_epoch INTEGER NOT NULL, invite TEXT
    ) STRICT;

    CREATE TABLE collections (
        id TEXT PRIMARY KEY, tag BLOB NOT NULL UNIQUE, name BLOB NOT NULL, revision INTEGER NOT NULL,
        digest BLOB NOT NULL
    ) STRICT;
    CREATE TABLE user_shares (
        collection TEXT NOT NULL REFERENCES collections, user INTEGER NOT NULL REFERENCES users,
        PRIMARY KEY (collection, user)
    ) STRICT;
    CREATE INDEX user_shares_by_user ON user_shares (user);
    CREATE TABLE group_shares (
        collection TEXT NOT NULL REFERENCES collections, folded TEXT NOT NULL, name TEXT NOT NULL,
        PRIMARY KEY (collection, folded)
    ) STRICT;
    CREATE INDEX group_shares_by_group ON group_shares (folded);
    CREATE TABLE objects (
        id TEXT PRIMARY KEY, tag BLOB NOT NULL UNIQUE, collection TEXT NOT NULL REFERENCES collections,
        version INTEGER NOT NULL, updated INTEGER NOT NULL, key BLOB, hash BLOB, name BLOB, body BLOB
    ) STRICT;
    CREATE UNIQUE INDEX objects_by_version ON objects (collection, version);
    """,
    """
    ALTER TABLE enrolments ADD COLUMN attestation_key BLOB;
    ALTER TABLE enrolments ADD COLUMN lease_holder BLOB;
    ALTER TABLE enrolments ADD COLUMN is_chip_bound INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE enrolments ADD COLUMN chip_clock INTEGER;
    ALTER TABLE enrolments ADD COLUMN chip_clock_seen INTEGER;
    ALTER TABLE enrolments ADD COLUMN predecessor TEXT;
    """,
    """
    CREATE TABLE named_keys (
        enrolment TEXT NOT NULL, tag BLOB NOT NULL, key BLOB NOT NULL, PRIMARY KEY (enrolment, tag)
    ) STRICT;
    ALTER TABLE invites ADD COLUMN replaces TEXT;
    """,
]
