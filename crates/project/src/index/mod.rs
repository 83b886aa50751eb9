//! The index of a project's source files. It lives in Tiller's data folder, and can be deleted at any time.
//!
//! Opening it looks at every source file's metadata, and parses only those that have changed.

mod map;
mod refresh;
mod symbol;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::types::Type;
use rusqlite::{Connection, Row};
use tiller_core::fault::Fault;
use tiller_core::path::WorkPath;
use tiller_store::{StoreError, database};
use tiller_workspace::search::SearchError;
use tiller_workspace::text::Text;
use tiller_workspace::{Jail, key};

pub use self::symbol::{Place, Symbol};
use crate::outline::{self, Reading};
use crate::{Definition, Language, MAX_SOURCE};

const PRAGMAS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;";
/// The extension of the link that lies beside each index, and leads to its workspace.
const LINK: &str = "workspace";

#[derive(Debug, thiserror::Error)]
pub enum IndexError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Search(#[from] SearchError),
}

impl Fault for IndexError {
    fn hint(&self) -> Option<String> {
        if let Self::Store(error) = self { error.hint() } else { None }
    }
}

pub struct Index<'a> {
    jail: &'a Jail,
    db: Connection,
    path: PathBuf,
    /// How many files were parsed to bring it up to date.
    pub parsed: usize,
    /// How many files are still to be parsed, because time ran out. The next opening goes on with them.
    pub pending: usize,
}

impl<'a> Index<'a> {
    /// Opens the workspace's index and brings it up to date. It leaves out what lies in a `hidden` folder.
    pub fn open(jail: &'a Jail, data: &Path, hidden: &[PathBuf]) -> Result<Self, IndexError> {
        let path = data.join("index").join(key(jail.root())).with_extension("db");
        let db = database::open(&path, PRAGMAS, &[include_str!("schema.sql")])?;
        // The link is there already, except at the first opening, when the others are swept.
        if std::os::unix::fs::symlink(jail.root(), path.with_extension(LINK)).is_ok() {
            sweep(&data.join("index"));
        }
        let mut index = Self { jail, db, path, parsed: 0, pending: 0 };
        index.refresh(hidden)?;
        Ok(index)
    }

    /// How many files there are of each language.
    pub fn languages(&self) -> Result<BTreeMap<&'static str, usize>, IndexError> {
        let mut counts = BTreeMap::new();
        for path in self.rows("SELECT path FROM files", [], path_of)? {
            if let Some(language) = Language::of(path.as_path()) {
                *counts.entry(language.name()).or_default() += 1;
            }
        }
        Ok(counts)
    }

    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let query = || self.db.prepare(sql)?.query_map(parameters, read)?.collect::<Result<_, _>>();
        query().map_err(StoreError::at(&self.path))
    }
}

/// Removes the indexes of workspaces that are gone. Whatever cannot be removed is tried again with the next.
fn sweep(folder: &Path) {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_dangling = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == LINK) && path.try_exists().is_ok_and(|exists| !exists)
    };
    for link in paths.filter(is_dangling) {
        for extension in ["db", "db-wal", "db-shm", LINK] {
            drop(fs::remove_file(link.with_extension(extension)));
        }
    }
}

/// A file's text and what it holds. One that is unreadable, binary or past the limits has nothing to index.
fn read(jail: &Jail, path: &WorkPath) -> Option<(Vec<u8>, Reading)> {
    let source = Text::of(&jail.read(path, MAX_SOURCE).ok()?)?.body.into_owned();
    let reading = outline::read(Language::of(path.as_path())?, &source)?;
    Some((source, reading))
}

/// A name as the index holds it. SQLite folds case, so a mark keeps `Turn` apart from `turn`.
fn term(name: &str) -> String {
    let mut term = String::with_capacity(name.len() + 4);
    for letter in name.chars() {
        term.extend(letter.is_ascii_uppercase().then_some('^'));
        term.push(letter.to_ascii_lowercase());
    }
    term
}

/// The path in a row's first column.
fn path_of(row: &Row) -> rusqlite::Result<WorkPath> {
    Ok(Path::new(OsStr::from_bytes(row.get_ref(0)?.as_blob()?)).into())
}

/// The path and the definitions in a row's first two columns.
fn outline_of(row: &Row) -> rusqlite::Result<(WorkPath, Vec<Definition>)> {
    let damaged =
        |error: postcard::Error| rusqlite::Error::FromSqlConversionFailure(1, Type::Blob, error.into());
    Ok((path_of(row)?, postcard::from_bytes(row.get_ref(1)?.as_blob()?).map_err(damaged)?))
}
