//! What is yet to leave this machine, for an OTLP endpoint or a team's database.

use rusqlite::{OptionalExtension, Row, params};
use tiller_core::id::{Digest, SessionId};

use crate::{Store, StoreError};

/// A session, and how much there is of it. The figures are the same on every machine that has all of it.
#[derive(Debug, Clone)]
pub struct Extent {
    pub id: SessionId,
    /// As [`Store::tallies`] gives it.
    pub number: i64,
    pub executor: String,
    /// Tiller ran its turns.
    pub is_own: bool,
    pub root: Option<String>,
    pub project: String,
    pub started_at: i64,
    pub active_at: i64,
    pub events: u32,
    pub tokens: i64,
}

/// An export that is to be passed on.
pub struct Queued {
    pub id: i64,
    pub path: String,
    pub body: Vec<u8>,
}

impl Store {
    /// The sessions as they stood at the event `last`, the latest first: all, or those whose family has had
    /// an event since `after`.
    pub fn extents(&self, after: Option<i64>, last: i64) -> Result<Vec<Extent>, StoreError> {
        let stirred = after.map_or(String::new(), |after| {
            let ids = format!("(SELECT session FROM events NOT INDEXED WHERE id > {after})");
            format!("WHERE id IN {ids} OR root IN {ids}")
        });
        let sql = format!(
            "SELECT id, number, executor, vendor_id IS NULL, root, project, started_at, active_at,
                    (SELECT count(*) FROM events WHERE session = sessions.id AND id <= ?),
                    (SELECT coalesce(sum(input + cache_read + cache_write + output), 0)
                     FROM tallies WHERE session = number)
             FROM sessions {stirred} ORDER BY number DESC"
        );
        self.with(|db| db.prepare(&sql)?.query_map([last], extent)?.collect())
    }

    /// The ids of a session's events up to `last`, each with whether it starts a turn.
    pub fn outline(&self, session: &SessionId, last: i64) -> Result<Vec<(i64, bool)>, StoreError> {
        let sql = "SELECT id, kind = 'turn_started' FROM events WHERE session = ? AND id <= ? ORDER BY id";
        self.with(|db| {
            db.prepare_cached(sql)?.query_map(params![session.0, last], |row| row.try_into())?.collect()
        })
    }

    /// The next events of sessions that Tiller ran, by their id and their session.
    pub fn own_events_after(&self, after: i64, most: u32) -> Result<Vec<(i64, SessionId)>, StoreError> {
        let sql = "SELECT events.id, session FROM events CROSS JOIN sessions ON sessions.id = session
                   WHERE events.id > ? AND vendor_id IS NULL ORDER BY events.id LIMIT ?";
        let read = |row: &Row<'_>| Ok((row.get(0)?, SessionId(row.get(1)?)));
        self.with(|db| db.prepare_cached(sql)?.query_map(params![after, most], read)?.collect())
    }

    /// How far the exchange with the server at this address has come.
    pub fn reach_of(&self, server: &str) -> Result<i64, StoreError> {
        let sql = "SELECT coalesce((SELECT reach FROM reaches WHERE server = ?), 0)";
        self.with(|db| {
            db.prepare_cached(sql)?.query_row([Digest::of(server.as_bytes()).key()], |row| row.get(0))
        })
    }

    pub fn set_reach(&self, server: &str, reach: i64) -> Result<(), StoreError> {
        let row = [Digest::of(server.as_bytes()).key(), reach];
        self.with(|db| db.prepare_cached("REPLACE INTO reaches VALUES (?, ?)")?.execute(row).map(drop))
    }

    /// Queues an export, and drops the oldest that no longer fit in `room` bytes.
    pub fn queue_export(&self, path: &str, body: &[u8], room: u64) -> Result<(), StoreError> {
        let add = "INSERT INTO otlp_outbox (path, sum, body)
                   VALUES (?1, length(?2) + coalesce((SELECT max(sum) FROM otlp_outbox), 0), ?2)";
        let trim = "DELETE FROM otlp_outbox WHERE sum <= (SELECT max(sum) FROM otlp_outbox) - ?";
        self.with(|db| {
            db.prepare_cached(add)?.execute(params![path, body])?;
            db.prepare_cached(trim)?.execute([room as i64]).map(drop)
        })
    }

    pub fn oldest_export(&self) -> Result<Option<Queued>, StoreError> {
        let sql = "SELECT id, path, body FROM otlp_outbox ORDER BY id LIMIT 1";
        let read = |row: &Row<'_>| Ok(Queued { id: row.get(0)?, path: row.get(1)?, body: row.get(2)? });
        self.with(|db| db.prepare_cached(sql)?.query_row([], read).optional())
    }

    pub fn forget_export(&self, id: i64) -> Result<(), StoreError> {
        self.with(|db| db.prepare_cached("DELETE FROM otlp_outbox WHERE id = ?")?.execute([id]).map(drop))
    }
}

fn extent(row: &Row<'_>) -> rusqlite::Result<Extent> {
    let (id, number, executor, is_own, root, project, started_at, active_at, events, tokens) =
        row.try_into()?;
    let id = SessionId(id);
    Ok(Extent { id, number, executor, is_own, root, project, started_at, active_at, events, tokens })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_outbox_drops_its_oldest_exports() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();

        (0..5).for_each(|number| store.queue_export("logs", &[number; 10], 20).unwrap());

        let take = || store.oldest_export().unwrap().inspect(|it| store.forget_export(it.id).unwrap());
        assert_eq!(std::iter::from_fn(take).map(|it| it.body[0]).collect::<Vec<_>>(), [3, 4]);
    }
}
