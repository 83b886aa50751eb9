//! Outcomes with their grounds, and the words in which the model and the person hear of them.

use std::fmt;

use tiller_core::fault::Fault;
use tiller_core::id::SnapshotId;
use tiller_core::outcome::{Intent, Outcome};
use tiller_core::report::{CheckReport, CheckStatus, Tests};
use tiller_core::units::{count, some_of};

use super::bite::Bite;
use crate::AgentError;

pub enum Verdict {
    Verified(Proof),
    Unverified(Doubt),
    Unchanged,
    Declined,
    Failed(Failure),
    Interrupted,
}

/// The check passed on exactly this snapshot. Only the judge can make one.
pub struct Proof {
    pub(super) snapshot: SnapshotId,
    pub(super) report: CheckReport,
    pub(super) baseline: CheckReport,
    /// It passes only with edited tests, and a person accepted those.
    pub(super) accepted: bool,
    pub(super) bite: Option<Bite>,
}

pub enum Doubt {
    NoCheck,
    Skipped,
    Deferred,
    CouldNotRun(String),
    NoTests,
    FewerTests { before: u64, now: Option<u64> },
    OldFailures(CheckReport),
    TestsChanged { paths: String, original: CheckStatus },
    Unsteady,
}

pub struct Failure {
    /// Why the work stopped short, if it did.
    cause: Option<String>,
    regression: Option<Regression>,
}

/// The check fails in a way that it was not seen to before.
struct Regression {
    report: CheckReport,
    new: Vec<String>,
    /// The check got further before the turn, or there is nothing to say that it did not.
    is_worse: bool,
}

impl Verdict {
    /// The verdict on work that may have been cut short.
    pub fn of(reached: Result<Self, AgentError>) -> Self {
        match reached {
            Ok(verdict) => verdict,
            Err(AgentError::Interrupted) => Self::Interrupted,
            Err(error) => Self::Failed(Failure::stopped(error.advice())),
        }
    }

    /// What a run that did not pass means, beside the same check's run from before the turn.
    pub(super) fn of_failure(report: CheckReport, baseline: &CheckReport) -> Self {
        let failures = |report: &CheckReport| report.tests.clone().filter(|tests| tests.failed > 0);
        let (now, before) =
            (failures(&report), failures(baseline).filter(|_| baseline.status == CheckStatus::Failed));
        let is_new = |name: &&String| before.as_ref().is_none_or(|before| !before.failing.contains(*name));
        let new: Vec<_> = now.iter().flat_map(|tests| &tests.failing).filter(is_new).cloned().collect();
        let is_worse = match (&report.status, &baseline.status, now, &before) {
            (CheckStatus::TimedOut, CheckStatus::TimedOut, ..) => {
                let why = "it ran out of time, as it did before the turn; raise check.timeout";
                return Self::Unverified(Doubt::CouldNotRun(why.into()));
            }
            (CheckStatus::Failed, CheckStatus::Failed, now, before) => match (now, before) {
                (Some(now), Some(before)) if !new.is_empty() || now.failed > before.failed => true,
                (None, Some(_)) => true,
                // It did not get as far as these tests before, so they excuse nothing and accuse nobody.
                (Some(_), None) => baseline.tests.as_ref().is_some_and(|tests| tests.ran() > 0),
                (None, None) if ran(&report) < ran(baseline) => true,
                _ => return Self::Unverified(Doubt::OldFailures(report)),
            },
            _ => true,
        };
        Self::Failed(Failure { cause: None, regression: Some(Regression { report, new, is_worse }) })
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Verified(_) => Outcome::Verified,
            Self::Unverified(_) => Outcome::Unverified,
            Self::Unchanged | Self::Declined => Outcome::Unchanged,
            Self::Failed(_) => Outcome::Failed,
            Self::Interrupted => Outcome::Interrupted,
        }
    }

    pub fn reason(&self, intent: Intent) -> String {
        match self {
            Self::Verified(proof) => proof.to_string(),
            Self::Unverified(doubt) => doubt.to_string(),
            Self::Unchanged if intent == Intent::Answer => {
                "the question was answered, and no file changed".into()
            }
            Self::Unchanged => "no file changed, whatever the answer says".into(),
            Self::Declined => "the plan was declined, so no file changed".into(),
            Self::Failed(Failure { cause, regression }) => {
                let parts = cause.clone().into_iter().chain(regression.as_ref().map(Regression::to_string));
                parts.collect::<Vec<_>>().join(". Also, ")
            }
            Self::Interrupted => "stopped before the turn ended".into(),
        }
    }

    /// What to tell the model, if it may be able to do better.
    pub fn feedback(&self) -> Option<String> {
        match self {
            Self::Failed(Failure { regression: Some(regression), .. }) => Some(format!(
                "Not done: {regression}.\n{}\nFix the code, not the tests.",
                regression.report.excerpt.trim_end()
            )),
            Self::Unverified(Doubt::OldFailures(report)) => Some(format!(
                "The check still fails, as it did before your changes{}.\n{}\n\
                 If that is part of the task, fix it. If not, say so and finish.",
                named(report.tests.iter().flat_map(|tests| &tests.failing)),
                report.excerpt.trim_end()
            )),
            _ => None,
        }
    }
}

