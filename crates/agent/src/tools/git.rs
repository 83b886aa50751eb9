//! Git. Each call is approved as the plain command that it amounts to, and runs in the sandbox after `git.sh`.

use schemars::JsonSchema;
use serde::Deserialize;
use tiller_core::change::Change;
use tiller_core::units::some_of;
use tiller_project::quoted;

use super::shell::Errand;
use super::{Action, Outcome, Tool, ToolError};
use crate::turn::Turn;

/// A submodule's own settings could name programs too, so git does not look into one.
const SHALLOW: &str = "--ignore-submodules=dirty";

#[derive(Deserialize, JsonSchema)]
pub struct GitDiff {
    path: Option<String>,
    /// a commit or branch to compare with
    base: Option<String>,
}

impl Tool for GitDiff {
    const NAME: &str = "git_diff";
    const ALIASES: &[&str] = &["git_status"];
    const DESCRIPTION: &str = "Show git's status, and the diff of the uncommitted changes.";

    fn action(self) -> Result<Action, ToolError> {
        let base = revision(self.base)?.unwrap_or("HEAD".into());
        let diff =
            format!("git diff --no-ext-diff --no-textconv --no-color --relative --submodule=short {SHALLOW}");
        Ok(scripted_on_path(self.path, move |path| {
            let status = format!("git status --short --branch --untracked-files=normal {SHALLOW} -- {path}");
            let script = format!("{status} && with_keys_whole {path} {diff} \"$(or_nothing {base})\"");
            (format!("{status} && {diff} {base} -- {path}"), script)
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct GitLog {
    path: Option<String>,
    #[serde(alias = "limit", alias = "max_count")]
    count: Option<u16>,
}

impl Tool for GitLog {
    const NAME: &str = "git_log";
    const DESCRIPTION: &str = "List the latest commits in the history of the project or of a path.";

    fn action(self) -> Result<Action, ToolError> {
        let count = self.count.filter(|count| *count > 0).unwrap_or(20);
        Ok(on_path(self.path, move |path| format!("git log -n {count} --format='%h %as %an: %s' -- {path}")))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct GitBranch {
    name: Option<String>,
}

impl Tool for GitBranch {
    const NAME: &str = "git_branch";
    const DESCRIPTION: &str = "List the branches, or create one with this name and switch to it.";

    fn action(self) -> Result<Action, ToolError> {
        let name = revision(self.name)?;
        let command =
            name.map_or("git branch --list --verbose".into(), |name| format!("git switch --create {name}"));
        Ok(on_path(None, |_| command))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct GitCommit {
    message: String,
}

impl Tool for GitCommit {
    const NAME: &str = "git_commit";
    const DESCRIPTION: &str =
        "Commit the files that you changed, and no others. Only if the user asked for a commit.";

    fn action(self) -> Result<Action, ToolError> {
        if self.message.trim().is_empty() {
            return Err("the message is empty; say what changed, and why".to_owned().into());
        }
        Ok(Action::Act(Box::new(|turn| Box::pin(self.run(turn)))))
    }
}

impl GitCommit {
    async fn run(self, turn: &mut Turn) -> Outcome {
        turn.may_change("commit").await??;
        turn.before_change().await?;
        turn.settle().await?;
        let files = turn.tracker.open(&mut turn.journal).await?;
        // "Commit that" is a turn of its own, which means the last one that changed anything.
        let record = turn.journal.ledger.undoable().ok_or("you have changed no file".to_owned())?;
        let is_own = |it: &Change| !record.is_contested(&it.path) && files.state(&it.path) == it.after;
        let (own, shared): (Vec<_>, Vec<_>) = record.changes().filter(Change::touches_file).partition(is_own);
        let shared = some_of(shared.iter().map(|change| &change.path));
        let left_out = (!shared.is_empty())
            .then(|| format!("Left out, as somebody else may have changed it too: {shared}"));
        if own.is_empty() {
            return Err(left_out.unwrap_or("you have changed no file".into()).into());
        }
        let paths: Vec<_> = own.iter().map(|change| quoted(&change.path.to_string())).collect();
        let (message, paths) = (quoted(self.message.trim()), paths.join(" "));
        let output = turn
            .git(&format!("git commit -m {message} -- {paths}"), &format!("commit {message} {paths}"))
            .await?;
        Ok(left_out.into_iter().fold(output, super::Output::and))
    }
}

/// Runs the command that is made from a path, which is given as a word of bash.
fn on_path(typed: Option<String>, command: impl FnOnce(&str) -> String + 'static) -> Action {
    scripted_on_path(typed, |path| {
        let command = command(path);
        (command.clone(), command)
    })
}

/// The same, given both the command to approve and the script that carries it out.
fn scripted_on_path(typed: Option<String>, both: impl FnOnce(&str) -> (String, String) + 'static) -> Action {
    Action::Act(Box::new(|turn| {
        Box::pin(async move {
            let path = turn.desk().resolve(typed.as_deref().unwrap_or("."))?;
            let (command, script) = both(&quoted(&path.to_string()));
            turn.git(&command, &script).await
        })
    }))
}

/// The name of a branch or a commit as a word of bash that git cannot take for an option.
fn revision(name: Option<String>) -> Result<Option<String>, ToolError> {
    match name.as_deref().map(str::trim) {
        None | Some("") => Ok(None),
        Some(name) if name.starts_with('-') => {
            Err(format!("`{name}` cannot name a branch or a commit").into())
        }
        Some(name) => Ok(Some(quoted(name))),
    }
}

impl Turn {
    async fn git(&mut self, command: &str, script: &str) -> Outcome {
        let script = &format!("{}\n{script}", tiller_workspace::GIT_PRELUDE);
        Ok(self.carry_out(Errand { script, ..Errand::new(command) }).await?.output)
    }
}
