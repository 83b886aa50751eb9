//! Running the check: on the workspace, and in a scratch view on versions that are not on disk.

use tiller_check::Original;
use tiller_core::change::{Author, Change, State};
use tiller_core::event::{Event, Subject};
use tiller_core::id::{Digest, SnapshotId};
use tiller_core::outcome::CheckResult;
use tiller_core::report::{CheckReport, CheckStatus};
use tiller_core::settings::Approval;
use tiller_sandbox::{Blocked, Exit, Level, Sandbox};
use tiller_workspace::Jail;
use tiller_workspace::snapshot::Snapshots;

use super::Trial;
use crate::clearance::UNCONFINED;
use crate::commands::Reach;
use crate::permit::{Consent, Petition};
use crate::turn::Turn;
use crate::{AgentError, Host, Update, commands};

/// What a turn remembers between runs of its check.
#[derive(Default)]
pub struct Checks {
    /// The latest result on the workspace itself.
    pub latest: Option<CheckResult>,
    /// The result from before the first change, where there is no scratch view to get it later.
    early_baseline: Option<CheckReport>,
    /// Whether the check may run at all, once that has been decided.
    consent: Option<Consent>,
    pub trial: Trial,
}

/// Runs the check on the workspace as it stands, outside any turn.
pub async fn run_check(host: &Host, sandbox: &Sandbox, command: &str) -> Result<CheckReport, AgentError> {
    host.learn_secrets().await;
    Ok(host.front.unless_stopped(run(host, sandbox, Subject::Work, command)).await?.0)
}

/// A check that the sandbox blocked says nothing about the project.
async fn run(
    host: &Host,
    sandbox: &Sandbox,
    subject: Subject,
    command: &str,
) -> Result<(CheckReport, Option<Blocked>), AgentError> {
    host.front.show(Update::Checking { subject, command: &host.mask(command) });
    let finished =
        commands::run(host, sandbox, Reach::Confined, command, host.settings.check.timeout.0).await?;
    let output = commands::output(host, sandbox, finished.id);
    let report = match (&finished.blocked, finished.exit) {
        (Some(blocked), _) => not_run(commands::advice(blocked)),
        (None, Exit::Code(code)) => tiller_check::read(code, &output),
        (None, Exit::Signal(signal)) => tiller_check::read(128 + signal, &output),
        (None, Exit::TimedOut) => {
            CheckReport { status: CheckStatus::TimedOut, ..tiller_check::read(1, &output) }
        }
    };
    Ok((report, finished.blocked))
}

fn not_run(why: impl ToString) -> CheckReport {
    CheckReport { status: CheckStatus::CouldNotRun(why.to_string()), tests: None, excerpt: String::new() }
}

impl Turn {
    /// Records what has changed, and returns the snapshot that the workspace now is.
    pub(crate) async fn settle(&mut self) -> Result<SnapshotId, AgentError> {
        self.tracker.hand_to(commands::bystander(&self.sandbox), &mut self.journal).await?;
        Ok(self.tracker.open(&mut self.journal).await?.id())
    }

    /// Waits until the workspace may be changed: it is captured, and its baseline is not about to be lost.
    pub(crate) async fn before_change(&mut self) -> Result<(), AgentError> {
        if self.tracker.opened().is_some() {
            return Ok(());
        }
        let snapshot = self.settle().await?;
        let Some(command) = self.check.clone().filter(|_| !self.order.skip_check) else { return Ok(()) };
        // Where the turn inherits changes, the state before them is already out of reach.
        if self.journal.changed().is_empty() && commands::scratch(&self.host, &self.sandbox).await.is_err() {
            self.checks.early_baseline = match self.known(&command, snapshot)? {
                Some(report) => Some(report),
                None => Some(self.check_live(Subject::Baseline, &command).await?.0),
            };
        }
        Ok(())
    }

