//! Tasks from a repository's past: the code from before a fix, its message as the prompt, and its tests hidden.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tiller_check::{Original, original_tests};
use tiller_core::settings::Layer;
use tiller_workspace::worktree::paths;

use super::scratch::script;
use super::suite::Suite;
use super::task::{File, Files, Task, at};
use crate::{Context, Error};

/// How many of the latest fixes are looked at.
const MAX_FIXES: &str = "200";
/// A larger commit is more than its message can ask for.
const MAX_FILES: usize = 12;
const DEPENDENCIES: [&str; 3] = [".venv", "venv", "node_modules"];

pub fn suite(context: &Context, given: &Path, flags: &Layer) -> Result<Suite, Error> {
    let folder = given.canonicalize().map_err(at(given))?;
    let mut hidden = git_folders(&folder);
    if hidden.is_empty() {
        return Err(at(&folder)("not in a git repository"));
    }
    let named = context.settings(&context.store()?, &folder, flags.clone())?.check.command;
    let check = named.or_else(|| tiller_check::detect(&folder));
    let check = check.ok_or_else(|| Error::usage("no check was found").hint("name one with --check CMD"))?;

    let (log, mut tasks) = (script(&folder, "fixes", [MAX_FIXES])?, Vec::new());
    for entry in log.split(|byte| *byte == 0).map(String::from_utf8_lossy) {
        let Some((commit, message)) = entry.split_once('\n') else { continue };
        tasks.extend(task(&folder, commit, message, &check)?);
    }
    if tasks.is_empty() {
        return Err(at(&folder)("no small commit both speaks of a fix and changes code and tests"));
    }
    // Every checkout of the repository has the fixes.
    hidden.extend(paths(&script(&folder, "checkouts", [""; 0])?).map(PathBuf::from));
    hidden.push(folder.clone());
    let shared = DEPENDENCIES.iter().map(|name| folder.join(name)).filter(|path| path.is_dir()).collect();
    Ok(Suite { name: folder.display().to_string(), tasks, hidden, shared })
}

/// The folders of the repository that `folder` is in, if it is in one.
pub fn git_folders(folder: &Path) -> Vec<PathBuf> {
    // Git fails outside a repository.
    paths(&script(folder, "git_folder", [""; 0]).unwrap_or_default()).map(PathBuf::from).collect()
}

/// `None` unless the commit is small, and changes both code and tests.
fn task(folder: &Path, commit: &str, message: &str, check: &str) -> Result<Option<Task>, Error> {
    let listing = script(folder, "changes", [commit])?;
    let fields: Vec<_> = listing.split(|byte| *byte == 0).collect();
    let is_test = |change: &[&[u8]]| tiller_check::test_role(OsStr::from_bytes(change[1]).as_ref(), "");
    if fields.len() / 2 > MAX_FILES || !fields.chunks_exact(2).any(is_test) {
        return Ok(None);
    }
    let (mut hidden, mut hidden_inline, mut solution) = (Files::new(), Files::new(), Files::new());
    for change in fields.chunks_exact(2) {
        let (about, path) = (String::from_utf8_lossy(change[0]), PathBuf::from(OsStr::from_bytes(change[1])));
        let [old_mode, mode, old_blob, blob, _] = about[1..].split(' ').collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        let (Some(before), Some(after)) = (file(folder, old_mode, old_blob)?, file(folder, mode, blob)?)
        else {
            return Ok(None);
        };
        // The fix's tests are the originals here, and the old code is the work that they are laid over.
        match original_tests(&path, after.bytes(), before.bytes(), "") {
            Original::Restore => drop(hidden.insert(path, after)),
            Original::Keep => drop(solution.insert(path, after)),
            Original::Graft(_) => {
                hidden_inline.insert(path.clone(), after.clone());
                solution.insert(path, after);
            }
        }
    }
    Ok((!solution.is_empty() && hidden.len() + hidden_inline.len() > 0).then(|| Task {
        name: format!("{commit:.10}"),
        prompt: format!("Make the change that this commit message describes.\n\n{}", message.trim()),
        check: Some(check.into()),
        hidden_check: check.into(),
        commit: Some((folder.into(), format!("{commit}^"))),
        start: Files::new(),
        hidden,
        hidden_inline,
        solution,
    }))
}

/// `None` for a submodule.
fn file(folder: &Path, mode: &str, blob: &str) -> Result<Option<File>, Error> {
    let kind = match mode {
        "000000" => return Ok(Some(File::Absent)),
        "100644" => File::Plain,
        "100755" => File::Executable,
        "120000" => File::Link,
        _ => return Ok(None),
    };
    Ok(Some(kind(script(folder, "blob", [blob])?)))
}
