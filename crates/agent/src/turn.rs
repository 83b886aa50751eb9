//! A turn's lifecycle: snapshot, work, check, outcome, record.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use tiller_core::change::Author;
use tiller_core::event::{Direction, Event};
use tiller_core::ledger::{Ledger, net};
use tiller_core::outcome::{Intent, Outcome, TurnResult};
use tiller_core::settings::{Approval, Settings};
use tiller_core::units::some_of;
use tiller_model::Client;
use tiller_sandbox::Sandbox;
use tiller_workspace::Jail;
use tiller_workspace::snapshot::Snapshots;

use crate::controls::Halt;
use crate::executor::Executor;
use crate::journal::Journal;
use crate::plan::{PLAN_FIRST, Stage};
use crate::proof::{Checks, Doubt, Failure, Verdict};
use crate::secrets::Dotenvs;
use crate::session::opening;
use crate::stall::Stall;
use crate::tracker::Tracker;
use crate::work::Stop;
use crate::{AgentError, Controls, Front, Host, Session, choose_check, commands, prompt, recover, undo};

/// What a person asks of a turn.
#[derive(Clone)]
pub struct Order {
    /// `None` goes on with the session's task.
    pub prompt: Option<String>,
    pub intent: Intent,
    /// Overrides the session's check, the settings and detection.
    pub check: Option<String>,
    pub skip_check: bool,
    pub accept_test_changes: bool,
    /// Nothing changes until a person has approved a plan.
    pub plan_first: bool,
    /// Nobody stays with the session, as after `run`: its jobs end with the turn, and changes that break the
    /// check are put back.
    pub last: bool,
}

impl Order {
    /// One prompt of a conversation.
    pub fn of(prompt: String) -> Self {
        Self {
            prompt: Some(prompt),
            intent: Intent::Work,
            check: None,
            skip_check: false,
            accept_test_changes: false,
            plan_first: false,
            last: false,
        }
    }
}

enum Worker {
    Own(Rc<Client>),
    Other(Rc<dyn Executor>),
}

pub(crate) struct Turn {
    pub host: Rc<Host>,
    pub order: Order,
    pub journal: Journal,
    pub jail: Arc<Jail>,
    pub tracker: Tracker,
    pub sandbox: Rc<Sandbox>,
    pub controls: Controls,
    pub check: Option<String>,
    pub checks: Checks,
    pub stage: Stage,
    pub stall: Stall,
    pub dotenvs: Dotenvs,
    /// The most bytes that one result of this step may hold.
    pub result_limit: usize,
    pub started: Instant,
}

/// Fails if the turn is sure to need a person, and none can be asked.
pub fn can_be_attended(settings: &Settings, intent: Intent, front: &Front) -> Result<(), AgentError> {
    match (settings.approval.level, intent, &front.ask) {
        (Approval::Paranoid, _, None) | (Approval::Ask, Intent::Work, None) => Err(AgentError::NobodyToAsk),
        _ => Ok(()),
    }
}

impl Session {
    /// Works one prompt to an outcome.
    pub async fn turn(&mut self, order: Order) -> Result<TurnResult, AgentError> {
        let mut turn = Turn::begin(self, order).await?;
        let (front, controls) = (turn.host.front.clone(), turn.controls.clone());
        let verdict = unless_ended(&front, &controls, turn.reach_verdict(self)).await;
        turn.end(self, verdict).await
    }
}

/// The verdict that `work` reaches, or that of the interrupt or the halt that comes first.
pub(crate) async fn unless_ended(
    front: &Front,
    controls: &Controls,
    work: impl Future<Output = Result<Verdict, AgentError>>,
) -> Verdict {
    tokio::select! {
        biased;
        Some(halt) = controls.until_halted() => match halt {
            Halt::Failed(reason) => Verdict::Failed(Failure::stopped(reason)),
            Halt::Interrupted(_) => Verdict::Interrupted,
        },
        reached = front.unless_stopped(work) => Verdict::of(reached),
    }
}

