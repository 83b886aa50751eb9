//! Tiller's store: one SQLite file that every process opens directly.

mod arrival;
mod bulk;
mod catalogue;
mod cursor;
pub mod database;
mod days;
mod delete;
mod error;
mod filter;
mod findings;
mod fleet;
mod histogram;
mod json;
mod log;
mod mirror;
mod outbound;
mod permissions;
mod presence;
mod project;
mod query;
mod reading;
mod saved;
mod search;
mod sensed;
mod session;
pub mod telemetry;
mod traces;
mod turns;
mod usage;
mod vendor;
mod views;
mod work;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, Transaction, TransactionBehavior};

pub use bulk::{Bulk, Imported};
pub use catalogue::Listed;
pub use cursor::{Cursor, Version};
pub use days::{Group, Sum};
pub use error::StoreError;
pub use filter::Filter;
pub use findings::{Heeded, Noticed, Whose};
pub use fleet::{Approved, Commanded, Guards, Hold, Inquiry};
pub use fleet::{Landing, LandingState, Member, PortLease, Prompt, Receipt, Request, Ruling, Worktree};
pub use histogram::Histogram;
pub use mirror::Mirrored;
pub use outbound::{Extent, Queued};
pub use permissions::Permission;
pub use presence::{Activity, Peer, Presence};
pub use project::{checkout_of, project_of};
pub use query::{Limits, Rows};
pub use reading::Logged;
pub use saved::SavedView;
pub use search::SearchIndex;
pub use sensed::{Build, BuildStatus, FileChange};
pub use session::{Observed, Session};
pub use traces::{Stretch, TraceSummary};
pub use turns::{Calls, Counter, Counters, Detail, Turn};
pub use usage::{PRICE_DAY_MS, Response, Source, Spent, Tally, tier_of};
pub use vendor::Foreign;
pub use work::{OUTCOMES, Summary, Work};

const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1-log.sql"),
    include_str!("migrations/2-telemetry.sql"),
    include_str!("migrations/3-watch.sql"),
    include_str!("migrations/4-fleet.sql"),
    include_str!("migrations/5-outbound.sql"),
    include_str!("migrations/6-reports.sql"),
    include_str!("migrations/7-landings.sql"),
    include_str!("migrations/8-control.sql"),
];

pub struct Store {
    db: Connection,
    path: PathBuf,
}

impl Store {
    /// Opens the store in Tiller's data folder, creating both if need be.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join("tiller.db");
        // A commit survives the death of the process without waiting for the disk, which keeps steps quick.
        let pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;
                       PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 33554432;";
        // Only a new file can be made one that gives room back, and asking is a write.
        let shrinks = if path.exists() { "" } else { "PRAGMA auto_vacuum = INCREMENTAL;" };
        let db = database::open(&path, &[shrinks, pragmas].concat(), MIGRATIONS)?;
        db.set_prepared_statement_cache_capacity(64);
        Ok(Self { db, path })
    }

    /// Makes all of `work`'s writes or none, and joins a transaction that is under way.
    /// Every other writer waits meanwhile, so it should take a few milliseconds at most.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
        self.attempt(work)
    }

    /// A [`Store::transaction`] whose work can fail in its own way.
    pub fn attempt<T, E: From<StoreError>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        if !self.db.is_autocommit() {
            return work();
        }
        let error = StoreError::at(&self.path);
        let open = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate).map_err(&error)?;
        let done = work()?;
        open.commit().map_err(error)?;
        Ok(done)
    }

    /// Lets several reads see the store as it was at one moment. It keeps no writer waiting.
    pub fn snapshot<T>(&self, work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
        let _open = self.db.unchecked_transaction().map_err(StoreError::at(&self.path))?;
        work()
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The bytes that the store and its search index take on disk.
    pub fn size(&self) -> u64 {
        let files = ["tiller.db", "tiller.db-wal", "search.db", "search.db-wal"];
        // A file that is not there takes no room.
        files.iter().filter_map(|name| self.folder().join(name).metadata().ok()).map(|file| file.len()).sum()
    }

    /// Random bytes that stay the same for this installation.
    pub fn salt(&self) -> Result<[u8; 32], StoreError> {
        self.with(|db| db.query_row("SELECT salt FROM installation", [], |row| row.get(0)))
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        work(&self.db).map_err(StoreError::at(&self.path))
    }
}

fn bytes_of(workspace: &Path) -> &[u8] {
    workspace.as_os_str().as_bytes()
}
