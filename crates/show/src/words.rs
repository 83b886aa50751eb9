//! The words for calls, checks, outcomes, notes and errors.

use anstyle::Style;
use serde_json::Value;
use tiller_agent::Update;
use tiller_core::event::{Decider, Decision, Event, Subject};
use tiller_core::message::{ToolCall, ToolResult, Usage};
use tiller_core::outcome::{Outcome, TurnResult};
use tiller_core::report::{CheckReport, CheckStatus};
use tiller_core::units::{Size, some_of};

use crate::text::{clip, plain};
use crate::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW};

/// How much of a result is shown unasked.
pub const RESULT_LINES: usize = 5;
pub const MAX_LINE: usize = 200;

/// What an update says that a person should not miss, however little else is shown.
pub fn warning(update: Update<'_>) -> Option<String> {
    match update {
        Update::Notice(text) => Some(text.into()),
        Update::Event(Event::Captured { uncaptured, .. }) if !uncaptured.is_empty() => Some(format!(
            "a change to {} cannot be undone: too large for a snapshot, or unreadable",
            some_of(uncaptured)
        )),
        Update::Event(Event::Decided { action, reason, decision: Decision::Refused, by: Decider::Rule }) => {
            Some(format!("refused `{}`: {reason}", clip(action, MAX_LINE)))
        }
        _ => None,
    }
}

/// An event, as a log shows it.
pub fn event(event: &Event) -> Vec<Line> {
    match event {
        Event::TurnStarted { prompt: text, .. } | Event::Steered { text } => {
            Line::each(PLAIN, &format!("› {text}"))
        }
        Event::Replied { reply, .. } => {
            Line::each(PLAIN, reply.text.trim()).into_iter().chain(reply.calls.iter().map(call)).collect()
        }
        Event::ToolAnswered { result, .. } => self::result(result, true),
        Event::Decided { action, decision, .. } => {
            let how = if *decision == Decision::Refused { "refused" } else { "allowed" };
            Line::each(PLAIN, &format!("  {how}: {action}"))
        }
        Event::Checked { subject, command, report, .. } => {
            [vec![checking(*subject, command)], checked(*subject, report)].concat()
        }
        Event::Compacted { summary, .. } => vec![compacted(summary.is_some())],
        Event::TurnEnded { result } => outcome(result),
        _ => Vec::new(),
    }
}

pub fn note(text: &str) -> Vec<Line> {
    labelled(YELLOW, "note", text)
}

pub fn error(message: &str, hint: Option<&str>) -> Vec<Line> {
    [labelled(RED.bold(), "error", message), hint.map_or_else(Vec::new, |hint| labelled(BOLD, "hint", hint))]
        .concat()
}

fn labelled(style: Style, label: &str, text: &str) -> Vec<Line> {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let first = Line::of(style, format!("{label}:")).and(PLAIN, format!(" {first}")).hanging(2);
    [vec![first], Line::each(PLAIN, rest)].concat()
}

/// What a call is about: its command, its pattern or its path.
pub fn subject(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let telling = ["command", "cmd", "pattern", "path", "file_path", "name", "query"];
    telling.iter().find_map(|key| arguments[key].as_str()).unwrap_or_default().trim_end().into()
}

pub fn call(call: &ToolCall) -> Line {
    let subject = subject(call);
    let more = if subject.contains('\n') { " …" } else { "" };
    let first = clip(subject.lines().next().unwrap_or_default(), MAX_LINE);
    Line::of(CYAN, format!("● {}", call.name)).and(PLAIN, format!(" {first}{more}")).hanging(2)
}

/// The end of a command's output, or the start of an error.
pub fn result(result: &ToolResult, is_output: bool) -> Vec<Line> {
    let all: Vec<_> = result.text.lines().collect();
    let shown = match (is_output, result.ok) {
        (true, _) => &all[all.len().saturating_sub(RESULT_LINES)..],
        (false, false) => &all[..all.len().min(2)],
        (false, true) => &[],
    };
    // A failed command's last line says how it ended.
    let style = |at: usize| if result.ok || is_output && at + 1 < shown.len() { DIM } else { RED };
    let line = |(at, line): (usize, &&str)| Line::of(style(at), clip(&as_left(line), MAX_LINE)).indented(2);
    shown.iter().enumerate().map(line).collect()
}

/// A line of output as a terminal would leave it: a progress bar shows only its last state.
pub fn as_left(line: &str) -> String {
    plain(line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default())
}

pub fn checking(subject: Subject, command: &str) -> Line {
    Line::of(BOLD, "● check").and(PLAIN, format!(" {}", checked_on(subject, command))).hanging(2)
}

/// The command, or which files it was tried on if they were not the workspace's.
pub fn checked_on(subject: Subject, command: &str) -> &str {
    match subject {
        Subject::Work => command,
        Subject::Baseline => "without the changes",
        Subject::OriginalTests => "with the tests as they were",
        Subject::NewTests => "the new tests on the old code",
    }
}

pub fn checked(subject: Subject, report: &CheckReport) -> Vec<Line> {
    let (style, named) = match (subject, &report.status) {
        (Subject::Work, CheckStatus::Passed) => (GREEN, PLAIN),
        (Subject::Work, _) => (RED, PLAIN),
        _ => (DIM, DIM),
    };
    let failing = report.tests.iter().flat_map(|tests| &tests.failing).take(RESULT_LINES);
    let names = failing.map(|name| Line::of(named, name).indented(4));
    [Line::of(style, report.to_string()).indented(2)].into_iter().chain(names).collect()
}

/// Its first line is a heading for the rest.
pub fn phase(text: &str) -> Vec<Line> {
    let (heading, rest) = text.split_once('\n').unwrap_or((text, ""));
    let rest = Line::each(PLAIN, rest).into_iter().map(|line| line.indented(2));
    [Line::of(BOLD, format!("▸ {heading}")).hanging(2)].into_iter().chain(rest).collect()
}

pub fn compacted(summarised: bool) -> Line {
    let how = if summarised { "summarised earlier steps" } else { "cut old output" };
    Line::of(DIM, format!("● {how} to make room in the window"))
}

pub fn download(done: u64, total: u64) -> String {
    const WIDTH: usize = 40;
    let bar = "█".repeat((done.min(total) as u128 * WIDTH as u128 / total.max(1) as u128) as usize);
    format!("{bar:░<WIDTH$} {} of {}", Size(done), Size(total))
}

pub fn colour(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Verified => GREEN,
        Outcome::Failed => RED,
        _ => YELLOW,
    }
}

/// A turn's outcome with its reason, and the files that it changed.
pub fn outcome(TurnResult { outcome, reason, changed, .. }: &TurnResult) -> Vec<Line> {
    let files =
        (!changed.is_empty()).then(|| Line::of(PLAIN, format!("changed: {}", some_of(changed))).hanging(2));
    labelled(colour(*outcome).bold(), outcome.name(), reason).into_iter().chain(files).collect()
}

/// The share of the prompt that came from the server's cache, in whole percent.
pub fn cached(usage: &Usage) -> u64 {
    (usage.cache_read as f64 * 100.0 / usage.prompt().max(1) as f64) as u64
}
