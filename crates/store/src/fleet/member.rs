//! The sessions that the node runs.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Params, Row, params};
use tiller_core::id::SessionId;
use tiller_core::role::Role;
use tiller_core::standing::{Activity, Standing, Wish};

use super::Named;
use crate::database::now;
use crate::{Store, StoreError, bytes_of};

#[derive(Debug, Clone)]
pub struct Member {
    pub id: SessionId,
    pub name: Option<String>,
    pub executor: String,
    pub standing: Standing,
    pub revision: u32,
    pub workspace: PathBuf,
    /// The folder that it was created in.
    pub origin: PathBuf,
    pub worktree: Option<Worktree>,
    /// The setup command has passed.
    pub is_set_up: bool,
    pub worked: Duration,
    pub cpu: Duration,
    pub project: String,
    /// The session that created it.
    pub parent: Option<SessionId>,
    pub role: Role,
    pub connection: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Worktree {
    pub top: PathBuf,
    pub branch: String,
    /// The commit that it started from.
    pub base: String,
}

impl Store {
    /// Hands an existing session to the node, unstarted.
    pub fn enlist(
        &self,
        id: &SessionId,
        origin: &Path,
        worktree: Option<&Worktree>,
    ) -> Result<(), StoreError> {
        let sql = "INSERT INTO fleet (session, wish, origin, workspace, worktree, branch, base)
                   SELECT id, ?2, ?3, workspace, ?4, ?5, ?6 FROM sessions WHERE id = ?1";
        let (top, branch, base) =
            (worktree.map(|w| bytes_of(&w.top)), worktree.map(|w| &w.branch), worktree.map(|w| &w.base));
        self.change(sql, params![id.0, Named(Wish::Unstarted), bytes_of(origin), top, branch, base]).map(drop)
    }

    pub fn appoint(&self, id: &SessionId, role: Role, parent: Option<&SessionId>) -> Result<(), StoreError> {
        let sql = "UPDATE fleet SET role = ?, parent = ? WHERE session = ?";
        self.change(sql, params![Named(role), parent.map(|id| &id.0), id.0]).map(drop)
    }

    /// All that the node has run, oldest first.
    pub fn fleet(&self, with_archived: bool) -> Result<Vec<Member>, StoreError> {
        self.members("? OR wish != 'archive' ORDER BY number", [with_archived])
    }

    pub fn member(&self, id: &SessionId) -> Result<Option<Member>, StoreError> {
        Ok(self.members("session = ?", [&id.0])?.pop())
    }

    /// The session with this name: the one in use, or else the latest that was archived with it.
    pub fn named(&self, name: &str) -> Result<Option<Member>, StoreError> {
        Ok(self.members("name = ? ORDER BY wish = 'archive', number DESC LIMIT 1", [name])?.pop())
    }

    /// Those that the node has open or that have work, in the order in which their work came.
    pub fn roster(&self) -> Result<Vec<Member>, StoreError> {
        let which = "session IN (SELECT session FROM fleet WHERE activity != 'rest'
                                 UNION SELECT session FROM prompts WHERE NOT ended)
                     ORDER BY (SELECT min(number) FROM prompts WHERE session = fleet.session AND ended = 0)";
        self.members(which, [])
    }

    /// Whether the node is doing anything for any session, or with `only`, that one thing.
    pub fn has_activity(&self, only: Option<Activity>) -> Result<bool, StoreError> {
        let sql = "SELECT EXISTS (SELECT 1 FROM fleet WHERE activity != 'rest' AND activity = coalesce(?, activity))";
        self.with(|db| db.query_row(sql, [only.map(Named)], |row| row.get(0)))
    }

    /// Counts a command that changes the session.
    pub fn revise(&self, id: &SessionId) -> Result<(), StoreError> {
        self.change("UPDATE fleet SET revision = revision + 1 WHERE session = ?", [&id.0]).map(drop)
    }

    pub fn set_wish(&self, id: &SessionId, wish: Wish) -> Result<(), StoreError> {
        self.change("UPDATE fleet SET wish = ? WHERE session = ?", params![Named(wish), id.0]).map(drop)
    }

    pub fn set_name(&self, id: &SessionId, name: &str) -> Result<(), StoreError> {
        self.change("UPDATE fleet SET name = ? WHERE session = ?", [name, &id.0]).map(drop)
    }

    pub fn set_branch(&self, id: &SessionId, branch: &str) -> Result<(), StoreError> {
        self.change("UPDATE fleet SET branch = ? WHERE session = ?", [branch, &id.0]).map(drop)
    }

