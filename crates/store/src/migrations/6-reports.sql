-- JSON: how long each request took, and how each tool fared.
ALTER TABLE turns ADD detail TEXT NOT NULL DEFAULT '{}';

-- The sums of one table's rows over a day that has ended, in some time zone. Any can be deleted at any time.
CREATE TABLE days (
    -- Never used twice, so that sums are not saved under a claim that a trigger has withdrawn.
    claim  INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL,
    since  INTEGER NOT NULL,
    until  INTEGER NOT NULL,
    -- NULL while they are being summed.
    sums   BLOB,
    UNIQUE (source, since, until)
) STRICT;

-- A day is forgotten when one of its rows changes. None is longer than 90,000,000 ms.
CREATE TRIGGER tally_added AFTER INSERT ON tallies BEGIN
    DELETE FROM days WHERE source = 'tallies' AND since BETWEEN new.at - 90000000 AND new.at AND until > new.at;
END;

CREATE TRIGGER tally_changed AFTER UPDATE ON tallies BEGIN
    DELETE FROM days WHERE source = 'tallies' AND since BETWEEN new.at - 90000000 AND new.at AND until > new.at;
END;

CREATE TRIGGER tally_deleted AFTER DELETE ON tallies BEGIN
    DELETE FROM days WHERE source = 'tallies' AND since BETWEEN old.at - 90000000 AND old.at AND until > old.at;
END;

CREATE TRIGGER turn_saved AFTER INSERT ON turns BEGIN
    DELETE FROM days WHERE source = 'turns'
        AND since BETWEEN new.started_at - 90000000 AND new.started_at AND until > new.started_at;
END;

CREATE TRIGGER turn_deleted AFTER DELETE ON turns BEGIN
    DELETE FROM days WHERE source = 'turns'
        AND since BETWEEN old.started_at - 90000000 AND old.started_at AND until > old.started_at;
END;

CREATE TRIGGER session_moved AFTER UPDATE OF project, root ON sessions BEGIN
    DELETE FROM days WHERE source = 'tallies' AND until > (SELECT min(at) FROM tallies WHERE session = new.number);
    DELETE FROM days WHERE source = 'turns' AND until > (SELECT min(started_at) FROM turns WHERE session = new.number);
END;

-- Queries that a person has named. Each is a view in `tiller sql`.
CREATE TABLE saved_views (
    name  TEXT PRIMARY KEY,
    query TEXT NOT NULL,
    -- How the dashboard draws it.
    chart TEXT NOT NULL
) STRICT;
