//! Running a project's linters for a person.

use std::rc::Rc;

use serde::Serialize;
use tiller_core::change::{Author, Change};
use tiller_core::event::Event;
use tiller_core::outcome::{Intent, Outcome};
use tiller_core::path::WorkPath;
use tiller_core::units::some_of;
use tiller_project::{Job, Linter, linters};
use tiller_sandbox::{Exit, Sandbox};
use tiller_workspace::Jail;
use tiller_workspace::snapshot::Snapshots;
use tiller_workspace::text::clipped;

use crate::commands::{self, Reach};
use crate::journal::Journal;
use crate::proof::{Doubt, Verdict};
use crate::{AgentError, Host, recover};

/// What the record names as having done the work of a [`fix`]. Its sessions hold no conversation to go on with.
pub const EXECUTOR: &str = "lint";
const MAX_OUTPUT_BYTES: usize = 64 << 10;

#[derive(Serialize)]
pub struct Linted {
    pub linter: &'static str,
    pub command: String,
    pub status: LintStatus,
    pub output: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LintStatus {
    Passed,
    Failed,
    TimedOut,
    CouldNotRun,
}

/// Mends and formats. What that changes is recorded as a turn, in a session of its own, so that it can be undone.
pub async fn fix(host: &Rc<Host>, jail: &Jail, paths: &[WorkPath]) -> Result<Vec<Linted>, AgentError> {
    let mut snapshots = Snapshots::open(recover::take_workspace(host)?, host.settings.snapshots.clone())?;
    snapshots.begin(paths.iter().filter(|path| jail.open(path).is_ok()).cloned())?;
    let captured = Event::Captured { snapshot: snapshots.id(), uncaptured: Vec::new() };
    let linted = lint(host, jail, Job::Fix, paths).await;
    let changes = snapshots.rescan()?;
    if changes.iter().any(Change::touches_file) {
        let mut journal = Journal::open(host, &host.store.create_session(&host.workspace, EXECUTOR)?.id)?;
        let prompt = "tiller lint --fix".into();
        journal.record(Event::TurnStarted { prompt, intent: Intent::Work, check: None, continues: false })?;
        journal.record(captured)?;
        journal.record(Event::Changed { by: Author::Command, changes })?;
        let reason = Verdict::Unverified(Doubt::Skipped).reason(Intent::Work);
        let changed = journal.end_turn(Outcome::Unverified, reason, journal.changed(), None)?.changed;
        host.notice(&format!("changed {}; `tiller undo` takes that back", some_of(changed)));
    }
    linted
}

/// Runs each linter that applies to `paths` in the sandbox, since its settings can be code.
pub async fn lint(host: &Host, jail: &Jail, job: Job, paths: &[WorkPath]) -> Result<Vec<Linted>, AgentError> {
    let sandbox = commands::start(host)?;
    host.learn_secrets().await;
    let run_all = async {
        let mut all = Vec::new();
        for linter in linters(jail) {
            if let Some(command) = linter.command(job, jail, paths) {
                all.push(run(host, &sandbox, &linter, command).await?);
            }
        }
        Ok(all)
    };
    let all = host.front.unless_stopped(run_all).await;
    sandbox.stop().await;
    all
}

async fn run(host: &Host, sandbox: &Sandbox, linter: &Linter, command: String) -> Result<Linted, AgentError> {
    let finished =
        commands::run(host, sandbox, Reach::Confined, &command, host.settings.check.timeout.0).await?;
    let output = commands::output(host, sandbox, finished.id);
    let (status, output) = match (&finished.blocked, finished.exit) {
        (_, Exit::Code(0)) => (LintStatus::Passed, output),
        (_, Exit::TimedOut) => (LintStatus::TimedOut, output),
        (Some(blocked), _) => (LintStatus::CouldNotRun, commands::advice(blocked)),
        _ if linter.is_missing(&output) => (LintStatus::CouldNotRun, "it is not installed".into()),
        _ => (LintStatus::Failed, output),
    };
    Ok(Linted {
        linter: linter.name,
        command,
        status,
        output: clipped(output.trim_end(), MAX_OUTPUT_BYTES).into(),
    })
}
