//! Sessions that help another, or give an opinion. Each starts afresh: no mode, no recalled note, and none left.

use std::path::Path;

use serde_json::Value;
use tiller_agent::executor::OWN;
use tiller_agent::turn::Order;
use tiller_core::event::Event;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::outcome::{Intent, Outcome, TurnResult};
use tiller_core::settings::Layer;

use crate::{Context, Error, OpenSession};

/// The most bytes of material in one prompt, however large the window.
const MAX_ROOM: usize = 120_000;

/// An answer, and what could be read from it.
pub(crate) struct Advice<T> {
    pub reading: Option<T>,
    pub model: String,
    /// With the steps and the usage of every turn that it took.
    pub turn: TurnResult,
}

impl OpenSession {
    /// A new session. Under a `parent`, what it does and spends is part of that one.
    pub(crate) async fn helper(
        context: &Context,
        workspace: &Path,
        flags: Layer,
        parent: Option<&SessionId>,
    ) -> Result<Self, Error> {
        let flags = flags
            .with("mode", Some(Value::Null))
            .with("memory.recall", Some(false))
            .with("memory.remember", Some(false));
        let helper = Self::at(context, context.store()?, (workspace.into(), None), flags, None)?;
        tiller_agent::turn::can_be_attended(&helper.host().settings, Intent::Answer, &context.front)?;
        if let Some(parent) = parent {
            let id = helper.start().await?;
            helper.host().store.put_under(parent, &id)?;
        }
        Ok(helper)
    }

    /// How many bytes of material a prompt can hold: about half the window, which leaves the rest for reading files.
    pub(crate) async fn room(&self) -> Result<usize, Error> {
        let window = if self.executor() == OWN { self.fill().await?.window } else { None };
        Ok(window.map_or(MAX_ROOM, |tokens| MAX_ROOM.min(tokens as usize * 3 / 2)))
    }

    /// Asks in a read-only turn, and once more with `form` alone if `read` makes nothing of the answer. Then the
    /// session is closed.
    pub(crate) async fn consult<T>(
        &self,
        question: &str,
        form: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Advice<T>, Error> {
        let asked = async {
            let mut turn = self.answer(format!("{question}\n\n{form}")).await?;
            if read(&turn.answer).is_none() {
                let again = self.answer(format!("That was not in the form asked for. {form}")).await?;
                turn.answer = format!("{}\n{}", turn.answer, again.answer);
                turn.steps += again.steps;
                turn.usage += again.usage;
            }
            Ok::<_, Error>(turn)
        };
        let asked = asked.await;
        self.close().await;
        let turn = asked?;
        let model = match self.host().store.events(&turn.session, Some(&["replied"]))?.pop() {
            Some(Event::Replied { model, .. }) if !model.is_empty() => model,
            _ => self.executor(),
        };
        Ok(Advice { reading: read(&turn.answer), model, turn })
    }

    async fn answer(&self, prompt: String) -> Result<TurnResult, Error> {
        let turn = self.turn(Order { intent: Intent::Answer, ..Order::of(prompt) }).await?;
        match turn.outcome {
            Outcome::Interrupted => Err(Error::new(Code::Interrupted, turn.reason)),
            Outcome::Failed => Err(Error::failed(turn.reason)),
            _ => Ok(turn),
        }
    }
}

/// The start and the end of `text`, in about `room` bytes.
pub(crate) fn ends_of(text: &str, room: usize) -> String {
    if text.len() <= room {
        return text.into();
    }
    let (head, tail) =
        (text.floor_char_boundary(room / 3), text.ceil_char_boundary(text.len() - room / 3 * 2));
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..])
}
