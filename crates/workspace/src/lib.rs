//! The user's files: confined access, edits, search and snapshots.

pub mod edit;
mod error;
mod jail;
mod lock;
pub mod merge;
mod platform;
mod put;
pub mod search;
pub mod snapshot;
pub mod text;
pub mod transfer;
pub mod worktree;

pub use error::{FileError, WorkspaceError};
pub use jail::{Jail, MAX_TEXT_FILE, locate};
pub use lock::{Lock, key};

/// The bash that comes before each of Tiller's own git commands.
pub const GIT_PRELUDE: &str = include_str!("git.sh");