pub(super) fn ran(report: &CheckReport) -> Option<u64> {
    report.tests.as_ref().map(Tests::ran)
}

/// `: a, b`, or nothing.
pub(super) fn named<'a>(tests: impl IntoIterator<Item = &'a String>) -> String {
    Some(some_of(tests))
        .filter(|names| !names.is_empty())
        .map_or_else(String::new, |names| format!(": {names}"))
}

impl Proof {
    pub fn covers(&self, snapshot: SnapshotId) -> bool {
        self.snapshot == snapshot
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ran(&self.report) {
            Some(ran) => write!(f, "the check passed with {}", count(ran, "test"))?,
            None => f.write_str("the check passed, by its exit code")?,
        }
        let added =
            ran(&self.report).zip(ran(&self.baseline)).map_or(0, |(now, before)| now.saturating_sub(before));
        match (&self.baseline.status, &self.baseline.tests) {
            (CheckStatus::Failed, Some(before)) if before.failed > 0 => {
                write!(f, "; {} went from failing to passing{}", before.failed, named(&before.failing))?;
            }
            (CheckStatus::Failed | CheckStatus::TimedOut, _) => f.write_str("; it did not pass before")?,
            (CheckStatus::Passed, _) if added > 0 => write!(f, ", {added} of them new; nothing broke")?,
            (CheckStatus::Passed, _) => {
                f.write_str("; it passed before too, so this shows only that nothing broke")?
            }
            (CheckStatus::CouldNotRun(why), _) => write!(f, "; its result from before is not known ({why})")?,
        }
        if self.accepted {
            f.write_str(". The edits to the tests were accepted")?;
        }
        self.bite.iter().try_for_each(|bite| write!(f, ". {bite}"))
    }
}

impl Doubt {
    /// Output that had a count and now has none is a run that was cut short.
    pub(super) fn fewer_tests(report: &CheckReport, baseline: &CheckReport) -> Option<Self> {
        let before = ran(baseline).filter(|before| *before > 0)?;
        (ran(report) < Some(before)).then(|| Self::FewerTests { before, now: ran(report) })
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCheck => {
                f.write_str("no check was found; name one with --check CMD or the setting check.command")
            }
            Self::Skipped => f.write_str("the check was skipped; `tiller test` runs it"),
            Self::Deferred => {
                f.write_str("a new prompt cancelled the check; the next one covers these changes")
            }
            Self::CouldNotRun(why) => write!(f, "the check could not run: {why}"),
            Self::NoTests => f.write_str("the check ran no test; look for skipped tests in `tiller diff`"),
            Self::FewerTests { before, now } => write!(
                f,
                "the check ran {}, down from {before}; look for deleted or skipped tests in `tiller diff`",
                now.map_or("no test that it reported".into(), |now| count(now, "test")),
            ),
            Self::OldFailures(CheckReport { tests: Some(tests), .. }) if tests.failed > 0 => {
                write!(f, "only failures from before the turn remain{}", named(&tests.failing))
            }
            Self::OldFailures(_) => {
                f.write_str("the check fails, as it did before the turn; `tiller test` shows why")
            }
            Self::TestsChanged { paths, original } => {
                match original {
                    CheckStatus::CouldNotRun(why) => {
                        write!(
                            f,
                            "the check passes, but could not be run without the edits to {paths} ({why})"
                        )?;
                    }
                    _ => write!(f, "the check passes only with the edits to {paths}")?,
                }
                f.write_str(
                    "; if `tiller diff` shows them to be right, run `tiller resume --accept-test-changes`",
                )
            }
            Self::Unsteady => {
                f.write_str("files kept changing while they were checked; run `tiller test` once they rest")
            }
        }
    }
}

impl Failure {
    pub fn stopped(cause: String) -> Self {
        Self { cause: Some(cause), regression: None }
    }

    pub(super) fn after(self, cause: String) -> Self {
        Self { cause: Some(cause), ..self }
    }

    pub fn broke_the_check(&self) -> bool {
        self.regression.as_ref().is_some_and(|regression| regression.is_worse)
    }
}

impl fmt::Display for Regression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.new.len() {
            _ if self.report.status == CheckStatus::TimedOut => {
                f.write_str("the check no longer ends in time")
            }
            0 => f.write_str("the check fails"),
            new => write!(f, "the check fails with {}{}", count(new, "new failure"), named(&self.new)),
        }
    }
}
