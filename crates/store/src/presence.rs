//! Which sessions are at work now. An agent that is interrupted or killed says nothing of it, so its last
//! word is confirmed by its process and by its age.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, Row, params};
use rustix::process::{Pid, test_kill_process};
use serde::Serialize;
use tiller_core::id::SessionId;

use crate::database::now;
use crate::{Store, StoreError, bytes_of};

/// Longer than an agent lets a command run.
const WORKS_SILENTLY_MS: i64 = 15 * 60 * 1000;
/// After this, a process with the same id proves little.
const IDLES_MS: i64 = 12 * 60 * 60 * 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Working,
    /// It waits for its person.
    Idle,
    Ended,
}

/// A sign of life.
pub struct Presence {
    pub session: SessionId,
    pub workspace: PathBuf,
    pub pid: Option<u32>,
    /// `None` leaves it as it was.
    pub activity: Option<Activity>,
    pub at: i64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Peer {
    pub session: SessionId,
    pub executor: String,
    pub project: String,
    #[serde(skip)]
    pub workspace: PathBuf,
    pub activity: Activity,
    pub pid: Option<u32>,
    pub active_at: i64,
}

impl Activity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Ended => "ended",
        }
    }
}

impl Store {
    /// A session keeps the workspace that it first had, and a sign that comes late changes nothing.
    pub fn note_presence(
        &self,
        Presence { session, workspace, pid, activity, at }: &Presence,
    ) -> Result<(), StoreError> {
        let sql = "INSERT INTO presence VALUES (?1, ?2, ?3, coalesce(?4, 'idle'), ?5) ON CONFLICT DO UPDATE
                   SET workspace = iif(workspace = x'', ?2, workspace), pid = ?3, activity = coalesce(?4, activity), at = ?5
                   WHERE at <= ?5";
        let row = params![session.0, bytes_of(workspace), pid, activity.map(Activity::name), at];
        self.with(|db| db.prepare_cached(sql)?.execute(row).map(drop))
    }

    /// The session that was last seen in a checkout.
    pub fn latest_in(&self, checkout: &Path) -> Result<Option<SessionId>, StoreError> {
        let sql = "SELECT session FROM presence WHERE workspace = ? ORDER BY at DESC LIMIT 1";
        self.with(|db| db.query_row(sql, [bytes_of(checkout)], |row| row.get(0).map(SessionId)).optional())
    }

    /// The sessions that have not ended, the most recently active first. The node's process outlives its sessions.
    pub fn live_sessions(&self) -> Result<Vec<Peer>, StoreError> {
        let sql = "SELECT session, executor, project, presence.workspace, activity, pid, at
                   FROM presence JOIN sessions ON sessions.id = session
                   WHERE activity != 'ended' AND at > ?
                   AND NOT EXISTS (SELECT 1 FROM fleet WHERE fleet.session = presence.session AND wish IN ('stop', 'archive'))
                   ORDER BY at DESC";
        let mut peers: Vec<_> =
            self.with(|db| db.prepare_cached(sql)?.query_map([now() - IDLES_MS], peer)?.collect())?;
        peers.retain(|peer| peer.pid.is_none_or(is_alive));
        Ok(peers)
    }
}

pub(crate) fn is_alive(pid: u32) -> bool {
    i32::try_from(pid).ok().and_then(Pid::from_raw).is_some_and(|pid| test_kill_process(pid).is_ok())
}

fn peer(row: &Row<'_>) -> rusqlite::Result<Peer> {
    let (session, executor, project, workspace, activity, pid, active_at): (_, _, _, _, String, _, _) =
        row.try_into()?;
    let is_working = activity == Activity::Working.name() && now() - active_at < WORKS_SILENTLY_MS;
    let activity = if is_working { Activity::Working } else { Activity::Idle };
    let (session, workspace) = (SessionId(session), OsString::from_vec(workspace).into());
    Ok(Peer { session, executor, project, workspace, activity, pid, active_at })
}
