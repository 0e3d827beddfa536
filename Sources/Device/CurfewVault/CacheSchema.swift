import CurfewSQLite

/// A released version is never edited.
let cacheSchema = Schema(
    firstVersion: 2,
    scripts: [
        """
        CREATE TABLE mark (only INTEGER PRIMARY KEY, stamp TEXT NOT NULL, time INTEGER NOT NULL);
        CREATE TABLE collections (
            id TEXT PRIMARY KEY, cursor INTEGER NOT NULL, digest BLOB NOT NULL, records INTEGER NOT NULL
        );
        CREATE TABLE records (
            id TEXT PRIMARY KEY, collection TEXT NOT NULL REFERENCES collections ON DELETE CASCADE,
            version INTEGER NOT NULL, tag BLOB NOT NULL, key BLOB NOT NULL, hash BLOB NOT NULL,
            file TEXT, size INTEGER, file_hash BLOB, name BLOB NOT NULL, body BLOB NOT NULL, login BLOB
        );
        CREATE INDEX records_by_tag ON records (tag);
        CREATE INDEX records_by_collection ON records (collection);
        CREATE INDEX records_by_file ON records (file) WHERE file IS NOT NULL;
        CREATE INDEX records_with_login ON records (id, version, login) WHERE login IS NOT NULL;

        -- A sync in progress. A fresh arrival replaces its whole collection, and a row without a hash is a removal.
        CREATE TABLE arrivals (id TEXT PRIMARY KEY, cursor INTEGER NOT NULL, is_fresh INTEGER NOT NULL);
        CREATE TABLE incoming (
            id TEXT PRIMARY KEY, collection TEXT NOT NULL REFERENCES arrivals ON DELETE CASCADE,
            version INTEGER NOT NULL, tag BLOB, key BLOB, hash BLOB, file TEXT, size INTEGER, file_hash BLOB,
            name BLOB, body BLOB, login BLOB
        );
        CREATE INDEX incoming_by_collection ON incoming (collection);
        """,
        """
        CREATE TABLE revision (number INTEGER NOT NULL);
        INSERT INTO revision VALUES (0);
        CREATE TABLE rights (only INTEGER PRIMARY KEY, sealed BLOB);
        -- The next sync brings them.
        UPDATE mark SET stamp = '';
        -- The collection's revision at its first page. What had been removed by then is not among its rows.
        ALTER TABLE arrivals ADD COLUMN began INTEGER NOT NULL DEFAULT 0;
        -- A collection that is new here replaces nothing, so it arrives straight in `records`, and is shown at the end.
        ALTER TABLE collections ADD COLUMN is_shown INTEGER NOT NULL DEFAULT 1;
        """,
    ])
