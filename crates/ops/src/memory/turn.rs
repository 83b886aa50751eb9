//! Memory around a turn. It is a help and no more, so none of its troubles fails the turn or holds it up.

use std::cell::RefCell;
use std::collections::HashSet;
use std::convert::Infallible;
use std::future::pending;

use futures_util::FutureExt;
use tiller_agent::turn::Order;
use tiller_agent::{AgentError, Host, Session};
use tiller_core::fault::Fault;
use tiller_core::id::{Digest, SessionId};
use tiller_core::outcome::{Outcome, TurnResult};
use tiller_core::units::some_of;
use tiller_memory::{Category, Draft, Filter, Memory, MemoryError, Note, Origin, Query, Recalled};
use tiller_model::Embedder;
use tiller_observe::gist;
use tiller_store::project_of;

use super::is_undone;

/// In characters, of the task and of the model's account of it.
const GIST: (usize, usize) = (240, 320);

/// The notes that each session has been reminded of since it was opened.
#[derive(Default)]
pub struct Recollection(RefCell<HashSet<(SessionId, Digest)>>);

impl Recollection {
    /// Runs a turn with the notes that bear on it, and leaves one of it if it is verified.
    pub async fn turn(
        &self,
        host: &Host,
        agent: &mut Session,
        order: Order,
    ) -> Result<TurnResult, AgentError> {
        let (task, has_team) = (order.prompt.clone(), host.settings.postgres.url.is_some());
        let has_notes = has_team || Memory::exists(&host.data);
        let mut recalled = Recalled::default();
        if let Some(task) = task.as_ref().filter(|_| has_notes && host.settings.memory.recall) {
            match self.recall(host, agent.id(), task).await {
                Ok(found) => recalled = found,
                Err(error) => host.notice(&format!("no note is recalled: {}", error.advice())),
            }
        }
        agent.set_notes((!recalled.items.is_empty()).then_some(recalled.text));
        let result = tokio::select! {
            biased;
            result = agent.turn(order) => result?,
            never = embed_notes(host).then(|()| pending::<Infallible>()), if has_notes => match never {},
        };
        self.0.borrow_mut().extend(recalled.items.iter().map(|hit| (result.session.clone(), key(&hit.note))));
        if result.outcome == Outcome::Verified
            && host.settings.memory.remember
            && let Err(error) = remember(host, task, &result)
        {
            host.notice(&format!("the turn left no note: {}", error.advice()));
        }
        if has_team {
            // The team finds a note by its meaning only once it has a vector. One that is late follows later.
            let _ = tokio::time::timeout(host.settings.memory.wait.0, embed_notes(host)).await;
        }
        Ok(result)
    }

    /// The notes that bear on a task, but for those that the session has had, or has left itself.
    async fn recall(
        &self,
        host: &Host,
        session: Option<&SessionId>,
        task: &str,
    ) -> Result<Recalled, MemoryError> {
        let (memory, mut meaning) = (Memory::open(&host.data)?, None);
        let embedder = embedder(host);
        if embedder.is_some() || host.settings.postgres.url.is_some() {
            tiller_agent::learn_top_dotenvs(&host.workspace, &host.secrets);
        }
        let task = host.secrets.mask(task);
        if let Some(embedder) = embedder {
            match tokio::time::timeout(host.settings.memory.wait.0, memory.meaning(&embedder, &task)).await {
                Ok(Ok(found)) => meaning = Some(found),
                Ok(Err(error)) => host.notice(&format!("recalling by words alone: {}", error.advice())),
                // It may only be loading its model, which goes on during the turn.
                Err(_) => {}
            }
        }
        let filter = Filter { project: Some(project_of(&host.workspace)), ..Filter::default() };
        let holds = |note: &Note| {
            let is_known = session.is_some_and(|session| {
                note.content.origin.as_ref().is_some_and(|origin| origin.session == *session)
                    || self.0.borrow().contains(&(session.clone(), key(note)))
            });
            !is_known && !is_undone(&host.store, note)
        };
        let meaning = meaning.as_ref();
        let others =
            crate::share::notes(&host.front, &host.store, &host.settings, &task, meaning, &filter).await;
        memory.recall(&Query { text: &task, meaning, filter: &filter, others: &others }, holds)
    }
}

/// Another machine's note has no id here.
fn key(note: &Note) -> Digest {
    Digest::of(note.content.text.as_bytes())
}

/// Embeds the notes that lack a vector.
async fn embed_notes(host: &Host) {
    if let Some(embedder) = embedder(host)
        && let Ok(memory) = Memory::open(&host.data)
    {
        // Recall reports the same troubles, and the next turn tries again.
        let _ = memory.catch_up(&embedder, |_| true).await;
    }
}

/// `tiller model embed` and the `memory` commands say what is wrong with settings that make no embedder.
fn embedder(host: &Host) -> Option<Embedder> {
    Embedder::new(&host.settings.embedding).ok()?
}

/// Leaves a note of the task, the files and the fix. A turn with no prompt went on with the session's task.
fn remember(host: &Host, task: Option<String>, result: &TurnResult) -> Result<(), MemoryError> {
    let task = match task {
        Some(task) => task,
        None => host.store.gist(&result.session)?.0.unwrap_or_default(),
    };
    let parts = [
        ("Task", gist(&host.secrets.mask(&task), GIST.0)),
        ("Files", gist(&some_of(&result.changed), GIST.0)),
        ("Fix", gist(&result.answer, GIST.1)),
    ];
    let lines =
        parts.iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| format!("{name}: {text}"));
    let draft = Draft {
        text: lines.collect::<Vec<_>>().join("\n"),
        category: Category::Recipe,
        tags: Vec::new(),
        project: Some(project_of(&host.workspace)),
        origin: Some(Origin { session: result.session.clone(), turn: result.turn }),
    };
    Memory::open(&host.data)?.add(&[draft]).map(drop)
}
