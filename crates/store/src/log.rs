//! The events of sessions.

use std::path::Path;

use rusqlite::types::Type;
use rusqlite::{OptionalExtension, Row, params};
use tiller_core::event::Event;
use tiller_core::id::{SessionId, SnapshotId};
use tiller_core::report::CheckReport;

use crate::database::now;
use crate::json::Json;
use crate::{Response, Source, Store, StoreError, bytes_of};

/// Installed packages and services drift although no file changes, so an old result is not reused.
const CHECK_LIFETIME_MS: i64 = 24 * 60 * 60 * 1000;

impl Store {
    /// Records what happens now in a session that Tiller runs, and counts the tokens that it spent.
    pub fn append(&self, session: &SessionId, event: &Event) -> Result<(), StoreError> {
        self.append_own(session, now(), event)
    }

    pub(crate) fn append_own(&self, session: &SessionId, at: i64, event: &Event) -> Result<(), StoreError> {
        let Some((model, local, usage)) = event.spending() else {
            return self.append_at(session, at, event);
        };
        self.transaction(|| {
            self.append_at(session, at, event)?;
            let id = self.db.last_insert_rowid().to_string();
            let spent = Response { id, at, model: model.into(), local, usage, cache_write_1h: 0 };
            match self.linked(session)? {
                Some((vendors, _)) => self.record_usage(&vendors, Source::Relayed, &[spent]),
                None => self.record_usage(session, Source::Tiller, &[spent]),
            }
        })
    }

    /// Records what was seen to happen at a time. It counts no tokens: [`Store::record_usage`] does.
    pub fn append_at(&self, session: &SessionId, at: i64, event: &Event) -> Result<(), StoreError> {
        self.append_once(session, at, None, event).map(drop)
    }

    /// The same, unless an event of this time and origin is there already. Returns whether it is new.
    pub fn append_once(
        &self,
        session: &SessionId,
        at: i64,
        origin: Option<i64>,
        event: &Event,
    ) -> Result<bool, StoreError> {
        self.with(|db| {
            let sql =
                "INSERT INTO events (session, at, origin, kind, body) VALUES (?1, ?2, ?3, ?4 ->> 'type', ?4)
                       ON CONFLICT DO NOTHING";
            Ok(db.prepare_cached(sql)?.execute(params![session.0, at, origin, Json(event)])? == 1)
        })
    }

    /// A session's events in order: those of the given kinds, or all.
    pub fn events(&self, session: &SessionId, kinds: Option<&[&str]>) -> Result<Vec<Event>, StoreError> {
        let sql = "SELECT body FROM events
                   WHERE session = ?1 AND (?2 IS NULL OR kind IN (SELECT value FROM json_each(?2))) ORDER BY id";
        let kinds = kinds.map(|kinds| serde_json::json!(kinds).to_string());
        self.with(|db| db.prepare_cached(sql)?.query_map(params![session.0, kinds], event)?.collect())
    }

    /// The first prompt in a session's own events, and the time of its latest event.
    pub fn gist(&self, session: &SessionId) -> Result<(Option<String>, Option<i64>), StoreError> {
        let sql = "SELECT (SELECT substr(body ->> 'prompt', 1, 200) FROM events
                           WHERE session = ?1 AND kind = 'turn_started' ORDER BY id LIMIT 1),
                          (SELECT at FROM events WHERE session = ?1 ORDER BY id DESC LIMIT 1)";
        self.with(|db| db.prepare_cached(sql)?.query_row([&session.0], |row| row.try_into()))
    }

    /// The different prompts of a workspace's latest sessions, latest first.
    pub fn prompts_in(&self, workspace: &Path, limit: u32) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT coalesce(body ->> 'prompt', body ->> 'text') AS prompt FROM events
                   WHERE kind IN ('turn_started', 'steered') AND session IN (
                       SELECT id FROM sessions WHERE workspace = ?1 AND vendor_id IS NULL AND root IS NULL
                       ORDER BY number DESC LIMIT 50)
                   GROUP BY prompt ORDER BY max(id) DESC LIMIT ?2";
        self.with(|db| {
            db.prepare(sql)?.query_map(params![bytes_of(workspace), limit], |row| row.get(0))?.collect()
        })
    }

    /// The next of a session's events, each with its id and its time.
    pub fn events_after(
        &self,
        session: &SessionId,
        id: i64,
        most: u32,
    ) -> Result<Vec<(i64, i64, Event)>, StoreError> {
        let sql = "SELECT body, id, at FROM events WHERE session = ? AND id > ? ORDER BY id LIMIT ?";
        let read = |row: &Row<'_>| Ok((row.get(1)?, row.get(2)?, event(row)?));
        self.with(|db| db.prepare_cached(sql)?.query_map(params![session.0, id, most], read)?.collect())
    }

    /// The id after which the session's last `count` events come.
    pub fn event_before_last(&self, session: &SessionId, count: u32) -> Result<i64, StoreError> {
        let sql =
            "SELECT coalesce((SELECT id FROM events WHERE session = ? ORDER BY id DESC LIMIT 1 OFFSET ?), 0)";
        self.with(|db| db.query_row(sql, params![session.0, count], |row| row.get(0)))
    }

    pub fn event_count(&self, session: &SessionId) -> Result<usize, StoreError> {
        let sql = "SELECT count(*) FROM events WHERE session = ?";
        self.with(|db| db.query_row(sql, [&session.0], |row| row.get::<_, u32>(0)))
            .map(|count| count as usize)
    }

    /// What this command last showed on these very files, if it ran to its end lately.
    pub fn known_check(
        &self,
        workspace: &Path,
        command: &str,
        snapshot: SnapshotId,
    ) -> Result<Option<CheckReport>, StoreError> {
        let sql =
            "SELECT body FROM events INDEXED BY checks_by_snapshot JOIN sessions ON sessions.id = session
                   WHERE kind = 'checked' AND body ->> 'snapshot' = ? AND body ->> 'command' = ?
                     AND body ->> '$.report.status' IN ('passed', 'failed') AND workspace = ? AND at > ?
                   ORDER BY events.id DESC LIMIT 1";
        let wanted = params![snapshot.0.to_string(), command, bytes_of(workspace), now() - CHECK_LIFETIME_MS];
        Ok(match self.with(|db| db.query_row(sql, wanted, event).optional())? {
            Some(Event::Checked { report, .. }) => Some(report),
            _ => None,
        })
    }
}

pub(crate) fn event(row: &Row<'_>) -> rusqlite::Result<Event> {
    serde_json::from_str(row.get_ref(0)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}
