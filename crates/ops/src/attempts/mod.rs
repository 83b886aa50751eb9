//! `run --attempts`: several sessions try one task, each in a worktree, and the best verified result is applied.

mod choice;

use std::path::Path;

use clap::Args;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::Serialize;
use tiller_agent::intake::{Apply, Intake};
use tiller_agent::turn::Order;
use tiller_core::event::Event;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::message::Usage;
use tiller_core::opinion::{Review, Stance};
use tiller_core::outcome::{Intent, Outcome, TurnResult};
use tiller_core::units::{count, some_of};
use tiller_observe::gist;
use tiller_store::{Store, Worktree};
use tiller_workspace::worktree::Checkout;

use crate::crew::Crew;
use crate::fleet::create::{Create, Terms};
use crate::player::Player;
use crate::turn::{Limits, Proving};
use crate::{Context, Error, OpenSession, fleet, review};

#[derive(Args)]
#[command(next_help_heading = "Several attempts")]
pub(crate) struct Contest {
    /// Work in this many worktrees at once, and apply the best verified result
    #[arg(long, value_name = "N", conflicts_with_all = ["team", "no_check"], value_parser = clap::value_parser!(u8).range(1..=64))]
    pub attempts: Option<u8>,
    /// Who makes the attempts, in turn; may be repeated
    #[arg(long, value_name = "WHO", value_delimiter = ',', requires = "attempts")]
    with: Vec<Player>,
    /// Apply the first that is verified, and stop the rest
    #[arg(long, requires = "attempts")]
    first: bool,
}

/// What attempts add to a turn's result.
#[derive(Serialize)]
pub(crate) struct Field {
    /// The session whose work was chosen.
    chosen: Option<SessionId>,
    attempts: Vec<Attempt>,
}

#[derive(Serialize)]
struct Attempt {
    session: SessionId,
    name: String,
    with: Option<String>,
    outcome: Outcome,
    reason: String,
    answer: String,
    changed: Vec<String>,
    tests_bite: Option<bool>,
    /// The lines that it added or removed, if it came to a review.
    size: Option<usize>,
    review: Option<Review>,
    steps: u32,
    usage: Usage,
    #[serde(skip)]
    has_ended: bool,
}

struct Judge<'a> {
    context: &'a Context,
    crew: Crew,
    store: Store,
    task: &'a str,
    attempts: Vec<Attempt>,
}

pub(crate) async fn run(
    context: &Context,
    workspace: &Path,
    task: &str,
    (contest, reviewer, proving, limits): (Contest, Option<Player>, Proving, Limits),
) -> Result<(TurnResult, Field), Error> {
    let session = limits.clone().open(context, context.store()?, (workspace.into(), None))?;
    let order = Order { last: true, ..proving.clone().order(Intent::Work, Some(task.into())) };
    let checkout = prepare(&session, &order, &contest).await?;
    let reviewer = Player::of(reviewer, "team.reviewer", session.host().settings.team.reviewer.as_deref())?;
    let reviewer = limits.clone().played_by(reviewer.as_ref()).flags();
    let players: Vec<_> = match &contest.with[..] {
        [] => vec![None],
        with => with.iter().map(Some).collect(),
    };
    let casts = players.iter().map(|player| limits.clone().played_by(*player).flags());
    for flags in casts.chain([reviewer.clone()]) {
        // A name that is mistyped must not leave some attempts running.
        OpenSession::helper(context, workspace, flags, None).await?;
    }

    let (base, tag) = (checkout.freeze()?, SessionId::random());
    let mut judge =
        Judge { context, crew: Crew::new(context), store: context.store()?, task, attempts: Vec::new() };
    let raced = async {
        for (number, player) in (1..=contest.attempts.unwrap_or(1)).zip(players.iter().cycle()) {
            let name = format!("attempt-{:.4}-{number}", tag.0);
            let terms =
                Terms::of(Some(name.clone()), task, proving.clone(), limits.clone().played_by(*player));
            let session = judge.crew.enlist(Create::of(workspace, Some(base.clone()), terms), None).await?;
            judge.attempts.push(Attempt::begun(session, name, player.map(Player::to_string)));
        }
        judge.race(contest.first).await
    };
    let raced = raced.await;
    judge.stop_the_rest().await?;
    let chosen = match raced? {
        Some(first) => Some((first, "it was verified first")),
        None => judge.choose(&reviewer).await?,
    };
    let applied = judge.apply(&session, order, &checkout, chosen).await;
    session.close().await;
    let chosen = chosen.map(|(at, _)| judge.attempts[at].session.clone());
    Ok((applied?, Field { chosen, attempts: judge.attempts }))
}

/// Refuses what is sure to come to nothing.
async fn prepare(session: &OpenSession, order: &Order, contest: &Contest) -> Result<Checkout, Error> {
    let host = session.host();
    tiller_agent::turn::can_be_attended(&host.settings, Intent::Work, &host.front)?;
    if contest.with.len() > contest.attempts.unwrap_or(1).into() {
        return Err(Error::usage("--with names more than there are attempts").hint("raise --attempts"));
    }
    if order.check.is_none() && session.check().await?.is_none() {
        return Err(Error::usage("no check was found, so no attempt could be verified")
            .hint("name one with --check CMD or the setting check.command"));
    }
    Checkout::around(&host.workspace)?.ok_or_else(|| {
        Error::usage(format!(
            "attempts work in git worktrees, and {} is in no repository",
            host.workspace.display()
        ))
        .hint("`git init` is enough; nothing need be committed")
    })
}

