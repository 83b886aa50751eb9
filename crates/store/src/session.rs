//! Sessions: Tiller's own, and those of other executors that it has observed.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};
use tiller_core::id::SessionId;
use tiller_core::units::some_of;

use crate::database::now;
use crate::{Member, Store, StoreError, bytes_of, project_of};

/// A session whose turns Tiller runs.
#[derive(Debug, Clone)]
pub struct Session {
    pub id: SessionId,
    pub workspace: PathBuf,
    pub executor: String,
}

/// What a transcript, a hook or telemetry shows of another executor's session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    /// `claude-code`, `codex` and so on; never `tiller`.
    pub executor: String,
    pub vendor_id: String,
    /// For a subagent, the vendor's id for the session that started it.
    pub parent: Option<String>,
    pub workspace: Option<PathBuf>,
    /// Replaces the title that the session has.
    pub title: Option<String>,
    /// A time at which it was active.
    pub at: i64,
}

impl Store {
    pub fn create_session(&self, workspace: &Path, executor: &str) -> Result<Session, StoreError> {
        self.create_session_as(SessionId::random(), workspace, executor)
    }

    pub fn create_session_as(
        &self,
        id: SessionId,
        workspace: &Path,
        executor: &str,
    ) -> Result<Session, StoreError> {
        let sql = "INSERT INTO sessions (id, executor, workspace, project, started_at, active_at)
                   VALUES (?1, ?5, ?2, ?3, ?4, ?4)";
        self.with(|db| {
            db.execute(sql, params![id.0, bytes_of(workspace), project_of(workspace), now(), executor])
        })?;
        Ok(Session { id, workspace: workspace.into(), executor: executor.into() })
    }

    /// Makes `helper` a subagent of `parent`, so that what it does and spends is part of that session.
    pub fn put_under(&self, parent: &SessionId, helper: &SessionId) -> Result<(), StoreError> {
        self.with(|db| adopt(db, &parent.0, &helper.0))
    }

    /// Finds or creates the session, and adds what is new. Its id is the vendor's, unless that is taken.
    pub fn observe_session(&self, seen: &Observed) -> Result<SessionId, StoreError> {
        self.transaction(|| self.with(|db| observe(db, seen)))
    }

    /// The one session of Tiller's own whose id starts with `prefix`.
    /// A session's name counts as its id.
    pub fn find_session(&self, prefix: &str) -> Result<Session, StoreError> {
        if let Some(Member { id, workspace, executor, .. }) = self.named(prefix)? {
            return Ok(Session { id, workspace, executor });
        }
        let sql = "SELECT id, workspace, executor FROM sessions
                   WHERE id >= ?1 AND id < ?1 || char(1114111) AND +vendor_id IS NULL LIMIT 6";
        let found = self.with(|db| db.prepare(sql)?.query_map([prefix], session)?.collect())?;
        the_one(prefix, found, |session| &session.id)
    }

    /// Tiller's own sessions in a workspace, less their subagents, the most recently active first.
    pub fn sessions_in(&self, workspace: &Path) -> Result<Vec<Session>, StoreError> {
        let sql = "SELECT id, workspace, executor FROM sessions
                   WHERE workspace = ? AND vendor_id IS NULL AND root IS NULL
                   ORDER BY (SELECT max(id) FROM events WHERE session = sessions.id) DESC";
        self.with(|db| db.prepare(sql)?.query_map([bytes_of(workspace)], session)?.collect())
    }

    /// Tiller's own sessions in a workspace whose last turn has begun and not ended.
    pub fn unfinished_in(&self, workspace: &Path) -> Result<Vec<Session>, StoreError> {
        let sql = "SELECT id, workspace, executor FROM sessions
                   WHERE workspace = ? AND vendor_id IS NULL AND 'turn_started' = (
                       SELECT kind FROM events
                       WHERE session = sessions.id AND kind IN ('turn_started', 'turn_ended')
                       ORDER BY id DESC LIMIT 1)";
        self.with(|db| db.prepare(sql)?.query_map([bytes_of(workspace)], session)?.collect())
    }
}

pub(crate) fn the_one<T>(prefix: &str, mut found: Vec<T>, id: fn(&T) -> &SessionId) -> Result<T, StoreError> {
    match found.iter().position(|one| found.len() == 1 || id(one).0 == prefix) {
        Some(at) => Ok(found.swap_remove(at)),
        None if found.is_empty() => Err(StoreError::NoSuchSession(prefix.into())),
        None => {
            Err(StoreError::AmbiguousSession { prefix: prefix.into(), ids: some_of(found.iter().map(id)) })
        }
    }
}

fn observe(db: &Connection, seen: &Observed) -> rusqlite::Result<SessionId> {
    let Observed { executor, vendor_id, title, at, .. } = seen;
    let sql =
        "SELECT id, project != '', parent IS NOT NULL FROM sessions WHERE vendor_id = ? AND executor = ?";
    let known = db.prepare_cached(sql)?.query_row([vendor_id, executor], |row| row.try_into()).optional()?;
    let (id, has_project, has_parent): (String, bool, bool) = match known {
        Some(known) => known,
        None => {
            let sql = "INSERT OR IGNORE INTO sessions (id, executor, vendor_id, workspace, project, started_at, active_at)
                       VALUES (?1, ?2, ?3, x'', '', ?4, ?4)";
            let mut id = vendor_id.clone();
            while db.prepare_cached(sql)?.execute(params![id, executor, vendor_id, at])? == 0 {
                id = SessionId::random().0;
            }
            (id, false, false)
        }
    };
    let sql = "UPDATE sessions
               SET title = coalesce(?2, title), started_at = min(started_at, ?3), active_at = max(active_at, ?3)
               WHERE id = ?1 AND (?3 NOT BETWEEN started_at AND active_at OR ?2 IS NOT NULL)";
    db.prepare_cached(sql)?.execute(params![id, title, at])?;
    if let Some(workspace) = seen.workspace.as_deref().filter(|_| !has_project) {
        let sql = "UPDATE sessions SET workspace = ?, project = ? WHERE id = ?";
        db.prepare_cached(sql)?.execute(params![bytes_of(workspace), project_of(workspace), id])?;
    }
    if let Some(parent) = seen.parent.clone().filter(|_| !has_parent) {
        let parent = observe(db, &Observed { vendor_id: parent, parent: None, title: None, ..seen.clone() })?;
        adopt(db, &parent.0, &id)?;
    }
    Ok(SessionId(id))
}

/// Puts `child`, and the subagents that it already has, under `parent`.
pub(crate) fn adopt(db: &Connection, parent: &str, child: &str) -> rusqlite::Result<()> {
    let sql = "SELECT coalesce(root, id) FROM sessions WHERE id = ?";
    let root: String = db.prepare_cached(sql)?.query_row([parent], |row| row.get(0))?;
    if root != child {
        let sql = "UPDATE sessions SET root = ?1, parent = coalesce(parent, ?2) WHERE id = ?3 OR root = ?3";
        db.prepare_cached(sql)?.execute([&root, parent, child])?;
    }
    Ok(())
}

pub(crate) fn session(row: &Row<'_>) -> rusqlite::Result<Session> {
    Ok(Session {
        id: SessionId(row.get(0)?),
        workspace: OsString::from_vec(row.get(1)?).into(),
        executor: row.get(2)?,
    })
}
