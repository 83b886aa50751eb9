//! What a bot must not forget when it is killed, in one private file that is replaced whole.

use std::cell::{Ref, RefCell};
use std::collections::VecDeque;
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tiller_core::fault::Code;
use tiller_ops::Error;
use tiller_store::database::private_folder;

/// More than one answer to `getUpdates` can hold.
const REMEMBERED: usize = 300;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kept {
    /// The one user whom it obeys. A private chat has its user's id.
    pub user: Option<i64>,
    /// The latest updates that are dealt with. An offset would not do: after a quiet week, ids start afresh.
    pub handled: VecDeque<i64>,
    /// The session that a command means when it names none.
    pub current: Option<String>,
    /// The `next` of `session turns`, and the turns whose end has not been told.
    pub sent: Option<i64>,
    pub open_turns: Vec<String>,
    /// The open approvals and questions that have been put to the user.
    pub asked: Vec<String>,
    pub outbox: VecDeque<Outgoing>,
    /// What the latest messages were about, by their ids.
    pub topics: VecDeque<(i64, Topic)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Outgoing {
    pub method: String,
    pub parameters: Value,
    pub topic: Option<Topic>,
}

/// What a reply to a message means.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub session: String,
    pub approval: Option<String>,
    pub question: Option<String>,
}

pub struct Keeper {
    path: PathBuf,
    kept: RefCell<Kept>,
    _only_one: File,
}

impl Kept {
    /// Nothing that was meant for one user reaches the next.
    pub fn pair_with(&mut self, user: Option<i64>) {
        *self = Self { user, handled: std::mem::take(&mut self.handled), ..Self::default() };
    }
}

impl Topic {
    pub fn of(session: impl ToString) -> Self {
        Self { session: session.to_string(), approval: None, question: None }
    }
}

pub fn remember<T>(latest: &mut VecDeque<T>, new: T) {
    latest.push_back(new);
    latest.drain(..latest.len().saturating_sub(REMEMBERED));
}

impl Keeper {
    pub fn open(data: &Path, bot: i64) -> Result<Self, Error> {
        let folder = data.join("telegram");
        let path = folder.join(format!("{bot}.json"));
        let lock = private_folder(&folder).and_then(|()| File::create(path.with_extension("lock")));
        let lock = lock.map_err(unusable(&path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                Error::new(Code::RetryLater, "this bot is already running").hint("interrupt the other first")
            }
            TryLockError::Error(error) => unusable(&path)(error),
        })?;
        let kept = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Kept::default()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let kept = kept.map_err(|error| unusable(&path)(error).hint("remove it, and pair again"))?;
        Ok(Self { path, kept: kept.into(), _only_one: lock })
    }

    pub fn kept(&self) -> Ref<'_, Kept> {
        self.kept.borrow()
    }

    /// All of a change is on the disk when this returns, or none.
    pub fn change(&self, change: impl FnOnce(&mut Kept)) -> Result<(), Error> {
        let mut changed = self.kept().clone();
        change(&mut changed);
        if changed == *self.kept() {
            return Ok(());
        }
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
            draft.write_all(&serde_json::to_vec(&changed)?)?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(&self.path)?)
        };
        write().map_err(unusable(&self.path))?;
        self.kept.replace(changed);
        Ok(())
    }
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::failed(format!("cannot use {}: {error}", path.display()))
}
