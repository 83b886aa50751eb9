-- A row's key is the same on every machine that could send it, so nothing is ever there twice.
CREATE TABLE tiller.machines (
    id      text PRIMARY KEY,
    name    text NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now(),
    -- Its sessions are here as they stood at this event of its log, or later.
    reach   bigint NOT NULL DEFAULT 0,
    -- A hash of its notes as they were last sent.
    notes   text NOT NULL DEFAULT ''
);

CREATE TABLE tiller.sessions (
    id         text PRIMARY KEY,
    machine    text NOT NULL REFERENCES tiller.machines ON DELETE CASCADE,
    executor   text NOT NULL,
    -- For a subagent, the session at the top.
    root       text,
    project    text NOT NULL,
    started_at timestamptz NOT NULL,
    active_at  timestamptz NOT NULL,
    -- How much of it is here. They change in the transaction that adds its rows.
    events     integer NOT NULL,
    turns      integer NOT NULL,
    tokens     bigint NOT NULL,
    -- That transaction, by which a reader finds what is new.
    revision   bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint
);

CREATE INDEX ON tiller.sessions (revision, id);

-- A row for each turn of any agent.
CREATE TABLE tiller.metrics (
    session     text NOT NULL REFERENCES tiller.sessions ON DELETE CASCADE,
    turn        integer NOT NULL,
    started_at  timestamptz NOT NULL,
    outcome     text,
    model       text NOT NULL,
    counters    jsonb NOT NULL,
    input       bigint NOT NULL,
    cache_read  bigint NOT NULL,
    cache_write bigint NOT NULL,
    output      bigint NOT NULL,
    PRIMARY KEY (session, turn)
);

-- Tokens, summed by the quarter of an hour and by all that a price depends on.
CREATE TABLE tiller.usage (
    session        text NOT NULL REFERENCES tiller.sessions ON DELETE CASCADE,
    at             timestamptz NOT NULL,
    model          text NOT NULL,
    local          boolean NOT NULL,
    tier           integer NOT NULL,
    responses      bigint NOT NULL,
    input          bigint NOT NULL,
    cache_read     bigint NOT NULL,
    cache_write    bigint NOT NULL,
    cache_write_1h bigint NOT NULL,
    output         bigint NOT NULL,
    PRIMARY KEY (session, at, model, local, tier)
);

-- The tables below hold only sessions that Tiller ran. A task is one turn.
CREATE TABLE tiller.tasks (
    session       text NOT NULL REFERENCES tiller.sessions ON DELETE CASCADE,
    turn          integer NOT NULL,
    prompt        text NOT NULL,
    check_command text,
    outcome       text,
    reason        text,
    answer        text,
    -- It changed files, and none of its changes is in effect.
    undone        boolean NOT NULL,
    PRIMARY KEY (session, turn)
);

CREATE TABLE tiller.changed_files (
    session text NOT NULL REFERENCES tiller.sessions ON DELETE CASCADE,
    turn    integer NOT NULL,
    path    text NOT NULL,
    change  text NOT NULL
);

CREATE INDEX ON tiller.changed_files (session, turn);

-- `position` is the place of the row's event in its session.
CREATE TABLE tiller.steps (
    session     text NOT NULL REFERENCES tiller.sessions ON DELETE CASCADE,
    position    integer NOT NULL,
    turn        integer NOT NULL,
    at          timestamptz NOT NULL,
    duration_ms bigint NOT NULL,
    model       text NOT NULL,
    text        text NOT NULL,
    input       bigint NOT NULL,
    cache_read  bigint NOT NULL,
    cache_write bigint NOT NULL,
    output      bigint NOT NULL,
    PRIMARY KEY (session, position)
);

CREATE TABLE tiller.reviews (
    session  text NOT NULL REFERENCES tiller.sessions ON DELETE CASCADE,
    position integer NOT NULL,
    turn     integer NOT NULL,
    at       timestamptz NOT NULL,
    -- The session in which the changes were read.
    reviewer text NOT NULL,
    model    text NOT NULL,
    verdict  text NOT NULL,
    summary  text NOT NULL,
    comments jsonb NOT NULL,
    PRIMARY KEY (session, position)
);

CREATE TABLE tiller.tool_calls (
    session     text NOT NULL REFERENCES tiller.sessions ON DELETE CASCADE,
    position    integer NOT NULL,
    turn        integer NOT NULL,
    at          timestamptz NOT NULL,
    duration_ms bigint NOT NULL,
    tool        text NOT NULL,
    arguments   text NOT NULL,
    result      text NOT NULL,
    ok          boolean NOT NULL,
    PRIMARY KEY (session, position)
);
