//! The queue of sessions that are to land on a branch, and what became of each try.

use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};
use tiller_core::id::SessionId;

use super::{Named, random_id};
use crate::database::now;
use crate::{Store, StoreError};

#[derive(Debug, Clone, Serialize)]
pub struct Landing {
    pub id: String,
    pub session: SessionId,
    pub name: Option<String>,
    pub project: String,
    pub target: String,
    pub state: LandingState,
    pub reason: String,
    /// The session's commit that was merged.
    pub tip: Option<String>,
    /// The commit that was made for the target.
    pub commit: Option<String>,
    pub queued_at: i64,
    pub ended_at: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LandingState {
    Queued,
    Checking,
    Landed,
    /// The merge has conflicts.
    Conflicted,
    /// The merged result has new failures.
    Failed,
    /// The merged result has no proof.
    Unverified,
    /// Something of the user's is in the way.
    Blocked,
    Interrupted,
}

impl Landing {
    /// One that is yet to be queued.
    pub fn of(session: SessionId, name: Option<String>, project: String, target: String) -> Self {
        let (id, state, reason) = (random_id('l'), LandingState::Queued, String::new());
        let (tip, commit, queued_at, ended_at) = (None, None, now(), None);
        Self { id, session, name, project, target, state, reason, tip, commit, queued_at, ended_at }
    }
}

impl Store {
    /// Puts a landing at the end of the queue, or saves how it stands. One that has ended stays as it is.
    pub fn save_landing(&self, landing: &Landing) -> Result<(), StoreError> {
        let Landing { id, session, project, target, state, reason, tip, commit, queued_at, ended_at, .. } =
            landing;
        let sql = "INSERT INTO landings (id, session, project, target, queued_at, state, reason, tip, made, ended_at)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
                   ON CONFLICT (id) DO UPDATE SET state = ?6, reason = ?7, tip = ?8, made = ?9, ended_at = ?10
                   WHERE ended_at IS NULL";
        let row =
            params![id, session.0, project, target, queued_at, Named(state), reason, tip, commit, ended_at];
        self.change(sql, row).map(drop)
    }

    /// Those that have not ended, in the order of the queue. Their commands may have been killed.
    pub fn open_landings(&self) -> Result<Vec<Landing>, StoreError> {
        self.landings_where("ended_at IS NULL ORDER BY number", [])
    }

    /// A session's tries, the latest first.
    pub fn landings_of(&self, session: &SessionId) -> Result<Vec<Landing>, StoreError> {
        self.landings_where("session = ? ORDER BY number DESC", [&session.0])
    }

    /// Those of one project or of all: the queue in its order, and then those that ended, the latest first.
    pub fn landings(&self, project: Option<&str>, skip: u32, most: u32) -> Result<Vec<Landing>, StoreError> {
        let which = "project = coalesce(?, project)
                     ORDER BY ended_at IS NOT NULL, iif(ended_at IS NULL, number, -number) LIMIT ? OFFSET ?";
        self.landings_where(which, params![project, most, skip])
    }

    fn landings_where(&self, which: &str, params: impl Params) -> Result<Vec<Landing>, StoreError> {
        let sql = format!(
            "SELECT id, session, name, project, target, state, reason, tip, made, queued_at, ended_at
             FROM landings JOIN fleet USING (session) WHERE {which}"
        );
        self.rows(&sql, params, |row| {
            let (id, session, name, project, target, Named(state), reason, tip, commit, queued_at, ended_at) =
                row.try_into()?;
            let session = SessionId(session);
            Ok(Landing {
                id,
                session,
                name,
                project,
                target,
                state,
                reason,
                tip,
                commit,
                queued_at,
                ended_at,
            })
        })
    }
}
