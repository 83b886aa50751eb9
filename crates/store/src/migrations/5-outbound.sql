-- How far the exchange with each server has come: the last event that an OTLP endpoint has been sent, or in a
-- mirror, the revision that it has of the team's database. The key is a hash of the server's address.
CREATE TABLE reaches (server INTEGER PRIMARY KEY, reach INTEGER NOT NULL) STRICT;

-- Exports that the node has received, and is yet to pass on.
CREATE TABLE otlp_outbox (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    -- traces, logs or metrics.
    path TEXT NOT NULL,
    -- The bytes of all rows up to this one, since the table was last empty.
    sum  INTEGER NOT NULL,
    body BLOB NOT NULL
) STRICT;

CREATE INDEX otlp_outbox_by_sum ON otlp_outbox (sum);