    /// The check's result on exactly the files that the workspace then holds, if they keep still for it.
    pub(super) async fn check_workspace(
        &mut self,
        command: &str,
    ) -> Result<Option<(CheckReport, SnapshotId)>, AgentError> {
        // The watcher misses writes from another machine, and a proof must not.
        self.tracker.look(Snapshots::rescan, self.tracker.author(), &mut self.journal).await?;
        let (mut report, mut steady) = self.check_live(Subject::Work, command).await?;
        if !steady {
            // Either the check rewrites files or a person saved one. In a scratch view only a person can.
            let snapshot = self.settle().await?;
            match self.check_scratch(Subject::Work, command, &[], &[]).await? {
                CheckReport { status: CheckStatus::CouldNotRun(_), .. } => {
                    (report, steady) = self.check_live(Subject::Work, command).await?;
                }
                again => (report, steady) = (again, self.settle().await? == snapshot),
            }
        }
        self.checks.latest = Some(CheckResult {
            command: self.host.mask(command),
            passed: report.status == CheckStatus::Passed,
            tests_bite: None,
        });
        let snapshot = self.tracker.open(&mut self.journal).await?.id();
        Ok(steady.then_some((report, snapshot)))
    }

    /// Runs the check in the workspace, and tells whether the files that it could read stayed the same.
    async fn check_live(
        &mut self,
        subject: Subject,
        command: &str,
    ) -> Result<(CheckReport, bool), AgentError> {
        if let Err(refusal) = self.may_check(command).await? {
            return Ok((not_run(refusal), true));
        }
        self.dotenvs.refresh().await;
        self.tracker.hand_to(Author::Check, &mut self.journal).await?;
        let before = self.tracker.open(&mut self.journal).await?.id();
        let (report, blocked) = run(&self.host, &self.sandbox, subject, command).await?;
        let written = self.tracker.hand_to(commands::bystander(&self.sandbox), &mut self.journal).await?;
        let matters = |change: &Change| {
            change.before.is_file()
                || change.after.is_file() && tiller_check::test_role(change.path.as_path(), command)
        };
        let steady = !written.iter().any(matters);
        // A result on files that moved under it must not be taken for that of any snapshot.
        self.record_check(subject, command, if steady { before } else { SnapshotId::default() }, &report)?;
        // A check stays in the sandbox, so the network is all that a person can be asked to open for it.
        if let Some(blocked) = blocked.filter(|blocked| blocked.grant().is_some())
            && self.level() != Approval::Auto
            && self.unblock(command, &blocked).await?.is_ok()
        {
            return Box::pin(self.check_live(subject, command)).await;
        }
        Ok((report, steady))
    }

    /// The check runs code that the model wrote, so it needs approval wherever a plain command does.
    async fn may_check(&mut self, command: &str) -> Result<Consent, AgentError> {
        if let Some(consent) = &self.checks.consent {
            return Ok(consent.clone());
        }
        let unconfined = self.sandbox.enforcement().await?.level == Level::Unavailable;
        let petition =
            |reason: &str| Petition { action: command.into(), reason: reason.into(), ..Petition::default() };
        let consent = if unconfined && !self.assess(command)?.allowed {
            self.permit(Petition {
                remedy: Some("`--sandbox off` runs it without one".into()),
                ..petition(UNCONFINED)
            })
            .await?
        } else if self.level() == Approval::Paranoid {
            self.permit(petition("it is the check")).await?
        } else {
            Ok(())
        };
        Ok(self.checks.consent.insert(consent).clone())
    }

    fn known(&self, command: &str, snapshot: SnapshotId) -> Result<Option<CheckReport>, AgentError> {
        Ok(self.host.store.known_check(&self.host.workspace, &self.host.mask(command), snapshot)?)
    }

    /// The check's result on the workspace less `changes`.
    pub(super) async fn baseline(
        &mut self,
        command: &str,
        changes: &[Change],
    ) -> Result<CheckReport, AgentError> {
        // A file with no earlier copy stays as it is. Without any baseline, lost tests would go unnoticed.
        let mut steps = self.reverting(changes).await?;
        steps.retain(|step| !step.after.is_uncaptured());
        let snapshot = self.snapshot_after(&steps).await?;
        match self.known(command, snapshot)?.or(self.checks.early_baseline.clone()) {
            Some(report) => Ok(report),
            None => self.check_scratch(Subject::Baseline, command, &steps, &[]).await,
        }
    }

