//! Sessions in the node.

mod accounts;
mod brakes;
mod coordinator;
mod driving;
mod landing;
mod limits;
mod recovery;
mod retries;
mod roles;
mod talking;
mod vendors;
mod worktrees;

use std::path::PathBuf;

use serde_json::{Value, json};
use tiller_testkit::*;

/// A project, and a model that runs each line of a prompt as a command. A line that ends in ` &` is a job.
pub struct Fleet {
    pub project: Project,
    pub model: Model,
}

/// With how many calls have been answered since. A finding can come at any step, and is no prompt.
fn latest_prompt(request: &Value) -> (&str, usize) {
    let messages = request["messages"].as_array().unwrap();
    let is_prompt =
        |it: &Value| it["role"] == "user" && !it["content"].as_str().unwrap().starts_with("[Tiller]");
    let at = messages.iter().rposition(is_prompt).unwrap();
    (
        messages[at]["content"].as_str().unwrap(),
        messages[at..].iter().filter(|it| it["role"] == "tool").count(),
    )
}

pub fn obey(request: &Value) -> Step {
    let (prompt, done) = latest_prompt(request);
    match prompt.rsplit("\n\n").next().unwrap().lines().nth(done).filter(|_| !prompt.starts_with("Go on")) {
        Some(job) if job.ends_with(" &") => {
            call("shell", json!({"command": job.trim_end_matches('&'), "background": true}))
        }
        Some(command) => shell(command),
        None => say("Done."),
    }
}

impl Fleet {
    pub fn new() -> Self {
        Self::of(
            Project::with_passing_tests().with(".gitignore", "__pycache__\n.env\ndata\ngo\n").committed(),
        )
    }

    fn of(project: Project) -> Self {
        Self { project: project.with_env("TILLER_NO_INPUT", "1"), model: Model::responding(obey) }
    }

    pub fn with_settings(self, toml: &str) -> Self {
        Self { project: self.project.with_settings(toml), ..self }
    }

    pub fn tiller(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.project.launcher(&self.model, arguments).arg("--json"))
    }

    /// `tiller session …`, which must succeed.
    #[track_caller]
    pub fn session(&self, arguments: &[&str]) -> Value {
        self.tiller(&[&["session"], arguments].concat()).succeeds().result.clone()
    }

    /// Creates a session that works on `prompt`, and returns its workspace.
    #[track_caller]
    pub fn create(&self, name: &str, prompt: &str, flags: &[&str]) -> PathBuf {
        let created = self.session(&[&["create", "--name", name, "--message", prompt], flags].concat());
        created["workspace"].as_str().unwrap().into()
    }

    pub fn wait(&self, turn: &str) -> Ran {
        self.tiller(&["session", "wait", turn, "--timeout", "2m"])
    }

    fn state(&self, name: &str) -> String {
        self.session(&["show", name])["state"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn reaches(&self, name: &str, state: &str) {
        wait_until(|| self.state(name) == state);
    }
}

/// A command that lasts until the ignored file `go` appears in its workspace.
pub const UNTIL_GO: &str = "until test -e go; do sleep 0.02; done";
