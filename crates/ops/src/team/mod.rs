//! `run --team`: a planner, an implementer, a tester and a reviewer work one task in the user's workspace.
//!
//! Every change ends up in the implementer's session, so `diff`, `undo` and `resume` work as after any `run`. The
//! other roles are sessions under it.

mod tester;

use std::path::Path;

use clap::Args;
use serde::Serialize;
use tiller_agent::turn::Order;
use tiller_core::change::Change;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::ledger::net;
use tiller_core::opinion::{Review, Stance};
use tiller_core::outcome::{Intent, Outcome, TurnResult};
use tiller_core::settings::{Approval, Layer};
use tiller_core::units::count;
use tiller_observe::gist;

use crate::consult::ends_of;
use crate::player::Player;
use crate::review::{self, Case};
use crate::turn::{Limits, Proving};
use crate::{Context, Error, OpenSession};

const PLANNER: &str =
    "Plan this task for somebody else to carry out. Read what you need, and change nothing.";
const PLAN_FORM: &str = "Reply briefly, under four headings: Plan, Files, Tests and Risks.";
/// How much of a plan the implementer is given.
const MAX_PLAN_BYTES: usize = 6000;

#[derive(Args)]
#[command(next_help_heading = "A team, in which WHO is MODEL, EXECUTOR or MODEL@CONNECTION")]
pub(crate) struct Roles {
    /// Have the task planned, implemented, tested and reviewed, each in a session of its own
    #[arg(long)]
    pub team: bool,
    /// Who plans
    #[arg(long, value_name = "WHO", requires = "team")]
    planner: Option<Player>,
    /// Who implements
    #[arg(long, value_name = "WHO", requires = "team")]
    implementer: Option<Player>,
    /// Who adds tests
    #[arg(long, value_name = "WHO", requires = "team")]
    tester: Option<Player>,
    /// Who reviews, also for --attempts
    #[arg(long, value_name = "WHO")]
    pub reviewer: Option<Player>,
    /// The most reviews; requested changes go back to the implementer after each but the last [default: 3]
    #[arg(long, value_name = "N", requires = "team", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
}

/// What a team adds to a turn's result.
#[derive(Default, Serialize)]
pub(crate) struct Teamwork {
    plan: String,
    turns: Vec<Part>,
    reviews: Vec<Review>,
}

/// One role's turn.
#[derive(Serialize)]
struct Part {
    role: &'static str,
    #[serde(flatten)]
    turn: TurnResult,
}

struct Team<'a> {
    context: &'a Context,
    workspace: &'a Path,
    task: &'a str,
    /// What each turn that changes files is ordered with, but for its prompt.
    order: Order,
    session: &'a OpenSession,
    id: SessionId,
    planner: Layer,
    tester: Layer,
    reviewer: Layer,
    rounds: u32,
    work: Teamwork,
    /// What the person must hear beside the outcome.
    notes: Vec<String>,
}

pub(crate) async fn run(
    context: &Context,
    workspace: &Path,
    task: &str,
    (roles, proving, limits): (Roles, Proving, Limits),
) -> Result<(TurnResult, Teamwork), Error> {
    let set = context.settings(&context.store()?, workspace, Layer::default())?.team;
    let cast = |flag, key, setting: Option<String>| {
        Ok::<_, Error>(limits.clone().played_by(Player::of(flag, key, setting.as_deref())?.as_ref()))
    };
    // The command's own model is the implementer's before the setting is.
    let implementer =
        cast(roles.implementer, "team.implementer", set.implementer.filter(|_| !limits.names_player()))?;
    let session = implementer.open(context, context.store()?, (workspace.into(), None))?;
    tiller_agent::turn::can_be_attended(&session.host().settings, Intent::Work, &context.front)?;
    let planner = cast(roles.planner, "team.planner", set.planner)?.flags();
    let tester = cast(roles.tester, "team.tester", set.tester)?.flags();
    let reviewer = cast(roles.reviewer, "team.reviewer", set.reviewer)?.flags();
    for flags in [&planner, &tester, &reviewer] {
        // A name that is mistyped must not wait for its role's turn.
        OpenSession::helper(context, workspace, flags.clone(), None).await?;
    }
    let mut team = Team {
        context,
        workspace,
        task,
        order: Order { last: true, ..proving.order(Intent::Work, None) },
        id: session.start().await?,
        session: &session,
        planner,
        tester,
        reviewer,
        rounds: roles.rounds.unwrap_or(set.rounds).max(1),
        work: Teamwork::default(),
        notes: Vec::new(),
    };
    let worked = team.work().await;
    session.close().await;
    team.sum_up(worked?)
}

fn has_ended(turn: &TurnResult) -> bool {
    matches!(turn.outcome, Outcome::Failed | Outcome::Interrupted)
}

/// Makes `next` the turn that stands. Its proof goes on from the last, and so alone says too little of the task.
fn succeed(standing: &mut TurnResult, next: TurnResult) {
    let last = std::mem::replace(standing, next);
    if (last.outcome, standing.outcome) == (Outcome::Verified, Outcome::Verified) {
        standing.reason = match standing.reason.ends_with("only that nothing broke") {
            true => last.reason,
            false => format!("{}. Then {}", last.reason, standing.reason),
        };
        let known = last.check.and_then(|check| check.tests_bite);
        standing.check.iter_mut().for_each(|check| check.tests_bite = check.tests_bite.or(known));
    }
}

