//! What agents say: messages to each other, and questions to the user.

use rusqlite::params;
use serde::{Deserialize, Serialize};
use tiller_core::id::SessionId;

use super::random_id;
use crate::database::now;
use crate::json::Json;
use crate::{Store, StoreError};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Inquiry {
    pub id: String,
    pub session: SessionId,
    pub at: i64,
    pub text: String,
    /// Empty where any answer will do.
    pub choices: Vec<String>,
    pub answer: Option<String>,
}

impl Store {
    /// Returns how many the session has not read, with this one.
    pub fn post_message(&self, to: &SessionId, text: &str) -> Result<usize, StoreError> {
        self.change("INSERT INTO messages (session, text) VALUES (?, ?)", [&to.0, text])?;
        Ok(self.rows("SELECT 1 FROM messages WHERE session = ?", [&to.0], |_| Ok(()))?.len())
    }

    /// The messages that wait for a session, oldest first. With none, it writes nothing.
    pub fn take_messages(&self, session: &SessionId) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT number, text FROM messages WHERE session = ? ORDER BY number";
        let waiting: Vec<(i64, String)> = self.rows(sql, [&session.0], |row| row.try_into())?;
        if let Some((last, _)) = waiting.last() {
            self.change("DELETE FROM messages WHERE session = ? AND number <= ?", params![session.0, last])?;
        }
        Ok(waiting.into_iter().map(|(_, text)| text).collect())
    }

    pub fn file_question(
        &self,
        session: SessionId,
        text: String,
        choices: Vec<String>,
    ) -> Result<Inquiry, StoreError> {
        let (id, at) = (random_id('q'), now());
        let row = params![id, session.0, at, text, Json(&choices)];
        self.change("INSERT INTO questions VALUES (?, ?, ?, ?, ?, NULL)", row)?;
        Ok(Inquiry { id, session, at, text, choices, answer: None })
    }

    /// Those that nobody has answered and whose sessions are in use, oldest first.
    pub fn open_questions(&self) -> Result<Vec<Inquiry>, StoreError> {
        let sql = "SELECT id, session, at, text, choices FROM questions JOIN fleet USING (session)
                   WHERE answer IS NULL AND wish != 'archive' ORDER BY questions.rowid";
        self.rows(sql, [], |row| {
            let (id, session, at, text, Json(choices)) = row.try_into()?;
            Ok(Inquiry { id, session: SessionId(session), at, text, choices, answer: None })
        })
    }

    pub fn answer_question(&self, id: &str, answer: &str) -> Result<(), StoreError> {
        self.change("UPDATE questions SET answer = ? WHERE id = ?", [answer, id]).map(drop)
    }
}
