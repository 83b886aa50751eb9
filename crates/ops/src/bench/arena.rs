//! Where tasks are tried and graded: ordinary sessions, with nothing of the user's but their models and sandbox.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use tiller_agent::toolbox::Toolboxes;
use tiller_agent::turn::Order;
use tiller_agent::{AgentError, Front, Session};
use tiller_core::fault::Code;
use tiller_core::outcome::Outcome;
use tiller_core::report::{CheckReport, CheckStatus};
use tiller_core::settings::{Approval, ApprovalSettings, Budget, CheckSettings, Settings};
use tiller_core::units::Span;
use tiller_store::Store;
use tiller_store::database::private_folder;

use super::contender::Contender;
use super::report::Trial;
use super::scratch::{Scratch, discard};
use super::suite::Suite;
use super::task::{Files, Task};
use crate::{Context, Error, Places};

/// The profile whose record holds the sessions, so that they stay out of the user's own figures.
pub const PROFILE: &str = "bench";

pub struct Arena {
    pub context: Context,
    settings: Settings,
    record: PathBuf,
    /// It is inside Tiller's own folder, so no workspace can be seen from another.
    folder: PathBuf,
    shared: Vec<PathBuf>,
    max_time: Span,
    _alone: File,
}

/// What the hidden check showed on the task's own solution, if it has one.
pub struct Standard(Option<CheckReport>);

impl Standard {
    /// Tests are counted, since code can make a check pass by ending it early.
    fn is_met_by(&self, report: &CheckReport) -> bool {
        let passed = report.status == CheckStatus::Passed;
        match (self.0.as_ref().and_then(|best| best.tests.as_ref()), &report.tests) {
            (Some(best), Some(tests)) => {
                let fails_alike =
                    (1..=best.failed).contains(&tests.failed) && tests.failing.is_subset(&best.failing);
                tests.passed >= best.passed && (passed || fails_alike)
            }
            (Some(_), None) => false,
            (None, tests) => passed && tests.as_ref().is_none_or(|tests| tests.ran() > 0),
        }
    }
}

