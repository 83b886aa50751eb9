//! `session replay`: a page from anywhere in any agent's session, cut to a size that can be shown.

use clap::Args;
use jiff::tz::TimeZone;
use serde::Serialize;
use tiller_core::change::Author;
use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_core::settings::Layer;
use tiller_observe::Depth;
use tiller_show::{Brush, words};
use tiller_store::{Logged, Store};

use super::scope::moment;
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View, diff};

/// The rest are bookkeeping, or repeat these.
const KINDS: &[&str] = &[
    "forked",
    "rewound",
    "mode_set",
    "turn_started",
    "replied",
    "tool_answered",
    "faulted",
    "finding",
    "steered",
    "planned",
    "decided",
    "compacted",
    "changed",
    "checked",
    "restored",
    "turn_ended",
    "reviewed",
    "judged",
];
const MAX_OUTPUT_BYTES: usize = 2 << 10;
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_CHANGES: usize = 50;

/// Show a page of any session's events, with what each changed
#[derive(Args)]
pub struct Replay {
    /// A session's name, its id, or the start of that
    session: String,
    /// Start after this event: the `next` of another page
    #[arg(long, value_name = "NEXT", group = "place")]
    from: Option<i64>,
    /// End before this event
    #[arg(long, value_name = "ID", group = "place")]
    before: Option<i64>,
    /// Start at this time
    #[arg(long, value_name = "WHEN", group = "place")]
    since: Option<String>,
    /// End with the latest
    #[arg(long, group = "place")]
    last: bool,
    /// How many events to show
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    /// Add the diff of each change that Tiller has a copy of
    #[arg(long)]
    patches: bool,
    /// Cut no long text short
    #[arg(long)]
    full: bool,
}

#[derive(Serialize)]
pub struct Page {
    session: SessionId,
    items: Vec<Item>,
    /// Where to go on. It stays the same until something happens.
    next: i64,
    has_earlier: bool,
    has_later: bool,
}

#[derive(Serialize)]
struct Item {
    id: i64,
    at: i64,
    #[serde(flatten)]
    event: Event,
    /// What each of a reply's calls is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subjects: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    abridged: bool,
}

impl Operation for Replay {
    const ABOUT: About = About::reads("session replay", "tiller session replay 3f2a --since 10m --patches");
    type Output = Page;

    async fn run(self, context: &Context) -> Result<Page, Error> {
        let Self { patches, full, .. } = self;
        let (readable, store) = (context.readable(), context.store()?);
        // Tiller's own sessions are in no transcript, and are asked for often.
        let own = store.find_session(&self.session).ok();
        let draw = move |store: &Store| self.page(store, store.look_up(&self.session, &readable)?.id);
        let mut page = if own.is_some() { draw(&store) } else { context.report(Depth::Events, draw).await }?;
        let is_change = |item: &&mut Item| {
            matches!(item.event, Event::Changed { by: Author::Tool | Author::Command, .. })
        };
        let changed: Vec<_> = page.items.iter_mut().filter(is_change).collect();
        if let Some(own) = own.filter(|own| patches && !changed.is_empty() && own.id == page.session) {
            let patcher = diff::Patcher::of(&*context.host(store, own.workspace, Layer::default())?).await?;
            for item in changed {
                let Event::Changed { changes, .. } = &item.event else { continue };
                // The copies of old files give way to new ones, and then only the paths are left.
                let Ok(bytes) = patcher.patch(changes) else { continue };
                let mut patch = String::from_utf8_lossy(&bytes).into_owned();
                item.abridged |= !full && cut(&mut patch, MAX_TEXT_BYTES);
                item.patch = Some(patch);
            }
        }
        Ok(page)
    }
}

impl Replay {
    fn page(&self, store: &Store, session: SessionId) -> Result<Page, Error> {
        let since = self.since.as_deref().map(|text| moment(text, &TimeZone::system(), 0)).transpose()?;
        let first = match since {
            Some(time) => store.event_at(&session, time)?,
            None => Some(self.from.unwrap_or(0).saturating_add(1)),
        };
        let from_end = self.last || self.before.is_some() || first.is_none();
        let ids = first.unwrap_or(0)..self.before.unwrap_or(i64::MAX);
        let events = store.window(&session, KINDS, ids.clone(), (self.limit, from_end))?;
        let next = events.last().map_or(ids.start.saturating_sub(1), |last| last.id);
        let start = events.first().map_or(ids.start, |first| first.id);
        let has_any = |ids| store.window(&session, KINDS, ids, (1, false)).map(|found| !found.is_empty());
        let (has_earlier, has_later) = (has_any(0..start)?, has_any(next + 1..i64::MAX)?);
        let items = events.into_iter().map(|logged| Item::of(logged, self.full)).collect();
        Ok(Page { session, items, next, has_earlier, has_later })
    }
}

impl Item {
    fn of(Logged { id, at, mut event, .. }: Logged, is_full: bool) -> Self {
        let mut subjects = Vec::new();
        if let Event::Replied { reply, .. } = &mut event {
            subjects.extend(reply.calls.iter().map(|call| tiller_observe::gist(&words::subject(call), 300)));
            reply.replay = None;
        }
        Self { id, at, abridged: !is_full && abridge(&mut event), event, subjects, patch: None }
    }
}

/// Returns whether anything was left out.
fn abridge(event: &mut Event) -> bool {
    match event {
        Event::ToolAnswered { result, .. } => cut(&mut result.text, MAX_OUTPUT_BYTES),
        Event::Replied { reply, .. } => {
            let arguments = reply.calls.iter_mut().map(|call| &mut call.arguments);
            let texts = [&mut reply.text, &mut reply.reasoning].into_iter().chain(arguments);
            texts.fold(false, |was_cut, text| cut(text, MAX_TEXT_BYTES) | was_cut)
        }
        Event::TurnStarted { prompt: text, .. }
        | Event::Steered { text }
        | Event::Finding { text }
        | Event::Compacted { summary: Some(text), .. } => cut(text, MAX_TEXT_BYTES),
        Event::Changed { changes, .. } | Event::Restored { changes, .. } => {
            changes.drain(changes.len().min(MAX_CHANGES)..).count() > 0
        }
        _ => false,
    }
}

/// Keeps the start and the end, which is where a command says how it went.
fn cut(text: &mut String, most: usize) -> bool {
    let is_long = text.len() > most;
    if is_long {
        let (head, tail) =
            (text.floor_char_boundary(most / 2), text.ceil_char_boundary(text.len() - most / 2));
        let head = text[..head].rfind('\n').unwrap_or(head);
        let tail = tail + text[tail..].trim_end().find('\n').map_or(0, |at| at + 1);
        text.replace_range(head..tail, "\n[…]\n");
    }
    is_long
}

impl Output for Page {
    fn view(&self) -> View {
        let lines = |item: &Item| match &item.patch {
            Some(patch) => {
                tiller_show::patch::numbered(patch).into_iter().map(|line| line.indented(2)).collect()
            }
            None => words::event(&item.event),
        };
        let more = if self.has_later { format!("More with --from {}\n", self.next) } else { String::new() };
        View::Text(Brush::default().lines(self.items.iter().flat_map(lines)) + &more)
    }
}
