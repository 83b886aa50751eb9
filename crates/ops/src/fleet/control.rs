//! Driving a session: `start`, `send`, `interrupt`, `pause`, `resume`, `stop` and `rename`.

use clap::Args;
use tiller_agent::Host;
use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_core::outcome::Outcome;
use tiller_core::settings::Layer;
use tiller_core::standing::{Command, State};
use tiller_store::{Member, Prompt, Store};

use super::launch::{Ceilings, Launch};
use super::{Brief, child, christen, commit, driven, ensure_node, ledger, member, revise, true_store, until};
use crate::operation::Operation;
use crate::{About, Context, Error};

#[derive(Args)]
pub(super) struct Subject {
    /// The session's name, its id, or the start of that
    pub session: String,
}

impl Subject {
    /// Gives the session a command. `also` is part of the same transaction, and may name a turn.
    async fn command(
        &self,
        context: &Context,
        command: Command,
        also: impl FnOnce(&Store, &Member) -> Result<Option<String>, Error>,
    ) -> Result<(Store, Brief), Error> {
        let store = true_store(context).await?;
        let id = driven(context, &store, &self.session)?.id;
        ensure_node(context).await?;
        let brief = commit(context, &store, || {
            let before = revise(context, &store, &id, Some(command))?;
            Brief::of(&store, &id, also(&store, &before)?)
        })?;
        Ok((store, brief))
    }
}

/// A prompt as it may be stored.
pub(super) async fn prompt(context: &Context, host: &Host, given: String) -> Result<String, Error> {
    let text = context.text(Some(given), "message").await?;
    host.learn_secrets().await;
    Ok(host.secrets.mask(&text).into())
}

pub(super) async fn optional_prompt(
    context: &Context,
    host: &Host,
    given: Option<String>,
) -> Result<Option<String>, Error> {
    Ok(match given {
        Some(given) => Some(prompt(context, host, given).await?),
        None => None,
    })
}

/// Ends a prompt that no turn has taken, and otherwise has its turn interrupted.
fn withdraw(store: &Store, prompt: &Prompt) -> Result<(), Error> {
    match prompt.turn {
        Some(_) => Ok(store.interrupt_prompt(&prompt.id)?),
        None => ledger::end_without_turn(store, prompt, &ledger::withdrawn()),
    }
}

/// Start a session that was created without a message, or was stopped
#[derive(Args)]
pub struct Start {
    #[command(flatten)]
    subject: Subject,
}

impl Operation for Start {
    const ABOUT: About =
        About::changes("session start", "tiller session start login").for_orchestrator().revised();
    type Output = Brief;

    async fn run(self, context: &Context) -> Result<Brief, Error> {
        Ok(self.subject.command(context, Command::Start, |_, _| Ok(None)).await?.1)
    }
}

/// Send a session a prompt, and get the id of its turn
#[derive(Args)]
pub struct Send {
    #[command(flatten)]
    subject: Subject,
    /// What to do; `-` reads it from stdin
    #[arg(required_unless_present = "message", conflicts_with = "message")]
    text: Option<String>,
    /// The same, as `create` takes it
    #[arg(long, value_name = "TEXT", hide = true)]
    message: Option<String>,
    /// Join the running turn at its next step, instead of waiting for its end
    #[arg(long)]
    steer: bool,
}

impl Operation for Send {
    const ABOUT: About = About::changes("session send", "tiller session send login 'now add a test'")
        .for_orchestrator()
        .revised();
    type Output = Brief;

    async fn run(self, context: &Context) -> Result<Brief, Error> {
        let store = context.store()?;
        let origin = driven(context, &store, &self.subject.session)?.origin;
        let host = context.host(store, origin, Layer::default())?;
        let text = prompt(context, &host, self.text.or(self.message).unwrap_or_default()).await?;
        send(context, self.subject.session, Some(&text), self.steer).await
    }
}

pub(super) async fn send(
    context: &Context,
    session: String,
    text: Option<&str>,
    steers: bool,
) -> Result<Brief, Error> {
    let queue = |store: &Store, to: &Member| Ok(Some(store.queue_prompt(&to.id, text, steers)?));
    Ok(Subject { session }.command(context, Command::Send, queue).await?.1)
}

/// End a session's turn and its command at once; later prompts still run
#[derive(Args)]
pub struct Interrupt {
    #[command(flatten)]
    pub(super) subject: Subject,
}

impl Operation for Interrupt {
    const ABOUT: About =
        About::changes("session interrupt", "tiller session interrupt login").for_orchestrator().revised();
    type Output = Brief;

