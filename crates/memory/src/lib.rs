//! Notes that outlive a session, found by their words and their meaning.
//!
//! A `note` is indexed by its `words` at once. Its `vector` is made later, in the `space` of the embedding
//! model of the day. A `search` merges both, and `recall` keeps the little that is sure to be relevant.
//! Notes that other machines have `shared` take part in both.

mod note;
mod recall;
mod search;
mod shared;
mod space;
mod vector;
mod words;

use std::path::{Path, PathBuf};

use rusqlite::{Connection, Transaction, TransactionBehavior};
use tiller_core::fault::{Code, Fault};
use tiller_model::EmbedError;
use tiller_store::{StoreError, database};

pub use note::{Category, Draft, Filter, Note, Origin};
pub use recall::Recalled;
pub use search::{Hit, Query};
pub use shared::{Model, Shared, Stock, Stocked, phrases};
pub use space::Meaning;

const FILE: &str = "memory.db";
const SCHEMA: &str = include_str!("schema.sql");

/// It has a file of its own, so that a hook never waits for it, and a run with no notes never opens it.
pub struct Memory {
    db: Connection,
    path: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum MemoryError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Embed(#[from] EmbedError),
    #[error("{0}")]
    Unfit(String),
    #[error("there is no note {0}")]
    NoSuchNote(u32),
}

impl Fault for MemoryError {
    fn code(&self) -> Code {
        match self {
            Self::Store(error) => error.code(),
            Self::Embed(error) => error.code(),
            Self::Unfit(_) => Code::Usage,
            Self::NoSuchNote(_) => Code::UnknownId,
        }
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::Store(error) => error.hint(),
            Self::Embed(error) => error.hint(),
            Self::Unfit(_) => Some("a note is one short fact; split a longer one".into()),
            Self::NoSuchNote(_) => Some("`tiller memory list --all` shows the ids".into()),
        }
    }
}

impl Memory {
    /// Opens the notes in Tiller's data folder, creating both if need be.
    pub fn open(folder: &Path) -> Result<Self, MemoryError> {
        let path = folder.join(FILE);
        // A search reads every vector, and mapped pages need no copying.
        let pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
                       PRAGMA mmap_size = 1073741824;";
        Ok(Self { db: database::open(&path, pragmas, &[SCHEMA])?, path })
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, MemoryError> {
        self.within(TransactionBehavior::Deferred, work)
    }

    fn write<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, MemoryError> {
        self.within(TransactionBehavior::Immediate, work)
    }

    fn within<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, MemoryError> {
        let done = Transaction::new_unchecked(&self.db, behavior).and_then(|open| {
            let done = work(&open)?;
            open.commit().map(|()| done)
        });
        Ok(done.map_err(StoreError::at(&self.path))?)
    }
}
