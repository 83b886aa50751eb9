//! Holds: the user's brake on projects and connections.

use rusqlite::params;
use serde::Serialize;

use super::random_id;
use crate::database::now;
use crate::json::Json;
use crate::{Store, StoreError};

#[derive(Debug, Clone, Serialize)]
pub struct Hold {
    pub id: String,
    pub at: i64,
    pub reason: String,
    /// It ends what is running, too.
    pub stops: bool,
    pub projects: Vec<String>,
    pub connections: Vec<String>,
}

impl Hold {
    pub fn new(reason: String, stops: bool, projects: Vec<String>, connections: Vec<String>) -> Self {
        Self { id: random_id('h'), at: now(), reason, stops, projects, connections }
    }

    pub fn covers(&self, project: &str, connection: Option<&str>) -> bool {
        self.projects.iter().any(|held| held == project) || connection.is_some_and(|it| self.bars(it))
    }

    pub fn bars(&self, connection: &str) -> bool {
        self.connections.iter().any(|held| held == connection)
    }
}

impl Store {
    /// Oldest first.
    pub fn holds(&self) -> Result<Vec<Hold>, StoreError> {
        self.rows("SELECT * FROM holds ORDER BY rowid", [], |row| {
            let (id, at, reason, stops, Json(projects), Json(connections)) = row.try_into()?;
            Ok(Hold { id, at, reason, stops, projects, connections })
        })
    }

    pub fn place_hold(&self, hold: &Hold) -> Result<(), StoreError> {
        let Hold { id, at, reason, stops, projects, connections } = hold;
        let row = params![id, at, reason, stops, Json(projects), Json(connections)];
        self.change("INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
    }

    pub fn release_hold(&self, id: &str) -> Result<(), StoreError> {
        self.change("DELETE FROM holds WHERE id = ?", [id]).map(drop)
    }
}
