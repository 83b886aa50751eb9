//! One workspace's snapshots on disk: a SQLite file of blobs, with the index that names them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, params};
use tiller_core::change::{Change, State};
use tiller_core::id::{Digest, SnapshotId};
use tiller_core::path::WorkPath;
use tiller_store::{StoreError, database};

use super::index::Index;
use crate::{WorkspaceError, key};

/// A rollback journal writes new pages once, where a write-ahead log would write a first capture twice.
const PRAGMAS: &str = "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL;
                       PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -4096;";

pub struct Vault {
    db: Connection,
    pub(super) path: PathBuf,
}

/// A blob as it is stored.
pub(super) struct Packed {
    hash: Digest,
    bytes: Vec<u8>,
}

impl Packed {
    pub fn new(hash: Digest, bytes: &[u8]) -> Self {
        Self { hash, bytes: lz4_flex::compress_prepend_size(bytes) }
    }
}

impl Vault {
    /// Opens a workspace's vault. Reading blobs needs no lock.
    pub fn open(data: &Path, workspace: &Path) -> Result<Self, StoreError> {
        Self::at(data.join("snapshots").join(key(workspace)).with_extension("db"))
    }

    pub(super) fn at(path: PathBuf) -> Result<Self, StoreError> {
        Ok(Self { db: database::open(&path, PRAGMAS, &[include_str!("vault.sql")])?, path })
    }

    pub(super) fn with<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        work(&self.db).map_err(StoreError::at(&self.path))
    }

    /// The content or link target that `path` had in `state`. `None` for a state that has neither.
    pub fn bytes(&self, path: &WorkPath, state: State) -> Result<Option<Vec<u8>>, WorkspaceError> {
        let Some(hash) = state.blob() else { return Ok(None) };
        let stored: Option<Vec<u8>> = self.with(|db| {
            db.prepare_cached("SELECT bytes FROM blobs WHERE hash = ?")?
                .query_row([hash.0], |row| row.get(0))
                .optional()
        })?;
        // A damaged blob is as good as gone, and must never be written over a user's file.
        let bytes = stored.and_then(|stored| lz4_flex::decompress_size_prepended(&stored).ok());
        bytes
            .filter(|bytes| Digest::of(bytes) == hash)
            .map(Some)
            .ok_or_else(|| WorkspaceError::Expired(path.clone()))
    }

    /// Keeps the contents of these files, for the changes of a session that has come from another node.
    pub fn keep(&self, files: &[PathBuf]) -> Result<(), WorkspaceError> {
        self.writing()?;
        for file in files {
            let bytes =
                std::fs::read(file).map_err(|cause| StoreError::Folder { path: file.clone(), cause })?;
            let blob = Packed::new(Digest::of(&bytes), &bytes);
            self.put(&blob)?;
            self.with(|db| pin(db, blob.hash))?;
        }
        Ok(self.with(|db| db.execute_batch("COMMIT"))?)
    }

    fn writing(&self) -> Result<(), StoreError> {
        self.with(|db| if db.is_autocommit() { db.execute_batch("BEGIN IMMEDIATE") } else { Ok(()) })
    }

    /// Stores a blob as part of the next `save`, and returns the room that it took.
    pub(super) fn put(&self, blob: &Packed) -> Result<u64, StoreError> {
        self.writing()?;
        let sql = "INSERT OR IGNORE INTO blobs VALUES (?, ?)";
        let added = self.with(|db| db.prepare_cached(sql)?.execute(params![blob.hash.0, blob.bytes]))?;
        Ok((added * (blob.bytes.len() + 100)) as u64)
    }

    /// Commits the index and its new blobs, and keeps both sides of each change for undo and redo.
    pub(super) fn save(&self, index: &mut Index, changes: &[Change]) -> Result<(), StoreError> {
        self.writing()?;
        self.with(|db| {
            for path in &index.unsaved {
                match index.folders.get(path) {
                    Some(folder) => db
                        .prepare_cached("REPLACE INTO folders VALUES (?, ?)")?
                        .execute(params![path.as_bytes(), postcard::to_stdvec(folder).map_err(unwritable)?]),
                    None => {
                        db.prepare_cached("DELETE FROM folders WHERE path = ?")?.execute([path.as_bytes()])
                    }
                }?;
            }
            for blob in
                changes.iter().flat_map(|change| [change.before.blob(), change.after.blob()]).flatten()
            {
                pin(db, blob)?;
            }
            let latest = serde_json::to_string(changes).map_err(unwritable)?;
            let sql = "UPDATE status SET snapshot = ?1, latest = ?2 WHERE snapshot != ?1 OR latest != ?2";
            db.prepare_cached(sql)?.execute(params![index.id.0.0, latest])?;
            db.execute_batch("COMMIT")
        })?;
        index.unsaved.clear();
        Ok(())
    }

    pub(super) fn load(&self) -> Result<Index, StoreError> {
        self.with(|db| {
            let id = SnapshotId(Digest(db.query_row("SELECT snapshot FROM status", [], |row| row.get(0))?));
            let mut rows = db.prepare("SELECT path, content FROM folders")?;
            let folders = rows.query_map([], |row| {
                let path = WorkPath::from(Path::new(OsStr::from_bytes(row.get_ref(0)?.as_blob()?)));
                Ok((path, postcard::from_bytes(row.get_ref(1)?.as_blob()?).map_err(unreadable)?))
            })?;
            Ok(Index { folders: folders.collect::<Result<_, _>>()?, id, ..Index::default() })
        })
    }

    /// The changes of the last `save`.
    pub(super) fn latest(&self) -> Result<Vec<Change>, StoreError> {
        self.with(|db| {
            let text: String = db.query_row("SELECT latest FROM status", [], |row| row.get(0))?;
            serde_json::from_str(&text).map_err(unreadable)
        })
    }
}

fn pin(db: &Connection, blob: Digest) -> rusqlite::Result<()> {
    db.prepare_cached("REPLACE INTO pins VALUES (?, ?)")?.execute(params![blob.0, database::now()]).map(drop)
}

fn unwritable(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(error.into())
}

fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Blob, error.into())
}