impl Turn {
    pub(crate) async fn begin(session: &mut Session, order: Order) -> Result<Self, AgentError> {
        let (started, host) = (Instant::now(), &session.host.clone());
        let mut lock = (order.intent == Intent::Work).then(|| recover::take_workspace(host)).transpose()?;
        let jail = Arc::new(Jail::new(&host.workspace)?);
        let dotenvs = Dotenvs::find(&host.workspace, &host.secrets);
        let mut journal = session.take_journal()?;
        recover::close(&mut journal)?;

        let earlier = earlier_check(&journal.ledger);
        let check = session_check(host, order.check.as_deref(), earlier.as_deref())?;
        let continues = continues(&journal.ledger, &order);
        if let Some(held) = lock.take_if(|_| journal.ledger.is_rolled_back()) {
            let mut snapshots = Snapshots::open(held, host.settings.snapshots.clone())?;
            undo::restore_asking(host, &mut snapshots, &mut journal, Direction::Redo, None).await?;
            lock = Some(snapshots.into_lock());
        }
        let changed_before = net(journal.ledger.turns()).into_iter().map(|change| change.path).collect();
        let tracker = lock.map_or_else(Tracker::absent, |lock| {
            Tracker::start(lock, host.settings.snapshots.clone(), changed_before)
        });

        if session.executor.is_none() && !journal.conversation.has_started() {
            journal.record(opening(host, &jail, check.as_deref()).await?)?;
        } else if let Some(check) = check.as_deref().filter(|check| Some(host.mask(check)) != earlier) {
            journal.tell(prompt::check_line(check))?;
        }
        session.pass_on_news(&mut journal)?;
        if let (Some(executor), Intent::Answer) = (session.executor.clone(), order.intent) {
            // Only a sandbox can keep another vendor's program from writing, and it cannot be tightened later.
            session.close().await;
            session.sandbox = Some(commands::start_for(&*executor, host, true)?.into());
        }
        let (sandbox, controls) = (session.sandbox()?, session.controls.clone());
        let prompt = order.prompt.clone().unwrap_or_else(|| prompt::GO_ON.into());
        journal.record(Event::TurnStarted {
            prompt,
            intent: order.intent,
            check: check.clone(),
            continues,
        })?;
        if let Some(notes) = session.notes.take() {
            journal.tell(notes)?;
        }
        let stage = match order.intent {
            Intent::Answer => Stage::Answering,
            // Changes that the turn takes over came from a plan that was approved.
            Intent::Work if order.plan_first && (!continues || journal.changed().is_empty()) => {
                Stage::Planning
            }
            Intent::Work => Stage::Working,
        };
        if stage == Stage::Planning {
            journal.tell(PLAN_FIRST)?;
        }
        let (host, checks, stall) = (host.clone(), Checks::default(), Stall::default());
        Ok(Self {
            host,
            order,
            journal,
            jail,
            tracker,
            sandbox,
            controls,
            check,
            checks,
            stage,
            stall,
            dotenvs,
            result_limit: 0,
            started,
        })
    }

    /// Lets the model work, judges the result, and sends failures back until none is left or it must stop.
    async fn reach_verdict(&mut self, session: &mut Session) -> Result<Verdict, AgentError> {
        if self.order.prompt.is_none() && self.order.accept_test_changes {
            // The attempt may need nothing but this acceptance, and so no model.
            if let verdict @ Verdict::Verified(_) = self.judge().await? {
                return Ok(verdict);
            }
        }
        let worker = match session.executor.clone() {
            Some(executor) => Ok(Worker::Other(executor)),
            None => session.client().await.map(Worker::Own),
        };
        let is_fresh = self.journal.conversation.tasks.len() == 1 && self.order.prompt.is_some();
        if let (Ok(Worker::Own(client)), false) = (&worker, is_fresh) {
            // The conversation may already be too long for this model.
            client.survey().await;
        }
        let mut retries = self.host.settings.check.retries;
        let mut told_of_old_failures = false;
        loop {
            let stop = match &worker {
                Ok(Worker::Own(client)) => self.work(client).await?,
                Ok(Worker::Other(executor)) => self.relay(&**executor, &mut session.process).await?,
                Err(error) => self.give_up_on(error)?,
            };
            let verdict = match stop {
                Stop::Claimed => self.judge_unless_prompted().await?,
                Stop::Declined => return Ok(Verdict::Declined),
                Stop::GaveUp(cause) => return self.judge_abandoned(cause).await,
            };
            // Failures that were there before may be the task itself, so the model hears of them, once.
            let only_old = matches!(verdict, Verdict::Unverified(Doubt::OldFailures(_)));
            match verdict.feedback() {
                Some(feedback) if retries > 0 && !(only_old && told_of_old_failures) => {
                    self.journal.tell(feedback)?
                }
                _ => return Ok(verdict),
            }
            retries -= 1;
            told_of_old_failures |= only_old;
        }
    }

