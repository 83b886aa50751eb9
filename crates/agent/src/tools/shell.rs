//! `shell`: a command in the session's sandbox, with what it changed recorded as the turn's.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tiller_core::change::Author;
use tiller_core::units::Span;
use tiller_project::quoted;
use tiller_sandbox::{Exit, Finished, Sandbox, SandboxError};

use super::jobs::OUTPUT_PATH;
use super::page::head_and_tail;
use super::{Action, Outcome, Output, Tool, ToolError};
use crate::commands::{self, Reach};
use crate::plan::Stage;
use crate::turn::Turn;

/// Some models give milliseconds, which must not turn into days.
const MAX_TIMEOUT: Duration = Duration::from_secs(60 * 60);

#[derive(Deserialize, JsonSchema)]
pub struct Shell {
    #[serde(alias = "cmd")]
    #[schemars(with = "String")]
    command: Script,
    #[serde(alias = "cwd", alias = "directory")]
    #[schemars(skip)]
    workdir: Option<String>,
    /// seconds
    timeout: Option<f64>,
    #[serde(alias = "run_in_background")]
    background: Option<bool>,
}

/// Some models have learned to give a program and its arguments.
#[derive(Deserialize)]
#[serde(untagged, expecting = "`command` must be a string")]
enum Script {
    Text(String),
    Words(Vec<String>),
}

impl Script {
    fn text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Words(words) => match &words[..] {
                [text] => text.clone(),
                [shell, flag, text] if shell.ends_with("bash") && (flag == "-c" || flag == "-lc") => {
                    text.clone()
                }
                words => Vec::from_iter(words.iter().map(|word| quoted(word))).join(" "),
            },
        }
    }
}

impl Tool for Shell {
    const NAME: &str = "shell";
    const ALIASES: &[&str] = &["bash", "run_command", "run_shell_command", "exec_command", "execute_command"];
    const DESCRIPTION: &str = "Run a bash command in the project's top folder.";

    fn action(self) -> Result<Action, ToolError> {
        let asked = self.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let timeout = asked.filter(|timeout| !timeout.is_zero()).map(|timeout| timeout.min(MAX_TIMEOUT));
        Ok(Action::Act(Box::new(move |turn| {
            Box::pin(async move {
                let mut command = self.command.text();
                if let Some(typed) = self.workdir {
                    let folder = turn.desk().resolve(&typed)?;
                    if !turn.jail.root().join(folder.as_path()).is_dir() {
                        return Err(format!("{typed} is not a folder").into());
                    } else if !folder.is_root() {
                        command = format!("cd {}; {command}", quoted(&format!("./{folder}")));
                    }
                }
                match self.background {
                    Some(true) => turn.start_job(&command).await,
                    _ => Ok(turn.carry_out(Errand { timeout, ..Errand::new(&command) }).await?.output),
                }
            })
        })))
    }
}

impl From<SandboxError> for ToolError {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Spawn(_) => Self::Refused(error.to_string()),
            fatal => Self::Fatal(fatal.into()),
        }
    }
}

/// A command that a tool wants run.
pub(super) struct Errand<'a> {
    /// What is judged, and put to the person.
    pub command: &'a str,
    /// What runs: the command, or Tiller's more careful way of doing the same.
    pub script: &'a str,
    pub timeout: Option<Duration>,
    /// It is run for its output alone, so it need not wait for a plan.
    pub only_looks: bool,
    /// How many commands share the room in one result.
    pub shares: usize,
}

impl<'a> Errand<'a> {
    pub fn new(command: &'a str) -> Self {
        Self { command, script: command, timeout: None, only_looks: false, shares: 1 }
    }
}

pub(super) struct Ran {
    pub finished: Finished,
    /// All of its output, masked.
    pub whole: String,
    pub output: Output,
}

impl Ran {
    fn and(self, note: impl std::fmt::Display) -> Self {
        Self { output: self.output.and(note), ..self }
    }
}

