//! A session's own worktree: made from a pinned commit, committed to after each turn, and removed without loss.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use tiller_core::environment;
use tiller_store::Worktree;
use tiller_store::database::private_folder;

use crate::snapshot::{CACHE_MARKERS, CACHES, is_cache};
use crate::{GIT_PRELUDE, WorkspaceError};

/// The user's checkout.
pub struct Checkout {
    pub(crate) top: PathBuf,
    /// The way from the top to the folder that was asked about.
    pub inside: PathBuf,
    git: PathBuf,
}

impl Checkout {
    /// `None` for a folder that is in no repository.
    pub fn around(folder: &Path) -> Result<Option<Self>, WorkspaceError> {
        if !folder.ancestors().any(|folder| folder.join(".git").exists()) {
            return Ok(None);
        }
        let found = git(folder, "locate", [""; 0])?;
        let mut lines = found.split_str("\n").map(|line| PathBuf::from(OsStr::from_bytes(line)));
        let mut next = || lines.next().unwrap_or_default();
        Ok(Some(Self { top: next(), inside: next(), git: next() }))
    }

    /// The commit that a revision names now.
    pub fn pin(&self, revision: &str) -> Result<String, WorkspaceError> {
        git(&self.top, "pin", [revision]).map(line).map_err(|_| WorkspaceError::NoCommit(revision.into()))
    }

    /// Whether it holds work that no commit does.
    pub fn is_dirty(&self) -> Result<bool, WorkspaceError> {
        Ok(!git(&self.top, "unsaved", [""; 0])?.is_empty())
    }

    /// Makes a worktree at `top`, on the first of `branches` that does not exist.
    pub fn add_worktree(
        &self,
        top: &Path,
        base: &str,
        branches: &[String],
    ) -> Result<Worktree, WorkspaceError> {
        private_folder(top.parent().unwrap_or(top)).map_err(at(top))?;
        let arguments = [top.as_os_str(), base.as_ref()].into_iter().chain(branches.iter().map(OsStr::new));
        let branch = line(self.alone(|| git(&self.top, "register", arguments))?);
        let worktree = Worktree { top: top.into(), branch, base: base.into() };
        match self.fill(top) {
            Ok(()) => Ok(worktree),
            Err(error) => self.discard(&worktree).and(Err(error)),
        }
    }

    pub(crate) fn fill(&self, top: &Path) -> Result<(), WorkspaceError> {
        for path in paths(&git(top, "fill", [&self.top])?) {
            let (from, to) = (self.top.join(path), top.join(path));
            let copy = || match fs::read_link(&from) {
                Ok(target) => std::os::unix::fs::symlink(target, &to),
                // Git names a nested repository by its folder.
                Err(_) if from.is_dir() => Ok(()),
                Err(_) => fs::copy(&from, &to).map(drop),
            };
            // The base may hold a link where the checkout has a folder, and a copy must not follow it out.
            if !path.ancestors().any(|folder| top.join(folder).is_symlink()) {
                fs::create_dir_all(to.parent().unwrap_or(top)).and_then(|()| copy()).map_err(at(&from))?;
            }
        }
        // The folder that the session works in may be one that the base does not have.
        fs::create_dir_all(top.join(&self.inside)).map_err(at(top))
    }

    /// Removes a worktree that nothing has worked in, and its branch.
    pub fn discard(&self, worktree: &Worktree) -> Result<(), WorkspaceError> {
        self.alone(|| git(&self.top, "unregister", [worktree.top.as_os_str(), worktree.branch.as_ref()]))
            .map(drop)
    }

    /// Git's list of worktrees is not safe against two changes at once.
    pub(crate) fn alone<T>(
        &self,
        work: impl FnOnce() -> Result<T, WorkspaceError>,
    ) -> Result<T, WorkspaceError> {
        let folder = File::open(&self.git).map_err(at(&self.git))?;
        folder.lock().map_err(at(&self.git))?;
        work()
    }
}

/// Commits a worktree's files, if they differ from its branch, and returns that branch. It is a new one if the
/// worktree has been moved to other history, since a commit on the old would then take back earlier work.
pub fn save(worktree: &Worktree, message: &str) -> Result<String, WorkspaceError> {
    let caches = cache_exclusions();
    let arguments = [&worktree.branch, message].into_iter().chain(caches.iter().map(String::as_str));
    git(&worktree.top, "save", arguments).map(line)
}