impl Team<'_> {
    /// Returns the last turn that bears on the files as they stand.
    async fn work(&mut self) -> Result<TurnResult, Error> {
        self.plan().await?;
        let plan = Some(&self.work.plan).filter(|plan| !plan.is_empty());
        let plan =
            plan.map(|plan| format!("\n\nA planner suggests this. Follow it where it is right.\n{plan}"));
        let plan_first = self.session.controls().level() == Approval::Ask;
        self.context.phase("implementer");
        let mut standing =
            self.implement(format!("{}{}", self.task, plan.unwrap_or_default()), plan_first).await?;
        if has_ended(&standing) || standing.outcome == Outcome::Unchanged {
            return Ok(standing);
        }
        let improved = async {
            self.test(&mut standing).await?;
            self.review(&mut standing).await
        };
        match improved.await {
            Err(error) if error.code == Code::Interrupted => {
                Ok(TurnResult { outcome: Outcome::Interrupted, reason: error.message, ..standing })
            }
            Err(error) => {
                let message =
                    format!("{}. The implementer's changes are kept, without a review", error.message);
                Err(Error { message, ..error })
            }
            Ok(()) => Ok(standing),
        }
    }

    /// The task can be done without a plan.
    async fn plan(&mut self) -> Result<(), Error> {
        self.context.phase("planner");
        let planner =
            OpenSession::helper(self.context, self.workspace, self.planner.clone(), Some(&self.id)).await?;
        let question = format!("{PLANNER}\n\n<task>\n{}\n</task>", self.task);
        match planner.consult(&question, PLAN_FORM, |_| Some(())).await {
            Ok(advice) => {
                self.work.plan = ends_of(&advice.turn.answer, MAX_PLAN_BYTES);
                self.note("planner", &advice.turn);
            }
            Err(error) if error.code == Code::Failed => {
                self.notes.push(format!("There was no plan: {}", error.message))
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn implement(&mut self, prompt: String, plan_first: bool) -> Result<TurnResult, Error> {
        let turn =
            self.session.turn(Order { prompt: Some(prompt), plan_first, ..self.order.clone() }).await?;
        self.note("implementer", &turn);
        Ok(turn)
    }

    async fn review(&mut self, standing: &mut TurnResult) -> Result<(), Error> {
        let mut earlier = String::new();
        for round in 1..=self.rounds {
            if has_ended(standing) {
                break;
            }
            self.context.phase(&format!("reviewer, round {round}"));
            let case = Case {
                task: self.task.into(),
                earlier,
                ..Case::of_session(&self.session.host(), &self.id).await?
            };
            let (review, turn) = match case.review(self.context, self.workspace, self.reviewer.clone()).await
            {
                Err(error) if error.code != Code::Interrupted => {
                    self.notes.push(format!("Review {round} did not take place: {}", error.message));
                    break;
                }
                reviewed => reviewed?,
            };
            let (verdict, remarks) = (review.verdict, review::remarks(&review));
            self.context.phase(format!("{verdict}\n{remarks}").trim_end());
            self.note("reviewer", &turn);
            self.work.reviews.push(review);
            if verdict != Stance::ChangesRequested || round == self.rounds {
                break;
            }
            self.context.phase("implementer");
            let prompt = "A reviewer requests these changes. Make each one, or say why it is wrong.";
            let turn = self.implement(format!("{prompt}\n{remarks}"), false).await?;
            earlier = format!("{remarks}\n\nThe author answered: {}", turn.answer);
            if turn.outcome != Outcome::Unchanged {
                succeed(standing, turn);
            }
        }
        Ok(())
    }

    fn note(&mut self, role: &'static str, turn: &TurnResult) {
        self.work.turns.push(Part { role, turn: turn.clone() });
    }

    /// The result of the whole team's work, in which the last review is never left out.
    fn sum_up(self, mut result: TurnResult) -> Result<(TurnResult, Teamwork), Error> {
        let Self { session, work, mut notes, .. } = self;
        let changes = net(session.ledger()?.turns()).into_iter().filter(Change::touches_file);
        let (changed, rounds): (Vec<_>, _) =
            (changes.map(|it| it.path.to_string()).collect(), work.reviews.len());
        if has_ended(&result) && changed.iter().any(|path| !result.changed.contains(path)) {
            notes.push("What the team's earlier turns changed is kept".into());
        }
        result.changed.extend(changed);
        result.changed.sort();
        result.changed.dedup();
        (result.steps, result.usage) = Default::default();
        for Part { turn, .. } in &work.turns {
            result.steps += turn.steps;
            result.usage += turn.usage;
        }
        notes.extend(work.reviews.last().map(|review| {
            let remarks = gist(&review::remarks(review), 1000);
            match review.verdict {
                Stance::Approved => format!("The reviewer approved, in round {rounds}"),
                Stance::Unclear => format!("The reviewer gave no verdict, and said: {remarks}"),
                Stance::ChangesRequested => {
                    format!(
                        "After {}, the reviewer still requests changes: {remarks}",
                        count(rounds, "round")
                    )
                }
            }
        }));
        result.reason.extend(notes.iter().map(|note| format!(". {note}")));
        Ok((result, work))
    }
}
