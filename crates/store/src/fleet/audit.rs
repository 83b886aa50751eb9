//! The audit trail: commands from a table of their own, and approvals and writes from the log.

use rusqlite::params;
use tiller_core::event::Event;
use tiller_core::id::SessionId;

use crate::database::now;
use crate::{Filter, Store, StoreError};

#[derive(Debug)]
pub struct Commanded {
    pub at: i64,
    /// `None` is the user.
    pub caller: Option<String>,
    pub operation: String,
    pub subject: String,
    pub session: Option<String>,
    /// `None` while it runs, and if it was killed.
    pub result: Option<String>,
}

impl Store {
    /// Returns the row that [`Store::end_command`] completes.
    pub fn begin_command(
        &self,
        caller: Option<&SessionId>,
        operation: &str,
        subject: &str,
    ) -> Result<i64, StoreError> {
        let sql = "INSERT INTO commands (at, caller, operation, subject) VALUES (?, ?, ?, ?)";
        self.change(sql, params![now(), caller.map(|id| &id.0), operation, subject])?;
        Ok(self.db.last_insert_rowid())
    }

    pub fn end_command(
        &self,
        row: i64,
        session: Option<&str>,
        project: Option<&str>,
        result: &str,
    ) -> Result<(), StoreError> {
        let sql = "UPDATE commands SET session = ?1, result = ?3,
                       project = coalesce(?2, (SELECT project FROM sessions WHERE id = coalesce(?1, caller)))
                   WHERE id = ?4";
        self.change(sql, params![session, project, result, row]).map(drop)
    }

    /// The latest first. The filter's session is one that called, or was acted on.
    pub fn commands(&self, filter: &Filter, most: u32) -> Result<Vec<Commanded>, StoreError> {
        let sql = "SELECT at, caller, operation, subject, session, result FROM commands
                   WHERE (?1 IS NULL OR ?1 IN (caller, session)) AND (?2 IS NULL OR project = ?2)
                     AND (?3 IS NULL OR session IN (SELECT id FROM sessions WHERE executor = ?3))
                     AND at >= coalesce(?4, at) AND at < coalesce(?5, at + 1)
                   ORDER BY id DESC LIMIT ?6";
        let Filter { project, executor, session, since, until, .. } = filter;
        self.rows(
            sql,
            params![session.as_ref().map(|id| &id.0), project, executor, since, until, most],
            |row| {
                let (at, caller, operation, subject, session, result) = row.try_into()?;
                Ok(Commanded { at, caller, operation, subject, session, result })
            },
        )
    }

    /// Approvals, changes and undos with their times and sessions, the latest first.
    pub fn audited_events(
        &self,
        filter: &Filter,
        most: u32,
    ) -> Result<Vec<(i64, String, Event)>, StoreError> {
        let sql = format!(
            "SELECT body, at, session FROM events WHERE kind IN ('decided', 'changed', 'restored') AND {}
             ORDER BY at DESC, id DESC LIMIT ?",
            filter.on("session", "id", "at")
        );
        self.rows(&sql, [most], |row| Ok((row.get(1)?, row.get(2)?, crate::log::event(row)?)))
    }
}
