//! What happened in a transcript, in no vendor's terms: it is told row by row, and makes Tiller's events.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tiller_agent::PLAN_ACTION;
use tiller_core::event::{Decider, Decision, Event};
use tiller_core::id::{Digest, SessionId};
use tiller_core::message::{Reply, ToolCall, ToolResult, Usage};
use tiller_core::outcome::{Intent, Outcome, TurnResult};
use tiller_store::{Observed, Response};

use super::Pass;

/// Calls that never get a result are forgotten beyond this many.
const MAX_OPEN_CALLS: usize = 200;

/// An event's time, and a hash that names it.
pub type Stamp = (i64, i64);

/// A response's usage, and what says whether a fork has only copied it.
pub struct Spent {
    pub response: Response,
    /// Each session that it may have been copied from, with the id that it would have there.
    pub originals: Vec<(String, String)>,
    /// What to go by if none of those sessions is known.
    pub seems_copied: bool,
}

pub enum End {
    Done,
    Interrupted,
    Failed(String),
}

/// What is remembered from one reading of a file to the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub session: Observed,
    pub model: String,
    pub local: bool,
    /// The earliest time seen. `session.at` is the latest.
    pub began: Option<i64>,
    /// For rows that come before any with a time.
    pub fallback_time: i64,
    turn: u32,
    steps: u32,
    usage: Usage,
    changed: BTreeSet<String>,
    has_ended: bool,
    /// Tokens that the next reply's event will carry.
    unshown: Usage,
    /// Calls without a result: the id, the tool's name, and the files that it changes if it works.
    open_calls: VecDeque<(String, String, Vec<String>)>,
}

pub struct Script {
    pass: Pass,
    pub memory: Memory,
    pub spent: Vec<Spent>,
    pub events: Vec<(Stamp, Event)>,
    stamp: Stamp,
    /// A reply that may go on in the next row.
    draft: Option<(Stamp, Reply)>,
    /// The turn ends with that reply.
    ending: Option<Stamp>,
}

impl Script {
    pub fn new(pass: Pass, memory: Memory) -> Self {
        let stamp = (memory.began.map_or(memory.fallback_time, |_| memory.session.at), 0);
        Self { pass, memory, spent: Vec::new(), events: Vec::new(), stamp, draft: None, ending: None }
    }

    /// If not, a format stops once it has told the usage.
    pub fn wants_text(&self) -> bool {
        self.pass == Pass::Conversation
    }

    /// Starts a row. `name` is the same in every copy of it. One without a time takes that of the row before.
    pub fn row(&mut self, time: &str, name: &str) {
        if let Ok(at) = time.parse().map(jiff::Timestamp::as_millisecond) {
            self.stamp.0 = at;
            self.memory.began = Some(self.memory.began.map_or(at, |began| began.min(at)));
            self.memory.session.at = self.memory.session.at.max(at);
        }
        if self.wants_text() {
            self.stamp.1 = Digest::of(name.as_bytes()).key();
        }
    }

    pub fn now(&self) -> i64 {
        self.stamp.0
    }

    /// The first folder that is named is the session's.
    pub fn works_in(&mut self, folder: Option<&str>) {
        if self.memory.session.workspace.is_none() {
            self.memory.session.workspace = folder.map(Into::into);
        }
    }

    pub fn uses(&mut self, model: Option<&str>) {
        if let Some(model) = model {
            model.clone_into(&mut self.memory.model);
        }
    }

    /// A response of the present model, at the present time.
    pub fn response(&self, id: String, usage: Usage) -> Spent {
        let model = Some(&*self.memory.model).filter(|name| !name.is_empty()).unwrap_or("unknown").into();
        let response =
            Response { id, at: self.now(), model, local: self.memory.local, usage, cache_write_1h: 0 };
        Spent { response, originals: Vec::new(), seems_copied: false }
    }

    /// Counts a response. `fresh` is the part of its usage that is this turn's and has not been told yet.
    pub fn spend(&mut self, spent: Spent, fresh: Usage) {
        if self.wants_text() {
            self.memory.usage += fresh;
            self.memory.unshown += fresh;
            return;
        }
        // The rows of one response follow each other, and the store need only hear of the last.
        self.spent.pop_if(|last| last.response.id == spent.response.id);
        self.spent.push(spent);
    }

    pub fn prompt(&mut self, prompt: String) {
        self.emit(Event::TurnStarted { prompt, intent: Intent::Work, check: None, continues: false });
        let Memory { turn, steps, usage, changed, has_ended, .. } = &mut self.memory;
        (*turn, *steps, *usage, *has_ended) = (*turn + 1, 0, Usage::default(), false);
        changed.clear();
    }

    /// Whether the model is at work on a prompt.
    pub fn is_mid_turn(&self) -> bool {
        self.memory.turn > 0 && !self.memory.has_ended
    }

    pub fn say(&mut self, text: &str) {
        add_paragraph(&mut self.reply().text, text);
    }

    pub fn think(&mut self, text: &str) {
        add_paragraph(&mut self.reply().reasoning, text);
    }

    /// `arguments` is JSON, and `changes` are the files that the call writes.
    pub fn call(&mut self, id: &str, name: &str, arguments: &str, changes: Vec<String>) {
        let arguments = match arguments.trim_start() {
            "" => "{}".into(),
            object
                if object.starts_with('{')
                    && serde_json::from_str::<serde::de::IgnoredAny>(object).is_ok() =>
            {
                object.into()
            }
            other => serde_json::json!({ "input": other }).to_string(),
        };
        self.reply().calls.push(ToolCall { id: id.into(), name: name.into(), arguments, defect: None });
        if self.memory.open_calls.len() == MAX_OPEN_CALLS {
            self.memory.open_calls.pop_front();
        }
        self.memory.open_calls.push_back((id.into(), name.into(), changes));
    }

