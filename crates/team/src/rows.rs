//! What a session adds to each table.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use tiller_core::event::Event;
use tiller_core::ledger::Ledger;
use tiller_core::message::Usage;
use tiller_core::opinion::Review;
use tiller_observe::{Stride, clip, strides};
use tiller_store::{Extent, Filter, Store, StoreError};

use crate::time;

/// The log has the rest.
const MAX_PROMPT_BYTES: usize = 64 << 10;
const MAX_TEXT_BYTES: usize = 2000;

/// How much of a session the database has.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct Known {
    pub events: u32,
    pub turns: u32,
    pub tokens: i64,
}

#[derive(Default)]
pub struct Rows {
    pub sessions: Vec<Value>,
    /// Each session, and the first of its turns whose rows are replaced.
    pub replaced: Vec<Value>,
    pub tables: BTreeMap<&'static str, Vec<Value>>,
}

impl Rows {
    pub fn count(&self) -> usize {
        self.tables.values().map(Vec::len).sum()
    }

    /// Adds what is new in a session, up to the event `last`. `about` has its machine and its project.
    pub fn add(
        &mut self,
        store: &Store,
        of: &Extent,
        about: Value,
        known: Known,
        last: i64,
    ) -> Result<(), StoreError> {
        // The last turn may have been under way.
        let mut from = known.turns.max(1);
        if of.is_own {
            for stride in strides(store, &of.id, last, |position, _| position > known.events)? {
                if let Event::Restored { turn, .. } = stride.event {
                    from = from.min(turn);
                }
                self.add_stride(of, stride);
            }
            self.add_tasks(store, of, from)?;
        }
        let turns = store.turns_from(&of.id, from)?;
        for turn in &turns {
            let row = json!({"turn": turn.number, "started_at": time(turn.started_at), "outcome": turn.outcome,
                "model": turn.model, "counters": turn.counters});
            self.push("metrics", of, [row, tokens(turn.usage)]);
        }
        store.tallies(&Filter { session: Some(of.id.clone()), ..Filter::default() }, |number, tally| {
            if number == of.number {
                let row = json!({"at": time(tally.at), "model": tally.model, "local": tally.local,
                    "tier": tally.tier, "responses": tally.responses, "cache_write_1h": tally.cache_write_1h});
                self.push("usage", of, [row, tokens(tally.usage)]);
            }
        })?;
        self.replaced.push(json!({"id": of.id, "first": from}));
        let row = json!({"id": of.id, "executor": of.executor, "root": of.root, "started_at": time(of.started_at),
            "active_at": time(of.active_at), "events": of.events, "tokens": of.tokens,
            "turns": turns.last().map_or(0, |turn| turn.number)});
        self.sessions.push(joined([row, about]));
        Ok(())
    }

    fn add_stride(
        &mut self,
        of: &Extent,
        Stride { position, turn, started_at, at, event, cause, .. }: Stride,
    ) {
        let when =
            json!({"position": position, "turn": turn, "at": time(at), "duration_ms": at - started_at});
        match event {
            Event::Replied { model, reply, usage, .. } | Event::Explored { model, reply, usage, .. } => {
                let row = json!({"model": model, "text": clip(&reply.text, MAX_TEXT_BYTES)});
                self.push("steps", of, [when, row, tokens(usage)]);
            }
            Event::ToolAnswered { result, .. } => {
                let row = json!({"tool": result.name, "arguments": clip(&cause, MAX_TEXT_BYTES),
                    "result": clip(&result.text, MAX_TEXT_BYTES), "ok": result.ok});
                self.push("tool_calls", of, [when, row]);
            }
            Event::Reviewed(Review { reviewer, model, verdict, summary, comments }) => {
                let row = json!({"position": position, "turn": turn, "at": time(at), "reviewer": reviewer,
                    "model": model, "verdict": verdict, "summary": summary, "comments": comments});
                self.push("reviews", of, [row]);
            }
            _ => {}
        }
    }

    fn add_tasks(&mut self, store: &Store, of: &Extent, from: u32) -> Result<(), StoreError> {
        let events = store.events(&of.id, Some(&Event::LEDGER_KINDS))?;
        let (ledger, mut told) = (events.iter().collect::<Ledger>(), Vec::new());
        for event in &events {
            match (event, told.last_mut()) {
                (Event::TurnStarted { prompt, .. }, _) => told.push((prompt, None)),
                (Event::TurnEnded { result }, Some((_, ending))) => *ending = Some(result),
                _ => {}
            }
        }
        for (turn, (prompt, result)) in
            ledger.turns().iter().zip(told).filter(|(turn, _)| turn.number >= from)
        {
            let changes: Vec<_> = turn.changes().filter(|change| change.touches_file()).collect();
            let row = json!({"turn": turn.number, "prompt": clip(prompt, MAX_PROMPT_BYTES),
                "check_command": turn.check, "outcome": turn.outcome, "reason": result.map(|it| &it.reason),
                "answer": result.map(|it| clip(&it.answer, MAX_PROMPT_BYTES)),
                "undone": changes.is_empty() && result.is_some_and(|it| !it.changed.is_empty())});
            self.push("tasks", of, [row]);
            for change in changes {
                let row =
                    json!({"turn": turn.number, "path": change.path.to_string(), "change": change.kind()});
                self.push("changed_files", of, [row]);
            }
        }
        Ok(())
    }

    fn push<const N: usize>(&mut self, table: &'static str, of: &Extent, parts: [Value; N]) {
        self.tables
            .entry(table)
            .or_default()
            .push(joined([json!({"session": of.id})].into_iter().chain(parts)));
    }
}

/// A server's count may be any number, and a column's may not.
fn tokens(Usage { input, cache_read, cache_write, output }: Usage) -> Value {
    let [input, cache_read, cache_write, output] =
        [input, cache_read, cache_write, output].map(|count| count.min(i64::MAX as u64));
    json!(Usage { input, cache_read, cache_write, output })
}

fn joined(parts: impl IntoIterator<Item = Value>) -> Value {
    let fields = |part| if let Value::Object(fields) = part { fields } else { Default::default() };
    Value::Object(parts.into_iter().flat_map(fields).collect())
}
