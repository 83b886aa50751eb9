//! `session spans`, `trace list` and `trace show`: where the time went.

use clap::Args;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::json;
use tiller_core::event::{Decider, Decision, Event, Subject};
use tiller_core::fault::Code;
use tiller_core::message::ToolCall;
use tiller_core::report::CheckStatus;
use tiller_core::units::count;
use tiller_observe::{Depth, gist};
use tiller_show::words;
use tiller_store::{Listed, Logged, Store, Stretch, TraceSummary};

use super::outline::chapters;
use super::show::{Time, duration};
use crate::list::{self, Paging, Row, table};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

const MAX_STRETCHES: u32 = 5000;
/// The events that end a stretch.
const KINDS: &[&str] =
    &["replied", "tool_answered", "decided", "checked", "compacted", "faulted", "turn_ended"];
const BAR_WIDTH: f64 = 40.0;

/// Show where a turn's time went: its requests, calls, checks, subagents and spans
#[derive(Args)]
pub struct OfSession {
    /// A session's name, its id, or the start of that
    session: String,
    /// Which turn, counting from 1 [default: the latest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    turn: Option<u32>,
}

/// List the traces that came over OTLP, the latest first
#[derive(Args)]
pub struct List {
    /// Only those with this in the name of a span or a service
    name: Option<String>,
    /// Only those with a span that failed
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    paging: Paging,
}

/// Show a trace's spans
#[derive(Args)]
pub struct Show {
    /// Its id, or the start of that
    trace: String,
}

#[derive(Serialize)]
pub struct Waterfall {
    session: Option<String>,
    /// In the order in which they began.
    items: Vec<Stretch>,
    truncated: bool,
}

impl Operation for OfSession {
    const ABOUT: About = About::reads("session spans", "tiller session spans 3f2a --turn 2");
    type Output = Waterfall;

    async fn run(self, context: &Context) -> Result<Waterfall, Error> {
        let readable = context.readable();
        let draw = move |store: &Store| {
            let Listed { id, project, .. } = store.look_up(&self.session, &readable)?;
            let chapters = chapters(store, &id)?;
            let number = self.turn.map_or(chapters.len(), |turn| turn as usize);
            if number > chapters.len() {
                let message = format!("the session has only {}", count(chapters.len(), "turn"));
                return Err(Error::new(Code::UnknownId, message));
            }
            // A session that is known only from telemetry has spans, and no turn.
            let (this, next) = (chapters[..number].last(), chapters.get(number));
            let ids = this.map_or(0, |it| it.event)..next.map_or(i64::MAX, |it| it.event);
            let end = this
                .and_then(|it| Some(it.started_at + it.duration_ms? + 1))
                .or(next.map(|it| it.started_at));
            let time = this.map_or(0, |it| it.started_at)..end.unwrap_or(i64::MAX);
            let mut items = steps(store.window(&id, KINDS, ids, (MAX_STRETCHES + 1, false))?, time.start);
            for item in &mut items {
                let within = item.subject.strip_prefix(&project).and_then(|rest| rest.strip_prefix('/'));
                item.subject = within.filter(|_| !project.is_empty()).unwrap_or(&item.subject).into();
            }
            let subagents = store.subagents(&id)?.into_iter();
            items.extend(subagents.filter(|it| time.contains(&it.started_at)).map(subagent));
            items.extend(store.spans_of_session(&id.0, time, MAX_STRETCHES + 1)?);
            Ok(Waterfall::of(Some(id.0), items))
        };
        context.report(Depth::Events, draw).await
    }
}

