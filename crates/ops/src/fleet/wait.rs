//! `session wait`: a turn's result, when it has one.

use std::collections::HashSet;
use std::time::Instant;

use clap::Args;
use serde::Serialize;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::outcome::{Intent, TurnResult};
use tiller_core::spelling::name_of;
use tiller_core::standing::State;
use tiller_core::units::{Span, some_of};
use tiller_store::database::now;
use tiller_store::{Prompt, Store};

use super::{driven, find_turn, ledger, member, until};
use crate::list::table;
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// Wait for turns to end, and give the result and exit code that `run` would
#[derive(Args)]
pub struct Wait {
    /// Turn ids, or sessions, which stand for their latest turns
    #[arg(required = true, value_name = "TURN_OR_SESSION")]
    turns: Vec<String>,
    /// Give the first that ends
    #[arg(long, conflicts_with = "all")]
    any: bool,
    /// Give them all as a list, with the highest exit code [default for several]
    #[arg(long)]
    all: bool,
    /// Exit 74 after this long; the work goes on
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// Exit 74 if a working session shows no sign of life for this long
    #[arg(long, value_name = "DURATION")]
    stall_after: Option<Span>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Waited {
    One(TurnResult),
    All { items: Vec<Ended>, next: Option<u32> },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Ended {
    Turn(TurnResult),
    WithoutTurn { session: SessionId, error: Error },
}

impl Operation for Wait {
    const ABOUT: About =
        About::reads("session wait", "tiller session wait login --timeout 10m").for_orchestrator();
    type Output = Waited;

    async fn run(self, context: &Context) -> Result<Waited, Error> {
        let (store, started, mut told) = (context.store()?, Instant::now(), HashSet::new());
        let mut prompts =
            self.turns.iter().map(|named| awaited(context, &store, named)).collect::<Result<Vec<_>, _>>()?;
        let look = || {
            for prompt in prompts.iter_mut().filter(|prompt| !prompt.has_ended) {
                *prompt = awaited(context, &store, &prompt.id)?;
            }
            let (ended, open): (Vec<_>, Vec<_>) =
                prompts.iter().cloned().partition(|prompt| prompt.has_ended);
            if open.is_empty() || self.any && !ended.is_empty() {
                return Ok(Some(ended));
            }
            for request in store.open_requests()? {
                if open.iter().any(|prompt| prompt.session == request.session)
                    && told.insert(request.id.clone())
                {
                    let (session, id) = (request.session, request.id);
                    context.notice(&format!(
                        "session {session} waits for a person: `tiller approval list` shows {id}"
                    ));
                }
            }
            self.check_patience(&store, &open, started).map(|()| None)
        };
        let ended = until(context, look).await?;
        if let Some(only) = ended.first().filter(|_| self.any || self.turns.len() == 1 && !self.all) {
            return ledger::ending(&store, only)?.map(Waited::One);
        }
        let item = |prompt: &Prompt| {
            let without_turn = |error| Ended::WithoutTurn { session: prompt.session.clone(), error };
            Ok(ledger::ending(&store, prompt)?.map_or_else(without_turn, Ended::Turn))
        };
        Ok(Waited::All { items: ended.iter().map(item).collect::<Result<_, Error>>()?, next: None })
    }
}

impl Wait {
    fn check_patience(&self, store: &Store, open: &[Prompt], started: Instant) -> Result<(), Error> {
        let state = |prompt: &Prompt| member(store, &prompt.session).map(|member| member.standing.state());
        if let Some(limit) = self.stall_after {
            for prompt @ Prompt { session, .. } in open {
                if state(prompt)? == State::Working
                    && (now() - store.last_heard(session)?) as i128 >= limit.0.as_millis() as i128
                {
                    let error =
                        Error::new(Code::Stalled, format!("session {session} has been silent for {limit}"));
                    return Err(error.hint(format!("`tiller session logs {session}` shows its last step")));
                }
            }
        }
        let Some(timeout) = self.timeout.filter(|timeout| started.elapsed() >= timeout.0) else {
            return Ok(());
        };
        let states = open.iter().map(|it| Ok(format!("session {} is {}", it.session, name_of(&state(it)?))));
        let states = some_of(states.collect::<Result<Vec<_>, Error>>()?);
        Err(Error::new(Code::Deadline, format!("after {timeout}, {states}"))
            .hint("the work goes on; wait again"))
    }
}

fn awaited(context: &Context, store: &Store, named: &str) -> Result<Prompt, Error> {
    if let Some(prompt) = find_turn(store, named)? {
        return driven(context, store, &prompt.session.0).map(|_| prompt);
    }
    let id = driven(context, store, named)?.id;
    store.latest_prompt(&id)?.ok_or_else(|| {
        Error::usage(format!("session {id} has been sent nothing"))
            .hint(format!("`tiller session send {id} TEXT` does"))
    })
}

impl Ended {
    fn exit(&self) -> u8 {
        match self {
            Self::Turn(result) => result.outcome.exit(Intent::Work),
            Self::WithoutTurn { error, .. } => error.code.exit(),
        }
    }
}

impl Output for Waited {
    fn view(&self) -> View {
        let row = |ended: &Ended| match ended {
            Ended::Turn(result) => {
                vec![result.session.to_string(), result.outcome.name().into(), result.reason.clone()]
            }
            Ended::WithoutTurn { session, error } => {
                vec![session.to_string(), "no turn".into(), error.message.clone()]
            }
        };
        match self {
            Self::One(result) => {
                let TurnResult { outcome, reason, answer, changed, .. } = result;
                let changed = (!changed.is_empty()).then(|| format!("\nchanged: {}", some_of(changed)));
                let text = format!("{answer}\n\n{}: {reason}{}", outcome.name(), changed.unwrap_or_default());
                View::Text(text.trim_start().into())
            }
            Self::All { items, .. } => View::Text(table(items.iter().map(row).collect())),
        }
    }

    fn exit(&self) -> u8 {
        match self {
            Self::One(result) => result.outcome.exit(Intent::Work),
            Self::All { items, .. } => items.iter().map(Ended::exit).max().unwrap_or_default(),
        }
    }
}
