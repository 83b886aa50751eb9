//! A team's database: PostgreSQL with pgvector.
//!
//! Each machine's SQLite stays its log. `send` compares it with what the database has, and adds the difference.
//! The database only stores and finds: `notes` come back as candidates that memory ranks, and the record comes
//! back as a `mirror` that the usual reports read.

mod address;
mod error;
mod mirror;
mod notes;
mod project;
mod rows;
mod send;
mod tls;

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tiller_core::id::Digest;
use tiller_core::settings::PostgresSettings;
use tiller_store::Store;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

pub use address::Address;
pub use error::TeamError;
pub use project::name_of;
pub use send::Sent;

const MIGRATIONS: &[&str] =
    &[include_str!("migrations/1-record.sql"), include_str!("migrations/2-notes.sql")];
const CONNECTING: Duration = Duration::from_secs(15);
/// So that a statement's JSON stays far below what the server takes.
const ROWS_A_STATEMENT: usize = 500;

/// One connection. Dropping it rolls back whatever is under way.
pub struct Team {
    client: Client,
    /// The server and the database, for messages.
    place: String,
    /// This installation's id.
    machine: String,
    projects: Vec<String>,
}

impl Team {
    /// Connects, and brings the schema up to date.
    pub async fn connect(
        address: Address,
        settings: &PostgresSettings,
        store: &Store,
    ) -> Result<Self, TeamError> {
        let (place, tls) = (address.place(), tls::connector(&address.trust)?);
        let connected = tokio::time::timeout(CONNECTING, address.config.connect(tls)).await;
        let connected = connected.map_err(|_| TeamError::Silent(place.clone()))?;
        let (client, connection) = connected.map_err(TeamError::at(&place))?;
        // What goes wrong with it reaches whoever asks next.
        tokio::spawn(connection);
        let machine = format!("{:.16}", Digest::of(&store.salt()?));
        let team = Self { client, place, machine, projects: settings.projects.clone() };
        team.migrate().await.map(|()| team)
    }

    async fn migrate(&self) -> Result<(), TeamError> {
        if self.version().await? == MIGRATIONS.len() {
            return Ok(());
        }
        // An administrator may have made the schema for a role that could not.
        self.execute(
            "BEGIN; SELECT pg_advisory_xact_lock(hashtext('tiller.migrations'));
             DO $$ BEGIN IF to_regnamespace('tiller') IS NULL THEN CREATE SCHEMA tiller; END IF; END $$;
             CREATE TABLE IF NOT EXISTS tiller.migrations (version integer PRIMARY KEY, at timestamptz DEFAULT now())",
        )
        .await?;
        for (migration, version) in MIGRATIONS.iter().zip(1..).skip(self.version().await?) {
            self.execute(&format!("{migration}; INSERT INTO tiller.migrations VALUES ({version})")).await?;
        }
        self.execute("COMMIT").await
    }

    async fn version(&self) -> Result<usize, TeamError> {
        match self.one("SELECT to_jsonb(count(*)) FROM tiller.migrations", json!(null)).await {
            Err(error) if error.state() == Some(&SqlState::UNDEFINED_TABLE) => Ok(0),
            Ok(found) if found > MIGRATIONS.len() => Err(TeamError::Newer { found, known: MIGRATIONS.len() }),
            found => found,
        }
    }

    async fn execute(&self, sql: &str) -> Result<(), TeamError> {
        self.client.batch_execute(sql).await.map_err(TeamError::at(&self.place))
    }

    /// Runs a statement whose one parameter is JSON, and so is each of its rows. That takes one round trip, and
    /// leaves nothing prepared, which a pooler would lose.
    async fn ask<T: DeserializeOwned>(&self, sql: &str, mut given: Value) -> Result<Vec<T>, TeamError> {
        without_nul(&mut given);
        let error = TeamError::at(&self.place);
        let rows = self.client.query_typed(sql, &[(&given, Type::JSONB)]).await.map_err(&error)?;
        rows.iter().map(|row| Ok(serde_json::from_value(row.try_get(0).map_err(&error)?)?)).collect()
    }

    async fn one<T: DeserializeOwned>(&self, sql: &str, given: Value) -> Result<T, TeamError> {
        match self.ask(sql, given).await?.pop() {
            Some(row) => Ok(row),
            None => Ok(serde_json::from_value(Value::Null)?),
        }
    }

    async fn change(&self, sql: &str, given: Value) -> Result<(), TeamError> {
        self.ask::<Value>(sql, given).await.map(drop)
    }

    /// Adds rows, whose keys name the table's columns. `clash` says what becomes of one that is there.
    async fn insert(&self, table: &str, rows: &[Value], clash: &str) -> Result<(), TeamError> {
        let Some(Value::Object(first)) = rows.first() else { return Ok(()) };
        let columns = first.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        let sql = format!(
            "INSERT INTO tiller.{table} ({columns})
             SELECT {columns} FROM jsonb_populate_recordset(NULL::tiller.{table}, $1) ON CONFLICT {clash}"
        );
        for some in rows.chunks(ROWS_A_STATEMENT) {
            self.change(&sql, some.into()).await?;
        }
        Ok(())
    }
}

/// PostgreSQL's text cannot hold it, and a command's output may.
fn without_nul(value: &mut Value) {
    match value {
        Value::String(text) if text.contains('\0') => *text = text.replace('\0', "\u{FFFD}"),
        Value::Array(items) => items.iter_mut().for_each(without_nul),
        Value::Object(fields) => fields.values_mut().for_each(without_nul),
        _ => {}
    }
}

/// Milliseconds since 1970, as a `timestamptz` takes them.
fn time(at: i64) -> String {
    jiff::Timestamp::from_millisecond(at.max(0)).unwrap_or_default().to_string()
}

/// The expression that reads such a column back.
fn milliseconds(column: &str) -> String {
    format!("(extract(epoch FROM {column}) * 1000)::bigint")
}
