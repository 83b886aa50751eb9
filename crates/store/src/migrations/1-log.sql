-- A table that refers to a session does so with ON DELETE CASCADE, so that deleting one leaves nothing.
CREATE TABLE sessions (
    -- Stands for the id in tables whose rows must be small.
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    executor   TEXT NOT NULL,
    -- What another executor calls the session. A session that Tiller runs has none, whatever its executor.
    vendor_id  TEXT,
    -- For a subagent: the session that started it, and the top-level one that it rolls up to.
    parent     TEXT,
    root       TEXT,
    -- The workspace's canonical path, as bytes. Empty if it is not known.
    workspace  BLOB NOT NULL,
    -- The repository or folder that the workspace belongs to.
    project    TEXT NOT NULL,
    title      TEXT,
    -- Milliseconds since 1970, UTC, like every time in the store.
    started_at INTEGER NOT NULL,
    active_at  INTEGER NOT NULL,
    -- The rank of the one source whose usage counts for this session.
    source     INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE INDEX sessions_by_workspace ON sessions (workspace) WHERE vendor_id IS NULL;
CREATE UNIQUE INDEX sessions_by_vendor_id ON sessions (vendor_id, executor) WHERE vendor_id IS NOT NULL;
CREATE INDEX sessions_by_root ON sessions (root) WHERE root IS NOT NULL;

CREATE TABLE events (
    -- Never used twice, so that a reader can go on from the last one that it saw.
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    at      INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    -- For an imported event, a hash that names its row in the transcript and in every copy of that.
    origin  INTEGER,
    body    TEXT NOT NULL
) STRICT;

CREATE INDEX events_by_session ON events (session);

-- The time comes first so that an import writes to few pages of the index.
CREATE UNIQUE INDEX events_by_origin ON events (at, origin) WHERE origin IS NOT NULL;

-- Results of the check are looked up by the files that they saw.
CREATE INDEX checks_by_snapshot ON events (body ->> 'snapshot') WHERE kind = 'checked';

-- What a person allowed for a project: trust in its files, a command prefix, a network grant.
CREATE TABLE permissions (
    workspace BLOB NOT NULL,
    kind      TEXT NOT NULL,
    value     TEXT NOT NULL,
    PRIMARY KEY (workspace, kind, value)
) STRICT, WITHOUT ROWID;

-- One row. The salt keeps a secret from being guessed from its placeholder.
CREATE TABLE installation (salt BLOB NOT NULL, digested INTEGER NOT NULL DEFAULT 0) STRICT;

INSERT INTO installation (salt) VALUES (randomblob(32));

-- Each response of a model, once for each source that reported it.
CREATE TABLE responses (
    key            INTEGER PRIMARY KEY,
    session        INTEGER NOT NULL,
    source         INTEGER NOT NULL,
    at             INTEGER NOT NULL,
    model          TEXT NOT NULL,
    local          INTEGER NOT NULL,
    input          INTEGER NOT NULL,
    cache_read     INTEGER NOT NULL,
    cache_write    INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    output         INTEGER NOT NULL
) STRICT;

-- Sums of the responses that count, kept apart by all that a price or a time zone can depend on.
CREATE TABLE tallies (
    -- The start of a quarter of an hour.
    at             INTEGER NOT NULL,
    session        INTEGER NOT NULL REFERENCES sessions (number) ON DELETE CASCADE,
    model          TEXT NOT NULL,
    local          INTEGER NOT NULL,
    -- Each prompt was longer than this many tokens.
    tier           INTEGER NOT NULL,
    responses      INTEGER NOT NULL,
    input          INTEGER NOT NULL,
    cache_read     INTEGER NOT NULL,
    cache_write    INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    output         INTEGER NOT NULL,
    PRIMARY KEY (at, session, model, local, tier)
) STRICT, WITHOUT ROWID;

CREATE INDEX tallies_by_session ON tallies (session);

-- How far each transcript has been read: once for its usage, which is quick, and once for its conversation.
CREATE TABLE cursors (
    pass     TEXT NOT NULL,
    path     BLOB NOT NULL,
    -- The file as it was when its end was last reached.
    size     INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    -- JSON: what could not be read, or null; and what the reader needs in order to go on.
    skipped  TEXT,
    state    TEXT NOT NULL,
    UNIQUE (pass, path)
) STRICT;

CREATE INDEX cursors_at_a_glance ON cursors (pass, path, size, modified);

-- What each turn did. It is derived from the events up to `installation.digested`.
CREATE TABLE turns (
    session         INTEGER NOT NULL REFERENCES sessions (number) ON DELETE CASCADE,
    turn            INTEGER NOT NULL,
    started_at      INTEGER NOT NULL,
    outcome         TEXT,
    model           TEXT NOT NULL,
    steps           INTEGER NOT NULL,
    tool_calls      INTEGER NOT NULL,
    tool_errors     INTEGER NOT NULL,
    failed_commands INTEGER NOT NULL,
    denials         INTEGER NOT NULL,
    plan_refusals   INTEGER NOT NULL,
    interrupts      INTEGER NOT NULL,
    engine_errors   INTEGER NOT NULL,
    compactions     INTEGER NOT NULL,
    files_changed   INTEGER NOT NULL,
    test_runs       INTEGER NOT NULL,
    tests_run       INTEGER NOT NULL,
    tests_passed    INTEGER NOT NULL,
    lint_runs       INTEGER NOT NULL,
    rollbacks       INTEGER NOT NULL,
    reviews         INTEGER NOT NULL,
    reviews_passed  INTEGER NOT NULL,
    duration_ms     INTEGER NOT NULL,
    input           INTEGER NOT NULL,
    cache_read      INTEGER NOT NULL,
    cache_write     INTEGER NOT NULL,
    output          INTEGER NOT NULL,
    reason          TEXT,
    prompt          TEXT NOT NULL,
    -- JSON: the ids of its calls that run tests and have no result yet.
    testing         TEXT NOT NULL,
    UNIQUE (session, turn)
) STRICT;

CREATE INDEX turns_by_time ON turns (started_at);
