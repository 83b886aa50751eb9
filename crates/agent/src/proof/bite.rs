//! Tests that bite: a new test proves something only if it fails on the code from before it.

use std::fmt;

use tiller_check::Original;
use tiller_core::change::{Change, State};
use tiller_core::event::Subject;
use tiller_core::ledger::net;
use tiller_core::report::{CheckReport, CheckStatus};

use super::verdict::{named, ran};
use crate::AgentError;
use crate::turn::Turn;

/// The code that a turn's new tests are tried on.
#[derive(Default, Clone, Copy, PartialEq)]
pub enum Trial {
    /// That of the session's last proven state.
    #[default]
    Unproven,
    /// That from before the session.
    Session,
    Never,
}

/// What the new tests do on the old code.
pub enum Bite {
    /// Some fail, and these are the ones that the runner names.
    Fail(Vec<String>),
    Pass,
    Unknown(String),
}

impl Turn {
    /// `None` where no test was added, or nothing but tests. `report` is the check's pass on the new code.
    pub(super) async fn try_new_tests(
        &mut self,
        command: &str,
        report: &CheckReport,
        baseline: &CheckReport,
    ) -> Result<Option<Bite>, AgentError> {
        let changes = match self.checks.trial {
            Trial::Unproven => self.journal.ledger.unproven(),
            Trial::Session => net(self.journal.ledger.turns()),
            Trial::Never => return Ok(None),
        };
        let is_new_test = |change: &Change| {
            !change.before.is_file() && change.after.is_file() && tiller_check::is_test(change.path.as_path())
        };
        let has_more = match ran(report).zip(ran(baseline)) {
            Some((now, before)) => now > before,
            None => changes.iter().any(is_new_test),
        };
        if !has_more {
            return Ok(None);
        }
        let steps = self.reverting(&changes).await?;
        let vault = self.tracker.open(&mut self.journal).await?.vault();
        let (mut has_tests, mut restored, mut grafts) = (false, Vec::new(), Vec::new());
        for step in steps {
            // A new folder stays, since new tests may be in it.
            if step.before.is_folder() && step.after == State::Absent {
                continue;
            }
            let (now, was) = (vault.bytes(&step.path, step.before)?, vault.bytes(&step.path, step.after)?);
            let (path, was, now) = (step.path.as_path(), was.as_deref(), now.as_deref());
            match tiller_check::old_code(path, was, now, command) {
                Original::Keep => has_tests |= tiller_check::changes_only_tests(path, was, now),
                Original::Restore => restored.push(step),
                Original::Graft(bytes) => grafts.push((step, bytes)),
            }
        }
        // More tests also run when code that did not load is mended.
        if grafts.is_empty() && (!has_tests || restored.is_empty()) {
            return Ok(None);
        }
        let tried = self.check_scratch(Subject::NewTests, command, &restored, &grafts).await?;
        let before = match self.checks.trial {
            Trial::Session => &self.baseline(command, &changes).await?,
            _ => baseline,
        };
        Ok(Some(Bite::of(&tried, before)))
    }
}

impl Bite {
    /// `tried` has the new tests and the old code, and `before` neither.
    fn of(tried: &CheckReport, before: &CheckReport) -> Self {
        let failed = |report: &CheckReport| report.tests.as_ref().map_or(0, |tests| tests.failed);
        let is_new = |name: &&String| before.tests.as_ref().is_none_or(|old| !old.failing.contains(*name));
        let new: Vec<_> =
            tried.tests.iter().flat_map(|tests| &tests.failing).filter(is_new).cloned().collect();
        match (&tried.status, &before.status) {
            (CheckStatus::Passed, _) => Self::Pass,
            (CheckStatus::CouldNotRun(why), _) => Self::Unknown(why.clone()),
            (_, CheckStatus::Passed) => Self::Fail(new),
            (_, CheckStatus::Failed) if !new.is_empty() || failed(tried) > failed(before) => Self::Fail(new),
            (CheckStatus::Failed, CheckStatus::Failed) if ran(tried) > ran(before) => Self::Pass,
            _ => Self::Unknown("the check fails there without them too".into()),
        }
    }

    pub(super) fn is_felt(&self) -> Option<bool> {
        (!matches!(self, Self::Unknown(_))).then_some(matches!(self, Self::Fail(_)))
    }
}

impl fmt::Display for Bite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fail(names) => {
                write!(f, "The new tests bite, for they fail on the old code{}", named(names))
            }
            Self::Pass => {
                f.write_str("The new tests pass on the old code too, so they do not test the change")
            }
            Self::Unknown(why) => {
                write!(f, "It is not known whether the new tests fail on the old code ({why})")
            }
        }
    }
}
