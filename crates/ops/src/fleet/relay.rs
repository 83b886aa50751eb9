//! A front end's turn in a session that the node runs. Prompts, answers and interrupts go through the store as
//! any command's do, and the events come back from it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::Duration;

use tiller_agent::{Answer, Update};
use tiller_core::change::Author;
use tiller_core::event::Event;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::message::ToolCall;
use tiller_core::outcome::TurnResult;
use tiller_store::{Request, Store};

use super::control::{self, Interrupt, Subject};
use super::{approval, ensure_node, find_turn, inbox, ledger};
use crate::operation::Operation;
use crate::{Context, Error, OpenSession, diff};

const LOOK: Duration = Duration::from_millis(40);
const EVENTS_AT_ONCE: u32 = 200;

pub(crate) struct Relay<'a> {
    session: &'a OpenSession,
    id: SessionId,
    store: Store,
    /// Its commands go on after an interrupt, which is one of them.
    calm: Context,
    seen: i64,
    /// The latest reply's calls that have not been answered.
    calls: VecDeque<ToolCall>,
}

impl<'a> Relay<'a> {
    pub fn new(session: &'a OpenSession, id: SessionId) -> Result<Self, Error> {
        let (context, store) = (session.context(), session.context().store()?);
        let calm = Context::new(context.places.clone(), context.calm().front);
        let seen = store.event_before_last(&id, 0)?;
        Ok(Self { session, id, store, calm, seen, calls: VecDeque::new() })
    }

    /// Sends a prompt, and returns the id of its turn. `None` goes on with the task.
    pub async fn send(&self, prompt: Option<String>, steers: bool) -> Result<String, Error> {
        let text = match prompt {
            Some(prompt) => Some(control::prompt(&self.calm, &self.session.host(), prompt).await?),
            None => None,
        };
        Ok(control::send(&self.calm, self.id.0.clone(), text.as_deref(), steers)
            .await?
            .turn
            .unwrap_or_default())
    }

    /// Shows the session's work until this turn ends. An interrupt ends the turn, unless `is_leaving`.
    pub async fn follow(mut self, mut turn: String, is_leaving: &Cell<bool>) -> Result<TurnResult, Error> {
        let (front, mut has_interrupted) = (&self.session.context().front, false);
        loop {
            ensure_node(&self.calm).await?;
            let ended = find_turn(&self.store, &turn)?.filter(|prompt| prompt.has_ended);
            self.show_news().await?;
            if let Some(prompt) = ended {
                return ledger::ending(&self.store, &prompt)?;
            }
            let is_stopped = *front.stop.borrow();
            if is_stopped && is_leaving.get() {
                return Err(Error::new(Code::Interrupted, "the session goes on in the node"));
            } else if is_stopped && !std::mem::replace(&mut has_interrupted, true) {
                Interrupt { subject: Subject { session: self.id.0.clone() } }.run(&self.calm).await?;
            } else if let Some(request) = self.open_request()?.filter(|_| front.ask.is_some() && !is_stopped)
            {
                self.put(request).await?;
            }
            for prompt in self.session.controls().take_prompts() {
                turn = self.send(Some(prompt), true).await?;
            }
            tokio::time::sleep(LOOK).await;
        }
    }

    fn open_request(&self) -> Result<Option<Request>, Error> {
        Ok(self.store.open_requests()?.into_iter().find(|request| request.session == self.id))
    }

    /// Asks the person, until they answer here or somewhere else.
    async fn put(&self, request: Request) -> Result<(), Error> {
        let front = &self.session.context().front;
        let overtaken = async {
            while !*front.stop.borrow() && self.open_request()?.is_some_and(|open| open.id == request.id) {
                tokio::time::sleep(LOOK).await;
            }
            Ok::<_, Error>(())
        };
        let answer = tokio::select! {
            answer = front.ask(inbox::question(&request)) => answer,
            overtaken = overtaken => return overtaken,
        };
        let answer = match answer {
            Some(Answer::No(message)) => Answer::No(self.session.host().secrets.mask(&message).into()),
            Some(answer) => answer,
            None => return Ok(()),
        };
        match approval::rule(&self.calm, &self.store, request, inbox::ruling(answer)) {
            Err(error) if error.code != Code::UnknownId => Err(error),
            _ => Ok(()),
        }
    }

    async fn show_news(&mut self) -> Result<(), Error> {
        loop {
            let events = self.store.events_after(&self.id, self.seen, EVENTS_AT_ONCE)?;
            let Some((last, ..)) = events.last() else { return Ok(()) };
            self.seen = *last;
            for (_, _, event) in events {
                self.show(event).await?;
            }
        }
    }

    /// Shows an event as it would have come from a turn in this process.
    async fn show(&mut self, event: Event) -> Result<(), Error> {
        let front = &self.session.context().front;
        match &event {
            Event::Replied { reply, .. } => {
                front.show(Update::Text(&reply.text));
                self.calls = reply.calls.clone().into();
            }
            Event::ToolAnswered { result, .. } => self.calls.retain(|call| call.id != result.call),
            Event::Changed { by: Author::Tool | Author::Command, changes } => {
                let patch = diff::patch(&self.session.host(), changes).await?;
                front.show(Update::Patch(&String::from_utf8_lossy(&patch)));
            }
            Event::Checked { subject, command, .. } => {
                front.show(Update::Checking { subject: *subject, command })
            }
            _ => {}
        }
        front.show(Update::Event(&event));
        if let (Event::Replied { .. } | Event::ToolAnswered { .. }, Some(next)) = (&event, self.calls.front())
        {
            front.show(Update::Calling(next));
        }
        Ok(())
    }
}
