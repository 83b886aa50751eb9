//! A session that comes from another node.

use std::path::Path;

use rusqlite::params;
use tiller_core::event::Event;
use tiller_core::id::SessionId;

use crate::{Store, StoreError, bytes_of, project_of};

impl Store {
    /// Records the session with these events and their times. If it has been here before, those that are
    /// here must be the first of them, and the node forgets that it ran it.
    pub fn take_in(
        &self,
        id: &SessionId,
        workspace: &Path,
        events: &[(i64, Event)],
    ) -> Result<(), StoreError> {
        let began = events.first().map_or_else(crate::database::now, |(at, _)| *at);
        let sql = "INSERT INTO sessions (id, executor, workspace, project, started_at, active_at)
                   VALUES (?1, 'tiller', ?2, ?3, ?4, ?4) ON CONFLICT (id) DO UPDATE SET workspace = ?2, project = ?3";
        self.transaction(|| {
            self.with(|db| {
                db.execute(sql, params![id.0, bytes_of(workspace), project_of(workspace), began])
            })?;
            self.with(|db| db.execute("DELETE FROM fleet WHERE session = ?", [&id.0]))?;
            events
                .iter()
                .skip(self.event_count(id)?)
                .try_for_each(|(at, event)| self.append_own(id, *at, event))
        })
    }
}
