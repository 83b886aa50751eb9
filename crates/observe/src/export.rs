//! A conversation to take elsewhere: Markdown to read, or messages to fine-tune on.

use serde_json::{Value, json};
use tiller_core::event::{Decision, Event};
use tiller_core::id::SessionId;
use tiller_core::message::ToolCall;
use tiller_core::outcome::Outcome;
use tiller_core::units::Size;
use tiller_store::{Filter, Listed, Store, StoreError};

use crate::digest::command;
use crate::text::gist;

const ABRIDGED_LINES: usize = 8;
const ABRIDGED_BYTES: usize = 1000;

/// A session's conversation as it now stands: with what a fork inherited, and without what was rewound.
pub struct Conversation {
    pub session: Listed,
    pub events: Vec<Event>,
}

/// A whole session as Markdown.
pub fn markdown(store: &Store, session: &SessionId) -> Result<String, StoreError> {
    Ok(Conversation::of(store, store.look_up(&session.0, &Filter::default())?)?.markdown())
}

impl Conversation {
    pub fn of(store: &Store, session: Listed) -> Result<Self, StoreError> {
        let events = tiller_agent::history::in_effect(store, store.events(&session.id, None)?)?;
        Ok(Self { session, events: events.into_iter().map(|(_, event)| event).collect() })
    }

    /// Keeps what leads up to the end of the last turn that has one of these outcomes, which may be nothing.
    pub fn end_with(&mut self, outcomes: &[Outcome]) {
        let suits = |event: &Event| matches!(event, Event::TurnEnded { result } if outcomes.contains(&result.outcome));
        self.events.truncate(self.events.iter().rposition(suits).map_or(0, |at| at + 1));
    }

    /// Keeps at most `most` messages, from the one numbered `from`. Returns the number of the next, if any.
    pub fn page(&mut self, from: usize, most: usize) -> Option<usize> {
        let starts: Vec<_> =
            (0..self.events.len()).filter(|at| message(&self.events[*at]).is_some()).collect();
        let (end, place) = (from.saturating_add(most), |number: usize| starts.get(number).copied());
        self.events.truncate(place(end).unwrap_or(usize::MAX));
        self.events.drain(..place(from).unwrap_or(self.events.len()));
        place(end).map(|_| end)
    }

    pub fn markdown(&self) -> String {
        let Listed { id, executor, project, title, .. } = &self.session;
        let first_prompt = self.events.iter().find_map(|event| match event {
            Event::TurnStarted { prompt, .. } if title.is_empty() => Some(prompt),
            _ => None,
        });
        let facts =
            [id.0.as_str(), executor, project].into_iter().filter(|fact| !fact.is_empty()).map(inline);
        let page = format!(
            "# {}\n\n{}\n",
            inline(first_prompt.unwrap_or(title)),
            facts.collect::<Vec<_>>().join(" · ")
        );
        page + &self.passages(prose)
    }

    /// The messages alone, for a terminal, where nothing in them needs defusing.
    pub fn transcript(&self) -> String {
        self.passages(|text| text.trim().into())
    }

    /// Leaves only the first lines of what each tool answered.
    pub fn abridge(&mut self) {
        for event in &mut self.events {
            if let Event::ToolAnswered { result, .. } = event {
                let mut lines = result.text.lines();
                let start: Vec<_> = lines.by_ref().take(ABRIDGED_LINES).collect();
                let (start, more) = (start.join("\n"), lines.count());
                let start = &start[..start.floor_char_boundary(ABRIDGED_BYTES)];
                if more > 0 || result.text.len() > ABRIDGED_BYTES {
                    result.text = format!("{start}\n[… {} in all]", Size(result.text.len() as u64));
                }
            }
        }
    }

    fn passages(&self, prose: fn(&str) -> String) -> String {
        let (mut page, mut speaker) = (String::new(), "");
        for (who, text) in self.events.iter().filter_map(|event| passage(event, prose)) {
            if who != speaker && !who.is_empty() {
                page += &format!("\n## {who}\n");
                speaker = who;
            }
            page += &format!("\n{}\n", text.trim_end());
        }
        page
    }

    /// An object with `messages` in the form of OpenAI's Chat Completions. `None` if the model never replied.
    pub fn for_tuning(&self) -> Option<Value> {
        let (mut model, mut end, mut tools) = (None, None, Vec::new());
        for event in &self.events {
            match event {
                Event::SessionStarted { tools: offered, .. } => {
                    tools =
                        offered.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
                }
                Event::TurnStarted { .. } => end = None,
                Event::Replied { model: name, .. } => model = Some(name),
                Event::TurnEnded { result } => end = Some(result),
                _ => {}
            }
        }
        Some(json!({
            "session": self.session.id,
            "executor": self.session.executor,
            "model": model?,
            "outcome": end.map(|result| result.outcome),
            "reason": end.map(|result| &result.reason),
            "tools": tools,
            "messages": self.messages().collect::<Vec<_>>(),
        }))
    }

