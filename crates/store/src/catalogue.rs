//! Looking up the sessions of every executor.

use rusqlite::{OptionalExtension, Row, params};
use tiller_core::id::SessionId;

use crate::session::the_one;
use crate::{Filter, Store, StoreError};

#[derive(Debug, Clone)]
pub struct Listed {
    pub id: SessionId,
    pub executor: String,
    pub parent: Option<String>,
    pub project: String,
    /// The title that it was given, or else the start of its first prompt.
    pub title: String,
    pub started_at: i64,
    pub active_at: i64,
}

const LISTED: &str = "
    SELECT id, executor, parent, project, started_at, active_at,
           coalesce(title, (SELECT prompt FROM turns WHERE session = number ORDER BY turn LIMIT 1), '')
    FROM sessions";

impl Store {
    /// The one session, of any executor, whose id starts with `prefix`.
    /// A session's name counts as its id.
    pub fn look_up(&self, prefix: &str, filter: &Filter) -> Result<Listed, StoreError> {
        let named = self.named(prefix)?;
        let start = named.as_ref().map_or(prefix, |member| &member.id.0);
        let sql = format!(
            "{LISTED} WHERE id >= ?1 AND id < ?1 || char(1114111) AND {} ORDER BY id LIMIT 6",
            filter.on("id", "id", "active_at")
        );
        let found = self.with(|db| db.prepare_cached(&sql)?.query_map([start], listed)?.collect())?;
        the_one(prefix, found, |session| &session.id)
    }

    /// Sessions that are no subagents, the most recently active first.
    pub fn list_sessions(&self, filter: &Filter, skip: u32, most: u32) -> Result<Vec<Listed>, StoreError> {
        self.sessions_that_had(None, filter, skip, most)
    }

    /// The same, but only those of which a turn had this outcome.
    pub fn sessions_that_had(
        &self,
        outcome: Option<&str>,
        filter: &Filter,
        skip: u32,
        most: u32,
    ) -> Result<Vec<Listed>, StoreError> {
        let sql = format!(
            "{LISTED} WHERE number IN (SELECT number FROM sessions WHERE root IS NULL AND {}
                 AND (?1 IS NULL OR number IN (SELECT session FROM turns WHERE outcome = ?1))
                 ORDER BY active_at DESC, number DESC LIMIT ?2 OFFSET ?3)
             ORDER BY active_at DESC, number DESC",
            filter.on("number", "number", "active_at")
        );
        self.with(|db| db.prepare(&sql)?.query_map(params![outcome, most, skip], listed)?.collect())
    }

    /// Every subagent under a top-level session, oldest first.
    pub fn subagents(&self, session: &SessionId) -> Result<Vec<Listed>, StoreError> {
        let sql = format!("{LISTED} WHERE root = ? ORDER BY started_at");
        self.with(|db| db.prepare(&sql)?.query_map([&session.0], listed)?.collect())
    }

    /// How many sessions there are that are no subagents.
    pub fn session_count(&self) -> Result<u32, StoreError> {
        self.with(|db| db.query_row("SELECT count(*) FROM sessions WHERE root IS NULL", [], |row| row.get(0)))
    }

    /// The session that usage is put down to, from a number that [`Store::tallies`] gives: itself, or for a
    /// subagent the one at the top. `None` if it has been deleted.
    pub fn spender(&self, number: i64) -> Result<Option<String>, StoreError> {
        let sql = "SELECT coalesce(root, id) FROM sessions WHERE number = ?";
        self.with(|db| db.prepare_cached(sql)?.query_row([number], |row| row.get(0)).optional())
    }
}

fn listed(row: &Row<'_>) -> rusqlite::Result<Listed> {
    let (id, executor, parent, project, started_at, active_at, title) = row.try_into()?;
    Ok(Listed { id: SessionId(id), executor, parent, project, title, started_at, active_at })
}
