//! `model embed` and `memory index`: the commands that are about the embedder itself.

use std::time::{Duration, Instant};

use clap::Args;
use serde::Serialize;
use tiller_core::fault::Code;
use tiller_core::settings::Layer;
use tiller_core::units::count;
use tiller_memory::Memory;
use tiller_model::Embedder;

use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// Print the embedding of a text
#[derive(Args)]
pub struct Embed {
    /// The text [default: what is piped in]
    text: Option<String>,
}

/// Embed every note that the embedding model has not yet
#[derive(Args)]
pub struct Index {}

#[derive(Serialize)]
pub struct Embedding {
    model: String,
    dimensions: usize,
    embedding: Vec<f32>,
}

#[derive(Serialize)]
pub struct Indexed {
    embedded: usize,
}

fn embedder(context: &Context) -> Result<Embedder, Error> {
    Embedder::new(&context.settings_here(Layer::default())?.embedding)?.ok_or_else(|| {
        Error::new(Code::Unavailable, "no embedding server is set")
            .hint("set EMBEDDING_BASE_URL and EMBEDDING_MODEL, or `embedding.base_url` and `embedding.model`")
    })
}

impl Operation for Embed {
    const ABOUT: About = About::changes("model embed", "tiller model embed 'retry with backoff'").read_only();
    type Output = Embedding;

    async fn run(self, context: &Context) -> Result<Embedding, Error> {
        let (text, embedder) = (context.text(self.text, "text").await?, embedder(context)?);
        let embed = async { Ok::<_, Error>(embedder.embed(&[&text]).await?.concat()) };
        let embedding = context.front.unless_stopped(embed).await?;
        Ok(Embedding { model: embedder.model().into(), dimensions: embedding.len(), embedding })
    }
}

impl Output for Embedding {
    fn view(&self) -> View {
        View::Text(format!("{:?}", self.embedding))
    }
}

impl Operation for Index {
    const ABOUT: About = About::changes("memory index", "tiller memory index");
    type Output = Indexed;

    async fn run(self, context: &Context) -> Result<Indexed, Error> {
        let (embedder, memory) = (embedder(context)?, Memory::open(&context.places.data)?);
        let mut told = Instant::now();
        let progress = |left| {
            if told.elapsed() > PROGRESS_EVERY {
                told = Instant::now();
                context.notice(&format!("about {left} notes are left; Ctrl-C loses nothing"));
            }
            true
        };
        let index = async { Ok(Indexed { embedded: memory.catch_up(&embedder, progress).await? }) };
        let indexed = context.front.unless_stopped::<_, Error>(index).await?;
        crate::share::with_team(&context.front, &context.store()?, &context.user_settings()?).await;
        Ok(indexed)
    }
}

impl Output for Indexed {
    fn view(&self) -> View {
        View::Text(format!("Embedded {}. None is left.", count(self.embedded, "note")))
    }
}
