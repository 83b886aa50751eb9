//! Where Tiller runs another executor, two sessions meet: Tiller's holds the turns, and the vendor's, which
//! lies under it as a subagent's would, holds the transcript and the usage.

use std::ops::RangeInclusive;

use rusqlite::{OptionalExtension, params};
use tiller_core::id::SessionId;

use crate::database::now;
use crate::session::{adopt, session};
use crate::{Observed, Session, Store, StoreError};

/// A session that another executor made.
#[derive(Debug, Clone)]
pub struct Foreign {
    /// Its workspace is empty if it is not known.
    pub session: Session,
    pub vendor_id: String,
    /// The session that started it as a subagent, or the one of Tiller's that goes on with it.
    pub parent: Option<SessionId>,
}

impl Store {
    /// Records that the work of `own` goes on in its executor's session with this id.
    pub fn link_vendor(&self, own: &SessionId, vendor_id: &str) -> Result<(), StoreError> {
        let Session { workspace, executor, .. } = self.find_session(&own.0)?;
        let (vendor_id, workspace) = (vendor_id.into(), Some(workspace));
        let seen = Observed { executor, vendor_id, workspace, at: now(), ..Observed::default() };
        self.transaction(|| {
            let vendors = self.observe_session(&seen)?;
            self.with(|db| adopt(db, &own.0, &vendors.0))
        })
    }

    /// The vendor's id for the session that does the work of `own`.
    pub fn vendor_id(&self, own: &SessionId) -> Result<Option<String>, StoreError> {
        Ok(self.linked(own)?.map(|(_, vendor_id)| vendor_id))
    }

    /// `None` if there is no such session, or Tiller made it.
    pub fn foreign_session(&self, id: &SessionId) -> Result<Option<Foreign>, StoreError> {
        let sql = "SELECT id, workspace, executor, vendor_id, parent FROM sessions
                   WHERE id = ? AND vendor_id IS NOT NULL";
        let foreign = |row: &rusqlite::Row<'_>| {
            let parent = row.get::<_, Option<String>>(4)?.map(SessionId);
            Ok(Foreign { session: session(row)?, vendor_id: row.get(3)?, parent })
        };
        self.with(|db| db.query_row(sql, [&id.0], foreign).optional())
    }

    /// When Tiller ran the turns of this session of a vendor's. What happened then is in the log already.
    pub(crate) fn relayed_times(&self, vendors: &SessionId) -> Result<Vec<RangeInclusive<i64>>, StoreError> {
        let sql = "SELECT at FROM events WHERE kind IN ('turn_started', 'turn_ended') AND session = (
                       SELECT own.id FROM sessions JOIN sessions AS own ON own.id = sessions.parent
                       WHERE sessions.id = ? AND own.vendor_id IS NULL)
                   ORDER BY id";
        let times: Vec<i64> =
            self.with(|db| db.prepare_cached(sql)?.query_map([&vendors.0], |row| row.get(0))?.collect())?;
        Ok(times.chunks(2).map(|turn| turn[0]..=turn.get(1).copied().unwrap_or(i64::MAX)).collect())
    }

    pub(crate) fn linked(&self, own: &SessionId) -> Result<Option<(SessionId, String)>, StoreError> {
        let sql = "SELECT id, vendor_id FROM sessions
                   WHERE root = (SELECT coalesce(root, id) FROM sessions WHERE id = ?1)
                     AND parent = ?1 AND vendor_id IS NOT NULL
                   ORDER BY number DESC LIMIT 1";
        let pair = |row: &rusqlite::Row<'_>| Ok((SessionId(row.get(0)?), row.get(1)?));
        self.with(|db| db.prepare_cached(sql)?.query_row(params![own.0], pair).optional())
    }
}
