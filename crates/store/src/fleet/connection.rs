//! Which connection each session works through, and which of the vendors' programs may be given one.

use tiller_core::id::SessionId;

use crate::{Store, StoreError};

/// A program as it was approved.
#[derive(Debug, Clone, PartialEq)]
pub struct Approved {
    pub digest: String,
    /// While the file has this stamp, it need not be read again.
    pub stamp: String,
}

impl Store {
    pub fn bind(&self, session: &SessionId, connection: &str) -> Result<(), StoreError> {
        self.change("INSERT OR REPLACE INTO bindings VALUES (?, ?)", [&session.0, connection]).map(drop)
    }

    pub fn binding(&self, session: &SessionId) -> Result<Option<String>, StoreError> {
        let sql = "SELECT connection FROM bindings WHERE session = ?";
        Ok(self.rows(sql, [&session.0], |row| row.get(0))?.pop())
    }

    /// Each session that has a connection, with it.
    pub fn bindings(&self) -> Result<Vec<(String, String)>, StoreError> {
        self.rows("SELECT session, connection FROM bindings", [], |row| row.try_into())
    }

    pub fn approved_program(&self, executor: &str) -> Result<Option<Approved>, StoreError> {
        let sql = "SELECT digest, stamp FROM programs WHERE executor = ?";
        Ok(self.rows(sql, [executor], |row| Ok(Approved { digest: row.get(0)?, stamp: row.get(1)? }))?.pop())
    }

    pub fn approve_program(&self, executor: &str, program: &Approved) -> Result<(), StoreError> {
        let sql = "INSERT OR REPLACE INTO programs VALUES (?, ?, ?)";
        self.change(sql, [executor, &program.digest, &program.stamp]).map(drop)
    }
}
