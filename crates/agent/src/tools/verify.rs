//! Trying every built-in tool for real, in one turn on a scratch project.

use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::{fs, io};

use serde::Serialize;
use serde_json::{Value, json};
use tiller_core::event::Event;
use tiller_core::fault::Fault;
use tiller_core::message::{Message, Reply, ToolCall, Usage};
use tiller_core::settings::{Approval, ApprovalSettings, Settings};
use tiller_model::Client;

use super::{CATALOGUE, Entry};
use crate::turn::{Order, Turn};
use crate::{AgentError, Host, Session};

const LINTED: &str = ": ok";
const FILES: [(&str, &str); 7] = [
    (".gitignore", "target\nCargo.lock\n__pycache__\n"),
    ("calc.py", "def add(a, b):\n    return a - b\n"),
    (
        "test_calc.py",
        "import unittest\n\nimport calc\n\n\nclass Calc(unittest.TestCase):\n    def test_add(self):\n        \
         self.assertEqual(calc.add(2, 3), 5)\n",
    ),
    // Three languages, so that the machine is likely to have a linter for one.
    ("pyproject.toml", "[project]\nname = \"calc\"\ndependencies = [\"ruff\"]\n"),
    ("go.mod", "module calc\n"),
    ("Cargo.toml", "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[workspace]\n"),
    ("src/lib.rs", "pub const ONE: u8 = 1;\n"),
];

/// Each call, with words that its result must hold. Later ones build on earlier ones.
fn trials() -> Vec<(&'static str, Value, &'static str)> {
    vec![
        ("shell", json!({"command": "echo $((6 * 7))"}), "42"),
        ("job_output", json!({"id": 1}), "42"),
        ("shell", json!({"command": "sleep 600", "background": true}), "Started job 2"),
        ("jobs", json!({}), "sleep 600"),
        ("job_stop", json!({"id": 2}), "has ended"),
        ("read", json!({"path": "calc.py"}), "return a - b"),
        ("search", json!({"pattern": "def add"}), "calc.py:1"),
        ("glob", json!({"pattern": "test_*"}), "test_calc.py"),
        ("more", json!({"query": "git_log"}), "git_log("),
        ("edit", json!({"path": "calc.py", "old": "a - b", "new": "a + b"}), "Edited"),
        ("run_tests", json!({"filter": "add"}), "passed: 1 of 1"),
        ("checkpoint", json!({}), "checkpoint 1"),
        ("write", json!({"path": "notes", "content": "one\n"}), "Wrote"),
        (
            "apply_patch",
            json!({"patch": "--- a/notes\n+++ b/notes\n@@ -1 +1 @@\n-one\n+two\n"}),
            "Changed notes",
        ),
        ("rollback", json!({}), "Rolled notes back"),
        ("git_diff", json!({}), "+    return a + b"),
        ("git_branch", json!({"name": "mend"}), "mend"),
        ("git_commit", json!({"message": "Make add add"}), "1 file changed"),
        ("git_log", json!({}), "Make add add"),
        ("project_index", json!({}), "Python: 2 files"),
        ("dependencies", json!({}), "ruff"),
        ("outline", json!({"path": "calc.py"}), "1-2 def add(a, b)"),
        ("symbol", json!({"name": "add"}), "test_calc.py:8"),
        ("project_map", json!({}), "def add(a, b)"),
        ("lint", json!({}), LINTED),
        ("format", json!({"path": "."}), LINTED),
        ("environment", json!({}), "Rust: "),
        ("system_status", json!({}), "Memory"),
        // What a model answers is its own affair.
        ("explore", json!({"question": "Which file defines add?"}), ""),
        ("done", json!({"summary": "Tried."}), "Noted"),
    ]
}

#[derive(Serialize)]
pub struct Trial {
    pub tool: &'static str,
    pub status: TrialStatus,
    /// What the tool said, unless it worked.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialStatus {
    Works,
    /// A program or a model that it needs is not there.
    Unavailable,
    Failed,
}

/// Makes an empty folder the scratch project, and returns the user's settings as far as they suit it.
pub fn prepare_trials(root: &Path, settings: Settings) -> io::Result<Settings> {
    fs::create_dir_all(root.join("src"))?;
    FILES.iter().try_for_each(|(path, text)| fs::write(root.join(path), text))?;
    let commit = "git init -q --template= && git config user.name Tiller && git config user.email tiller@localhost && \
        git add . && git commit -qm Start";
    let mut git = Command::new("bash");
    // If the script fails, so do the git tools, and their words are the ones to show.
    git.args(["-c", commit])
        .current_dir(root)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|it| ("PATH", it)))
        .output()?;
    let allow = vec!["git commit".into(), "git switch".into()];
    let approval = ApprovalSettings { level: Approval::Auto, allow, deny: Vec::new() };
    Ok(Settings { approval, budget: Default::default(), ..settings })
}

/// One trial for each tool, in the order of the catalogue. The host's workspace is the scratch project.
pub async fn verify(host: Rc<Host>) -> Result<Vec<Trial>, AgentError> {
    let mut session = Session::open(host.clone(), None);
    let tried = host.front.unless_stopped(try_all(&mut session)).await;
    session.close().await;
    let mut tried = tried?;
    let worst = |entry: &Entry| {
        let untried =
            Trial { tool: entry.name, status: TrialStatus::Failed, detail: Some("it has no trial".into()) };
        tried
            .extract_if(.., |trial| trial.tool == entry.name)
            .max_by_key(|trial| trial.status)
            .unwrap_or(untried)
    };
    Ok(CATALOGUE.iter().map(worst).collect())
}

async fn try_all(session: &mut Session) -> Result<Vec<Trial>, AgentError> {
    let order = Order { check: Some("python3 -m unittest".into()), ..Order::of("Try each tool.".into()) };
    let (mut turn, client) = (Turn::begin(session, order).await?, session.client().await);
    let mut all = Vec::new();
    for (tool, arguments, expected) in trials() {
        let call = ToolCall {
            id: all.len().to_string(),
            name: tool.into(),
            arguments: arguments.to_string(),
            defect: None,
        };
        let (text, ok) = turn.try_call(call, client.as_deref().ok()).await?;
        let lacks = |line: &str| line.ends_with("command not found") || line.ends_with(": not installed");
        // A linter that is missing fails the call, and one that works is enough.
        let ok = ok || expected == LINTED && text.lines().all(|line| line.ends_with(LINTED) || lacks(line));
        let (status, detail) = match (tool, &client) {
            _ if ok && text.contains(expected) => (TrialStatus::Works, None),
            ("explore", Err(error)) => (TrialStatus::Unavailable, Some(error.advice())),
            _ if tool == "explore" || text.lines().any(lacks) => (TrialStatus::Unavailable, Some(text)),
            _ => (TrialStatus::Failed, Some(text)),
        };
        all.push(Trial { tool, status, detail });
    }
    Ok(all)
}

impl Turn {
    /// Answers a call as if a model had made it: the text, and whether it succeeded.
    async fn try_call(
        &mut self,
        call: ToolCall,
        client: Option<&Client>,
    ) -> Result<(String, bool), AgentError> {
        let reply = Reply { calls: vec![call.clone()], ..Reply::default() };
        self.journal.record(Event::Replied {
            model: String::new(),
            local: true,
            reply,
            usage: Usage::default(),
            timing: None,
        })?;
        self.answer_calls(vec![call], client).await?;
        Ok(match self.journal.conversation.request().messages.last() {
            Some(Message::Tool(result)) => (result.text.clone(), result.ok),
            _ => ("it gave no result".into(), false),
        })
    }
}
