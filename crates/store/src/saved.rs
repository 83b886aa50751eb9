//! Queries that a person has named.

use serde::Serialize;

use crate::{Store, StoreError};

#[derive(Debug, Clone, Serialize)]
pub struct SavedView {
    pub name: String,
    pub query: String,
    /// How the dashboard draws it: `table`, `bar` or `line`.
    pub chart: String,
}

impl Store {
    /// In the order of their names.
    pub fn saved_views(&self) -> Result<Vec<SavedView>, StoreError> {
        let view = |(name, query, chart)| SavedView { name, query, chart };
        self.with(|db| {
            db.prepare_cached("SELECT name, query, chart FROM saved_views ORDER BY name")?
                .query_map([], |row| row.try_into().map(view))?
                .collect()
        })
    }

    pub fn save_view(&self, SavedView { name, query, chart }: &SavedView) -> Result<(), StoreError> {
        self.with(|db| {
            db.execute("REPLACE INTO saved_views VALUES (?, ?, ?)", [name, query, chart]).map(drop)
        })
    }

    pub fn remove_view(&self, name: &str) -> Result<(), StoreError> {
        self.with(|db| db.execute("DELETE FROM saved_views WHERE name = ?", [name]).map(drop))
    }
}