pub(crate) fn cache_exclusions() -> Vec<String> {
    CACHES.map(|name| format!("--exclude={name}/")).into()
}

/// Moves what no commit holds to `shelter`, and then removes the worktree. Only caches, and copies of files in
/// the checkout around `origin`, go with it. Returns the paths that were moved.
pub fn retire(worktree: &Worktree, origin: &Path, shelter: &Path) -> Result<Vec<PathBuf>, WorkspaceError> {
    // The folder that the session came from may be gone, and then nothing is a copy.
    let (top, original) = (&worktree.top, Checkout::around(origin).ok().flatten());
    let Some(own) = top.exists().then(|| Checkout::around(top)).transpose()?.flatten() else {
        // Git may still list a worktree that somebody removed by hand, and fails harmlessly if not.
        drop(original.map(|checkout| checkout.alone(|| git(&checkout.git, "unregister", [top]))));
        return Ok(Vec::new());
    };
    let is_copy =
        |path: &Path| original.as_ref().is_some_and(|it| are_same(&top.join(path), &it.top.join(path)));
    let is_cache = |path: &Path| {
        let has = |name: &&str| top.join(path).join(name).exists();
        !has(&".git") && (path.file_name().is_some_and(is_cache) || CACHE_MARKERS.iter().any(has))
    };
    let leftovers = git(top, "leftovers", [""; 0])?;
    let kept: BTreeSet<_> = paths(&leftovers).filter(|path| !is_cache(path) && !is_copy(path)).collect();
    let modules = Path::new(&line(git(top, "own_folder", [""; 0])?)).join("modules");
    let moves =
        kept.into_iter().map(|path| (top.join(path), path)).chain([(modules, ".git-modules".as_ref())]);
    let mut moved = Vec::new();
    for (from, path) in moves.filter(|(from, _)| from.symlink_metadata().is_ok()) {
        let to = shelter.join(path);
        private_folder(to.parent().unwrap_or(shelter))
            .and_then(|()| fs::rename(&from, &to))
            .map_err(at(&from))?;
        moved.push(path.to_owned());
    }
    own.alone(|| git(&own.git, "unregister", [top])).map(|_| moved)
}

/// What cannot be compared is taken to differ.
fn are_same(one: &Path, other: &Path) -> bool {
    let length = |file: &Path| file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
    length(one).is_some_and(|bytes| Some(bytes) == length(other) && bytes < crate::MAX_TEXT_FILE.0)
        && fs::read(one).is_ok_and(|one| fs::read(other).is_ok_and(|other| one == other))
}

/// Calls a function of worktree.sh or merge.sh, and returns what it printed.
pub(crate) fn git(
    folder: &Path,
    function: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Result<Vec<u8>, WorkspaceError> {
    call(concat!(include_str!("worktree.sh"), include_str!("merge.sh")), folder, function, arguments)
}

/// The same for any bash `functions` that run git.
pub fn call(
    functions: &str,
    folder: &Path,
    function: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Result<Vec<u8>, WorkspaceError> {
    let script = [GIT_PRELUDE, functions, "\"$@\""].join("\n");
    let mut variables = environment::all();
    // A command that was started from a git hook has these, and they name another repository.
    variables.retain(|name, _| !["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].iter().any(|it| name == it));
    let mut bash = Command::new("bash");
    // Under sshd, bash would read .bashrc, and what that prints would pass for git's answer.
    bash.args(["--norc", "-c", &script, "tiller", function]).args(arguments).env_clear().envs(variables);
    // A signal to Tiller's group must not stop git between a checkout's files and its branch.
    bash.process_group(0);
    let output = bash.current_dir(folder).stdin(Stdio::null()).output().map_err(at(folder))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(WorkspaceError::Git { path: folder.into(), said: line(output.stderr) }),
    }
}

pub(crate) fn line(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim().into()
}

/// The paths in what git printed with `-z`.
pub fn paths(listing: &[u8]) -> impl Iterator<Item = &Path> {
    let named = listing.split_str("\0").filter(|path| !path.is_empty());
    named.map(|path| Path::new(OsStr::from_bytes(path.strip_suffix(b"/").unwrap_or(path))))
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> WorkspaceError {
    move |cause| WorkspaceError::Git { path: path.into(), said: cause.to_string() }
}
