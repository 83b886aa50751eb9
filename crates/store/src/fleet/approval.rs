//! The inbox: what the node's sessions are waiting for a person to allow.

use rusqlite::params;
use serde::{Deserialize, Serialize};
use tiller_core::event::Decision;
use tiller_core::id::SessionId;

use super::{Named, random_id};
use crate::database::now;
use crate::{Store, StoreError};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub session: SessionId,
    pub at: i64,
    pub action: String,
    pub reason: String,
    pub patch: Option<String>,
    /// What "always" would allow, if it is on offer.
    pub always: Option<String>,
}

/// A person's decision, and their message to the model.
pub type Ruling = (Decision, String);

impl Request {
    pub fn new(session: &SessionId, action: String, reason: String) -> Self {
        Self {
            id: random_id('a'),
            session: session.clone(),
            at: now(),
            action,
            reason,
            patch: None,
            always: None,
        }
    }
}

impl Store {
    pub fn file_request(&self, request: &Request) -> Result<(), StoreError> {
        let Request { id, session, at, action, reason, patch, always } = request;
        let sql = "INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL)";
        self.change(sql, params![id, session.0, at, action, reason, patch, always]).map(drop)
    }

    /// Those that nobody has answered, oldest first.
    pub fn open_requests(&self) -> Result<Vec<Request>, StoreError> {
        let sql = "SELECT id, session, at, action, reason, patch, always FROM approvals
                   WHERE decision IS NULL ORDER BY rowid";
        self.rows(sql, [], |row| {
            let (id, session, at, action, reason, patch, always) = row.try_into()?;
            Ok(Request { id, session: SessionId(session), at, action, reason, patch, always })
        })
    }

    /// `false` means that it is no longer open.
    pub fn rule_on(&self, id: &str, (decision, message): &Ruling) -> Result<bool, StoreError> {
        let sql = "UPDATE approvals SET decision = ?, message = ? WHERE id = ? AND decision IS NULL";
        Ok(self.change(sql, params![Named(decision), message, id])? > 0)
    }

    pub fn ruling(&self, id: &str) -> Result<Option<Ruling>, StoreError> {
        let sql = "SELECT decision, message FROM approvals WHERE id = ? AND decision IS NOT NULL";
        Ok(self.rows(sql, [id], |row| Ok((row.get::<_, Named<_>>(0)?.0, row.get(1)?)))?.pop())
    }

    pub fn clear_requests(&self, session: &SessionId) -> Result<(), StoreError> {
        self.change("DELETE FROM approvals WHERE session = ?", [&session.0]).map(drop)
    }
}
