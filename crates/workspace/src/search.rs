//! Listing and searching the files that are not ignored.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use ignore::overrides::OverrideBuilder;
use ignore::{DirEntry, WalkBuilder, WalkState};
use tiller_core::path::WorkPath;

use crate::snapshot::{CACHE_MARKERS, is_cache};
use crate::text::clipped;
use crate::{Jail, MAX_TEXT_FILE};

/// The search stops once it has this many matches: more would only show that the pattern is too wide.
pub const MAX_MATCHES: usize = 2000;
const MAX_LINE_BYTES: usize = 240;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("the pattern cannot be used: {0}")]
    Pattern(#[from] grep_regex::Error),
    #[error("the glob cannot be used: {0}")]
    Glob(#[from] ignore::Error),
}

#[derive(Default)]
pub struct Matches {
    /// Each file's matching lines, with their numbers.
    pub files: BTreeMap<WorkPath, Vec<(u64, String)>>,
    pub count: usize,
    /// The pattern is no regular expression, so it was taken as plain text.
    pub literal: bool,
}

/// The files beneath `start` that are not ignored, in a walk that follows no link.
fn walk(jail: &Jail, start: &WorkPath, glob: Option<&str>) -> Result<WalkBuilder, SearchError> {
    let top = jail.root().join(start.as_path());
    let mut globs = OverrideBuilder::new(jail.root());
    if let Some(glob) = glob {
        globs.add(glob)?;
        globs.add(&start.join(glob).to_string())?;
    }
    let globs = globs.build()?;
    let mut walk = WalkBuilder::new(top);
    // As overrides of the walk, the globs would bring ignored files back.
    walk.hidden(false)
        .require_git(false)
        .parents(jail.root().join(".git").exists() || !start.is_root())
        .filter_entry(move |entry| match entry.file_type() {
            Some(kind) if kind.is_dir() => {
                entry.file_name() != ".git" && !is_cache(entry.file_name()) && !is_built(entry)
            }
            _ => !globs.matched(entry.path(), false).is_ignore(),
        });
    Ok(walk)
}

/// Whether a folder is a virtual environment or a build's. They lie near the top, and asking each folder of a large
/// tree would slow the walk.
fn is_built(folder: &DirEntry) -> bool {
    folder.depth() <= 2 && CACHE_MARKERS.iter().any(|marker| folder.path().join(marker).exists())
}

/// The files beneath `start` that are not ignored, in no order, each with what `pick` makes of it.
pub fn files<T: Send>(
    jail: &Jail,
    start: &WorkPath,
    glob: Option<&str>,
    pick: impl Fn(&Path) -> Option<T> + Sync,
) -> Result<Vec<(WorkPath, T)>, SearchError> {
    let found = Mutex::new(Vec::new());
    walk(jail, start, glob)?.build_parallel().run(|| {
        Box::new(|entry| {
            if let Some((path, location)) = file_of(jail, &entry)
                && let Some(picked) = pick(location)
            {
                found.lock().unwrap_or_else(PoisonError::into_inner).push((path, picked));
            }
            WalkState::Continue
        })
    });
    Ok(found.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// How many files are not ignored, and the time of the latest change to one, in milliseconds.
pub fn census(jail: &Jail) -> Result<(usize, i64), SearchError> {
    // A file that has just gone is not counted.
    let time = |file: &Path| file.metadata().ok().map(|it| it.ctime() * 1000 + it.ctime_nsec() / 1_000_000);
    let times = files(jail, &WorkPath::default(), None, time)?;
    Ok((times.len(), times.iter().map(|(_, time)| *time).max().unwrap_or_default()))
}

/// The path and the location of an entry that is a regular file.
fn file_of<'a>(jail: &Jail, entry: &'a Result<DirEntry, ignore::Error>) -> Option<(WorkPath, &'a Path)> {
    // What cannot be listed holds nothing that the model could use.
    let entry = entry.as_ref().ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))?;
    Some((entry.path().strip_prefix(jail.root()).ok()?.into(), entry.path()))
}

/// Finds the lines that match `pattern`. One in lower case matches any case.
pub fn search(
    jail: &Jail,
    pattern: &str,
    start: &WorkPath,
    glob: Option<&str>,
) -> Result<Matches, SearchError> {
    let build = |literal| {
        RegexMatcherBuilder::new()
            .case_smart(true)
            .crlf(true)
            .multi_line(true)
            .fixed_strings(literal)
            .build(pattern)
    };
    let (matcher, literal): (RegexMatcher, _) = match build(false) {
        Ok(matcher) => (matcher, false),
        Err(_) => (build(true)?, true),
    };
    let found = Mutex::new(Matches { literal, ..Matches::default() });
    walk(jail, start, glob)?.build_parallel().run(|| {
        let (matcher, found) = (&matcher, &found);
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .line_terminator(grep_matcher::LineTerminator::crlf())
            .heap_limit(Some(MAX_TEXT_FILE.0 as usize))
            .build();
        Box::new(move |entry| {
            let Some((path, _)) = file_of(jail, &entry) else { return WalkState::Continue };
            // What cannot be opened holds no match that the model could use.
            let Ok(file) = jail.open_with(&path, rustix::fs::OFlags::RDONLY) else {
                return WalkState::Continue;
            };
            let mut lines = Vec::new();
            let collect = Lossy(|number, line| {
                lines.push((number, clipped(line.trim_end(), MAX_LINE_BYTES).into_owned()));
                Ok(lines.len() < MAX_MATCHES)
            });
            if let Err(error) = searcher.search_file(matcher, &file, collect) {
                tracing::debug!(%path, %error, "searched in part");
            }
            if lines.is_empty() {
                return WalkState::Continue;
            }
            let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
            found.count += lines.len();
            found.files.insert(path, lines);
            if found.count < MAX_MATCHES { WalkState::Continue } else { WalkState::Quit }
        })
    });
    Ok(found.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// The files and folders that are not ignored, up to `limit`. A folder ends in a slash.
pub fn paths(jail: &Jail, limit: usize) -> Vec<String> {
    // What cannot be listed cannot be offered.
    let entries = walk(jail, &WorkPath::default(), None).into_iter().flat_map(|walk| walk.build().flatten());
    let name = |entry: ignore::DirEntry| {
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        Some(format!("{}{slash}", entry.path().strip_prefix(jail.root()).ok()?.to_str()?))
    };
    entries.skip(1).filter_map(name).take(limit).collect()
}

/// The real file that a path which does not exist most likely stands for.
pub fn nearest_path(jail: &Jail, missing: &WorkPath) -> Option<WorkPath> {
    const MAX_COMPARED: usize = 100_000;
    let (name, whole) = (missing.as_path().file_name()?.to_string_lossy(), missing.to_string());
    let likeness = strsim::normalized_levenshtein;
    // What cannot be listed cannot be suggested.
    let entries = walk(jail, &WorkPath::default(), None).ok()?.build().flatten().skip(1).take(MAX_COMPARED);
    let scored = entries.filter_map(|entry| {
        let by_name = likeness(&name, &entry.file_name().to_string_lossy());
        let path = WorkPath::from(entry.path().strip_prefix(jail.root()).ok().filter(|_| by_name >= 0.7)?);
        Some((2.0 * by_name + likeness(&whole, &path.to_string()), path))
    });
    scored.max_by(|a, b| a.0.total_cmp(&b.0).then_with(|| b.1.cmp(&a.1))).map(|(_, path)| path)
}