    async fn run(self, context: &Context) -> Result<Brief, Error> {
        let first = |store: &Store, member: &Member| {
            let first = store.unended_prompts(&member.id)?.into_iter().next();
            first.map(|prompt| withdraw(store, &prompt).map(|()| prompt.id)).transpose()
        };
        let (store, Brief { session, turn, .. }) =
            self.subject.command(context, Command::Interrupt, first).await?;
        let is_over = || {
            Ok(store.unended_prompts(&session)?.iter().all(|it| Some(&it.id) != turn.as_ref()).then_some(()))
        };
        until(context, is_over).await?;
        Brief::of(&store, &session, turn)
    }
}

/// Let the current step end, and send no further request
#[derive(Args)]
pub struct Pause {
    #[command(flatten)]
    subject: Subject,
}

impl Operation for Pause {
    const ABOUT: About =
        About::changes("session pause", "tiller session pause login").for_orchestrator().revised();
    type Output = Brief;

    async fn run(self, context: &Context) -> Result<Brief, Error> {
        Ok(self.subject.command(context, Command::Pause, |_, _| Ok(None)).await?.1)
    }
}

/// Go on with a session that is paused or stopped, or whose turn did not finish
#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    ceilings: Ceilings,
}

impl Operation for Resume {
    const ABOUT: About =
        About::changes("session resume", "tiller session resume login").for_orchestrator().revised();
    type Output = Brief;

    async fn run(self, context: &Context) -> Result<Brief, Error> {
        let limits = self.ceilings.onto(Layer::named("the command line"));
        let go_on = |store: &Store, member: &Member| {
            if !limits.values.is_empty() {
                let mut launch = Launch::read(&context.places, &member.id)?;
                if let Some(caller) = &context.caller {
                    child::tightening(&Launch::read(&context.places, &caller.id)?.settings, limits.clone())?;
                }
                launch.settings = Layer::stack([&launch.layer(), &limits])?;
                launch.write(&context.places, &member.id)?;
            }
            match store.unended_prompts(&member.id)?.into_iter().next() {
                Some(prompt) => Ok(Some(prompt.id)),
                None => unfinished(store, &member.id)?
                    .map(|text| Ok(store.queue_prompt(&member.id, text.as_deref(), false)?))
                    .transpose(),
            }
        };
        Ok(self.subject.command(context, Command::Resume, go_on).await?.1)
    }
}

/// What is left to do: a prompt whose turn could not begin, or with `None` inside, the last turn's task.
fn unfinished(store: &Store, id: &SessionId) -> Result<Option<Option<String>>, Error> {
    if let Some(latest) = store.latest_prompt(id)?
        && ledger::could_not_begin(store, &latest)?
    {
        return Ok(Some(latest.text));
    }
    let is_cut_short = matches!(
        store.events(id, Some(&["turn_ended"]))?.pop(),
        Some(Event::TurnEnded { result }) if matches!(result.outcome, Outcome::Interrupted | Outcome::Failed)
    );
    Ok(is_cut_short.then_some(None))
}

/// End a session's turn, its queued prompts and its processes; its files stay
#[derive(Args)]
pub struct Stop {
    #[command(flatten)]
    subject: Subject,
}

impl Operation for Stop {
    const ABOUT: About =
        About::changes("session stop", "tiller session stop login").for_orchestrator().revised();
    type Output = Brief;

    async fn run(self, context: &Context) -> Result<Brief, Error> {
        let all = |store: &Store, member: &Member| withdraw_all(store, &member.id).map(|()| None);
        let (store, Brief { session, .. }) = self.subject.command(context, Command::Stop, all).await?;
        until(context, || Ok((member(&store, &session)?.standing.state() != State::Stopping).then_some(())))
            .await?;
        Brief::of(&store, &session, None)
    }
}

pub(super) fn withdraw_all(store: &Store, id: &SessionId) -> Result<(), Error> {
    store.unended_prompts(id)?.iter().try_for_each(|prompt| withdraw(store, prompt))
}

/// Give a session another name; its branch keeps its own
#[derive(Args)]
pub struct Rename {
    #[command(flatten)]
    subject: Subject,
    /// Letters, digits, `-` and `_`
    name: String,
}

impl Operation for Rename {
    const ABOUT: About =
        About::changes("session rename", "tiller session rename 3f9a login").for_orchestrator().revised();
    type Output = Brief;

    async fn run(self, context: &Context) -> Result<Brief, Error> {
        let store = context.store()?;
        let id = driven(context, &store, &self.subject.session)?.id;
        commit(context, &store, || {
            revise(context, &store, &id, Some(Command::Rename))?;
            christen(&store, &id, &self.name)?;
            Brief::of(&store, &id, None)
        })
    }
}
