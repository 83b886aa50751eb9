//! The credentials of open sessions. Only their hashes are kept.

use rusqlite::params;
use tiller_core::id::{Digest, SessionId};

use crate::database::now;
use crate::{Store, StoreError};

impl Store {
    /// Makes this the session's only credential, until `expires`.
    pub fn grant(&self, session: &SessionId, credential: &str, expires: i64) -> Result<(), StoreError> {
        let sql = "INSERT OR REPLACE INTO credentials VALUES (?, ?, ?)";
        self.change(sql, params![session.0, hash(credential), expires]).map(drop)
    }

    /// The session whose credential this is, unless it has expired or been revoked.
    pub fn bearer(&self, credential: &str) -> Result<Option<SessionId>, StoreError> {
        let sql = "SELECT session FROM credentials WHERE hash = ? AND expires > ?";
        Ok(self.rows(sql, params![hash(credential), now()], |row| row.get(0).map(SessionId))?.pop())
    }
}

fn hash(credential: &str) -> String {
    Digest::of(credential.as_bytes()).to_string()
}