    /// If `changes` touch existing tests or what selects them: those changes, and the result without them.
    pub(super) async fn check_original_tests(
        &mut self,
        command: &str,
        changes: &[Change],
    ) -> Result<Option<(Vec<Change>, CheckReport)>, AgentError> {
        let suspects =
            changes.iter().filter(|c| c.touches_file() && tiller_check::test_role(c.path.as_path(), command));
        let steps = self.reverting(&suspects.cloned().collect::<Vec<_>>()).await?;
        let vault = self.tracker.open(&mut self.journal).await?.vault();
        let (mut edited, mut restored, mut grafts) = (Vec::new(), Vec::new(), Vec::new());
        for step in steps {
            let (now, was) = (vault.bytes(&step.path, step.before)?, vault.bytes(&step.path, step.after)?);
            match tiller_check::original_tests(step.path.as_path(), was.as_deref(), now.as_deref(), command) {
                Original::Keep => continue,
                Original::Restore => restored.push(step.clone()),
                Original::Graft(bytes) => grafts.push((step.clone(), bytes)),
            }
            if step.after.is_file() || !tiller_check::is_new_test(step.path.as_path(), None) {
                edited.push(step);
            }
        }
        if edited.is_empty() {
            return Ok(None);
        }
        Ok(Some((edited, self.check_scratch(Subject::OriginalTests, command, &restored, &grafts).await?)))
    }

    /// The steps from the workspace as it stands to the state before `changes`.
    pub(super) async fn reverting(&mut self, changes: &[Change]) -> Result<Vec<Change>, AgentError> {
        let files = self.tracker.open(&mut self.journal).await?;
        let steps =
            changes.iter().map(|change| Change { before: files.state(&change.path), ..change.reversed() });
        Ok(steps.filter(|step| step.before != step.after).collect())
    }

    async fn snapshot_after(&mut self, steps: &[Change]) -> Result<SnapshotId, AgentError> {
        let mut snapshot = self.tracker.open(&mut self.journal).await?.id();
        for Change { path, before, after } in steps {
            snapshot.toggle(before.digest_at(path));
            snapshot.toggle(after.digest_at(path));
        }
        Ok(snapshot)
    }

    /// Runs the check in a scratch view, after `steps`, and with some files' bytes replaced by `grafts`.
    pub(super) async fn check_scratch(
        &mut self,
        subject: Subject,
        command: &str,
        steps: &[Change],
        grafts: &[(Change, Vec<u8>)],
    ) -> Result<CheckReport, AgentError> {
        if let Some(step) = steps.iter().find(|step| step.after.is_uncaptured()) {
            return Ok(not_run(format!("there is no copy of the earlier {}", step.path)));
        }
        let (sandbox, root) = match commands::scratch(&self.host, &self.sandbox).await {
            Ok(scratch) => scratch,
            Err(error) => return Ok(not_run(error)),
        };
        let mut all_steps = steps.to_vec();
        for (step, bytes) in grafts {
            let after = State::File { content: Digest::of(bytes), mode: 0 };
            all_steps.push(Change { after, ..step.clone() });
        }
        let snapshot = self.snapshot_after(&all_steps).await?;
        let vault = self.tracker.open(&mut self.journal).await?.vault();
        let prepared = Jail::new(&root).and_then(|view| {
            vault.apply(steps, &view)?;
            Ok(grafts.iter().try_for_each(|(step, bytes)| view.write(&step.path, bytes))?)
        });
        let report = match prepared {
            Ok(()) => run(&self.host, &sandbox, subject, command).await?.0,
            Err(error) => not_run(error),
        };
        sandbox.stop().await;
        self.record_check(subject, command, snapshot, &report).map(|()| report)
    }

    fn record_check(
        &mut self,
        subject: Subject,
        command: &str,
        snapshot: SnapshotId,
        report: &CheckReport,
    ) -> Result<(), AgentError> {
        Ok(self.journal.record(Event::Checked {
            subject,
            command: command.into(),
            snapshot,
            report: report.clone(),
        })?)
    }
}
