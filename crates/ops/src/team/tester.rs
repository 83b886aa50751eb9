//! The tester's part. Only its tests stay, whatever executor it has and whatever it was told.

use tiller_agent::intake::Intake;
use tiller_agent::turn::Order;
use tiller_core::change::{Change, State};
use tiller_core::event::Direction;
use tiller_core::fault::Code;
use tiller_core::ledger::net;
use tiller_core::outcome::{Outcome, TurnResult};
use tiller_core::settings::Layer;
use tiller_core::units::some_of;
use tiller_workspace::snapshot::{Snapshots, Vault};

use super::{Team, succeed};
use crate::{Error, OpenSession};

const TESTER: &str = "Somebody has just done the task below. Add tests that show whether it is done: they should \
    fail on the code as it was, and pass on code that does what the task asks. Follow the project's own tests, and \
    put the new ones where its check finds them. Change nothing but tests, and if a right test fails, leave it \
    failing. If the task is well tested already, add nothing.";

impl Team<'_> {
    /// The tester's changes are all taken back, and those to tests come in again as a turn of the main session.
    pub(super) async fn test(&mut self, standing: &mut TurnResult) -> Result<(), Error> {
        self.context.phase("tester");
        let tester =
            OpenSession::helper(self.context, self.workspace, self.tester.clone(), Some(&self.id)).await?;
        let prompt =
            format!("{TESTER}\n\n<task>\n{}\n</task>\n\nChanged: {}", self.task, standing.changed.join(", "));
        let turn = tester.turn(Order { prompt: Some(prompt), skip_check: true, ..self.order.clone() }).await;
        tester.close().await;
        let (turn, changes) = (turn?, net(tester.ledger()?.turns()));
        self.note("tester", &turn);
        if !changes.is_empty() {
            let (calm, place) = (self.context.calm(), (self.workspace.into(), Some(turn.session.clone())));
            OpenSession::at(&calm, calm.store()?, place, Layer::default(), None)?
                .restore(Direction::Undo)
                .await?;
        }
        match turn.outcome {
            Outcome::Interrupted => return Err(Error::new(Code::Interrupted, turn.reason)),
            Outcome::Failed => {
                let cause = turn.reason.split_once(". The changes").map_or(&*turn.reason, |(cause, _)| cause);
                self.notes.push(format!("The tester did not finish, so no test was added: {cause}"));
                return Ok(());
            }
            _ => {}
        }
        let tests = self.only_tests(changes)?;
        if tests.is_empty() {
            return Ok(());
        }
        let apply = Box::new(|files: &Snapshots| {
            // A person may have saved one of them since.
            let steps: Vec<_> = tests.into_iter().filter(|it| files.state(&it.path) == it.before).collect();
            files.vault().apply(&steps, files.jail()).map_err(|error| error.to_string())
        });
        let order = Order { prompt: Some("Take in the tester's tests.".into()), ..self.order.clone() };
        let intake = Intake { apply, answer: standing.answer.clone(), tries_tests: true };
        match self.session.take_in(order, intake).await? {
            (TurnResult { outcome: Outcome::Failed, .. }, Some(failure)) => {
                self.context.phase("implementer, since the tester's tests fail");
                let prompt = "A tester added tests for the task, and they fail. Correct one only if it asks for \
                              what the task does not.";
                let mended = self.implement(format!("{prompt}\n{failure}"), false).await?;
                if mended.outcome == Outcome::Failed {
                    let before = standing.outcome.name();
                    self.notes.push(format!("The work was {before} until the tester's tests were added"));
                }
                succeed(standing, mended);
            }
            (TurnResult { outcome: Outcome::Unverified, reason, .. }, _)
                if standing.outcome == Outcome::Verified =>
            {
                self.session.restore(Direction::Undo).await?;
                let cause = reason.split_once("; ").map_or(&*reason, |(cause, _)| cause);
                self.notes.push(format!("The tester's changes were taken back, since with them {cause}"));
            }
            (TurnResult { outcome: Outcome::Unchanged, .. }, _) => {}
            (taken, _) => succeed(standing, taken),
        }
        Ok(())
    }

    /// Those that add or change tests, with the new folders that they lie in.
    fn only_tests(&mut self, changes: Vec<Change>) -> Result<Vec<Change>, Error> {
        let vault = Vault::open(&self.context.places.data, self.workspace)?;
        let (files, folders): (Vec<_>, Vec<_>) = changes.into_iter().partition(Change::touches_file);
        let (mut tests, mut others) = (Vec::new(), Vec::new());
        for change in files {
            let (was, now) =
                (vault.bytes(&change.path, change.before)?, vault.bytes(&change.path, change.after)?);
            let is_test =
                tiller_check::changes_only_tests(change.path.as_path(), was.as_deref(), now.as_deref());
            if is_test && now.is_some() { tests.push(change) } else { others.push(change.path) }
        }
        if !others.is_empty() {
            self.notes.push(format!(
                "The tester may only add tests, so its changes to {} were dropped",
                some_of(others)
            ));
        }
        let holds_test = |folder: &Change| {
            folder.before == State::Absent
                && tests.iter().any(|it| it.path.as_path().starts_with(folder.path.as_path()))
        };
        let folders: Vec<_> = folders.into_iter().filter(holds_test).collect();
        Ok([folders, tests].concat())
    }
}