/// The log has ends and no starts, so each stretch runs from the event before it.
fn steps(events: Vec<Logged>, mut since: i64) -> Vec<Stretch> {
    let (mut stretches, mut calls) = (Vec::new(), Vec::<ToolCall>::new());
    for Logged { id, at, event, .. } in events {
        let named = |kind, name: &str, subject: &str, failed| Stretch {
            id: id.to_string(),
            kind,
            name: name.into(),
            subject: gist(subject, 200),
            failed,
            ..Stretch::default()
        };
        let stretch = match event {
            Event::Replied { model, reply, usage, timing, .. } => {
                since = timing.map_or(since, |timing| since.max(at - i64::from(timing.total_ms)));
                calls.extend(reply.calls);
                let attributes =
                    json!({"usage": usage, "first_token_ms": timing.map(|it| it.first_token_ms)});
                Stretch { attributes, ..named("model", &model, &reply.text, false) }
            }
            Event::ToolAnswered { result, .. } => {
                let call =
                    calls.iter().rposition(|call| call.id == result.call).map(|place| calls.remove(place));
                let message = (!result.ok).then(|| gist(&result.text, 400));
                let subject = call.as_ref().map(words::subject).unwrap_or_default();
                Stretch { message, ..named("tool", &result.name, &subject, !result.ok) }
            }
            Event::Decided { action, decision, by: Decider::Person, .. } => {
                named("person", "approval", &action, decision == Decision::Refused)
            }
            Event::Checked { subject, command, report, .. } => {
                let failed = subject == Subject::Work && report.status != CheckStatus::Passed;
                let checked = named("check", "check", words::checked_on(subject, &command), failed);
                Stretch { message: Some(report.to_string()), ..checked }
            }
            Event::TurnEnded { .. } => break,
            Event::Compacted { model, .. } => named("model", &model, "compaction", false),
            Event::Faulted { error } => named("model", "request", &error, true),
            _ => continue,
        };
        let duration_ms = at.saturating_sub(since).max(0) as f64;
        stretches.push(Stretch { started_at: since.min(at) as f64, duration_ms, ..stretch });
        since = at;
    }
    stretches
}

fn subagent(Listed { id, title, started_at, active_at, .. }: Listed) -> Stretch {
    Stretch {
        id: id.0,
        kind: "subagent",
        name: "subagent".into(),
        subject: title,
        started_at: started_at as f64,
        duration_ms: active_at.saturating_sub(started_at) as f64,
        ..Stretch::default()
    }
}

impl Operation for List {
    const ABOUT: About = About::reads("trace list", "tiller trace list checkout --failed");
    type Output = list::List<TraceSummary>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        context.within(None)?;
        let Self { name, failed, paging } = self;
        Ok(paging.rest(context.store()?.traces(name.as_deref(), failed, paging.from, paging.limit + 1)?))
    }
}

impl Row for TraceSummary {
    const HEADINGS: &[&str] = &["id", "started", "service", "name", "took", "spans", "failed"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.clone(),
            Time::new(self.started_at, &TimeZone::system()).to_string(),
            gist(&self.service, 24),
            gist(&self.name, 40),
            duration(self.duration_ms as u64),
            self.spans.to_string(),
            self.failed.to_string(),
        ]
    }
}

impl Operation for Show {
    const ABOUT: About = About::reads("trace show", "tiller trace show 4bf92f35");
    type Output = Waterfall;

    async fn run(self, context: &Context) -> Result<Waterfall, Error> {
        context.within(None)?;
        let (store, prefix) = (context.store()?, self.trace.trim());
        let unknown = |how| Error::new(Code::UnknownId, format!("{how} an id that starts with `{prefix}`"));
        match &store.traces_like(prefix)?[..] {
            [] => Err(unknown("no trace has").hint("`tiller trace list` shows the ids")),
            [(id, session)] => {
                Ok(Waterfall::of(session.clone(), store.spans_of_trace(id, MAX_STRETCHES + 1)?))
            }
            _ => Err(unknown("several traces have").hint("give more of the id")),
        }
    }
}

impl Waterfall {
    fn of(session: Option<String>, mut items: Vec<Stretch>) -> Self {
        items.sort_by(|a, b| a.started_at.total_cmp(&b.started_at));
        let truncated = items.len() > MAX_STRETCHES as usize;
        items.truncate(MAX_STRETCHES as usize);
        Self { session, items, truncated }
    }
}

impl Output for Waterfall {
    fn view(&self) -> View {
        let Some(first) = self.items.first() else { return View::Text("Nothing has happened in it.".into()) };
        let end = self.items.iter().map(|it| it.started_at + it.duration_ms).fold(0.0, f64::max);
        let columns = |ms: f64| (ms / (end - first.started_at).max(1.0) * BAR_WIDTH) as usize;
        let row = |it: &Stretch| {
            let bar = " ".repeat(columns(it.started_at - first.started_at))
                + &"█".repeat(columns(it.duration_ms).max(1));
            let name = format!("{}{} {}", if it.failed { "✗ " } else { "" }, it.name, it.subject);
            vec![gist(&name, 48), format!("{:>6}", duration(it.duration_ms as u64)), bar]
        };
        View::Text(table(self.items.iter().map(row).collect()))
    }
}
