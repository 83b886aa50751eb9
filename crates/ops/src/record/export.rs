//! `export`: conversations as Markdown, or as JSON lines to fine-tune on.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde::Serialize;
use tiller_core::outcome::Outcome;
use tiller_core::units::{Size, count};
use tiller_observe::{Conversation, Depth};
use tiller_store::{Filter, Store};

use super::scope::Scope;
use crate::operation::{Operation, Output, one_of};
use crate::{About, Context, Error, View};

/// More than this goes only to a file.
const MAX_PRINTED: Size = Size::mib(64);

/// Write conversations as Markdown, or as JSON lines for fine-tuning
#[derive(Args)]
pub struct Export {
    /// A session's id, or the start of one [default: every session that the options leave]
    session: Option<String>,
    /// [default: jsonl for an --output that ends in .jsonl, or else markdown]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Only sessions with a turn that ended so, each up to its last such turn
    #[arg(long, value_delimiter = ',', value_parser = one_of::<Outcome>(&["verified", "unverified", "unchanged", "failed", "interrupted"]))]
    outcome: Vec<Outcome>,
    /// Write to this file, in place of any that is there
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Jsonl,
}

#[derive(Serialize)]
pub struct Exported {
    sessions: usize,
    /// One of these two is given.
    path: Option<String>,
    text: Option<String>,
}

impl Operation for Export {
    const ABOUT: About = About::reads("export", "tiller export --outcome verified -o good.jsonl");
    type Output = Exported;

    async fn run(self, context: &Context) -> Result<Exported, Error> {
        let (filter, _) = self.scope.resolve()?;
        let export = move |store: &Store| match &self.output {
            Some(path) => self.to_file(store, &filter, path),
            None => self.to_text(store, &filter),
        };
        context.report(Depth::Events, export).await
    }
}

impl Export {
    fn to_text(&self, store: &Store, filter: &Filter) -> Result<Exported, Error> {
        let mut text = String::new();
        let sessions = self.write(store, filter, |more| {
            text += more;
            let too_long = || {
                Error::usage(format!("the export is over {MAX_PRINTED}"))
                    .hint("give --output FILE, or narrow it")
            };
            if Size(text.len() as u64) > MAX_PRINTED { Err(too_long()) } else { Ok(()) }
        })?;
        Ok(Exported { sessions, path: None, text: Some(text) })
    }

    /// The file is private to the user, and takes the place of an older one only when it is whole.
    fn to_file(&self, store: &Store, filter: &Filter, path: &Path) -> Result<Exported, Error> {
        let failed =
            |error: io::Error| Error::failed(format!("cannot write {}: {}", path.display(), error.kind()));
        // A link is followed, and a file that does not exist yet has no other name.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
        if target.metadata().is_ok_and(|about| !about.is_file()) {
            return Err(
                Error::usage(format!("{} is not a file", path.display())).hint("leave --output out to print")
            );
        }
        let draft = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target)).map_err(failed)?;
        let mut file = BufWriter::new(draft.as_file());
        let sessions = self.write(store, filter, |more| file.write_all(more.as_bytes()).map_err(failed))?;
        file.into_inner().map_err(|error| failed(error.into_error()))?;
        draft.persist(&target).map_err(|error| failed(error.error))?;
        Ok(Exported { sessions, path: Some(path.display().to_string()), text: None })
    }

    /// Gives `put` each session's text, oldest first, and counts them.
    fn write(
        &self,
        store: &Store,
        filter: &Filter,
        mut put: impl FnMut(&str) -> Result<(), Error>,
    ) -> Result<usize, Error> {
        let is_jsonl = |path: &PathBuf| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("jsonl"));
        let format = self.format.unwrap_or(if self.output.iter().any(is_jsonl) {
            Format::Jsonl
        } else {
            Format::Markdown
        });
        let sessions = match &self.session {
            Some(prefix) => vec![store.look_up(prefix, &filter.timeless())?],
            None => store.list_sessions(filter, 0, u32::MAX)?,
        };
        let mut written = 0;
        for session in sessions.into_iter().rev() {
            let mut conversation = Conversation::of(store, session)?;
            if !self.outcome.is_empty() {
                conversation.end_with(&self.outcome);
            }
            let text = match format {
                _ if conversation.events.is_empty() => None,
                Format::Markdown => {
                    Some(format!("{}{}", if written > 0 { "\n" } else { "" }, conversation.markdown()))
                }
                Format::Jsonl => conversation.for_tuning().map(|line| tiller_show::text::json_line(&line)),
            };
            if let Some(text) = text {
                put(&text)?;
                written += 1;
            }
        }
        Ok(written)
    }
}

impl Output for Exported {
    fn view(&self) -> View {
        let wrote = |path| format!("Wrote {} to {path}.", count(self.sessions, "session"));
        View::Text(self.path.as_ref().map(wrote).or_else(|| self.text.clone()).unwrap_or_default())
    }
}
