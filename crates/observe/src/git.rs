//! Where a checkout's HEAD and its origin are, read from git's own files, since a hook has no time to run git.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

const REFTABLE_HEAD: &str = "ref: refs/heads/.invalid";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// `None` when it is detached.
    pub branch: Option<String>,
    /// The commit, and the move that led to it, in the reflog's words. A repository need keep no reflog.
    pub commit: Option<String>,
    pub last_move: Option<String>,
}

impl Head {
    /// `None` where no repository can be read, as when it keeps its references in a reftable.
    pub fn of(checkout: &Path) -> Option<Self> {
        let mut git = checkout.join(".git");
        if git.is_file() {
            git = checkout.join(fs::read_to_string(&git).ok()?.strip_prefix("gitdir: ")?.trim_end());
        }
        let head = tail(&git.join("HEAD"), 4096).ok().filter(|head| head.trim_end() != REFTABLE_HEAD)?;
        let log = tail(&git.join("logs/HEAD"), 4096).unwrap_or_default();
        let (ids, words) = log.lines().next_back().and_then(|line| line.split_once('\t')).unzip();
        Some(Self {
            branch: head.trim_end().strip_prefix("ref: refs/heads/").map(String::from),
            commit: ids.and_then(|ids| ids.split(' ').nth(1)).map(String::from),
            last_move: words.map(|words| words.chars().take(100).collect()),
        })
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "now on {}", self.branch.as_deref().unwrap_or("no branch"))?;
        self.last_move.as_ref().map_or(Ok(()), |words| write!(f, " ({words})"))
    }
}

/// The URL of a main checkout's remote `origin`, or else of its first. `None` where none can be read.
pub fn origin_of(checkout: &Path) -> Option<String> {
    let config = tail(&checkout.join(".git/config"), 1 << 20).ok()?;
    let (mut section, mut urls) = ("", Vec::new());
    for line in config.lines().map(str::trim) {
        match line.split_once('=') {
            _ if line.starts_with('[') => section = line,
            Some((key, url)) if section.starts_with("[remote ") && key.trim().eq_ignore_ascii_case("url") => {
                urls.push((!section.starts_with("[remote \"origin\""), url.trim().trim_matches('"')));
            }
            _ => {}
        }
    }
    urls.into_iter().min_by_key(|(is_other, _)| *is_other).map(|(_, url)| url.into())
}

/// The last bytes of a regular file, as text.
pub(crate) fn tail(path: &Path, bytes: u64) -> io::Result<String> {
    // Opening a pipe would wait for its writer.
    let size = Some(path.metadata()?).filter(fs::Metadata::is_file).ok_or(io::ErrorKind::InvalidInput)?.len();
    let (mut file, mut end) = (File::open(path)?, Vec::with_capacity(size.min(bytes) as usize));
    file.seek(SeekFrom::Start(size.saturating_sub(bytes)))?;
    file.take(bytes).read_to_end(&mut end)?;
    Ok(String::from_utf8(end).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stand_in_for_a_reftables_head_is_no_branch() {
        let checkout = tempfile::tempdir().unwrap();
        fs::create_dir(checkout.path().join(".git")).unwrap();
        for (head, branch) in [("ref: refs/heads/main", Some("main")), (REFTABLE_HEAD, None)] {
            fs::write(checkout.path().join(".git/HEAD"), format!("{head}\n")).unwrap();
            assert_eq!(Head::of(checkout.path()).and_then(|head| head.branch).as_deref(), branch);
        }
    }
}
