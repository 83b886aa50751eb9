//! Moving work between checkouts: merging in a scratch worktree, advancing a branch, and carrying a diff over.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use tiller_store::database::private_folder;

use crate::WorkspaceError;
use crate::worktree::{Checkout, at, cache_exclusions, git, line, paths};

/// A worktree of Tiller's own that is on no branch. It is kept between landings, with its build caches.
pub struct Scratch {
    pub top: PathBuf,
}

pub struct Merge {
    /// With the markers of any conflicts.
    pub tree: String,
    pub conflicts: Vec<String>,
}

/// Which changes a diff is to show.
pub enum Changes<'a> {
    /// All that the files hold and this revision does not, uncommitted and untracked work too.
    Since(&'a str),
    Staged,
    /// `A..B`, `A...B` or `A^!`.
    Range(&'a str),
}

impl Checkout {
    /// `None` where no branch is checked out.
    pub fn branch(&self) -> Result<Option<String>, WorkspaceError> {
        Ok(Some(line(git(&self.top, "current_branch", [""; 0])?)).filter(|name| !name.is_empty()))
    }

    /// The commit that a branch is at.
    pub fn tip(&self, branch: &str) -> Result<String, WorkspaceError> {
        self.pin(&format!("refs/heads/{branch}"))
    }

    pub fn tree_of(&self, commit: &str) -> Result<String, WorkspaceError> {
        git(&self.top, "git", ["rev-parse", &format!("{commit}^{{tree}}")]).map(line)
    }

    pub fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool, WorkspaceError> {
        Ok(!git(&self.top, "is_ancestor", [commit, of])?.is_empty())
    }

    /// Makes a commit that no branch has yet.
    pub fn commit(&self, tree: &str, message: &str, parents: &[&str]) -> Result<String, WorkspaceError> {
        git(&self.top, "new_commit", [tree, message].iter().chain(parents)).map(line)
    }

    /// The paths in which `tree` has conflict markers that `old` has not.
    pub fn marked(&self, old: &str, tree: &str) -> Result<Vec<String>, WorkspaceError> {
        Ok(names(&git(&self.top, "marked", [old, tree])?))
    }

    /// Moves a branch from `old` to its child `new`, and the files of the checkout that has it. It does nothing
    /// and fails if the branch has moved, or if uncommitted work would be overwritten.
    pub fn advance(&self, branch: &str, old: &str, new: &str) -> Result<(), WorkspaceError> {
        git(&self.top, "advance", [branch, old, new]).map(drop)
    }

    /// A commit of the files as they stand, which changes nothing that git shows.
    pub fn freeze(&self) -> Result<String, WorkspaceError> {
        git(&self.top, "freeze", cache_exclusions()).map(line)
    }

    /// Makes the changes between two commits in the files: all of them, or none.
    pub fn carry(&self, old: &str, new: &str) -> Result<(), WorkspaceError> {
        git(&self.top, "carry", [old, new]).map(drop)
    }

    /// A diff of the folder that was asked about. Secrets in it are not masked.
    pub fn diff(&self, changes: Changes<'_>) -> Result<Vec<u8>, WorkspaceError> {
        let (folder, caches) = (self.top.join(&self.inside), cache_exclusions());
        match changes {
            Changes::Since(base) => {
                git(&folder, "since", [base].into_iter().chain(caches.iter().map(|it| &**it)))
            }
            Changes::Staged => git(&folder, "difference", ["--cached"]),
            Changes::Range(range) => git(&folder, "difference", [range]),
        }
    }

    /// The scratch worktree at `top`, with the files of `commit`. Only one caller at a time may use it.
    pub fn scratch(&self, top: &Path, commit: &str) -> Result<Scratch, WorkspaceError> {
        private_folder(top.parent().unwrap_or(top)).map_err(at(top))?;
        self.alone(|| git(&self.top, "scratch", [top.as_os_str(), commit.as_ref()]))?;
        let scratch = Scratch { top: top.into() };
        scratch.show(commit)?;
        self.fill(top).map(|()| scratch)
    }
}

impl Scratch {
    pub fn show(&self, commit: &str) -> Result<(), WorkspaceError> {
        git(&self.top, "show", [commit]).map(drop)
    }

    /// Merges `tip` into what is shown, which already has the changes up to `landed`.
    pub fn merge(&self, tip: &str, landed: Option<&str>) -> Result<Merge, WorkspaceError> {
        let printed = git(&self.top, "merge", [tip].into_iter().chain(landed))?;
        let (tree, conflicts) = printed.split_once_str("\n").unwrap_or_default();
        Ok(Merge { tree: line(tree.into()), conflicts: names(conflicts) })
    }

    pub fn put(&self, tree: &str) -> Result<(), WorkspaceError> {
        git(&self.top, "put_tree", [tree]).map(drop)
    }

    /// The tree of the tracked files as they stand.
    pub fn tree(&self) -> Result<String, WorkspaceError> {
        git(&self.top, "tracked_tree", [""; 0]).map(line)
    }
}

fn names(listing: &[u8]) -> Vec<String> {
    paths(listing).map(|path| path.to_string_lossy().into()).collect()
}
