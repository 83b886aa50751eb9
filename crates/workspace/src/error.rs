//! What can go wrong with one file, and with a workspace as a whole.

use std::io;
use std::path::PathBuf;

use tiller_core::fault::{Code, Fault};
use tiller_core::path::WorkPath;
use tiller_core::units::Size;
use tiller_store::StoreError;

/// Its message is written for the model as much as for a person.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{0} leads outside the workspace; use a path relative to its top, or shell to read a dependency")]
    Outside(String),
    #[error("{0} does not exist")]
    Missing(WorkPath),
    #[error("{0} is not a regular file")]
    NotAFile(WorkPath),
    #[error("{0} is read-only")]
    ReadOnly(WorkPath),
    #[error("{path} is {size}, over the limit of {limit}; search it, or take a part with a shell command")]
    TooLarge { path: WorkPath, size: Size, limit: Size },
    #[error("{path}: {cause}")]
    Io { path: WorkPath, cause: io::Error },
}

impl FileError {
    pub(crate) fn at<E: Into<io::Error>>(path: &WorkPath) -> impl Fn(E) -> Self {
        move |cause| match cause.into() {
            cause if cause.kind() == io::ErrorKind::NotFound => Self::Missing(path.clone()),
            cause => Self::Io { path: path.clone(), cause },
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error("cannot work in {path}: {cause}")]
    Unusable { path: PathBuf, cause: io::Error },
    #[error("{path} is {what}, which is too wide for a workspace")]
    TooWide { path: PathBuf, what: &'static str },
    #[error("{path} holds more than {limit} files that are not ignored")]
    TooManyFiles { path: PathBuf, limit: usize },
    #[error("another Tiller is working in {0}, or in a folder around or inside it")]
    Busy(PathBuf),
    #[error("the snapshot of {0} is no longer in the store")]
    Expired(WorkPath),
    #[error("`{0}` names no commit")]
    NoCommit(String),
    #[error("git failed in {path}: {said}")]
    Git { path: PathBuf, said: String },
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Fault for WorkspaceError {
    fn code(&self) -> Code {
        match self {
            Self::Unusable { .. } | Self::TooWide { .. } | Self::TooManyFiles { .. } => Code::Usage,
            Self::Busy(_) => Code::RetryLater,
            Self::NoCommit(_) => Code::Usage,
            Self::Expired(_) | Self::File(_) | Self::Git { .. } => Code::Failed,
            Self::Store(error) => error.code(),
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Unusable { .. } | Self::TooWide { .. } => {
                "go to the project's own folder, or name it with -w DIR"
            }
            Self::TooManyFiles { .. } => {
                "list data and build folders in .gitignore, or choose a subfolder with -w DIR"
            }
            Self::Busy(_) => "wait for it to end, or work in another checkout",
            Self::Expired(_) => {
                "the oldest snapshots give way when the store is full; raise snapshots.max_store"
            }
            Self::NoCommit(_) => "name another with --base, or work in the folder itself with --in-place",
            Self::File(_) | Self::Git { .. } => "mend that, and run the same command again",
            Self::Store(error) => return error.hint(),
        };
        Some(hint.into())
    }
}