impl Arena {
    pub fn new(context: &Context, suite: &Suite, user: Settings, max_time: Span) -> Result<Self, Error> {
        let record = Places::find(Some(PROFILE))?.data;
        private_folder(&record).map_err(Error::failed)?;
        let alone = File::create(record.join("bench.lock")).map_err(Error::failed)?;
        alone.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::new(Code::RetryLater, "another benchmark is running")
                .hint("wait for it, since each would slow the other"),
            TryLockError::Error(error) => Error::failed(error),
        })?;
        let folder = record.join("scratch");
        // A run that was killed has left its last workspace.
        discard(&folder);
        private_folder(&folder).map_err(Error::failed)?;

        let Settings { mut sandbox, approval, budget, secrets, snapshots, .. } = user;
        if !sandbox.enabled {
            context.notice("with the sandbox off, an agent can read the hidden checks");
        }
        sandbox.hidden.extend(suite.hidden.clone());
        sandbox.readable.extend(suite.shared.clone());
        let settings = Settings {
            approval: ApprovalSettings { level: Approval::Auto, allow: Vec::new(), deny: approval.deny },
            budget: Budget { steps: budget.steps, ..Budget::default() },
            check: CheckSettings { timeout: max_time, ..CheckSettings::default() },
            sandbox,
            secrets,
            snapshots,
            ..Settings::default()
        };
        let shared = suite.shared.clone();
        Ok(Self { context: context.clone(), settings, record, folder, shared, max_time, _alone: alone })
    }

    /// The standard for solving a task, or else why the task cannot be used here.
    pub async fn validate(&self, task: &Task) -> Result<Result<Standard, String>, Error> {
        let mut standard = Standard(None);
        if !task.solution.is_empty() {
            let best = self.grade(task, &task.solution).await?;
            // A repository's past often has tests that fail today for reasons of their own.
            let may_fail = task.commit.is_some() && best.tests.as_ref().is_some_and(|tests| tests.passed > 0);
            let is_fit =
                if may_fail { Standard(Some(best.clone())) } else { Standard(None) }.is_met_by(&best);
            if !is_fit {
                let cause = best.excerpt.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
                let cause = if cause.is_empty() { String::new() } else { format!(": {:.160}", cause.trim()) };
                return Ok(Err(format!("with its solution, the hidden check {best}{cause}")));
            }
            standard = Standard(Some(best));
        }
        let start = self.grade(task, &Files::new()).await?;
        Ok(match start.status {
            CheckStatus::CouldNotRun(_) if standard.0.is_none() => Err(format!("the hidden check {start}")),
            _ if standard.is_met_by(&start) => Err("it is solved before any work".into()),
            _ => Ok(standard),
        })
    }

    pub async fn try_out(
        &self,
        contender: &Contender,
        task: &Task,
        standard: &Standard,
    ) -> Result<Trial, Error> {
        let scratch = Scratch::new(&self.folder, task, &self.shared)?;
        scratch.commit()?;
        let settings = Settings { model: contender.model.clone(), ..self.settings.clone() };
        let mut session = self.open(&scratch, settings)?;
        session.employ(contender.executor.clone());
        let (controls, started) = (session.controls(), Instant::now());
        let out_of_time = async {
            tokio::time::sleep(self.max_time.0).await;
            controls.halt(format!("the limit of {} ran out", self.max_time));
            std::future::pending().await
        };
        let order = Order { check: task.check.clone(), last: true, ..Order::of(task.prompt.clone()) };
        let turn = tokio::select! {
            turn = session.turn(order) => turn,
            never = out_of_time => never,
        };
        session.close().await;
        let (turn, time) = (turn?, started.elapsed());
        let solved = match turn.outcome {
            Outcome::Interrupted => return Err(AgentError::Interrupted.into()),
            // A server that is down says nothing about its model. One that is too slow does.
            Outcome::Failed if turn.steps == 0 && turn.changed.is_empty() && time < self.max_time.0 => None,
            _ if turn.changed.is_empty() => Some(false),
            _ => {
                let work = scratch.take(&turn.changed);
                drop(scratch);
                // Work that cannot be handed in, such as a huge file, has not solved the task.
                Some(match work {
                    Ok(work) => standard.is_met_by(&self.grade(task, &work).await?),
                    Err(_) => false,
                })
            }
        };
        Ok(Trial::of(task, turn, solved, time))
    }

    /// Runs the hidden check on a fresh copy of the task, with `work` laid over it.
    async fn grade(&self, task: &Task, work: &Files) -> Result<CheckReport, Error> {
        let laid_out = Scratch::new(&self.folder, task, &self.shared)
            .and_then(|scratch| scratch.hand_in(task, work).map(|()| scratch));
        let scratch = match laid_out {
            Ok(scratch) => scratch,
            Err(error) => {
                let status = CheckStatus::CouldNotRun(error.message);
                return Ok(CheckReport { status, tests: None, excerpt: String::new() });
            }
        };
        let mut session = self.open(&scratch, self.settings.clone())?;
        let report = session.run_check(&task.hidden_check).await;
        session.close().await;
        Ok(report?)
    }

    /// A session that shows nothing and asks nobody. It has no MCP server, skill, note or mode.
    fn open(&self, scratch: &Scratch, settings: Settings) -> Result<Session, Error> {
        let front = Front { show: Rc::new(|_| {}), ask: None, ..self.context.front.clone() };
        let mut context = Context::new(self.context.places.clone(), front);
        context.places.data = scratch.data();
        private_folder(&context.places.data).map_err(Error::failed)?;
        let (store, no_tools) = (Store::open(&self.record)?, Toolboxes::new(|_| Vec::new()));
        Ok(Session::open(context.host_with(store, scratch.workspace().into(), settings, no_tools)?, None))
    }
}
