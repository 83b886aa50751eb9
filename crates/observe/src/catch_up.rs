//! Bringing the store up to date, as far as a report needs. It is safe to kill, and to run twice at once.

use std::fs::File;

use tiller_core::settings::RecordSettings;
use tiller_core::units::Span;
use tiller_guard::secret::Secrets;
use tiller_store::database::now;
use tiller_store::{SearchIndex, Store, StoreError};

use crate::transcript::{Pass, Transcript, import};
use crate::{Folders, Import, digest, search};

const MAX_LAG_MS: i64 = 10_000;

/// Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Depth {
    /// Sessions and their tokens.
    Usage,
    /// Events, and how each turn began and ended. The figures of one that is running may lag.
    Outcomes,
    /// The figures of each turn.
    Events,
    /// The search index.
    Search,
}

#[derive(Clone)]
pub struct Importer {
    pub folders: Folders,
    secrets: Secrets,
    retention: Option<Span>,
}

impl Importer {
    pub fn new(settings: &RecordSettings, secrets: Secrets) -> Self {
        Self { folders: Folders::of(&settings.import), secrets, retention: settings.retention }
    }

    /// Blocks until all that the transcripts held when it was called is in the store. With nothing new,
    /// it costs a `stat` of each. `on_backlog` hears how many bytes of conversation are about to be read.
    pub fn catch_up(
        &self,
        store: &Store,
        depth: Depth,
        on_backlog: impl Fn(u64),
    ) -> Result<Import, StoreError> {
        crate::hook::drain(store, usize::MAX)?;
        let mut unreadable = Vec::new();
        let files = self.folders.search(&mut unreadable);
        let mut done = self.pass(store, Pass::Usage, &files, |_| {})?;
        if depth >= Depth::Outcomes {
            done = self.pass(store, Pass::Conversation, &files, on_backlog)?;
        }
        if let Some(time) = self.horizon() {
            expire(store, time)?;
        }
        // Writing means waiting for every busy session, so it is left to the node where it can be.
        if depth > Depth::Outcomes
            || depth == Depth::Outcomes && !store.lacks_only_steps_since(now() - MAX_LAG_MS)?
        {
            derive(store, depth)?;
        }
        done.unreadable.append(&mut unreadable);
        Ok(done)
    }

    /// The time before which nothing is kept, if the settings name one.
    pub fn horizon(&self) -> Option<i64> {
        self.retention.map(|Span(time)| now().saturating_sub(time.as_millis().try_into().unwrap_or(i64::MAX)))
    }

    fn pass(
        &self,
        store: &Store,
        pass: Pass,
        files: &[Transcript],
        on_backlog: impl Fn(u64),
    ) -> Result<Import, StoreError> {
        let changed = || -> Result<(Vec<_>, u64), StoreError> {
            let known = store.versions(pass.name())?;
            let known = |file: &Transcript| known.get(file.path.as_os_str().as_encoded_bytes());
            let changed: Vec<_> = files.iter().filter(|file| known(file) != Some(&file.version)).collect();
            let bytes =
                changed.iter().map(|file| file.version.0.abs_diff(known(file).map_or(0, |was| was.0))).sum();
            Ok((changed, bytes))
        };
        let (changed_before, bytes) = changed()?;
        if changed_before.is_empty() {
            return Ok(Import::default());
        }
        on_backlog(bytes);
        let _turn = take_turn(store, pass.name())?;
        import(store, pass, changed()?.0, &self.secrets)
    }
}

/// Brings the turns up to date without reading any transcript, and returns the last event that they count.
pub fn digest_turns(store: &Store) -> Result<i64, StoreError> {
    derive(store, Depth::Events)?;
    store.digested()
}

/// Brings the turns up to date, and beside that the search index.
pub fn derive(store: &Store, depth: Depth) -> Result<(), StoreError> {
    let (last, folder) = (store.last_event()?, store.folder());
    let is_behind = depth == Depth::Search && SearchIndex::open(store)?.reach()? < last;
    std::thread::scope(|threads| {
        let indexing = is_behind.then(|| {
            threads.spawn(move || {
                let store = Store::open(folder)?;
                let _turn = take_turn(&store, "search")?;
                search::index(&store, last)
            })
        });
        if store.digested()? < last {
            let _turn = take_turn(store, "turns")?;
            digest::digest(store, last)?;
        }
        indexing
            .map_or(Ok(()), |thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Deletes the sessions that have been idle since `time`, except those that a kept fork is built on.
fn expire(store: &Store, time: i64) -> Result<(), StoreError> {
    let mut idle = store.idle_since(time)?;
    let forks = if idle.is_empty() { Vec::new() } else { store.forks()? };
    while let Some((_, needed)) =
        forks.iter().find(|(fork, from)| idle.contains(from) && !idle.contains(fork))
    {
        idle.retain(|session| session != needed);
    }
    if idle.is_empty() { Ok(()) } else { store.delete_sessions(&idle) }
}

/// Waits for any other process that is doing this job, and keeps the next waiting until the file is closed.
fn take_turn(store: &Store, job: &str) -> Result<File, StoreError> {
    let folder = store.folder().join("locks");
    let lock = || {
        tiller_store::database::private_folder(&folder)?;
        let file = File::create(folder.join(format!("record-{job}")))?;
        file.lock().map(|()| file)
    };
    lock().map_err(|cause| StoreError::Folder { path: folder.clone(), cause })
}
