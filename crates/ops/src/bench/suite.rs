//! A suite of tasks: Tiller's own, or those in a folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tiller_core::units::some_of;
use tiller_workspace::snapshot::is_cache;

use super::task::{Task, at};
use super::{history, polyglot};
use crate::Error;
use crate::settings::entries;

/// Deep enough for `LANGUAGE/exercises/practice/NAME`, from the folder around a checkout.
const MAX_DEPTH: usize = 5;
const MAX_TASKS: usize = 10_000;

macro_rules! own {
    ($($language:literal: [$($name:literal),* $(,)?],)*) => {
        &[$($((
            concat!($language, "/", $name),
            include_str!(concat!("../../suite/", $language, "/", $name, ".toml")),
        )),*),*]
    };
}

const OWN: &[(&str, &str)] = own! {
    "javascript": ["cart-total", "csv-quotes", "emitter-once", "limit-concurrency", "merge-settings",
        "route-params", "sort-versions"],
    "python": ["cache-eviction", "count-option", "merge-bookings", "parse-duration", "rename-keyword",
        "retry-decorator", "shared-default", "split-bill"],
    "rust": ["build-order", "clip-text", "config-errors", "new-variant", "ring-buffer", "subtraction-order",
        "word-counts"],
};

pub struct Suite {
    pub name: String,
    pub tasks: Vec<Task>,
    /// Where the hidden checks and the solutions can be read.
    pub hidden: Vec<PathBuf>,
    /// Folders of installed dependencies, which each workspace links to.
    pub shared: Vec<PathBuf>,
}

impl Suite {
    pub fn own() -> Result<Self, Error> {
        let tasks = OWN.iter().map(|(name, text)| Task::parse(name, text).map_err(at(name.as_ref())));
        // The checkout that Tiller was built from may still be there.
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("suite");
        let mut hidden = history::git_folders(&source);
        hidden.extend([source, std::env::current_exe().map_err(Error::failed)?]);
        Ok(Self {
            name: "tiller".into(),
            tasks: tasks.collect::<Result<_, _>>()?,
            hidden,
            shared: Vec::new(),
        })
    }

    pub fn read(given: &Path) -> Result<Self, Error> {
        let top = given.canonicalize().map_err(at(given))?;
        let unfit =
            |error: Error| error.hint("docs/bench.md describes a suite; for a repository, add --history");
        let (mut tasks, mut folders) = (Vec::new(), vec![(top.clone(), 0)]);
        // A task that is a link has its files elsewhere.
        let mut hidden = vec![top.clone()];
        while let Some((folder, depth)) = folders.pop() {
            if polyglot::is_exercise(&folder) {
                tasks.push(polyglot::task(&folder)?);
                hidden.push(folder);
                continue;
            }
            let is_seen = |path: &PathBuf| {
                path.file_name()
                    .is_some_and(|name| !name.as_encoded_bytes().starts_with(b".") && !is_cache(name))
            };
            let paths: Vec<_> = entries(&folder).filter(is_seen).collect();
            let is_task =
                |path: &&PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
            let own_folders: Vec<_> =
                paths.iter().filter(is_task).map(|file| file.with_extension("")).collect();
            for (file, own_folder) in paths.iter().filter(is_task).zip(&own_folders) {
                let name = own_folder.strip_prefix(&top).unwrap_or(own_folder).to_string_lossy();
                tasks.push(Task::read(&name, file).map_err(unfit)?);
                hidden.extend([file.clone(), own_folder.clone()]);
            }
            let below = paths.into_iter().filter(|path| path.is_dir() && !own_folders.contains(path));
            folders.extend(below.filter(|_| depth < MAX_DEPTH).map(|path| (path, depth + 1)));
            if tasks.len() > MAX_TASKS {
                return Err(at(given)(format!("it holds more than {MAX_TASKS} tasks")));
            }
        }
        if tasks.is_empty() {
            return Err(unfit(at(given)("it holds no task")));
        }
        hidden.retain(|path| *path == top || path.canonicalize().is_ok_and(|real| !real.starts_with(&top)));
        hidden.extend(history::git_folders(&top));
        tasks.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(Self { name: top.display().to_string(), tasks, hidden, shared: Vec::new() })
    }

    /// Keeps the tasks whose names hold one of `parts`, if any are given. The groups then take turns, so that the
    /// first few tasks are of every language.
    pub fn keep(&mut self, parts: &[String]) -> Result<(), Error> {
        let holds = |task: &Task, part: &String| task.name.to_lowercase().contains(&part.to_lowercase());
        if let Some(part) = parts.iter().find(|part| !self.tasks.iter().any(|task| holds(task, part))) {
            let names = some_of(self.tasks.iter().map(|task| &task.name));
            return Err(
                Error::usage(format!("no task's name holds `{part}`")).hint(format!("there are {names}"))
            );
        }
        self.tasks.retain(|task| parts.is_empty() || parts.iter().any(|part| holds(task, part)));
        let mut seen = HashMap::<String, usize>::new();
        let mut ranked = Vec::from_iter(self.tasks.drain(..).map(|task| {
            let rank = seen.entry(task.name.split_once('/').unwrap_or_default().0.into()).or_default();
            *rank += 1;
            (*rank, task)
        }));
        ranked.sort_by_key(|(rank, _)| *rank);
        self.tasks.extend(ranked.into_iter().map(|(_, task)| task));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_in_the_source_is_built_in_and_has_a_solution() {
        let own = Suite::own().unwrap();
        let source = Suite::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("suite")).unwrap();

        let names = |suite: &Suite| Vec::from_iter(suite.tasks.iter().map(|task| task.name.clone()));
        assert_eq!(names(&own), names(&source));
        assert!(own.tasks.iter().all(|task| !task.solution.is_empty() && !task.hidden.is_empty()));
    }
}
