//! A task, and what becomes of it. Tasks and reports are kept in Temporal's history, so they hold no secret.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tiller_core::id::SessionId;
use tiller_core::message::Usage;
use tiller_core::outcome::Outcome;
use tiller_core::units::Span;
use tokio::sync::watch;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    /// Its batch, a dot, and a hash of what it is.
    pub id: String,
    pub repository: String,
    /// A branch, a tag, a whole commit id or `HEAD`.
    pub base: String,
    pub prompt: String,
    pub check: Option<String>,
    /// A worker that is silent for this long is taken to be lost.
    pub lost_after: Span,
}

/// How a task's turn went. The commit on its branch holds this too.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub worker: String,
    pub session: SessionId,
    pub outcome: Outcome,
    pub reason: String,
    pub steps: u32,
    pub usage: Usage,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    #[serde(flatten)]
    pub summary: Summary,
    /// The start of it. It is empty if a worker was lost between its push and its report.
    pub answer: String,
    /// `None` if no file changed.
    pub branch: Option<String>,
    pub commit: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Working,
    /// It has a result, whatever its outcome.
    Done,
    /// No worker could bring it to a result.
    Abandoned,
    Cancelled,
}

#[derive(Debug, Serialize)]
pub struct Status {
    pub task: String,
    pub queue: String,
    /// The start of its prompt.
    pub title: String,
    pub state: State,
    /// While it is open: the number of the present attempt, and who last had it.
    pub attempt: Option<u32>,
    pub worker: Option<String>,
    pub result: Option<Report>,
    /// Why it was abandoned, or why the last attempt ended.
    pub error: Option<String>,
}

/// One attempt at a task.
pub struct Job {
    pub task: Task,
    /// Turns true if the task is cancelled or given to another worker, or this worker is to stop.
    pub stop: watch::Receiver<bool>,
}

/// Why an attempt has no report.
pub enum Setback {
    /// Another attempt may do better.
    Passing(String),
    Final(String),
}

/// It is called on a thread of its own, and may block.
pub type Handler = Arc<dyn Fn(Job) -> Result<Report, Setback> + Send + Sync>;

/// What a worker takes, and what it does with it.
pub struct Shift {
    pub queue: String,
    pub capacity: usize,
    pub handler: Handler,
}

impl Task {
    pub fn branch(&self) -> String {
        format!("tiller/{}", self.id)
    }

    /// Whether the text may be a batch's name, a task's id or the start of one.
    pub fn may_name(text: &str) -> bool {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        text.len() <= 100
            && text.starts_with(|it: char| it.is_ascii_alphanumeric())
            && text.chars().all(is_plain)
    }

    /// What is wrong with it, if anything. A worker asks too, since anybody can start a workflow.
    pub fn flaw(&self) -> Option<String> {
        let Self { id, repository, base, prompt, .. } = self;
        let has_credential = repository.split_once("://").is_some_and(|(scheme, rest)| {
            let user = rest.split('/').next().and_then(|host| host.rsplit_once('@'));
            rest.contains('?') || user.is_some_and(|(user, _)| scheme != "ssh" || user.contains(':'))
        });
        let is_odd = |letter: char| letter.is_whitespace() || ":*^~?[\\".contains(letter);
        Some(match () {
            () if !Self::may_name(id) => format!("`{id}` cannot name a task"),
            () if has_credential => "the repository's URL holds a credential; give workers their own".into(),
            () if repository.starts_with('-')
                || !(repository.starts_with('/') || repository.contains(':')) =>
            {
                format!("`{repository}` is neither a git URL nor an absolute path")
            }
            () if base.is_empty() || base.starts_with(['-', '+']) || base.contains(is_odd) => {
                format!("`{base}` is not a branch, a tag or a commit's id")
            }
            () if prompt.trim().is_empty() => "the prompt is empty".into(),
            () if prompt.len() > MAX_PROMPT_BYTES => format!("the prompt is over {MAX_PROMPT_BYTES} bytes"),
            () => return None,
        })
    }
}

/// Temporal warns of a payload of twice this, and refuses one of 2 MB.
const MAX_PROMPT_BYTES: usize = 256 << 10;
