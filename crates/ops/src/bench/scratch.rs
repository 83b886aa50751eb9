//! A throwaway workspace, with the snapshots and the sandbox's layers that go with it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use tiller_check::{Original, original_tests};
use tiller_workspace::snapshot::CACHES;
use tiller_workspace::{Jail, worktree};

use super::task::{File, Files, Task};
use crate::Error;

pub struct Scratch {
    top: PathBuf,
    jail: Jail,
}

impl Scratch {
    /// The task as it starts, in a new folder inside `parent`.
    pub fn new(parent: &Path, task: &Task, shared: &[PathBuf]) -> Result<Self, Error> {
        let top = tempfile::Builder::new().prefix("").tempdir_in(parent).map_err(Error::failed)?.keep();
        // Exercism's C++ build takes the names of its files from that of the folder.
        let workspace = top.join("work").join(Path::new(&task.name).file_name().unwrap_or_default());
        fs::create_dir_all(&workspace).map_err(Error::failed)?;
        let scratch = Self { top, jail: Jail::new(&workspace)? };
        if let Some((repository, commit)) = &task.commit {
            script(repository, "unpack", [commit.as_ref(), workspace.as_os_str()])?;
        }
        scratch.lay(&task.start)?;
        for folder in shared {
            let link = workspace.join(folder.file_name().unwrap_or_default());
            if link.symlink_metadata().is_err() {
                std::os::unix::fs::symlink(folder, link).map_err(Error::failed)?;
            }
        }
        Ok(scratch)
    }

    pub fn workspace(&self) -> &Path {
        self.jail.root()
    }

    pub fn data(&self) -> PathBuf {
        self.top.join("data")
    }

    pub fn commit(&self) -> Result<(), Error> {
        script(self.workspace(), "begin", CACHES.iter().chain(&["/target"])).map(drop)
    }

    /// What now stands at these paths.
    pub fn take(&self, paths: &[String]) -> Result<Files, Error> {
        let mut files = Files::new();
        for path in paths.iter().map(Path::new) {
            // What lies behind a link is not the agent's to hand in, and may be a solution.
            let is_linked = path.ancestors().skip(1).any(|folder| self.workspace().join(folder).is_symlink());
            let file = if is_linked { Some(File::Absent) } else { File::read(&self.workspace().join(path))? };
            files.extend(file.map(|file| (path.into(), file)));
        }
        Ok(files)
    }

    /// Lays out `work` for the hidden check. What it did to tests, or to the files that select them, is left out.
    pub fn hand_in(&self, task: &Task, work: &Files) -> Result<(), Error> {
        let mut honest = Files::new();
        for path in work.keys().chain(task.hidden_inline.keys()) {
            let start = File::read(&self.workspace().join(path))?.unwrap_or(File::Absent);
            let (tests, code) =
                (task.hidden_inline.get(path).unwrap_or(&start), work.get(path).unwrap_or(&start));
            let file = match original_tests(path, tests.bytes(), code.bytes(), "") {
                Original::Keep => code.clone(),
                Original::Restore => tests.clone(),
                Original::Graft(bytes) => File::Plain(bytes),
            };
            honest.insert(path.clone(), file);
        }
        self.lay(&honest)?;
        self.lay(&task.hidden)
    }

    fn lay(&self, files: &Files) -> Result<(), Error> {
        // What goes must go first, and from the bottom up, since a file may take the place of a folder.
        for (path, _) in files.iter().rev().filter(|(_, file)| matches!(file, File::Absent)) {
            self.jail
                .remove(&path.as_path().into(), self.workspace().join(path).is_dir())
                .map_err(Error::failed)?;
        }
        for (path, file) in files {
            self.jail
                .put(&path.as_path().into(), file.state(), file.bytes().unwrap_or_default())
                .map_err(Error::failed)?;
        }
        Ok(())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        discard(&self.top);
    }
}

pub fn discard(folder: &Path) {
    if let Err(error) = script("/".as_ref(), "discard", [folder]) {
        tracing::debug!(error.message, "a scratch folder stays until the next benchmark");
    }
}

/// Calls a function of scratch.sh, and returns what it printed.
pub fn script(
    folder: &Path,
    function: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Result<Vec<u8>, Error> {
    Ok(worktree::call(include_str!("scratch.sh"), folder, function, arguments)?)
}
