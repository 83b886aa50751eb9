//! A project's guards, and the counts that they are held against.

use std::collections::HashSet;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use tiller_core::id::SessionId;

use crate::database::now;
use crate::json::Json;
use crate::{Store, StoreError};

const MINUTE_MS: i64 = 60_000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guards {
    /// How many generations may lie under a session that the user created.
    pub depth: u32,
    /// Of one session.
    pub children: u32,
    pub messages_per_minute: u32,
    pub leases_per_session: u32,
    /// US dollars, over the last 24 hours.
    pub spend_per_day: f64,
}

impl Default for Guards {
    fn default() -> Self {
        Self { depth: 2, children: 4, messages_per_minute: 60, leases_per_session: 8, spend_per_day: 100.0 }
    }
}

impl Store {
    pub fn guards(&self, project: &str) -> Result<Guards, StoreError> {
        let set =
            self.rows("SELECT guards FROM guards WHERE project = ?", [project], |row| row.get(0))?.pop();
        Ok(set.map_or_else(Guards::default, |Json(guards)| guards))
    }

    pub fn set_guards(&self, project: &str, guards: &Guards) -> Result<(), StoreError> {
        self.change("INSERT OR REPLACE INTO guards VALUES (?, ?)", params![project, Json(guards)]).map(drop)
    }

    /// The session's parent, then that one's, and so on.
    pub fn ancestors(&self, id: &SessionId) -> Result<Vec<SessionId>, StoreError> {
        let sql = "WITH RECURSIVE up (id) AS (
                       SELECT parent FROM fleet WHERE session = ?
                       UNION SELECT parent FROM fleet JOIN up ON session = up.id)
                   SELECT id FROM up WHERE id IS NOT NULL";
        self.rows(sql, [&id.0], |row| row.get(0).map(SessionId))
    }

    /// A child is live until it and all under it are archived.
    pub fn live_children(&self, parent: &SessionId) -> Result<u32, StoreError> {
        let sql = "WITH RECURSIVE down (child, id, wish) AS (
                       SELECT session, session, wish FROM fleet WHERE parent = ?
                       UNION SELECT child, session, fleet.wish FROM fleet JOIN down ON parent = down.id)
                   SELECT count(DISTINCT child) FROM down WHERE wish != 'archive'";
        self.with(|db| db.prepare_cached(sql)?.query_row([&parent.0], |row| row.get(0)))
    }

    /// Notes that an agent speaks in the project, and returns how often one has in the last minute.
    pub fn count_utterance(&self, project: &str) -> Result<u32, StoreError> {
        self.change("DELETE FROM utterances WHERE at <= ?", [now() - MINUTE_MS])?;
        self.change("INSERT INTO utterances VALUES (?, ?)", params![project, now()])?;
        let sql = "SELECT count(*) FROM utterances WHERE project = ?";
        self.with(|db| db.prepare_cached(sql)?.query_row([project], |row| row.get(0)))
    }

    /// The node's sessions in a project and their subagents, by the numbers that [`Store::tallies`] gives.
    pub fn numbers_in_node(&self, project: &str) -> Result<HashSet<i64>, StoreError> {
        let sql = "SELECT any.number FROM fleet CROSS JOIN sessions AS own ON own.id = session
                   CROSS JOIN sessions AS any ON any.id = session OR any.root = session WHERE own.project = ?";
        Ok(self.rows(sql, [project], |row| row.get(0))?.into_iter().collect())
    }
}