impl Turn {
    /// Runs a command for the model: approved, confined, attributed, and with its output bounded.
    pub(super) async fn carry_out(&mut self, errand: Errand<'_>) -> Result<Ran, ToolError> {
        let Errand { command, script, timeout, only_looks, shares } = errand;
        let timeout = timeout.unwrap_or(self.host.settings.shell.timeout.0);
        let assessment = self.assess(command)?;
        self.screen(command, &assessment)??;
        if assessment.read_only && self.stage != Stage::Working {
            self.clear(command, assessment).await??;
            let finished = commands::run(&self.host, &self.sandbox, Reach::Confined, script, timeout).await?;
            return Ok(self.report(&self.sandbox, finished, timeout, shares));
        }
        // A read-only turn can still try things out, where nothing that it writes is kept.
        if (self.stage == Stage::Answering
            || self.stage == Stage::Planning && (only_looks || self.is_like_the_check(command)))
            && assessment.danger.is_none()
            && !assessment.writes_git
            && !assessment.needs_network
            && let Ok((scratch, _)) = commands::scratch(&self.host, &self.sandbox).await
        {
            self.clear(command, assessment).await??;
            let finished = commands::run(&self.host, &scratch, Reach::Confined, script, timeout).await?;
            let ran = self.report(&scratch, finished, timeout, shares);
            scratch.stop().await;
            return Ok(ran.and("The turn is read-only, so whatever this wrote was discarded."));
        }

        let mut reach = self.clear_to_change(command).await?;
        loop {
            self.tracker.hand_to(Author::Command, &mut self.journal).await?;
            let finished = commands::run(&self.host, &self.sandbox, reach, script, timeout).await;
            let changes = self.tracker.hand_to(commands::bystander(&self.sandbox), &mut self.journal).await?;
            self.dotenvs.refresh().await;
            self.show_patches(&changes);
            let ran = self.report(&self.sandbox, finished?, timeout, shares);
            let Some(blocked) = &ran.finished.blocked else { return Ok(ran) };
            match self.unblock(command, blocked).await? {
                Ok(Reach::Confined) => {}
                Ok(further) => reach = further,
                Err(refusal) => {
                    return Ok(ran.and(format_args!("The sandbox is the likely cause; {refusal}.")));
                }
            }
        }
    }

    async fn start_job(&mut self, script: &str) -> Outcome {
        let assessment = self.assess(script)?;
        self.screen(script, &assessment)??;
        if assessment.writes_git {
            return Err("a command that writes to the repository cannot run in the background"
                .to_owned()
                .into());
        }
        self.clear_to_change(script).await?;
        self.tracker.hand_to(Author::Unknown, &mut self.journal).await?;
        let id = self.sandbox.spawn(script).await?;
        Ok(Output::from(format!(
            "Started job {id}. Read path \"{OUTPUT_PATH}{id}\" for its output. It runs until Tiller exits, \
             or until you call more with name \"job_stop\" and arguments {{\"id\": {id}}}."
        )))
    }

    async fn clear_to_change(&mut self, script: &str) -> Result<Reach, ToolError> {
        self.may_change(script).await??;
        self.before_change().await?;
        // What a command could destroy for good is known only from an up-to-date snapshot.
        self.settle().await?;
        let assessment = self.assess(script)?;
        Ok(self.clear(script, assessment).await??)
    }

    /// Whether a script names the check's runner, as a run of some of the tests would.
    fn is_like_the_check(&self, script: &str) -> bool {
        let mut check = self.check.as_deref().unwrap_or_default().split_whitespace();
        let runner = check.find(|word| !word.starts_with('-') && !word.contains("python"));
        script.split([' ', '\n', ';', '|', '&']).any(|word| Some(word) == runner)
    }

    fn report(&self, sandbox: &Sandbox, finished: Finished, timeout: Duration, shares: usize) -> Ran {
        let whole = commands::output(&self.host, sandbox, finished.id);
        let text = head_and_tail(
            whole.trim_end(),
            self.result_limit / shares,
            &format!("{OUTPUT_PATH}{}", finished.id),
        );
        let output = Output { text, failed: finished.exit != Exit::Code(0), sight: None };
        let output = match finished.exit {
            Exit::Code(0) if output.text.is_empty() => Output::from("(no output)".to_owned()),
            Exit::Code(0) => output,
            Exit::TimedOut => output.and(format_args!(
                "Stopped after {}. Give a longer timeout, or use background.",
                Span(timeout)
            )),
            exit => output.and(describe(exit)),
        };
        let output = commands::restored(&finished).into_iter().fold(output, Output::and);
        Ran { finished, whole, output }
    }
}

pub fn describe(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exit code {code}"),
        Exit::Signal(signal) => format!("killed by signal {signal}"),
        Exit::TimedOut => "timed out".into(),
    }
}
