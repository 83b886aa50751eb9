//! A batch's file: one task a line, as plain text or as a JSON object.

use std::path::PathBuf;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::player::Player;

const MAX_TASKS: usize = 10_000;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Task {
    /// Counts from 1.
    #[serde(skip)]
    pub line: usize,
    #[serde(alias = "prompt", alias = "message")]
    pub task: String,
    pub name: Option<String>,
    pub model: Option<String>,
    pub executor: Option<String>,
    pub check: Option<String>,
    pub base: Option<String>,
    /// From the folder that the file is in.
    pub workspace: Option<PathBuf>,
}

impl Task {
    pub fn player(&self) -> Player {
        Player { model: self.model.clone(), seat: self.executor.clone().map(crate::player::Seat::Executor) }
    }
}

/// All of the tasks, or else the first line that is wrong, so that no batch is half begun.
pub(super) fn read(origin: &str, text: &str) -> Result<Vec<Task>, Error> {
    let mut names = std::collections::HashSet::new();
    let vet = |(line, task): (usize, Task)| {
        let wrong = |why: &str| Error::usage(format!("{origin}:{line}: {why}"));
        if task.task.trim().is_empty() || task.check.as_ref().is_some_and(|check| check.trim().is_empty()) {
            return Err(wrong("the task or its check is empty"));
        }
        if let Some(name) = task.name.as_ref().filter(|name| !names.insert(name.to_string())) {
            return Err(wrong(&format!("an earlier task is named {name} too")));
        }
        Ok(Task { line, ..task })
    };
    lines(origin, text)?.into_iter().map(vet).collect()
}

/// Each line that is a task, with its number. Plain text stands for an object that has it as `task`.
pub(crate) fn lines<T: DeserializeOwned>(origin: &str, text: &str) -> Result<Vec<(usize, T)>, Error> {
    let mut tasks = Vec::new();
    let lines = (1..).zip(text.trim_start_matches('\u{FEFF}').lines().map(str::trim));
    for (line, text) in lines.filter(|(_, text)| !text.is_empty() && !is_comment(text)) {
        let wrong = |why: &str| Error::usage(format!("{origin}:{line}: {why}"));
        if text == "[" || text.starts_with("[{") {
            return Err(wrong("this is a JSON array").hint("`jq -c '.[]'` makes lines of it"));
        }
        if tasks.len() == MAX_TASKS {
            return Err(wrong(&format!("a batch has at most {MAX_TASKS} tasks")).hint("split the file"));
        }
        let task = match text.starts_with('{') {
            true => serde_json::from_str(text),
            false => serde_json::from_value(serde_json::json!({"task": text})),
        };
        let malformed = |error: serde_json::Error| {
            wrong(error.to_string().split(" at line ").next().unwrap_or_default())
                .hint("a line that starts with `{` is one whole JSON object")
        };
        tasks.push((line, task.map_err(malformed)?));
    }
    if tasks.is_empty() {
        return Err(Error::usage(format!("{origin} holds no task")).hint("write one on each line"));
    }
    Ok(tasks)
}

/// A task may well start with the number of an issue.
fn is_comment(line: &str) -> bool {
    line.strip_prefix('#').is_some_and(|rest| !rest.starts_with(|it: char| it.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn however_a_file_is_saved_it_holds_the_same_tasks() {
        let lines = ["fix {this}", "#12: ünïcode", r#"{"prompt": "two\nlines", "name": "x"}"#, "[ui] tidy"];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let mut text = String::from(["", "\u{FEFF}"][random.usize(..2)]);
            for line in lines {
                let [before, after] = [["", "  ", "\n", "# note\r\n"], ["\n", "\r\n", " \t\r\n", "\n\n"]];
                text.extend([before[random.usize(..4)], line, after[random.usize(..4)]]);
            }

            let tasks: Vec<_> = read("", &text).unwrap().into_iter().map(|task| task.task).collect();

            assert_eq!(tasks, ["fix {this}", "#12: ünïcode", "two\nlines", "[ui] tidy"], "{text:?}");
        }
    }
}
