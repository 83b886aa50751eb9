//! `import`, and how much the record holds.

use std::fmt;

use clap::Args;
use serde::Serialize;
use tiller_core::units::{Size, count};
use tiller_observe::{Depth, Skipped};
use tiller_store::Store;

use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// Bring in the transcripts of Claude Code, Codex and Copilot CLI
#[derive(Args)]
pub struct Import {}

#[derive(Serialize)]
pub struct Imported {
    #[serde(flatten)]
    new: tiller_observe::Import,
    /// In all transcripts, whenever they were read.
    skipped: Skipped,
    store: Holdings,
    #[serde(skip)]
    folders: Vec<String>,
}

#[derive(Serialize)]
pub struct Holdings {
    path: String,
    bytes: u64,
    sessions: u32,
}

impl Holdings {
    pub fn of(store: &Store) -> Result<Self, Error> {
        Ok(Self {
            path: store.folder().display().to_string(),
            bytes: store.size(),
            sessions: store.session_count()?,
        })
    }
}

impl fmt::Display for Holdings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}, at {}", count(self.sessions, "session"), Size(self.bytes), self.path)
    }
}

impl Operation for Import {
    const ABOUT: About = About::changes("import", "tiller import");
    type Output = Imported;

    async fn run(self, context: &Context) -> Result<Imported, Error> {
        let (store, new) = context.import(Depth::Search).await?;
        tiller_observe::trends::prepare(&store, &jiff::tz::TimeZone::system())?;
        let folders =
            context.importer(&store)?.folders.paths().map(|path| path.display().to_string()).collect();
        Ok(Imported { new, skipped: Skipped::in_store(&store)?, store: Holdings::of(&store)?, folders })
    }
}

impl Output for Imported {
    fn view(&self) -> View {
        let Self { new, skipped, store, folders } = self;
        let mut lines = vec![match (new.files, store.sessions) {
            (0, 0) if !folders.is_empty() => {
                format!("No transcript was found in:\n  {}", folders.join("\n  "))
            }
            (0, _) => "Nothing is new.".into(),
            (files, _) => format!(
                "Read {} of {}: {}.",
                Size(new.bytes),
                count(files, "file"),
                count(new.events, "new event")
            ),
        }];
        lines.extend((!skipped.is_empty()).then(|| format!("Skipped in all: {skipped}.")));
        lines.extend(new.unreadable.iter().map(|file| format!("Cannot read {}: {}.", file.path, file.error)));
        lines.push(format!("The record holds {store}."));
        View::Text(lines.join("\n"))
    }
}
