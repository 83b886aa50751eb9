//! Previews that wait to be confirmed.

use rusqlite::params;

use crate::database::now;
use crate::{Store, StoreError};

impl Store {
    pub fn file_preview(&self, token: &str, shown: &str, expires: i64) -> Result<(), StoreError> {
        self.change("DELETE FROM previews WHERE expires <= ?", [now()])?;
        self.change("INSERT INTO previews VALUES (?, ?, ?)", params![token, shown, expires]).map(drop)
    }

    /// What the preview showed. `None` if it has expired, or been taken before.
    pub fn take_preview(&self, token: &str) -> Result<Option<String>, StoreError> {
        let sql = "DELETE FROM previews WHERE token = ? AND expires > ? RETURNING shown";
        Ok(self.rows(sql, params![token, now()], |row| row.get(0))?.pop())
    }
}
