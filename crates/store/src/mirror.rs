//! A store that holds the figures of other machines' sessions, so that the usual reports can read them.

use rusqlite::params;
use tiller_core::id::SessionId;
use tiller_core::message::Usage;

use crate::{Store, StoreError, Tally, Turn};

pub struct Mirrored<'a> {
    pub id: SessionId,
    pub executor: String,
    pub root: Option<String>,
    pub project: String,
    pub started_at: i64,
    pub active_at: i64,
    pub turns: Vec<Turn>,
    pub tallies: Vec<Tally<'a>>,
}

impl Store {
    /// Adds a session, or replaces all of it.
    pub fn mirror(&self, session: &Mirrored<'_>) -> Result<(), StoreError> {
        let Mirrored { id, executor, root, project, started_at, active_at, turns, tallies } = session;
        let add =
            "INSERT INTO sessions (id, executor, parent, root, project, workspace, started_at, active_at)
                   VALUES (?1, ?2, ?3, ?3, ?4, x'', ?5, ?6)";
        self.with(|db| {
            db.prepare_cached("DELETE FROM sessions WHERE id = ?")?.execute([&id.0])?;
            let row = params![id.0, executor, root, project, started_at, active_at];
            let number = db.prepare_cached(add)?.insert(row)?;
            let mut count =
                db.prepare_cached("INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
            tallies.iter().try_for_each(
                |&Tally { at, model, local, tier, responses, usage, cache_write_1h }| {
                    let Usage { input, cache_read, cache_write, output } = usage;
                    let [n, a, b, c, d, e] =
                        [responses, input, cache_read, cache_write, cache_write_1h, output]
                            .map(|count| count as i64);
                    count.execute(params![at, number, model, local, tier, n, a, b, c, d, e]).map(drop)
                },
            )
        })?;
        self.save_turns(turns, 0)
    }
}
