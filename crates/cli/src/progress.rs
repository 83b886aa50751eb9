//! Showing work as it happens: text on stderr, or events on stdout.

use std::cell::{Cell, RefCell};
use std::io;

use serde_json::json;
use tiller_agent::Update;
use tiller_core::event::Event;
use tiller_show::text::{clip, json_line, plain};
use tiller_show::words::{self, MAX_LINE};
use tiller_show::{Brush, DIM, Line, is_capable, patch};
use tokio::sync::watch;

use crate::command::Options;
use crate::screen;

const MAX_PATCH_LINES: usize = 60;

pub struct Progress {
    json: bool,
    events: bool,
    brush: Brush,
    can_redraw: bool,
    cursor: Cell<Cursor>,
    in_turn: Cell<bool>,
    /// Whether the running call has printed anything.
    had_output: Cell<bool>,
    /// The thousandths of a download that the bar shows.
    downloaded: Cell<u64>,
    /// The text of the latest reply that was shown.
    pub last_reply: RefCell<String>,
    stopper: watch::Sender<bool>,
}

/// What the line that the cursor is on holds.
#[derive(Clone, Copy, PartialEq)]
enum Cursor {
    Nothing,
    Text,
    Reasoning,
    /// The latest line of a command's output, which the next thing shown replaces.
    Glimpse,
}

impl Progress {
    pub fn new(options: &Options, stopper: watch::Sender<bool>) -> Self {
        Self {
            json: options.json,
            events: options.events,
            brush: Brush::of(&io::stderr()),
            can_redraw: is_capable(&io::stderr()),
            cursor: Cell::new(Cursor::Nothing),
            in_turn: Cell::new(false),
            had_output: Cell::new(false),
            downloaded: Cell::new(0),
            last_reply: RefCell::default(),
            stopper,
        }
    }

    pub fn show(&self, update: Update<'_>) {
        if let (true, Update::Event(event)) = (self.events, update)
            && screen::out(json_line(&json!(event))).is_err()
        {
            // Whoever followed the work has gone.
            self.stopper.send_replace(true);
        }
        match (words::warning(update), self.json) {
            (Some(text), true) => screen::err(&json_line(&json!({"level": "WARN", "message": text}))),
            (Some(text), false) => self.lines(words::note(&text)),
            (None, _) => {}
        }
        match update {
            _ if self.json || self.events => {}
            Update::Event(event) => self.event(event),
            Update::Text(text) => self.stream(Cursor::Text, text),
            Update::Reasoning(text) => self.stream(Cursor::Reasoning, text),
            Update::Calling(call) => {
                self.had_output.set(false);
                self.lines([words::call(call)]);
            }
            Update::Checking { subject, command } => self.lines([words::checking(subject, command)]),
            Update::Output(text) if self.in_turn.get() => self.glimpse(text),
            Update::Output(text) => self.stream(Cursor::Text, text),
            Update::Patch(patch) => self.patch(patch),
            Update::Phase(text) => self.lines(words::phase(text)),
            Update::Download { done, total } => self.download(done, total),
            Update::Notice(_) | Update::Asking { .. } | Update::Composing | Update::Compacting => {}
        }
    }

    fn event(&self, event: &Event) {
        match event {
            Event::TurnStarted { .. } => self.in_turn.set(true),
            Event::ToolAnswered { result, .. } => self.lines(words::result(result, self.had_output.get())),
            Event::Checked { report, subject, .. } => self.lines(words::checked(*subject, report)),
            Event::Compacted { summary, .. } => self.lines([words::compacted(summary.is_some())]),
            Event::Replied { reply, .. } => {
                self.last_reply.replace(reply.text.clone());
                self.lines([]);
            }
            Event::TurnEnded { .. } => self.lines([]),
            _ => {}
        }
    }

    fn patch(&self, patch: &str) {
        let clipped: String = patch.lines().map(|line| clip(line, 2 * MAX_LINE) + "\n").collect();
        let mut lines = patch::numbered(&clipped);
        if let more @ 1.. = lines.len().saturating_sub(MAX_PATCH_LINES) {
            lines.truncate(MAX_PATCH_LINES);
            lines.push(Line::of(DIM, format!("… {more} more lines in `tiller diff`")));
        }
        self.lines(lines.into_iter().map(|line| line.indented(2)));
    }

    fn download(&self, done: u64, total: u64) {
        let permille = done.min(total) * 1000 / total.max(1);
        if self.downloaded.replace(permille) != permille {
            self.glimpse(&words::download(done, total));
        }
    }

    fn glimpse(&self, output: &str) {
        self.had_output.set(true);
        let Some(line) =
            output.split(['\n', '\r']).rfind(|line| !line.trim().is_empty()).filter(|_| self.can_redraw)
        else {
            return;
        };
        // With wrapping off, a long line cannot spill onto a second one that would stay behind.
        let line = self.brush.line(&Line::of(DIM, plain(&clip(line, MAX_LINE))));
        screen::err(&format!("{}\x1b[?7l  {line}\x1b[?7h", self.leave_line()));
        self.cursor.set(Cursor::Glimpse);
    }

    fn stream(&self, kind: Cursor, text: &str) {
        let text = plain(text);
        if text.is_empty() {
            return;
        }
        let start = if self.cursor.get() == kind { "" } else { self.leave_line() };
        let shown = match kind {
            Cursor::Reasoning => {
                Vec::from_iter(text.split('\n').map(|part| self.brush.line(&Line::of(DIM, part)))).join("\n")
            }
            _ => text.clone(),
        };
        screen::err(&format!("{start}{shown}"));
        self.cursor.set(if text.ends_with('\n') { Cursor::Nothing } else { kind });
    }

    pub fn lines(&self, lines: impl IntoIterator<Item = Line>) {
        screen::err(&format!("{}{}", self.leave_line(), self.brush.lines(lines)));
    }

    /// What brings the cursor to the start of an empty line.
    fn leave_line(&self) -> &'static str {
        match self.cursor.replace(Cursor::Nothing) {
            Cursor::Nothing => "",
            Cursor::Text | Cursor::Reasoning => "\n",
            Cursor::Glimpse => "\r\x1b[K",
        }
    }
}
