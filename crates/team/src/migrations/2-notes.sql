CREATE EXTENSION IF NOT EXISTS vector;

-- An embedding model. Its vector for a fixed text tells it from another of the same name.
CREATE TABLE tiller.spaces (
    id    integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    model text NOT NULL,
    probe smallint[] NOT NULL
);

CREATE TABLE tiller.notes (
    machine   text NOT NULL REFERENCES tiller.machines ON DELETE CASCADE,
    -- As that machine knows it.
    id        bigint NOT NULL,
    -- Empty for a note that is for every project.
    project   text NOT NULL,
    category  text NOT NULL,
    tags      text[] NOT NULL,
    text      text NOT NULL,
    at        timestamptz NOT NULL,
    -- The turn that left it.
    session   text,
    turn      integer,
    words     text NOT NULL,
    lexemes   tsvector GENERATED ALWAYS AS (to_tsvector('english', words)) STORED,
    space     integer REFERENCES tiller.spaces,
    vector    smallint[],
    -- The vector, cut or padded to one length so that one index serves every model. It only finds candidates.
    embedding halfvec(768),
    PRIMARY KEY (machine, id)
);

CREATE INDEX notes_by_project ON tiller.notes (project, at);
CREATE INDEX notes_by_words ON tiller.notes USING gin (lexemes);
CREATE INDEX notes_by_meaning ON tiller.notes USING hnsw (embedding halfvec_cosine_ops);