    pub fn set_activity(&self, id: &SessionId, activity: Activity) -> Result<(), StoreError> {
        let sql = "UPDATE fleet SET activity = ?, heard_at = ? WHERE session = ?";
        self.change(sql, params![Named(activity), now(), id.0]).map(drop)
    }

    pub fn mark_heard(&self, id: &SessionId) -> Result<(), StoreError> {
        self.change("UPDATE fleet SET heard_at = ? WHERE session = ?", params![now(), id.0]).map(drop)
    }

    /// That of the session's latest turn that has ended.
    pub fn last_outcome(&self, id: &SessionId) -> Result<Option<String>, StoreError> {
        let sql = "SELECT body ->> '$.result.outcome' FROM events WHERE session = ? AND kind = 'turn_ended'
                   ORDER BY id DESC LIMIT 1";
        Ok(self.rows(sql, [&id.0], |row| row.get(0))?.pop())
    }

    /// When the session last recorded something, or gave another sign of life.
    pub fn last_heard(&self, id: &SessionId) -> Result<i64, StoreError> {
        let sql =
            "SELECT max(heard_at, coalesce((SELECT at FROM events WHERE session = ?1 ORDER BY id DESC), 0))
                   FROM fleet WHERE session = ?1";
        self.with(|db| db.prepare_cached(sql)?.query_row([&id.0], |row| row.get(0)))
    }

    /// Lets a session go, with what it held. `false` means that it has just been given a turn.
    pub fn release(&self, id: &SessionId) -> Result<bool, StoreError> {
        self.transaction(|| {
            let sql = "UPDATE fleet SET activity = 'rest' WHERE session = ? AND activity = 'open'";
            let released = self.change(sql, [&id.0])? > 0;
            if released {
                self.change("DELETE FROM ports WHERE session = ? AND expires IS NULL", [&id.0])?;
                self.change("DELETE FROM credentials WHERE session = ?", [&id.0])?;
            }
            Ok(released)
        })
    }

    /// For a node that starts: nothing is running, and the turns that were must be closed.
    pub fn forget_last_node(&self) -> Result<(), StoreError> {
        let sql = "UPDATE fleet SET activity = 'recovering' WHERE activity != 'rest';
                   DELETE FROM approvals; DELETE FROM credentials;";
        self.transaction(|| self.with(|db| db.execute_batch(sql)))
    }

    pub fn mark_set_up(&self, id: &SessionId) -> Result<(), StoreError> {
        self.change("UPDATE fleet SET set_up = 1 WHERE session = ?", [&id.0]).map(drop)
    }

    pub fn save_spent(&self, id: &SessionId, worked: Duration, cpu: Duration) -> Result<(), StoreError> {
        let [worked, cpu] = [worked, cpu].map(|time| time.as_millis() as i64);
        self.change(
            "UPDATE fleet SET worked_ms = ?, cpu_ms = ? WHERE session = ?",
            params![worked, cpu, id.0],
        )
        .map(drop)
    }

    fn members(&self, which: &str, params: impl Params) -> Result<Vec<Member>, StoreError> {
        let sql = format!(
            "SELECT id, name, executor, wish, activity,
                    EXISTS (SELECT 1 FROM prompts WHERE session = fleet.session AND ended = 0),
                    revision, fleet.workspace, origin, worktree, branch, base, set_up, worked_ms, cpu_ms,
                    project, fleet.parent, role, (SELECT connection FROM bindings WHERE session = fleet.session)
             FROM fleet JOIN sessions ON sessions.id = session WHERE {which}"
        );
        self.rows(&sql, params, member)
    }
}

fn member(row: &Row<'_>) -> rusqlite::Result<Member> {
    let path = |bytes| PathBuf::from(OsString::from_vec(bytes));
    let time = |column| row.get(column).map(|ms: i64| Duration::from_millis(ms.unsigned_abs()));
    let (Named(wish), Named(activity)) = (row.get(3)?, row.get(4)?);
    Ok(Member {
        id: SessionId(row.get(0)?),
        name: row.get(1)?,
        executor: row.get(2)?,
        standing: Standing { wish, activity, has_work: row.get(5)? },
        revision: row.get(6)?,
        workspace: path(row.get(7)?),
        origin: path(row.get(8)?),
        worktree: match row.get(9)? {
            Some(top) => Some(Worktree { top: path(top), branch: row.get(10)?, base: row.get(11)? }),
            None => None,
        },
        is_set_up: row.get(12)?,
        worked: time(13)?,
        cpu: time(14)?,
        project: row.get(15)?,
        parent: row.get::<_, Option<_>>(16)?.map(SessionId),
        role: row.get::<_, Named<_>>(17)?.0,
        connection: row.get(18)?,
    })
}
