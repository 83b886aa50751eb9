//! `session outline`: a session at a glance, however long it is.

use std::collections::BTreeMap;

use clap::Args;
use jiff::tz::TimeZone;
use serde::Serialize;
use tiller_core::change::Author;
use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_core::outcome::Outcome;
use tiller_core::units::{count, some_of};
use tiller_observe::{Depth, gist};
use tiller_store::{Logged, Store, Summary};

use super::session::{Overview, only};
use crate::list::table;
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

const MAX_FILES: usize = 1000;
const MAX_SUBAGENTS: usize = 200;

/// List a session's turns, its subagents and the files that it touched
#[derive(Args)]
pub struct Outline {
    /// A session's name, its id, or the start of that
    session: String,
}

#[derive(Serialize)]
pub struct Outlined {
    #[serde(flatten)]
    overview: Overview,
    record: Summary,
    chapters: Vec<Chapter>,
    subagents: Vec<Overview>,
    files: Vec<File>,
    /// It has more subagents or files than are listed.
    truncated: bool,
}

/// A turn, as a table of contents has it.
#[derive(Serialize)]
pub(super) struct Chapter {
    turn: usize,
    /// The id of its first event.
    pub event: i64,
    pub started_at: i64,
    pub duration_ms: Option<i64>,
    prompt: String,
    outcome: Option<Outcome>,
    steps: Option<u32>,
    tokens: Option<u64>,
    #[serde(skip)]
    changed: Vec<String>,
}

#[derive(Serialize)]
struct File {
    path: String,
    turns: Vec<usize>,
}

pub(super) fn chapters(store: &Store, session: &SessionId) -> Result<Vec<Chapter>, Error> {
    let mut chapters = Vec::<Chapter>::new();
    let events =
        store.window(session, &["turn_started", "changed", "turn_ended"], 0..i64::MAX, (u32::MAX, false))?;
    for Logged { id, at, event, .. } in events {
        match (event, chapters.last_mut()) {
            (Event::TurnStarted { prompt, .. }, _) => chapters.push(Chapter {
                turn: chapters.len() + 1,
                event: id,
                started_at: at,
                duration_ms: None,
                prompt: gist(&prompt, 160),
                outcome: None,
                steps: None,
                tokens: None,
                changed: Vec::new(),
            }),
            (Event::Changed { by: Author::Tool | Author::Command, changes }, Some(open)) => {
                open.changed
                    .extend(changes.iter().filter(|it| it.touches_file()).map(|it| it.path.to_string()));
            }
            (Event::TurnEnded { result }, Some(open)) => {
                (open.outcome, open.duration_ms) =
                    (Some(result.outcome), Some(at.saturating_sub(open.started_at)));
                (open.steps, open.tokens) = (Some(result.steps), Some(result.usage.total()));
                open.changed = result.changed;
            }
            _ => {}
        }
    }
    Ok(chapters)
}

impl Operation for Outline {
    const ABOUT: About = About::reads("session outline", "tiller session outline 3f2a");
    type Output = Outlined;

    async fn run(self, context: &Context) -> Result<Outlined, Error> {
        let (mut prices, readable, zone) = (context.prices()?.warm(), context.readable(), TimeZone::system());
        let draw = move |store: &Store| {
            let session = store.look_up(&self.session, &readable)?;
            let (chapters, subagents) = (chapters(store, &session.id)?, store.subagents(&session.id)?);
            let mut files = BTreeMap::<_, Vec<_>>::new();
            for Chapter { turn, changed, .. } in &chapters {
                for path in changed {
                    let turns = files.entry(path.clone()).or_default();
                    turns.extend((turns.last() != Some(turn)).then_some(*turn));
                }
            }
            let mut overview = |session| Overview::of(store, session, &zone, &mut prices);
            Ok(Outlined {
                truncated: files.len() > MAX_FILES || subagents.len() > MAX_SUBAGENTS,
                record: store.summary(&only(&session.id))?,
                overview: overview(session)?,
                chapters,
                subagents: subagents
                    .into_iter()
                    .take(MAX_SUBAGENTS)
                    .map(overview)
                    .collect::<Result<_, _>>()?,
                files: files.into_iter().take(MAX_FILES).map(|(path, turns)| File { path, turns }).collect(),
            })
        };
        context.report(Depth::Events, draw).await
    }
}

impl Output for Outlined {
    fn view(&self) -> View {
        let row = |Chapter { turn, outcome, prompt, .. }: &Chapter| {
            vec![turn.to_string(), outcome.map_or("open", Outcome::name).into(), gist(prompt, 80)]
        };
        let files = match self.files.is_empty() {
            true => "changed no file".into(),
            false => format!("changed {}", some_of(self.files.iter().map(|file| &file.path))),
        };
        let turns = table(self.chapters.iter().map(row).collect());
        View::Text(format!("{turns}It has {}, and {files}.", count(self.subagents.len(), "subagent")))
    }
}