    pub(crate) async fn end(
        mut self,
        session: &mut Session,
        mut verdict: Verdict,
    ) -> Result<TurnResult, AgentError> {
        if session.process.as_ref().is_some_and(|process| process.is_working) {
            self.dismiss(&mut session.process).await?;
        }
        // Only the end of its sandbox is sure to end all that another executor started.
        let is_spent =
            session.executor.is_some() && (session.process.is_none() || self.stage == Stage::Answering);
        let Self { host, check, mut journal, mut tracker, sandbox, checks, order, .. } = self;
        sandbox.settle().await;
        drop(sandbox);
        if order.last || is_spent {
            session.close().await;
        }
        journal.close_calls()?;
        let mut aftermath = String::new();
        if tracker.opened().is_some() {
            tracker.hand_to(Author::Person, &mut journal).await?;
        }
        let changed = journal.changed();
        match (&verdict, tracker.opened()) {
            (Verdict::Verified(proof), Some(files)) if !proof.covers(files.id()) => {
                verdict = Verdict::Unverified(Doubt::Unsteady);
            }
            (Verdict::Unchanged, _) if !changed.is_empty() => verdict = Verdict::Unverified(Doubt::Unsteady),
            (Verdict::Unverified(Doubt::CouldNotRun(_)), _) => {
                aftermath = other_check(&host, check.as_deref())
            }
            (Verdict::Unchanged, _) if order.intent == Intent::Work && has_unproven(&journal.ledger) => {
                aftermath =
                    ". The session's earlier changes are not verified; `tiller test` runs the check".into();
            }
            _ if !order.last => {}
            (Verdict::Failed(failure), Some(files)) if failure.broke_the_check() && !changed.is_empty() => {
                aftermath = roll_back(files, &mut journal);
            }
            (Verdict::Failed(_) | Verdict::Interrupted, _) if !changed.is_empty() => {
                aftermath =
                    ". The changes are kept: `tiller resume` goes on, and `tiller undo` takes them back"
                        .into();
            }
            _ => {}
        }
        let cause = session.controls.take_interruption().filter(|_| matches!(verdict, Verdict::Interrupted));
        let cause = cause.map(|cause| format!(", by {cause}")).unwrap_or_default();
        let reason = verdict.reason(order.intent) + &cause + &aftermath;
        let result = journal.end_turn(verdict.outcome(), reason, changed, checks.latest)?;
        session.journal = Some(journal);
        if !order.last {
            tracker.release().await;
        }
        Ok(result)
    }
}

pub(crate) fn earlier_check(ledger: &Ledger) -> Option<String> {
    ledger.turns().iter().rev().find_map(|turn| turn.check.clone())
}

/// A session keeps its check, so that no turn can choose the one that judges the next.
pub(crate) fn session_check(
    host: &Host,
    given: Option<&str>,
    earlier: Option<&str>,
) -> Result<Option<String>, AgentError> {
    match (given, earlier) {
        (Some(given), _) => Ok(Some(given.into())),
        (None, None) => Ok(choose_check(host)),
        (None, Some(earlier)) if host.secrets.unmask(earlier, "").is_ok() => Ok(Some(earlier.into())),
        (None, Some(masked)) => choose_check(host)
            .filter(|check| host.mask(check) == masked)
            .map(Some)
            .ok_or(AgentError::MaskedCheck),
    }
}

fn has_unproven(ledger: &Ledger) -> bool {
    ledger.unproven().iter().any(|change| change.touches_file())
}

/// Names the check that a new session would get, if it is another, as after a virtual environment has been made.
fn other_check(host: &Host, own: Option<&str>) -> String {
    let other = choose_check(host).filter(|other| Some(other.as_str()) != own);
    let advice =
        |other: String| format!(". To use the project's, pass --check {}", tiller_project::quoted(&other));
    other.map(advice).unwrap_or_default()
}

/// Whether this turn is to finish the one before, and so answers for its changes too.
fn continues(ledger: &Ledger, order: &Order) -> bool {
    let is_open = ledger.turns().last().is_some_and(|last| last.outcome != Some(Outcome::Verified));
    order.intent == Intent::Work && (ledger.is_rolled_back() || is_open && order.prompt.is_none())
}

/// Puts the files back, and says how that went.
fn roll_back(files: &mut Snapshots, journal: &mut Journal) -> String {
    match undo::roll_back(files, journal) {
        Err(error) => format!(". The files could not be put back ({error}); run `tiller undo`"),
        Ok(done) if done.kept.is_empty() && done.uncaptured.is_empty() => {
            ". The files were put back; `tiller redo` or `tiller resume` brings the attempt back".into()
        }
        Ok(done) => format!(
            ". The files were put back, except {}, which could not be without a loss; `tiller undo` asks about that",
            some_of(done.kept.iter().chain(&done.uncaptured)),
        ),
    }
}
