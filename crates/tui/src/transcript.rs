//! Turning the agent's updates into the lines that stay.

use std::collections::HashSet;
use std::time::Duration;

use tiller_agent::Update;
use tiller_core::event::{Decider, Decision, Event};
use tiller_core::message::ToolResult;
use tiller_core::outcome::{Outcome, TurnResult};
use tiller_core::units::count;
use tiller_show::question::Asked;
use tiller_show::text::{clip, plain};
use tiller_show::words::{self, MAX_LINE, RESULT_LINES};
use tiller_show::{BOLD, CYAN, DIM, Line, MAGENTA, PLAIN, patch};

use crate::activity::{Activity, Doing, clock};
use crate::markdown::{self, Stream};
use crate::wrap;

/// A call that takes this long says so.
const SLOW: Duration = Duration::from_secs(5);
const PATCH_LINES: usize = 40;
const PROMPT_LINES: usize = 12;
/// Of the output of a person's own command.
const OWN_LINES: usize = 40;
/// How many folded things can still be unfolded.
const MAX_FOLDED: usize = 50;
/// How many messages of an earlier session are shown again.
const REPLAYED: usize = 60;
/// Commands that outcomes name, which are typed with a slash here.
const SLASHED: [&str; 4] = ["diff", "undo", "redo", "test"];

#[derive(Default)]
pub struct Transcript {
    pub width: usize,
    pub activity: Activity,
    /// The text of the latest reply that had any.
    pub last_reply: String,
    finished: Vec<Line>,
    /// The latest thing shown is a call of one line, which the next may follow without a gap.
    is_tight: bool,
    reply: Stream,
    /// Whether some of the reply has been printed.
    is_replying: bool,
    folded: Vec<Vec<Line>>,
    /// A diff that a question has shown already.
    asked_about: Vec<Line>,
    /// Notices about the set-up, which would come again each time that it is read.
    noted: HashSet<String>,
}

impl Transcript {
    /// The lines that are ready for the scrollback.
    pub fn take_finished(&mut self) -> Vec<Line> {
        let settled = self.reply.settle(self.width);
        self.continue_reply(settled);
        std::mem::take(&mut self.finished)
    }

    /// The rows that may still change: the end of the reply, or of what is running.
    pub fn live(&self, rows: usize, is_unfolded: bool) -> Vec<Line> {
        let count = if is_unfolded { rows } else { RESULT_LINES.min(rows) };
        let (mut live, needs_gap) = match self.activity.doing {
            Doing::Thinking => {
                (self.activity.tail(self.width, if is_unfolded { count } else { count.min(3) }), true)
            }
            _ if self.reply.tail.is_empty() => (self.activity.tail(self.width, count), false),
            _ => (
                self.reply.tail.iter().flat_map(|line| wrap::wrap(line, self.width)).collect(),
                !self.is_replying,
            ),
        };
        if needs_gap && !live.is_empty() {
            live.insert(0, Line::default());
        }
        live.split_off(live.len().saturating_sub(rows))
    }

    /// Prints a block, after a gap.
    pub fn say(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.add([Line::default()].into_iter().chain(lines));
    }

    /// Prints lines that belong to the block before.
    pub fn add(&mut self, lines: impl IntoIterator<Item = Line>) {
        let before = self.finished.len();
        self.finished.extend(lines);
        self.is_tight &= self.finished.len() == before;
    }

    pub fn prompt(&mut self, text: &str) {
        let lines = text.lines().take(PROMPT_LINES).enumerate().map(|(at, line)| {
            let mark = Line::of(CYAN.bold(), if at == 0 { "› " } else { "  " }).hanging(2);
            mark.and(BOLD, clip(&plain(line), 5 * MAX_LINE))
        });
        self.say(lines);
        let more = text.lines().count().saturating_sub(PROMPT_LINES);
        self.add((more > 0).then(|| Line::of(DIM, format!("  … {}", count(more, "more line")))));
    }

