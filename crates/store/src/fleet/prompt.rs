//! What was sent to the node's sessions, from its arrival to the end of its turn.

use rusqlite::{Params, params};
use tiller_core::id::SessionId;

use super::random_id;
use crate::{Store, StoreError};

#[derive(Debug, Clone)]
pub struct Prompt {
    /// The turn id that callers wait on.
    pub id: String,
    pub session: SessionId,
    /// `None` goes on with the session's task.
    pub text: Option<String>,
    /// It joins the running turn if there is one.
    pub steers: bool,
    /// The turn that took it, counting from 1.
    pub turn: Option<u32>,
    pub is_interrupted: bool,
    pub has_ended: bool,
    /// Why it ended with no turn, as JSON.
    pub error: Option<String>,
}

impl Store {
    pub fn queue_prompt(
        &self,
        to: &SessionId,
        text: Option<&str>,
        steers: bool,
    ) -> Result<String, StoreError> {
        let (id, sql) =
            (random_id('t'), "INSERT INTO prompts (id, session, text, steers) VALUES (?, ?, ?, ?)");
        self.change(sql, params![id, to.0, text, steers]).map(|_| id)
    }

    /// The prompts whose ids start with `prefix`: enough to tell whether there is just one.
    pub fn prompts_like(&self, prefix: &str) -> Result<Vec<Prompt>, StoreError> {
        self.prompts("id >= ?1 AND id < ?1 || char(1114111) LIMIT 2", [prefix])
    }

    /// Oldest first.
    pub fn unended_prompts(&self, session: &SessionId) -> Result<Vec<Prompt>, StoreError> {
        self.prompts("session = ? AND ended = 0 ORDER BY number", [&session.0])
    }

    pub fn latest_prompt(&self, session: &SessionId) -> Result<Option<Prompt>, StoreError> {
        Ok(self.prompts("session = ? ORDER BY number DESC LIMIT 1", [&session.0])?.pop())
    }

    /// The prompts that came after the one numbered `after`, or with `None` those that have not ended; and the
    /// number of the latest.
    pub fn prompts_after(&self, after: Option<i64>) -> Result<(Vec<Prompt>, i64), StoreError> {
        self.snapshot(|| {
            let prompts = match after {
                Some(number) => self.prompts("number > ? ORDER BY number", [number])?,
                None => self.prompts("NOT ended ORDER BY number", [])?,
            };
            let sql = "SELECT coalesce(max(number), 0) FROM prompts";
            Ok((prompts, self.with(|db| db.query_row(sql, [], |row| row.get(0)))?))
        })
    }

    /// Gives a prompt to a turn, or with `None` puts it back. `false` means that it has been withdrawn.
    pub fn assign_prompt(&self, id: &str, turn: Option<u32>) -> Result<bool, StoreError> {
        Ok(self.change("UPDATE prompts SET turn = ? WHERE id = ? AND NOT ended", params![turn, id])? > 0)
    }

    pub fn interrupt_prompt(&self, id: &str) -> Result<(), StoreError> {
        self.change("UPDATE prompts SET interrupted = 1 WHERE id = ?", [id]).map(drop)
    }

    pub fn end_prompt(&self, id: &str, error: Option<&str>) -> Result<(), StoreError> {
        self.change("UPDATE prompts SET ended = 1, error = ? WHERE id = ? AND NOT ended", params![error, id])
            .map(drop)
    }

    fn prompts(&self, which: &str, params: impl Params) -> Result<Vec<Prompt>, StoreError> {
        let sql = format!(
            "SELECT id, session, text, steers, turn, interrupted, ended, error FROM prompts WHERE {which}"
        );
        self.rows(&sql, params, |row| {
            let (id, session, text, steers, turn, is_interrupted, has_ended, error) = row.try_into()?;
            Ok(Prompt {
                id,
                session: SessionId(session),
                text,
                steers,
                turn,
                is_interrupted,
                has_ended,
                error,
            })
        })
    }
}
