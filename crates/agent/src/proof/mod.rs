//! Deciding a turn's outcome from runs of the check. The model's words play no part.

mod bite;
mod evidence;
mod verdict;

use tiller_core::change::Change;
use tiller_core::event::Event;
use tiller_core::id::SnapshotId;
use tiller_core::report::{CheckReport, CheckStatus};
use tiller_core::units::some_of;

use self::bite::Bite;
pub(crate) use self::bite::Trial;
pub(crate) use self::evidence::Checks;
pub(crate) use self::evidence::run_check;
use self::verdict::Proof;
pub(crate) use self::verdict::{Doubt, Failure, Verdict};
use crate::turn::Turn;
use crate::{AgentError, Answer, Host, Question};

/// How often a turn is judged afresh because somebody saved a file meanwhile.
const MAX_ROUNDS: usize = 3;

/// The workspace's check: the one in the settings, or else the one that its files suggest.
pub fn choose_check(host: &Host) -> Option<String> {
    host.settings.check.command.clone().or_else(|| tiller_check::detect(&host.workspace))
}

impl Turn {
    /// Nobody is kept waiting for a check: their next prompt cancels it.
    pub(crate) async fn judge_unless_prompted(&mut self) -> Result<Verdict, AgentError> {
        let controls = self.controls.clone();
        tokio::select! {
            biased;
            verdict = self.judge() => return verdict,
            () = controls.until_prompted() => {}
        }
        self.journal.record(Event::Deferred)?;
        Ok(Verdict::Unverified(Doubt::Deferred))
    }

    pub(crate) async fn judge(&mut self) -> Result<Verdict, AgentError> {
        for _ in 0..MAX_ROUNDS {
            let (command, report, snapshot) = match self.check_changes().await? {
                Ok(checked) => checked,
                Err(verdict) => return Ok(verdict),
            };
            let verdict = match &report.status {
                CheckStatus::CouldNotRun(why) => Verdict::Unverified(Doubt::CouldNotRun(why.clone())),
                CheckStatus::Passed => self.judge_pass(&command, report, snapshot).await?,
                CheckStatus::Failed | CheckStatus::TimedOut => self.judge_failure(&command, report).await?,
            };
            if !matches!(verdict, Verdict::Verified(_)) || self.settle().await? == snapshot {
                return Ok(verdict);
            }
        }
        Ok(Verdict::Unverified(Doubt::Unsteady))
    }

    /// The turn has failed whatever the check says. The check only decides whether its changes may stay.
    pub(crate) async fn judge_abandoned(&mut self, cause: String) -> Result<Verdict, AgentError> {
        if let Ok((command, report, _)) = self.check_changes().await?
            && matches!(report.status, CheckStatus::Failed | CheckStatus::TimedOut)
            && let Verdict::Failed(failure) = self.judge_failure(&command, report).await?
        {
            return Ok(Verdict::Failed(failure.after(cause)));
        }
        Ok(Verdict::Failed(Failure::stopped(cause)))
    }

    /// Runs the check on the changed workspace, or gives the verdict that needs no run.
    async fn check_changes(
        &mut self,
    ) -> Result<Result<(String, CheckReport, SnapshotId), Verdict>, AgentError> {
        if self.tracker.opened().is_some() {
            self.settle().await?;
        }
        let doubt = match self.check.clone() {
            _ if self.journal.changed().is_empty() => return Ok(Err(Verdict::Unchanged)),
            _ if self.order.skip_check => Doubt::Skipped,
            None => Doubt::NoCheck,
            Some(command) => match self.check_workspace(&command).await? {
                Some((report, snapshot)) => return Ok(Ok((command, report, snapshot))),
                None => Doubt::Unsteady,
            },
        };
        Ok(Err(Verdict::Unverified(doubt)))
    }

    /// A failure counts against the turn unless it was there before the turn.
    async fn judge_failure(&mut self, command: &str, report: CheckReport) -> Result<Verdict, AgentError> {
        let own = self.journal.ledger.judged();
        Ok(Verdict::of_failure(report, &self.baseline(command, &own).await?))
    }

    async fn accepts_test_changes(&mut self, paths: &str) -> Result<bool, AgentError> {
        let answer = match self.order.accept_test_changes {
            true => Some(Answer::Yes),
            false => self.host.front.ask(Question::AcceptTestChanges(paths.into())).await,
        };
        let Some(answer) = answer else { return Ok(false) };
        let (action, reason) =
            (format!("accept the edits to {paths}"), "the check passes only with them".into());
        Ok(self.record_answer(action, reason, answer)?.is_ok())
    }

    /// A pass is held against the session's last proven state: no fewer tests, and no weaker ones.
    async fn judge_pass(
        &mut self,
        command: &str,
        report: CheckReport,
        snapshot: SnapshotId,
    ) -> Result<Verdict, AgentError> {
        if report.tests.as_ref().is_some_and(|tests| tests.ran() == 0) {
            return Ok(Verdict::Unverified(Doubt::NoTests));
        }
        let unproven = self.journal.ledger.unproven();
        let baseline = self.baseline(command, &unproven).await?;
        if let Some(doubt) = Doubt::fewer_tests(&report, &baseline) {
            return Ok(Verdict::Unverified(doubt));
        }
        let mut accepted = false;
        if let Some((edited, original)) = self.check_original_tests(command, &unproven).await?
            && (original.status != CheckStatus::Passed || Doubt::fewer_tests(&original, &baseline).is_some())
        {
            let paths = some_of(edited.iter().map(|change: &Change| &change.path));
            accepted = self.accepts_test_changes(&paths).await?;
            if !accepted {
                return Ok(Verdict::Unverified(Doubt::TestsChanged { paths, original: original.status }));
            }
        }
        let bite = self.try_new_tests(command, &report, &baseline).await?;
        if let Some(latest) = &mut self.checks.latest {
            latest.tests_bite = bite.as_ref().and_then(Bite::is_felt);
        }
        Ok(Verdict::Verified(Proof { snapshot, report, baseline, accepted, bite }))
    }
}