    /// The reply that is about to be told goes on from one that has been.
    pub fn same_step(&mut self) {
        if self.draft.is_none() {
            self.memory.steps = self.memory.steps.saturating_sub(1);
        }
        self.reply();
    }

    pub fn awaits(&self, call: &str) -> bool {
        self.memory.open_calls.iter().any(|(id, ..)| id == call)
    }

    pub fn answer(&mut self, call: &str, text: String, ok: bool) {
        let at = self.memory.open_calls.iter().position(|(id, ..)| id == call);
        let (_, name, changes) = at.and_then(|at| self.memory.open_calls.remove(at)).unwrap_or_default();
        let workspace = self.memory.session.workspace.as_deref().unwrap_or(Path::new(""));
        let relative = |path: String| {
            Path::new(&path).strip_prefix(workspace).map_or(path.clone(), |rest| rest.display().to_string())
        };
        self.memory.changed.extend(changes.into_iter().filter(|_| ok).map(relative));
        self.emit(Event::ToolAnswered {
            result: ToolResult { call: call.into(), name, text, ok },
            sight: None,
        });
    }

    /// A call was not allowed to run. `plan_tool` is the vendor's tool that puts a plan to the person.
    pub fn deny(&mut self, call: &str, by: Decider, plan_tool: &str) {
        let tool =
            self.memory.open_calls.iter().find(|(id, ..)| id == call).map_or("a tool", |(_, name, _)| name);
        let action = if tool == plan_tool { PLAN_ACTION } else { tool }.into();
        self.emit(Event::Decided { action, reason: String::new(), decision: Decision::Refused, by });
    }

    pub fn compacted(&mut self, summary: Option<String>) {
        let (model, local) = (self.memory.model.clone(), self.memory.local);
        self.emit(Event::Compacted { before: 0, summary, model, local, usage: Usage::default() });
    }

    /// The turn ends with the reply that is being told.
    pub fn end_after_reply(&mut self) {
        self.ending = Some(self.next_stamp());
    }

    pub fn end(&mut self, how: End) {
        self.close_reply();
        if self.is_mid_turn() {
            let stamp = self.next_stamp();
            self.end_at(stamp, how);
        }
    }

    pub fn emit(&mut self, event: Event) {
        self.close_reply();
        let stamp = self.next_stamp();
        self.events.push((stamp, event));
    }

    pub fn is_mid_reply(&self) -> bool {
        self.draft.is_some()
    }

    pub fn close_reply(&mut self) {
        if let Some((stamp, reply)) = self.draft.take() {
            let (model, local) = (self.memory.model.clone(), self.memory.local);
            let usage = std::mem::take(&mut self.memory.unshown);
            self.events.push((stamp, Event::Replied { model, local, reply, usage, timing: None }));
        }
        if let Some(stamp) = self.ending.take() {
            self.end_at(stamp, End::Done);
        }
    }

    /// Tiller ran no check on this work, so the best that it can be is unverified.
    fn end_at(&mut self, stamp: Stamp, how: End) {
        let Memory { session, turn, steps, usage, changed, has_ended, .. } = &mut self.memory;
        let (outcome, reason) = match how {
            End::Failed(why) => (Outcome::Failed, why),
            End::Interrupted => (Outcome::Interrupted, "the person stopped it".into()),
            End::Done if changed.is_empty() => {
                (Outcome::Unchanged, "it edited no file; what its commands changed is not known".into())
            }
            End::Done => (Outcome::Unverified, "it edited files, and Tiller ran no check".into()),
        };
        *has_ended = true;
        let result = TurnResult {
            session: SessionId(session.vendor_id.clone()),
            turn: *turn,
            outcome,
            reason,
            answer: String::new(),
            changed: changed.iter().cloned().collect(),
            check: None,
            steps: *steps,
            usage: *usage,
        };
        self.events.push((stamp, Event::TurnEnded { result }));
    }

    fn reply(&mut self) -> &mut Reply {
        let draft = self.draft.take().unwrap_or_else(|| {
            self.memory.steps += 1;
            self.memory.has_ended = false;
            (self.next_stamp(), Reply::default())
        });
        &mut self.draft.insert(draft).1
    }

    fn next_stamp(&mut self) -> Stamp {
        self.stamp.1 = self.stamp.1.wrapping_add(1);
        self.stamp
    }
}

fn add_paragraph(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(more);
}

/// The files that a patch in OpenAI's format names.
pub fn patched_files(patch: &str) -> Vec<String> {
    let headers = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
    let path =
        |line: &str| headers.iter().find_map(|header| Some(line.strip_prefix(header)?.trim().to_owned()));
    patch.lines().filter_map(path).collect()
}

/// Usage from counts in which the input includes what was read from the cache and written to it.
pub fn from_inclusive(input: u64, cache_read: u64, cache_write: u64, output: u64) -> Usage {
    Usage {
        input: input.saturating_sub(cache_read).saturating_sub(cache_write),
        cache_read,
        cache_write,
        output,
    }
}

/// By how much each count has risen.
pub fn increase(before: Usage, now: Usage) -> Usage {
    Usage {
        input: now.input.saturating_sub(before.input),
        cache_read: now.cache_read.saturating_sub(before.cache_read),
        cache_write: now.cache_write.saturating_sub(before.cache_write),
        output: now.output.saturating_sub(before.output),
    }
}
