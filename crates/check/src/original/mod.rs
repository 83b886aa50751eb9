//! Says what a changed file holds when the turn's code is run against the original tests, or its tests against
//! the original code.

mod build_file;
mod manifest;
mod role;
mod rust;

use std::ops::Range;
use std::path::Path;

use role::Role;
pub use role::is_new_test;

use crate::text_of;

/// A larger file is not parsed, and is restored whole.
const MAX_PARSED_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Original {
    /// The file as the turn left it.
    Keep,
    /// The version from before the turn, or no file if it is new.
    Restore,
    /// The turn's code with the original tests or test selection.
    Graft(Vec<u8>),
}

/// Whether [`original_tests`] might answer anything but `Keep` for this relative path.
pub fn test_role(path: &Path, command: &str) -> bool {
    Role::of(path, command).is_some()
}

/// `before` and `after` are the file's bytes around the turn, or `None` where it did not exist.
pub fn original_tests(path: &Path, before: Option<&[u8]>, after: Option<&[u8]>, command: &str) -> Original {
    let Some(role) = Role::of(path, command).filter(|_| before != after) else { return Original::Keep };
    let after = match (role, before, after) {
        // Source may declare a new Rust module, and a new crate selects no existing test.
        (Role::RustSource | Role::RustTestModule | Role::Cargo, None, _) | (Role::RustSource, _, None) => {
            return Original::Keep;
        }
        (Role::Test | Role::Selector, ..) | (Role::RustTest, None, _) | (_, _, None) => {
            return Original::Restore;
        }
        (_, _, Some(after)) => after,
    };
    if after.len().max(before.map_or(0, <[u8]>::len)) > MAX_PARSED_BYTES {
        return Original::Restore;
    }
    let (old, new) = (text_of(before.unwrap_or_default()), text_of(after));
    let grafted = match role {
        Role::RustSource => rust::graft(&old, &new),
        Role::RustTest | Role::RustTestModule => rust::only_adds_tests(&old, &new).then(|| new.clone()),
        Role::PackageJson => manifest::package_json(before.map(|_| old.as_str()), &new, command),
        Role::Pyproject => manifest::pyproject(&old, &new),
        Role::Cargo => manifest::cargo(&old, &new),
        Role::SetupCfg => build_file::graft(&old, &new, build_file::ini_sections),
        Role::Pom => build_file::graft(&old, &new, build_file::pom_elements),
        Role::Gradle => build_file::graft(&old, &new, build_file::gradle_statements),
        Role::ViteConfig => (!old.contains("test") && !new.contains("test")).then(|| new.clone()),
        Role::Test | Role::Selector => None,
    };
    match grafted {
        None => Original::Restore,
        Some(text) if text == new => Original::Keep,
        Some(text) => Original::Graft(text.into_bytes()),
    }
}

/// Whether the whole file is tests, or their data.
pub fn is_test(path: &Path) -> bool {
    matches!(Role::of(path, ""), Some(Role::Test | Role::RustTest | Role::RustTestModule))
}

/// Whether a change to this file leaves all code, and all that selects tests, as it was.
pub fn changes_only_tests(path: &Path, before: Option<&[u8]>, after: Option<&[u8]>) -> bool {
    is_test(path) || rust_sources(path, before, after).is_some_and(|[old, new]| rust::same_code(&old, &new))
}

/// The reverse of [`original_tests`]: the original code with the turn's tests. Manifests and runner settings
/// are kept, since new tests that failed for want of a library would say nothing about the code.
pub fn old_code(path: &Path, before: Option<&[u8]>, after: Option<&[u8]>, command: &str) -> Original {
    match (Role::of(path, command), rust_sources(path, before, after)) {
        (_, Some([old, new])) if rust::same_code(&old, &new) => Original::Keep,
        (_, Some([old, new])) => match rust::graft(&new, &old) {
            Some(text) if text != old => Original::Graft(text.into_bytes()),
            _ => Original::Restore,
        },
        (None | Some(Role::RustSource), _) => Original::Restore,
        (Some(_), _) => Original::Keep,
    }
}

/// Both sides of a Rust source file, if it has both and they are small enough to parse.
fn rust_sources(path: &Path, before: Option<&[u8]>, after: Option<&[u8]>) -> Option<[String; 2]> {
    let sides = [before?, after?];
    let fits = sides.iter().all(|bytes| bytes.len() <= MAX_PARSED_BYTES);
    (fits && Role::of(path, "") == Some(Role::RustSource)).then(|| sides.map(text_of))
}

/// Applies replacements whose ranges do not overlap.
fn splice(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut spliced, mut done) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        spliced.extend([&text[done..range.start.max(done)], &replacement]);
        done = range.end.max(done);
    }
    spliced + &text[done..]
}
