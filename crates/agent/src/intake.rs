//! A turn whose work was done elsewhere: a merge, the best of several attempts, a tester's files. It asks no
//! model, and is judged, recorded and undone like any other.

use tiller_core::change::Author;
use tiller_core::outcome::TurnResult;
use tiller_core::units::some_of;
use tiller_workspace::snapshot::Snapshots;

use crate::proof::{Failure, Trial, Verdict};
use crate::turn::{Order, Turn};
use crate::{AgentError, Session};

/// Changes the files, or says why it cannot.
pub type Apply<'a> = Box<dyn FnOnce(&Snapshots) -> Result<(), String> + 'a>;

pub struct Intake<'a> {
    pub apply: Apply<'a>,
    /// What whoever did the work said of it.
    pub answer: String,
    /// Whether new tests are run against the code from before the session.
    pub tries_tests: bool,
}

impl Session {
    /// Returns the result, and what a model would have been told of a failure.
    pub async fn take_in(
        &mut self,
        order: Order,
        intake: Intake<'_>,
    ) -> Result<(TurnResult, Option<String>), AgentError> {
        let mut turn = Turn::begin(self, order).await?;
        let (front, controls) = (turn.host.front.clone(), turn.controls.clone());
        let verdict = crate::turn::unless_ended(&front, &controls, turn.take_in(intake)).await;
        let feedback = verdict.feedback();
        Ok((turn.end(self, verdict).await?, feedback))
    }
}

impl Turn {
    async fn take_in(
        &mut self,
        Intake { apply, answer, tries_tests }: Intake<'_>,
    ) -> Result<Verdict, AgentError> {
        self.checks.trial = if tries_tests { Trial::Session } else { Trial::Never };
        self.before_change().await?;
        self.tracker.hand_to(Author::Command, &mut self.journal).await?;
        let applied = apply(self.tracker.open(&mut self.journal).await?);
        self.settle().await?;
        if let Err(why) = applied {
            return Ok(Verdict::Failed(Failure::stopped(why)));
        }
        let changed = some_of(self.journal.changed());
        if !changed.is_empty() {
            self.journal.tell(format_args!("Work that was done elsewhere was applied to {changed}."))?;
        }
        self.journal.tally.answer = answer;
        self.judge().await
    }
}