impl Attempt {
    fn begun(session: SessionId, name: String, with: Option<String>) -> Self {
        Self {
            session,
            name,
            with,
            outcome: Outcome::Interrupted,
            reason: "it was stopped before its turn began".into(),
            has_ended: false,
            answer: String::new(),
            changed: Vec::new(),
            tests_bite: None,
            size: None,
            review: None,
            steps: 0,
            usage: Usage::default(),
        }
    }

    fn end(&mut self, ended: Result<TurnResult, Error>) {
        self.has_ended = true;
        match ended {
            Ok(TurnResult { outcome, reason, answer, changed, check, steps, usage, .. }) => {
                (self.outcome, self.reason, self.answer, self.changed) = (outcome, reason, answer, changed);
                (self.tests_bite, self.steps, self.usage) =
                    (check.and_then(|it| it.tests_bite), steps, usage);
            }
            Err(error) => (self.outcome, self.reason) = (Outcome::Failed, error.message),
        }
    }

    fn label(&self) -> String {
        self.with.as_ref().map_or_else(|| self.name.clone(), |with| format!("{} ({with})", self.name))
    }
}

impl Judge<'_> {
    /// Follows the attempts to their ends, or with `first` until one is verified, which it then returns.
    async fn race(&mut self, first: bool) -> Result<Option<usize>, Error> {
        let (context, crew) = (self.context, &self.crew);
        context.phase(&format!(
            "{} at work; `tiller session logs NAME` follows one",
            count(self.attempts.len(), "attempt")
        ));
        let follow = |(at, attempt): (usize, &Attempt)| {
            let (id, name) = (attempt.session.clone(), attempt.name.clone());
            async move { (at, crew.follow(context, &id, &name).await) }
        };
        let mut running: FuturesUnordered<_> = self.attempts.iter().enumerate().map(follow).collect();
        while let Some((at, ended)) = running.next().await {
            if *context.front.stop.borrow() {
                let names = some_of(self.attempts.iter().map(|attempt| &attempt.name));
                return Err(Error::new(
                    Code::Interrupted,
                    "the attempts were stopped, and nothing was applied",
                )
                .hint(format!("`tiller session diff NAME` shows how far each got: {names}")));
            }
            let attempt = &mut self.attempts[at];
            attempt.end(ended);
            context.phase(&format!(
                "{} is {}: {}",
                attempt.label(),
                attempt.outcome.name(),
                gist(&attempt.reason, 300)
            ));
            if first && attempt.outcome == Outcome::Verified {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    async fn stop_the_rest(&mut self) -> Result<(), Error> {
        self.crew.stop(self.attempts.iter().filter(|it| !it.has_ended).map(|it| &it.session)).await?;
        for attempt in self.attempts.iter_mut().filter(|it| !it.has_ended) {
            if let Some(Event::TurnEnded { result }) =
                self.store.events(&attempt.session, Some(&["turn_ended"]))?.pop()
            {
                attempt.end(Ok(result));
            }
        }
        Ok(())
    }

    /// The chosen work becomes a turn in the user's workspace, so it is checked there, and `undo` takes it back.
    async fn apply(
        &self,
        session: &OpenSession,
        order: Order,
        checkout: &Checkout,
        chosen: Option<(usize, &str)>,
    ) -> Result<TurnResult, Error> {
        let chosen = chosen.map(|(at, why)| (&self.attempts[at], why));
        let apply: Apply = match chosen {
            None => {
                let outcomes = some_of(self.attempts.iter().map(|attempt| attempt.outcome.name()));
                Box::new(move |_| Err(format!("no attempt is verified ({outcomes}), so nothing was applied")))
            }
            Some((attempt, why)) => {
                self.context.phase(&format!("applying {}, since {why}", attempt.label()));
                let member = fleet::find(self.context, &self.store, &attempt.session.0)?;
                let Worktree { base, branch, .. } =
                    member.worktree.ok_or_else(|| Error::failed("it has no branch"))?;
                let name = &attempt.name;
                Box::new(move |_| {
                    checkout.carry(&base, &branch).map_err(|error| {
                        format!(
                            "the files have changed since, so nothing was applied ({error}). Once you have committed, \
                             `tiller session land {name} --take own` merges the chosen work"
                        )
                    })
                })
            }
        };
        let answer = chosen.map(|(attempt, _)| attempt.answer.clone()).unwrap_or_default();
        let tries_tests = chosen.is_some_and(|(attempt, _)| attempt.tests_bite.is_some());
        let (mut result, _) = session.take_in(order, Intake { apply, answer, tries_tests }).await?;
        for attempt in &self.attempts {
            result.steps += attempt.steps;
            result.usage += attempt.usage;
        }
        if let Some((attempt, why)) = chosen {
            result.reason += &format!(". It is the work of {}, since {why}", attempt.label());
            if let Some(review) = attempt.review.as_ref().filter(|it| it.verdict == Stance::ChangesRequested)
            {
                result.reason +=
                    &format!(". The reviewer requests changes: {}", gist(&review::remarks(review), 1000));
            }
        }
        let names = some_of(self.attempts.iter().map(|attempt| &attempt.name));
        result.reason +=
            &format!(". `tiller session diff` shows, and `tiller session archive` clears away, {names}");
        Ok(result)
    }
}
