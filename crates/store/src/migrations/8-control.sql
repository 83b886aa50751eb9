-- The session that created this one, and what this one may call.
ALTER TABLE fleet ADD COLUMN parent TEXT;
ALTER TABLE fleet ADD COLUMN role TEXT NOT NULL DEFAULT 'worker';

CREATE INDEX fleet_by_parent ON fleet (parent) WHERE parent IS NOT NULL;

-- The hash of each open session's credential.
CREATE TABLE credentials (
    session TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    hash    TEXT NOT NULL UNIQUE,
    expires INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- A project with no row has the defaults.
CREATE TABLE guards (
    project TEXT PRIMARY KEY,
    -- JSON.
    guards  TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- When agents last spoke in each project. Rows are kept for a minute.
CREATE TABLE utterances (project TEXT NOT NULL, at INTEGER NOT NULL) STRICT;

CREATE TABLE holds (
    id          TEXT PRIMARY KEY,
    at          INTEGER NOT NULL,
    reason      TEXT NOT NULL,
    stops       INTEGER NOT NULL,
    -- JSON lists.
    projects    TEXT NOT NULL,
    connections TEXT NOT NULL
) STRICT;

-- The previews that may still be confirmed, each with a hash of what it showed.
CREATE TABLE previews (token TEXT PRIMARY KEY, shown TEXT NOT NULL, expires INTEGER NOT NULL) STRICT;

-- What agents have sent, until its session has read it.
CREATE TABLE messages (
    number  INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    text    TEXT NOT NULL
) STRICT;

CREATE INDEX messages_by_session ON messages (session);

CREATE TABLE questions (
    id      TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    at      INTEGER NOT NULL,
    text    TEXT NOT NULL,
    -- A JSON list, which is empty where any answer will do.
    choices TEXT NOT NULL,
    answer  TEXT
) STRICT;

-- The connection that a session works through, if it has a name.
CREATE TABLE bindings (
    session    TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    connection TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX bindings_by_connection ON bindings (connection);

-- The vendors' programs that the user has approved.
CREATE TABLE programs (
    executor TEXT PRIMARY KEY,
    digest   TEXT NOT NULL,
    -- The file's identity and times when it last had that digest.
    stamp    TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Each command that changes something, and each that a role was denied. It outlives the sessions that it names.
CREATE TABLE commands (
    id        INTEGER PRIMARY KEY,
    at        INTEGER NOT NULL,
    -- The session that called. NULL is the user.
    caller    TEXT,
    operation TEXT NOT NULL,
    subject   TEXT NOT NULL,
    -- The session that it acted on, and that one's project.
    session   TEXT,
    project   TEXT,
    -- NULL until it has ended.
    result    TEXT
) STRICT;

CREATE INDEX audited_events ON events (at) WHERE kind IN ('decided', 'changed', 'restored');