    pub fn update(&mut self, update: Update<'_>) {
        match update {
            Update::Notice(text) if self.noted.contains(text) => return,
            Update::Notice(text) if self.activity.doing == Doing::Working => {
                self.noted.insert(text.into());
            }
            // The timer says as much.
            Update::Notice(text)
                if self.activity.doing == Doing::Reading && text.starts_with("still waiting") =>
            {
                return;
            }
            Update::Notice(_) if matches!(self.activity.doing, Doing::Thinking | Doing::Writing) => {
                self.begin(Doing::Reading)
            }
            Update::Event(event) => self.event(event),
            Update::Asking { .. } if self.activity.doing != Doing::Reading => self.begin(Doing::Reading),
            Update::Text(text) if !text.is_empty() => {
                self.keep(Doing::Writing);
                self.reply.push(text);
            }
            Update::Reasoning(text) if !text.is_empty() => {
                self.keep(Doing::Thinking);
                self.activity.write(text);
            }
            Update::Composing if self.activity.doing == Doing::Writing => {
                self.activity = Activity::of(Doing::Composing)
            }
            Update::Composing => self.keep(Doing::Composing),
            Update::Compacting => self.begin(Doing::Compacting),
            Update::Calling(call) => {
                self.begin(Doing::Running);
                if self.is_tight {
                    self.add([words::call(call)])
                } else {
                    self.say([words::call(call)])
                }
                self.is_tight = true;
            }
            Update::Checking { subject, command } => {
                let follows = self.activity.doing == Doing::Checking;
                self.begin(Doing::Checking);
                self.add(
                    (!follows).then(Line::default).into_iter().chain([words::checking(subject, command)]),
                );
            }
            Update::Output(text) => self.activity.write(text),
            Update::Phase(text) => self.say(words::phase(text)),
            Update::Patch(text) => {
                let lines = patch::numbered(text);
                // The heading is left out of it, since it may say more once the file exists.
                if std::mem::take(&mut self.asked_about).get(1..) != lines.get(1..) {
                    self.patch(lines, PATCH_LINES);
                }
            }
            Update::Download { done, total } => {
                self.keep(Doing::Downloading);
                self.activity.written = words::download(done, total);
            }
            Update::Notice(_) | Update::Asking { .. } | Update::Text(_) | Update::Reasoning(_) => {}
        }
        if let Some(warning) = words::warning(update) {
            self.say(words::note(&slashed(&warning)));
        }
    }

    fn event(&mut self, event: &Event) {
        match event {
            Event::Steered { text } => self.prompt(text),
            Event::Replied { reply, .. } => {
                self.begin(Doing::Working);
                if !reply.text.trim().is_empty() {
                    self.last_reply = reply.text.trim().into();
                }
            }
            Event::ToolAnswered { result, .. } => self.result(result, !self.activity.written.is_empty()),
            Event::Checked { subject, report, .. } => {
                self.fold_output();
                self.add(words::checked(*subject, report));
            }
            Event::Compacted { summary, .. } => self.say([words::compacted(summary.is_some())]),
            Event::Decided { decision, by: Decider::Person, .. } => {
                let what = match decision {
                    Decision::Once => "you approved",
                    Decision::Always => "you approved for this project; `tiller trust --revoke` forgets that",
                    Decision::Refused => "you declined",
                };
                self.add([Line::of(DIM, what).indented(2)]);
            }
            Event::TurnEnded { result } => self.outcome(result),
            _ => {}
        }
    }

    /// Shows the end of an earlier conversation.
    pub fn replay(&mut self, events: &[(u32, Event)]) {
        let is_message = |event: &Event| {
            matches!(event, Event::TurnStarted { .. } | Event::Replied { .. } | Event::ToolAnswered { .. })
        };
        let messages: Vec<_> = (0..events.len()).filter(|at| is_message(&events[*at].1)).collect();
        let hidden = messages.len().saturating_sub(REPLAYED);
        if hidden > 0 {
            self.say([Line::of(
                DIM,
                format!("… {}, which /export writes out", count(hidden, "earlier message")),
            )]);
        }
        let mut calls = &[][..];
        for (_, event) in &events[messages.get(hidden).copied().unwrap_or(events.len())..] {
            match event {
                Event::TurnStarted { prompt, .. } => self.prompt(prompt),
                Event::Replied { reply, .. } => {
                    self.update(Update::Text(&reply.text));
                    self.event(event);
                    calls = &reply.calls;
                }
                Event::ToolAnswered { result, .. } => {
                    let Some(call) = calls.iter().find(|call| call.id == result.call) else { continue };
                    self.update(Update::Calling(call));
                    self.result(result, call.name == "shell");
                }
                Event::Checked { .. } | Event::Decided { .. } => {}
                event => self.event(event),
            }
        }
        self.begin(Doing::Working);
    }

    /// Prints whatever a question is about, whole, so that nothing is approved unseen. What is short
    /// enough to stand beside the question is returned instead.
    pub fn question(&mut self, asked: &Asked) -> Vec<Line> {
        if let Some(unseen) = asked.unseen_plan(&self.last_reply) {
            self.say(markdown::lines(unseen, self.width));
        }
        if let Some(text) = &asked.patch {
            self.asked_about = patch::numbered(text);
            self.patch(self.asked_about.clone(), usize::MAX);
        } else if asked.subject.iter().map(|line| wrap::wrap(line, self.width).len()).sum::<usize>() > 3 {
            self.say(asked.subject.clone());
        } else {
            return asked.subject.clone();
        }
        Vec::new()
    }

