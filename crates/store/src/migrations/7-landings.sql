-- Each try at landing a session. Those of one project are worked in the order of their numbers.
CREATE TABLE landings (
    number    INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    session   TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    project   TEXT NOT NULL,
    -- The branch that is to advance.
    target    TEXT NOT NULL,
    state     TEXT NOT NULL,
    reason    TEXT NOT NULL,
    -- The session's commit that was merged, and the one made of it. Both are written before the branch moves.
    tip       TEXT,
    made      TEXT,
    queued_at INTEGER NOT NULL,
    ended_at  INTEGER
) STRICT;

CREATE INDEX landings_by_session ON landings (session);
CREATE INDEX landings_open ON landings (number) WHERE ended_at IS NULL;
