//! Memory: the `memory` commands, and what a turn recalls and leaves behind.

pub mod commands;
pub mod distill;
pub mod embed;
mod turn;

use std::path::Path;
use std::time::{Duration, Instant};

use tiller_core::event::Event;
use tiller_core::fault::Fault;
use tiller_core::ledger::Ledger;
use tiller_core::settings::{Layer, Settings};
use tiller_guard::secret::Secrets;
use tiller_memory::{Filter, Meaning, Memory, MemoryError, Note, Query};
use tiller_model::Embedder;
use tiller_store::Store;
pub use turn::Recollection;

use crate::{Context, Error, share};

/// How long a command that is about something else goes on embedding the notes that lack a vector.
const CHORE: Duration = Duration::from_secs(2);

/// The notes, as a command sees them.
struct Notes<'a> {
    context: &'a Context,
    store: Store,
    settings: Settings,
    memory: Memory,
    secrets: Secrets,
    embedder: Option<Embedder>,
}

impl<'a> Notes<'a> {
    fn open(context: &'a Context, folder: &Path) -> Result<Self, Error> {
        let store = context.store()?;
        let settings = context.settings(&store, folder, Layer::default())?;
        let secrets = crate::context::secrets(&store, &settings)?;
        tiller_agent::learn_top_dotenvs(tiller_store::checkout_of(folder), &secrets);
        let embedder = Embedder::new(&settings.embedding)?;
        Ok(Self { context, store, settings, memory: Memory::open(&context.places.data)?, secrets, embedder })
    }

    /// Has `rank` look for a text among these notes and the team's.
    async fn seek<T>(
        &self,
        text: &str,
        filter: &Filter,
        rank: impl FnOnce(&Query) -> Result<T, MemoryError>,
    ) -> Result<T, Error> {
        let (meaning, masked) = (self.meaning(text).await?, self.secrets.mask(text));
        let meaning = meaning.as_ref();
        let others =
            share::notes(&self.context.front, &self.store, &self.settings, &masked, meaning, filter).await;
        Ok(rank(&Query { text, meaning, filter, others: &others })?)
    }

    /// Lets the team know that the notes have changed.
    async fn share(&self) {
        share::with_team(&self.context.front, &self.store, &self.settings).await;
    }

    /// The query's meaning, if there is an embedder and it answers.
    async fn meaning(&self, query: &str) -> Result<Option<Meaning>, Error> {
        self.with_embedder(async |embedder| {
            let meaning = self.memory.meaning(embedder, &self.secrets.mask(query)).await?;
            if self.memory.is_behind(&meaning)? {
                self.tidy(embedder).await?;
            }
            Ok(meaning)
        })
        .await
    }

    async fn tidy(&self, embedder: &Embedder) -> Result<(), MemoryError> {
        let (began, mut is_first) = (Instant::now(), true);
        let go_on = |left| {
            let has_time = std::mem::take(&mut is_first) || began.elapsed() < CHORE;
            if !has_time {
                self.context.notice(&format!(
                    "about {left} notes are still found by their words alone; `tiller memory index` embeds them"
                ));
            }
            has_time
        };
        self.memory.catch_up(embedder, go_on).await.map(drop)
    }

    /// Words always work, so trouble with the embedder is only worth a notice.
    async fn with_embedder<T>(
        &self,
        work: impl AsyncFnOnce(&Embedder) -> Result<T, MemoryError>,
    ) -> Result<Option<T>, Error> {
        let Some(embedder) = &self.embedder else { return Ok(None) };
        match self.context.front.unless_stopped(async { Ok::<_, Error>(work(embedder).await) }).await? {
            Err(MemoryError::Embed(error)) => {
                self.context.notice(&format!("going by words alone: {}", error.advice()));
                Ok(None)
            }
            done => Ok(Some(done?)),
        }
    }
}

/// Whether the turn that left the note has been taken back, so that what it says was done no longer is.
fn is_undone(store: &Store, note: &Note) -> bool {
    note.content.origin.as_ref().is_some_and(|origin| {
        // A session that cannot be read tells nothing against its note, like one that was deleted.
        let events = store.events(&origin.session, Some(&Event::LEDGER_KINDS)).unwrap_or_default();
        let ledger: Ledger = events.iter().collect();
        ledger.turns().iter().any(|turn| turn.number == origin.turn && turn.changed_files().next().is_none())
    })
}
