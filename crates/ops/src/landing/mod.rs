//! `session land`: a session's work reaches a branch only once the merged result has passed the check.

mod merged;
pub mod queue;
mod setback;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use tiller_core::fault::Code;
use tiller_core::outcome::Outcome;
use tiller_core::spelling::name_of;
use tiller_core::standing::State;
use tiller_store::{Landing, LandingState, Member, Store};
use tiller_workspace::worktree::Checkout;

use self::merged::Lander;
use crate::confinement::Confinement;
use crate::context::ledger;
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View, fleet};

/// Merge a session's work into a branch, if the merged result passes the check
#[derive(Args)]
pub struct Land {
    /// The session's name, its id, or the start of that
    session: String,
    /// The branch to advance [default: the one that is now checked out in the session's project folder]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// If the session started from work that the branch lacks: land its own changes only, or all
    #[arg(long, value_name = "WHAT")]
    take: Option<Take>,
    /// How often a conflict or a new failure goes back to the session
    #[arg(long, value_name = "N", default_value_t = 2)]
    rounds: u32,
    #[command(flatten)]
    standard: Standard,
    #[command(flatten)]
    confinement: Confinement,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Take {
    Own,
    All,
}

/// What the merged result is held to.
#[derive(Args)]
struct Standard {
    /// The command that proves the project works [default: the session's]
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    check: Option<String>,
    /// Count the session's edits to existing tests as honest
    #[arg(long)]
    accept_test_changes: bool,
    /// Land without proof; a conflict or a new failure still stops it
    #[arg(long, alias = "allow-unverified")]
    unverified: bool,
}

impl Operation for Land {
    const ABOUT: About = About::changes("session land", "tiller session land login");
    type Output = Landing;

    async fn run(self, context: &Context) -> Result<Landing, Error> {
        let store = fleet::true_store(context).await?;
        let member = fleet::find(context, &store, &self.session)?;
        let checkout = Checkout::around(&member.origin)?.filter(|_| member.worktree.is_some());
        let checkout = checkout.ok_or_else(|| {
            Error::usage(format!("session {} has no branch of its own", self.session))
                .hint("it works in the folder itself, so its changes are there already")
        })?;
        let target = target(&checkout, self.into)?;
        if member.worktree.as_ref().is_some_and(|own| own.branch == target) {
            return Err(Error::usage(format!("{target} is the session's own branch"))
                .hint("name another with --into"));
        }
        fleet::hold::admit(&store, &member.project, None)?;
        until_rest(context, &member, &self.session).await?;
        if !self.standard.unverified {
            must_be_verified(&store, &member, &self.session)?;
        }
        let flags = self.confinement.flags();
        let lander = Lander {
            context,
            store,
            id: member.id,
            checkout,
            target,
            take: self.take,
            standard: self.standard,
            flags,
        };
        let mut rounds = 0..self.rounds;
        loop {
            let (mut landing, setback) = lander.try_once().await?;
            let Some(setback) = setback.filter(|_| rounds.next().is_some()) else { return Ok(landing) };
            if let Err(why) = lander.send_back(&landing, setback).await? {
                landing.reason += &format!(". {why}");
                return Ok(landing);
            }
        }
    }
}

fn target(checkout: &Checkout, named: Option<String>) -> Result<String, Error> {
    let unfit = |why: String| Error::usage(why).hint("name the branch to advance with --into");
    let target = match named {
        Some(named) => named,
        None => checkout.branch()?.ok_or_else(|| unfit("no branch is checked out".into()))?,
    };
    // Git would read `main~1` as a commit.
    let is_branch =
        !target.contains(['~', '^', ':']) && !target.contains("@{") && checkout.tip(&target).is_ok();
    if is_branch { Ok(target) } else { Err(unfit(format!("there is no branch `{target}`"))) }
}

/// Waits for the session's turns to end.
async fn until_rest(context: &Context, member: &Member, named: &str) -> Result<(), Error> {
    match member.standing.state() {
        _ if !member.standing.has_work => Ok(()),
        state @ (State::Created | State::Pausing | State::Paused) => {
            let error = Error::new(
                Code::RetryLater,
                format!("session {named} is {}, with work left", name_of(&state)),
            );
            Err(error.hint(format!("`tiller session resume {named}` goes on, and `stop` drops the work")))
        }
        _ => {
            context.phase(&format!("waiting for session {named} to end its turn"));
            context.call("session wait", &["--all", &member.id.0]).await.map(drop)
        }
    }
}

fn must_be_verified(store: &Store, member: &Member, named: &str) -> Result<(), Error> {
    let ledger = ledger(store, &store.find_session(&member.id.0)?)?;
    let why = match ledger.turns().iter().rfind(|turn| turn.changed_files().next().is_some()) {
        Some(turn) if turn.outcome == Some(Outcome::Verified) => return Ok(()),
        Some(turn) => {
            format!("its last change ended {}", turn.outcome.unwrap_or(Outcome::Interrupted).name())
        }
        None => "none of its turns has changed a file".into(),
    };
    Err(Error::usage(format!("session {named} is not verified: {why}"))
        .hint("--unverified lands it all the same, unless the merge breaks the check"))
}

impl Output for Landing {
    fn view(&self) -> View {
        let Self { session, name, target, reason, .. } = self;
        let session = name.as_ref().unwrap_or(&session.0);
        View::Text(match (self.state, &self.commit) {
            (LandingState::Landed, Some(commit)) => {
                format!("{session} landed on {target} as {commit:.12}: {reason}")
            }
            _ => format!("{session} did not land on {target}: {reason}"),
        })
    }

    fn exit(&self) -> u8 {
        match self.state {
            LandingState::Landed => 0,
            LandingState::Unverified => 1,
            LandingState::Conflicted | LandingState::Failed => Code::Failed.exit(),
            LandingState::Blocked | LandingState::Queued | LandingState::Checking => Code::RetryLater.exit(),
            LandingState::Interrupted => Code::Interrupted.exit(),
        }
    }
}