    pub fn messages(&self) -> impl Iterator<Item = Value> {
        self.events.iter().filter_map(message)
    }
}

fn message(event: &Event) -> Option<Value> {
    Some(match event {
        Event::SessionStarted { system, .. } => json!({"role": "system", "content": system}),
        Event::TurnStarted { prompt: text, .. }
        | Event::Steered { text }
        | Event::Finding { text }
        | Event::ModeSet { text, .. } => json!({"role": "user", "content": text}),
        Event::Replied { reply, .. } => {
            let mut message = json!({"role": "assistant", "content": reply.text});
            let call = |ToolCall { id, name, arguments, .. }: &ToolCall| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
            if !reply.reasoning.is_empty() {
                message["reasoning_content"] = reply.reasoning.as_str().into();
            }
            if !reply.calls.is_empty() {
                message["tool_calls"] = reply.calls.iter().map(call).collect();
            }
            message
        }
        Event::ToolAnswered { result, .. } => {
            json!({"role": "tool", "tool_call_id": result.call, "content": result.text})
        }
        _ => return None,
    })
}

/// Who speaks in an event, if anybody does, and its Markdown.
fn passage(event: &Event, prose: fn(&str) -> String) -> Option<(&'static str, String)> {
    Some(match event {
        Event::TurnStarted { prompt: text, .. } | Event::Steered { text } => ("User", prose(text)),
        Event::Replied { reply, .. } => {
            let call = |call: &ToolCall| match command(call) {
                Some(line) => fenced("sh", &line),
                None => format!("**{}**\n\n{}", inline(&call.name), fenced("json", &call.arguments)),
            };
            let parts = [prose(&reply.text)].into_iter().chain(reply.calls.iter().map(call));
            let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
            (!parts.is_empty()).then(|| ("Assistant", parts.join("\n\n")))?
        }
        Event::ToolAnswered { result, .. } => {
            ("", format!("{}{}", if result.ok { "" } else { "Failed:\n\n" }, fenced("text", &result.text)))
        }
        Event::Finding { text } => ("", format!("> {}", inline(text))),
        Event::Faulted { error } => ("", format!("> The model failed: {}", inline(error))),
        Event::Decided { action, decision: Decision::Refused, .. } => {
            ("", format!("> Refused: {}", inline(action)))
        }
        Event::Compacted { .. } => ("", "> The conversation was compacted.".into()),
        Event::Checked { command, report, .. } => {
            ("", format!("> Check: {}", inline(&format!("{command} {report}"))))
        }
        Event::Reviewed(review) => {
            let comments = review.comments.iter().map(|it| format!("\n> - {}", inline(&it.to_string())));
            ("", format!("> Review: {}{}", review.verdict, comments.collect::<String>()))
        }
        Event::TurnEnded { result } => {
            ("", format!("> **{}**: {}", result.outcome.name(), inline(&result.reason)))
        }
        _ => return None,
    })
}

/// A block that nothing in `text` can close.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest + 1).max(3));
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// One line in which nothing is markup.
fn inline(text: &str) -> String {
    let escape = |letter| "\\`*[]<".contains(letter).then_some('\\').into_iter().chain([letter]);
    gist(text, 400).chars().flat_map(escape).collect()
}

/// A message is Markdown already. Its HTML and images become text, and a fence that it leaves open is closed.
fn prose(text: &str) -> String {
    let (mut lines, mut open) = (Vec::new(), None::<&str>);
    for line in text.trim().lines() {
        let start = line.trim_start();
        let mark = start.chars().next().filter(|mark| "`~".contains(*mark));
        let (fence, rest) =
            start.split_at(mark.map_or(0, |mark| start.len() - start.trim_start_matches(mark).len()));
        // Only an unindented fence is sure to be one wherever it stands.
        let is_fence = fence.len() >= 3 && !rest.contains('`');
        match open {
            Some(opener)
                if is_fence
                    && line.len() - start.len() < 4
                    && fence.starts_with(opener)
                    && rest.trim().is_empty() =>
            {
                open = None
            }
            Some(_) => {}
            None if is_fence && start == line => open = Some(fence),
            None => {
                lines.push(outside_code(line));
                continue;
            }
        }
        lines.push(line.into());
    }
    lines.extend(open.map(String::from));
    lines.join("\n")
}

fn outside_code(line: &str) -> String {
    let has_plain_spans =
        line.matches('`').count().is_multiple_of(2) && !line.contains("``") && !line.contains("\\`");
    let defuse = |(at, part): (usize, &str)| match has_plain_spans && at % 2 == 1 {
        true => part.to_owned(),
        false => part.replace('<', "&lt;").replace("![", "!&#91;"),
    };
    line.split('`').enumerate().map(defuse).collect::<Vec<_>>().join("`")
}