    pub fn patch(&mut self, lines: Vec<Line>, limit: usize) {
        let mut lines: Vec<_> = lines.into_iter().map(|line| line.indented(2)).collect();
        let is_long = |line: &Line| wrap::width(line) > 2 * MAX_LINE;
        let shown = lines.iter().take(limit).take_while(|line| limit == usize::MAX || !is_long(line)).count();
        if shown < lines.len() {
            let hidden = self.fold(lines.clone(), lines.len() - shown, "more line");
            lines.splice(shown.., [hidden]);
        }
        self.add(lines);
    }

    /// Prints the output of a person's own command.
    pub fn own_output(&mut self) {
        let mut lines = output(&std::mem::take(&mut self.activity.written));
        if let hidden @ 1.. = lines.len().saturating_sub(OWN_LINES) {
            let hidden_line = self.fold(lines.clone(), hidden, "earlier line");
            lines.splice(..hidden, [hidden_line]);
        }
        self.add(lines);
    }

    /// Keeps what has just run for Ctrl+O.
    pub fn fold_output(&mut self) {
        let lines = output(&std::mem::take(&mut self.activity.written));
        if !lines.is_empty() {
            self.fold(lines, 0, "");
        }
    }

    /// Prints the latest thing that was folded, and the next time the one before.
    pub fn unfold(&mut self) -> bool {
        self.folded.pop().map(|lines| self.say(lines)).is_some()
    }

    /// Ends what was going on.
    pub fn begin(&mut self, doing: Doing) {
        let rest = self.reply.finish(self.width);
        self.continue_reply(rest);
        self.is_replying = false;
        let Activity { doing: did, since, written } =
            std::mem::replace(&mut self.activity, Activity::of(doing));
        if did == Doing::Thinking && !written.trim().is_empty() {
            let lines = Line::each(DIM.italic(), &plain(written.trim()));
            self.fold(lines.into_iter().map(|line| line.indented(2)).collect(), 0, "");
            let time = clock(since.elapsed().max(Duration::from_secs(1)));
            self.say([Line::of(MAGENTA, "● thought").and(DIM, format!(" for {time} (ctrl+o)"))]);
            self.is_tight = true;
        }
    }

    fn keep(&mut self, doing: Doing) {
        match (self.activity.doing, doing) {
            (now, _) if now == doing => {}
            // What looked like the start of a call was more of the text.
            (Doing::Composing, Doing::Writing) => self.activity.doing = doing,
            _ => self.begin(doing),
        }
    }

    fn continue_reply(&mut self, lines: Vec<Line>) {
        match self.is_replying {
            _ if lines.is_empty() => return,
            true => self.add(lines),
            false => self.say(lines),
        }
        self.is_replying = true;
    }

    fn result(&mut self, result: &ToolResult, is_output: bool) {
        let hidden = result.text.lines().count().saturating_sub(RESULT_LINES);
        if is_output && hidden > 0 {
            let line = self.fold(output(&result.text), hidden, "earlier line");
            self.add([line]);
        }
        let width = self.width;
        let fit = |line: Line| if is_output { wrap::cut(&line, width) } else { line };
        self.add(words::result(result, is_output).into_iter().map(fit));
        let took = self.activity.since.elapsed();
        self.add((took >= SLOW).then(|| Line::of(DIM, format!("  took {}", clock(took)))));
        self.begin(Doing::Working);
    }

    fn outcome(&mut self, result: &TurnResult) {
        self.begin(Doing::Working);
        if !result.answer.is_empty() {
            self.last_reply.clone_from(&result.answer);
        }
        if result.outcome != Outcome::Unchanged {
            self.say(words::outcome(&TurnResult { reason: slashed(&result.reason), ..result.clone() }));
        }
    }

    /// Keeps `lines` for Ctrl+O, and returns the line that stands for the hidden ones.
    fn fold(&mut self, lines: Vec<Line>, hidden: usize, noun: &str) -> Line {
        self.folded.drain(..self.folded.len().saturating_sub(MAX_FOLDED));
        self.folded.push(lines);
        Line::of(DIM, format!("  … {} (ctrl+o)", count(hidden, noun)))
    }
}

fn output(text: &str) -> Vec<Line> {
    text.trim_end().lines().map(|line| Line::of(PLAIN, words::as_left(line)).indented(2)).collect()
}

pub fn slashed(text: &str) -> String {
    SLASHED
        .iter()
        .fold(text.into(), |text, name| text.replace(&format!("`tiller {name}`"), &format!("/{name}")))
}
