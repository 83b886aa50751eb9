//! The events of a session that Tiller ran, each with what led up to it, for a reader that sees only some.

use std::collections::HashMap;

use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_core::message::Message;
use tiller_store::{Store, StoreError};

pub struct Stride {
    /// Its place among its session's events, from 1. That is the same on every machine.
    pub position: u32,
    pub turn: u32,
    /// When the request, the call, the check or the turn that it ends began.
    pub started_at: i64,
    pub at: i64,
    pub event: Event,
    /// For a tool's answer, the call's arguments. For the end of a turn, its prompt.
    pub cause: String,
    /// For a reply, what the model has been told since the one before.
    pub heard: Vec<Message>,
}

/// A session's events up to the id `last`, from the first for whose position and id `is_new` holds.
pub fn strides(
    store: &Store,
    session: &SessionId,
    last: i64,
    is_new: impl Fn(u32, i64) -> bool,
) -> Result<Vec<Stride>, StoreError> {
    let outline = store.outline(session, last)?;
    let Some(first) = outline.iter().zip(1..).position(|((id, _), position)| is_new(position, *id)) else {
        return Ok(Vec::new());
    };
    let start = outline[..=first].iter().rposition(|(_, starts_turn)| *starts_turn).unwrap_or(0);
    let turn = outline[..start].iter().filter(|(_, starts_turn)| *starts_turn).count() as u32;
    let events = store.events_after(session, outline[start].0 - 1, (outline.len() - start) as u32)?;
    let mut trail = Trail { turn, ..Trail::default() };
    let all = events
        .into_iter()
        .zip(start as u32 + 1..)
        .map(|((_, at, event), place)| trail.take(place, at, event));
    Ok(all.filter(|stride| stride.position as usize > first).collect())
}

#[derive(Default)]
struct Trail {
    turn: u32,
    /// The start and the prompt of the turn under way.
    open: Option<(i64, String)>,
    /// When the last thing that takes time ended.
    since: i64,
    /// By the ids of the calls that have no answer yet.
    arguments: HashMap<String, String>,
    heard: Vec<Message>,
}

impl Trail {
    fn take(&mut self, position: u32, at: i64, event: Event) -> Stride {
        let mut started_at = if self.open.is_some() { self.since } else { at };
        let (mut cause, mut heard) = (String::new(), Vec::new());
        match &event {
            Event::TurnStarted { prompt, .. } => {
                (self.turn, self.open) = (self.turn + 1, Some((at, prompt.clone())));
                self.heard = vec![Message::User(prompt.clone())];
            }
            Event::Finding { text } | Event::Steered { text } => self.heard.push(Message::User(text.clone())),
            Event::Replied { reply, .. } => {
                heard = std::mem::take(&mut self.heard);
                self.arguments
                    .extend(reply.calls.iter().map(|call| (call.id.clone(), call.arguments.clone())));
            }
            Event::ToolAnswered { result, .. } => {
                cause = self.arguments.remove(&result.call).unwrap_or_default();
                self.heard.push(Message::Tool(result.clone()));
            }
            Event::TurnEnded { .. } => (started_at, cause) = self.open.take().unwrap_or((at, String::new())),
            _ => {}
        }
        // These are recorded in the middle of a call.
        if !matches!(event, Event::Captured { .. } | Event::Changed { .. }) {
            self.since = at;
        }
        Stride { position, turn: self.turn, started_at: started_at.min(at), at, event, cause, heard }
    }
}
