//! One of the editor's threads: an open session, its view, and its interrupt.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tiller_agent::Front;
use tiller_agent::turn::Order;
use tiller_core::event::Direction;
use tiller_core::fault::Code;
use tiller_core::outcome::{Outcome, TurnResult};
use tiller_core::settings::Layer;
use tiller_core::units::{count, some_of};
use tiller_ops::rpc::{Failure, Peer};
use tiller_ops::{Context, Error, OpenSession, Places};
use tokio::sync::watch;

use crate::content::inline;
use crate::request;
use crate::view::View;

/// The approval levels, which the protocol calls modes.
const LEVELS: [(&str, &str, &str); 3] = [
    ("ask", "Ask", "Ask before leaving the sandbox, a risky command or an MCP tool"),
    ("auto", "Auto", "Never ask, and refuse what would need asking"),
    ("paranoid", "Paranoid", "Ask before every write and every command"),
];
/// Each with what it does, and what may follow it.
const COMMANDS: [(&str, &str, Option<&str>); 4] = [
    ("plan", "Change nothing until you have approved a plan", Some("the task")),
    ("undo", "Take back the latest turn's changes", None),
    ("redo", "Bring back what an undo took away", None),
    ("compact", "Replace the conversation with a summary", Some("what to keep")),
];

pub struct Thread {
    pub session: OpenSession,
    pub view: Rc<View>,
    stopper: watch::Sender<bool>,
    is_busy: Cell<bool>,
}

impl Thread {
    pub fn open(
        peer: Rc<Peer>,
        places: Places,
        folder: &Path,
        id: Option<&str>,
        flags: Layer,
    ) -> Result<Self, Error> {
        let (view, (stopper, stop)) = (Rc::new(View::new(peer)), watch::channel(false));
        let (shower, asker) = (view.clone(), view.clone());
        let front = Front {
            show: Rc::new(move |update| shower.show(update)),
            ask: Some(Rc::new(move |question| asker.clone().ask(question).boxed_local())),
            stop,
        };
        let session = OpenSession::open(&Context::new(places, front), folder, id, flags)?;
        Ok(Self { session, view, stopper, is_busy: Cell::new(false) })
    }

    /// From here on the editor hears of it under this id.
    pub fn attach(&self, id: &str) {
        self.view.attach(id, self.session.host().workspace.clone());
    }

    pub fn announce_commands(&self) {
        let command = |(name, description, hint): (_, _, Option<_>)| json!({"name": name, "description": description, "input": hint.map(|hint| json!({"hint": hint}))});
        self.view.send(
            json!({"sessionUpdate": "available_commands_update", "availableCommands": COMMANDS.map(command)}),
        );
    }

    pub fn modes(&self) -> Value {
        let modes =
            LEVELS.map(|(id, name, description)| json!({"id": id, "name": name, "description": description}));
        json!({"currentModeId": self.session.controls().level(), "availableModes": modes})
    }

    pub fn cancel(&self) {
        self.stopper.send_replace(true);
    }

    pub async fn close(&self) {
        self.cancel();
        self.session.close().await;
    }

    pub async fn prompt(&self, prompt: request::Prompt) -> Result<Value, Failure> {
        let text = prompt.text(&self.session.host().workspace)?;
        if self.is_busy.replace(true) {
            return Err(Failure::invalid("the session is at work on a prompt; cancel that first"));
        }
        self.stopper.send_replace(false);
        let done = self.carry_out(text).await;
        self.is_busy.set(false);
        self.view.end_all();
        // The protocol wants a cancel to be answered as one, whatever else it has caused.
        let is_cancelled = *self.stopper.borrow();
        let unless_cancelled = |reason| if is_cancelled { "cancelled" } else { reason };
        match done {
            Ok(None) => Ok(json!({"stopReason": unless_cancelled("end_turn")})),
            Ok(Some(result)) => Ok(
                json!({"stopReason": unless_cancelled(self.stop_reason(&result)), "_meta": {"tiller": result}}),
            ),
            Err(error) if is_cancelled || error.code == Code::Interrupted => {
                Ok(json!({"stopReason": "cancelled"}))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn stop_reason(&self, result: &TurnResult) -> &'static str {
        let budget = &self.session.host().settings.budget;
        match result.outcome {
            Outcome::Interrupted => "cancelled",
            Outcome::Failed if result.steps >= budget.steps => "max_turn_requests",
            Outcome::Failed if budget.tokens.is_some_and(|most| result.usage.total() >= most) => "max_tokens",
            _ => "end_turn",
        }
    }

    /// `None` after a command that is no turn.
    async fn carry_out(&self, text: String) -> Result<Option<TurnResult>, Error> {
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
        match (word, rest.trim()) {
            ("/undo", "") => self.restore(Direction::Undo, "Undid").await?,
            ("/redo", "") => self.restore(Direction::Redo, "Redid").await?,
            ("/compact", focus) => self.session.compact(focus).await?,
            ("/plan", "") => return Err(Error::usage("/plan needs a task")),
            ("/plan", task) => {
                return self
                    .session
                    .turn(Order { plan_first: true, ..Order::of(task.into()) })
                    .await
                    .map(Some);
            }
            _ => return self.session.turn(Order::of(text)).await.map(Some),
        }
        Ok(None)
    }

    async fn restore(&self, direction: Direction, did: &str) -> Result<(), Error> {
        let done = self.session.restore(direction).await?;
        let mut text = format!("{did} turn {} ({}).", done.turn, count(done.restored.len(), "file"));
        let left = some_of(done.kept.iter().chain(&done.uncaptured));
        if !left.is_empty() {
            text += &format!(" Left as they are: {left}.");
        }
        self.view.say(&inline(&text));
        Ok(())
    }
}
