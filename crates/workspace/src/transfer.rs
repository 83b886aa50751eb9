//! Commits between machines: in a bundle for a session that moves, and through a remote for a worker.

use std::ffi::OsStr;
use std::path::Path;

use crate::WorkspaceError;
use crate::worktree::{self, at, line};

fn git(folder: &Path, function: &str, arguments: &[&OsStr]) -> Result<String, WorkspaceError> {
    let functions = concat!(include_str!("worktree.sh"), include_str!("transfer.sh"));
    worktree::call(functions, folder, function, arguments).map(line)
}

/// Commits by which another repository can tell what this one has.
pub fn landmarks(repository: &Path) -> Result<Vec<String>, WorkspaceError> {
    Ok(git(repository, "landmarks", &[])?.lines().map(String::from).collect())
}

/// Writes the commits of `branch` that do not come before any that is `known`, and returns its tip.
pub fn bundle(
    repository: &Path,
    branch: &str,
    known: &[String],
    file: &Path,
) -> Result<String, WorkspaceError> {
    git(repository, "pack", &[file.as_ref(), branch.as_ref(), known.join("\n").as_ref()])
}

/// Takes a bundle's commits in. If there is no repository, one is made, with `base` checked out.
pub fn unbundle(repository: &Path, file: &Path, base: &str) -> Result<(), WorkspaceError> {
    std::fs::create_dir_all(repository).map_err(at(repository))?;
    git(repository, "unpack", &[file.as_ref(), base.as_ref()]).map(drop)
}

/// Frees a branch's name if all of its commits come before `tip`, and it is checked out nowhere.
pub fn vacate(repository: &Path, branch: &str, tip: &str) -> Result<(), WorkspaceError> {
    git(repository, "vacate", &[branch.as_ref(), tip.as_ref()]).map(drop)
}

/// A worker's own clone of a remote repository. It has no files checked out.
pub struct Depot<'a> {
    pub folder: &'a Path,
    pub url: &'a str,
}

pub enum Fetched {
    /// The base's commit.
    Base(String),
    NoBase,
    /// The branch is there already.
    Branch {
        commit: String,
        message: String,
    },
}

impl Depot<'_> {
    /// Fetches a base, and `branch` if it exists. It fails if `branch` could not be pushed.
    pub fn fetch(&self, base: &str, branch: &str) -> Result<Fetched, WorkspaceError> {
        let lock = || {
            std::fs::create_dir_all(self.folder)?;
            let folder = std::fs::File::open(self.folder)?;
            folder.lock().map(|()| folder)
        };
        let _alone = lock().map_err(at(self.folder))?;
        let said = git(self.folder, "obtain", &[self.url.as_ref(), base.as_ref(), branch.as_ref()])?;
        Ok(match said.splitn(3, '\n').collect::<Vec<_>>()[..] {
            ["base", commit] => Fetched::Base(commit.into()),
            ["branch", commit, message] => Fetched::Branch { commit: commit.into(), message: message.into() },
            _ => Fetched::NoBase,
        })
    }

    /// One commit on `base` with the files of a local branch. `None` if they are the same.
    pub fn squash(&self, branch: &str, base: &str, message: &str) -> Result<Option<String>, WorkspaceError> {
        let commit = git(self.folder, "squash", &[branch.as_ref(), base.as_ref(), message.as_ref()])?;
        Ok(Some(commit).filter(|commit| !commit.is_empty()))
    }

    /// It never forces.
    pub fn push(&self, commit: &str, branch: &str) -> Result<(), WorkspaceError> {
        git(self.folder, "publish", &[commit.as_ref(), branch.as_ref()]).map(drop)
    }
}
