//! Reading the log across sessions.

use std::ops::{ControlFlow, Range};

use rusqlite::{OptionalExtension, Row, params};
use tiller_core::event::Event;
use tiller_core::id::SessionId;

use crate::log::event;
use crate::{Filter, Store, StoreError};

/// An event with its place in the log.
#[derive(Debug)]
pub struct Logged {
    pub id: i64,
    pub session: SessionId,
    pub at: i64,
    pub event: Event,
}

const COLUMNS: &str = "body, id, session, at";

impl Store {
    pub fn last_event(&self) -> Result<i64, StoreError> {
        self.with(|db| db.query_row("SELECT coalesce(max(id), 0) FROM events", [], |row| row.get(0)))
    }

    /// Shows `take` the events of these kinds whose ids are above `after` and at most `last`, in order.
    pub fn events_between(
        &self,
        (after, last): (i64, i64),
        kinds: &[&str],
        take: impl FnMut(Logged) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        self.scan(kinds, &format!("id > {after} AND id <= {last} ORDER BY id"), |_| true, take)
    }

    /// Shows `take` the events of these kinds, the last recorded first, that pass the filter and whose
    /// JSON `is_likely` accepts.
    pub fn sift(
        &self,
        filter: &Filter,
        kinds: &[&str],
        is_likely: impl Fn(&[u8]) -> bool,
        take: impl FnMut(Logged) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        self.scan(kinds, &format!("{} ORDER BY id DESC", filter.on("session", "id", "at")), is_likely, take)
    }

    /// Of a session's events with these kinds and ids, the first or the last so many, in order.
    pub fn window(
        &self,
        session: &SessionId,
        kinds: &[&str],
        ids: Range<i64>,
        (most, from_end): (u32, bool),
    ) -> Result<Vec<Logged>, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS} FROM events WHERE session = ? AND kind IN (SELECT value FROM json_each(?))
             AND id >= ? AND id < ? ORDER BY id {} LIMIT ?",
            if from_end { "DESC" } else { "" }
        );
        let wanted = params![session.0, serde_json::json!(kinds).to_string(), ids.start, ids.end, most];
        let mut events: Vec<_> =
            self.with(|db| db.prepare_cached(&sql)?.query_map(wanted, logged)?.collect())?;
        events.sort_by_key(|event| event.id);
        Ok(events)
    }

    /// The id of a session's first event from this time on.
    pub fn event_at(&self, session: &SessionId, time: i64) -> Result<Option<i64>, StoreError> {
        let sql = "SELECT id FROM events WHERE session = ? AND at >= ? ORDER BY id LIMIT 1";
        self.with(|db| db.query_row(sql, params![session.0, time], |row| row.get(0)).optional())
    }

    /// A session's latest prompt, reply or end of a turn, and how many calls have been answered since.
    pub fn last_move(&self, session: &SessionId) -> Result<Option<(Event, usize)>, StoreError> {
        let sql = "SELECT body, (SELECT count(*) FROM events WHERE session = ?1 AND id > move.id AND kind = 'tool_answered')
                   FROM events AS move WHERE session = ?1 AND kind IN ('turn_started', 'replied', 'turn_ended')
                   ORDER BY id DESC LIMIT 1";
        let read = |row: &Row<'_>| Ok((event(row)?, row.get::<_, u32>(1)? as usize));
        self.with(|db| db.prepare_cached(sql)?.query_row([&session.0], read).optional())
    }

    fn scan(
        &self,
        kinds: &[&str],
        rest: &str,
        is_likely: impl Fn(&[u8]) -> bool,
        mut take: impl FnMut(Logged) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        let sql =
            format!("SELECT {COLUMNS} FROM events WHERE kind IN (SELECT value FROM json_each(?)) AND {rest}");
        self.with(|db| {
            let mut statement = db.prepare(&sql)?;
            let mut rows = statement.query([serde_json::json!(kinds).to_string()])?;
            while let Some(row) = rows.next()? {
                if is_likely(row.get_ref(0)?.as_bytes()?) && take(logged(row)?).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Shows `take` those of these events that still exist and pass the filter, in the order given.
    pub(crate) fn pick(
        &self,
        ids: impl Iterator<Item = rusqlite::Result<i64>>,
        filter: &Filter,
        mut take: impl FnMut(Logged) -> ControlFlow<()>,
    ) -> rusqlite::Result<()> {
        let time = Filter { since: filter.since, until: filter.until, ..Filter::default() }.on("", "", "at");
        let session = Some(filter.on_sessions()).filter(|terms| !terms.is_empty()).unwrap_or("1".into());
        let mut statement = self.db.prepare(&format!(
            "SELECT {COLUMNS} FROM events
             WHERE id = ? AND {time} AND EXISTS (SELECT 1 FROM sessions WHERE id = session AND {session})"
        ))?;
        for id in ids {
            if statement
                .query_map([id?], logged)?
                .next()
                .transpose()?
                .is_some_and(|found| take(found).is_break())
            {
                break;
            }
        }
        Ok(())
    }
}

fn logged(row: &Row<'_>) -> rusqlite::Result<Logged> {
    Ok(Logged { event: event(row)?, id: row.get(1)?, session: SessionId(row.get(2)?), at: row.get(3)? })
}
