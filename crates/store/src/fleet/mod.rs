//! What commands and the node agree on. A command is one transaction here, so it is never lost or half done.

mod approval;
mod audit;
mod connection;
mod credential;
mod guard;
mod hold;
mod landing;
mod mail;
mod member;
mod port;
mod preview;
mod project;
mod prompt;
mod receipt;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Params, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use approval::{Request, Ruling};
pub use audit::Commanded;
pub use connection::Approved;
pub use guard::Guards;
pub use hold::Hold;
pub use landing::{Landing, LandingState};
pub use mail::Inquiry;
pub use member::{Member, Worktree};
pub use port::PortLease;
pub use prompt::Prompt;
pub use receipt::Receipt;

use crate::{Store, StoreError};

/// An enum, stored by the name that serde gives it.
struct Named<T>(T);

impl<T: Serialize> ToSql for Named<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(tiller_core::spelling::name_of(&self.0).into())
    }
}

impl<T: DeserializeOwned> FromSql for Named<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_value(value.as_str()?.into()).map(Self).map_err(FromSqlError::other)
    }
}

impl Store {
    /// From now on a commit waits for the disk, so that what is acknowledged outlives a power cut.
    pub fn make_durable(&self) -> Result<(), StoreError> {
        self.with(|db| db.pragma_update(None, "synchronous", "FULL"))
    }

    /// Returns how many rows it changed.
    fn change(&self, sql: &str, params: impl Params) -> Result<usize, StoreError> {
        self.with(|db| db.prepare_cached(sql)?.execute(params))
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        self.with(|db| db.prepare_cached(sql)?.query_map(params, read)?.collect())
    }
}

fn random_id(prefix: char) -> String {
    format!("{prefix}{}", tiller_core::id::SessionId::random())
}
