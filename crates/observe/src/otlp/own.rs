//! Tiller's own sessions as traces, by the GenAI conventions: a trace for each turn, and a span for each
//! request, call and check. Ids derive from the log, so whatever is sent twice is the same span.

use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status, TracesData};
use serde_json::json;
use tiller_core::event::Event;
use tiller_core::id::Digest;
use tiller_core::message::{Message, Reply, Usage};
use tiller_core::outcome::Outcome;
use tiller_core::report::CheckStatus;
use tiller_core::spelling::name_of;
use tiller_store::{Filter, Listed, Store, StoreError};

use super::Content;
use super::wire::pack;
use crate::{Stride, clip, strides};

/// With these, a request stays under what collectors take.
const BATCH_EVENTS: u32 = 128;
const MAX_TEXT_BYTES: usize = 16 << 10;

pub struct Traces {
    /// The last event that they account for.
    pub reach: i64,
    pub spans: usize,
    /// Protobuf, gzipped.
    pub body: Vec<u8>,
}

/// The next spans after the event `after`. `None` if nothing has happened since.
pub fn traces(store: &Store, after: i64, host: &str, content: Content) -> Result<Option<Traces>, StoreError> {
    store.snapshot(|| {
        let mut events = store.own_events_after(after, BATCH_EVENTS)?;
        let reach = match events.last() {
            Some((id, _)) => *id,
            None => store.last_event()?,
        };
        events.sort_by(|a, b| a.1.0.cmp(&b.1.0));
        events.dedup_by(|a, b| a.1 == b.1);
        let mut spans = Vec::new();
        for (_, id) in events {
            let session = store.look_up(&id.0, &Filter::default())?;
            let new = strides(store, &id, reach, |_, event| event > after)?;
            spans.extend(new.iter().filter_map(|stride| span(&session, stride, content)));
        }
        Ok((reach > after).then(|| Traces { reach, spans: spans.len(), body: pack(&export(host, spans)) }))
    })
}

fn export(host: &str, spans: Vec<Span>) -> TracesData {
    let version = env!("CARGO_PKG_VERSION");
    let attributes =
        vec![text("service.name", "tiller"), text("service.version", version), text("host.name", host)];
    let scope = InstrumentationScope { name: "tiller".into(), version: version.into(), ..Default::default() };
    TracesData {
        resource_spans: vec![ResourceSpans {
            resource: Some(Resource { attributes, ..Resource::default() }),
            scope_spans: vec![ScopeSpans { scope: Some(scope), spans, ..ScopeSpans::default() }],
            ..ResourceSpans::default()
        }],
    }
}

/// What a span says.
#[derive(Default)]
struct Told {
    name: String,
    is_request: bool,
    facts: Vec<KeyValue>,
    /// Conversation, which goes only on request.
    texts: Vec<KeyValue>,
    /// The type of an error, and its message.
    error: Option<(&'static str, String)>,
}

fn span(session: &Listed, stride: &Stride, content: Content) -> Option<Span> {
    let Told { name, is_request, mut facts, texts, error } = tell(session, stride)?;
    let id = |place: u32| Digest::of(format!("{} {} {place}", session.id, stride.turn).as_bytes()).0;
    let (turn, is_turn) = (id(0), matches!(stride.event, Event::TurnEnded { .. }));
    facts.extend([text("gen_ai.conversation.id", &session.id.0), count("tiller.turn", stride.turn.into())]);
    facts.extend(error.as_ref().map(|(kind, _)| text("error.type", kind)));
    let is_open = content == Content::Included;
    facts.extend(texts.into_iter().filter(|_| is_open));
    let status = error.map(|(_, message)| Status {
        code: StatusCode::Error.into(),
        message: if is_open { clip(&message, MAX_TEXT_BYTES).into() } else { String::new() },
    });
    Some(Span {
        trace_id: turn[..16].into(),
        span_id: if is_turn { turn[16..24].into() } else { id(stride.position)[..8].into() },
        parent_span_id: if is_turn { Vec::new() } else { turn[16..24].into() },
        name,
        kind: if is_request { SpanKind::Client } else { SpanKind::Internal }.into(),
        start_time_unix_nano: stride.started_at.unsigned_abs() * 1_000_000,
        end_time_unix_nano: stride.at.unsigned_abs() * 1_000_000,
        attributes: facts,
        status,
        ..Span::default()
    })
}

fn tell(session: &Listed, Stride { event, cause, heard, .. }: &Stride) -> Option<Told> {
    Some(match event {
        Event::Replied { reply, .. } | Event::Explored { reply, .. } => {
            let input = (!heard.is_empty()).then(|| messages("gen_ai.input.messages", heard));
            let output = messages("gen_ai.output.messages", &[Message::Assistant(reply.clone())]);
            Told { texts: input.into_iter().chain([output]).collect(), ..request(event)? }
        }
        Event::Compacted { usage, .. } if usage.total() > 0 => request(event)?,
        Event::Faulted { error } => Told {
            name: "chat".into(),
            is_request: true,
            facts: vec![text("gen_ai.operation.name", "chat")],
            error: Some(("server_error", error.clone())),
            ..Told::default()
        },
        Event::ToolAnswered { result, .. } => Told {
            name: format!("execute_tool {}", result.name),
            facts: vec![
                text("gen_ai.operation.name", "execute_tool"),
                text("gen_ai.tool.name", &result.name),
                text("gen_ai.tool.call.id", &result.call),
            ],
            texts: vec![
                text("gen_ai.tool.call.arguments", cause),
                text("gen_ai.tool.call.result", &result.text),
            ],
            error: (!result.ok).then(|| ("tool_error", String::new())),
            ..Told::default()
        },
        Event::Checked { subject, command, report, .. } => Told {
            name: "check".into(),
            facts: vec![
                text("tiller.check.subject", &name_of(subject)),
                text(
                    "tiller.check.status",
                    match report.status {
                        CheckStatus::Passed => "passed",
                        CheckStatus::Failed => "failed",
                        CheckStatus::TimedOut => "timed_out",
                        CheckStatus::CouldNotRun(_) => "could_not_run",
                    },
                ),
            ],
            texts: vec![text("tiller.check.command", command)],
            ..Told::default()
        },
        Event::TurnEnded { result } => {
            let answer = Reply { text: result.answer.clone(), ..Reply::default() };
            Told {
                name: format!("invoke_agent {}", session.executor),
                // It has no tokens of its own, since some backends add up all of a trace's spans.
                facts: vec![
                    text("gen_ai.operation.name", "invoke_agent"),
                    text("gen_ai.agent.name", &session.executor),
                    text("tiller.project", session.project.rsplit('/').next().unwrap_or_default()),
                    text("tiller.outcome", result.outcome.name()),
                    count("tiller.steps", result.steps.into()),
                    count("tiller.files_changed", result.changed.len() as u64),
                ],
                texts: vec![
                    messages("gen_ai.input.messages", &[Message::User(cause.clone())]),
                    messages("gen_ai.output.messages", &[Message::Assistant(answer)]),
                    text("tiller.reason", &result.reason),
                ],
                error: (result.outcome == Outcome::Failed).then(|| ("failed", result.reason.clone())),
                ..Told::default()
            }
        }
        _ => return None,
    })
}

fn request(event: &Event) -> Option<Told> {
    let (model, local, usage @ Usage { cache_read, cache_write, output, .. }) = event.spending()?;
    // The log does not name the provider, and the conventions ask for a best guess.
    let provider = match () {
        () if local => "local",
        () if model.contains("claude") => "anthropic",
        () if model.contains("gemini") => "gcp.gemini",
        () => "openai",
    };
    let facts = vec![
        text("gen_ai.operation.name", "chat"),
        text("gen_ai.provider.name", provider),
        text("gen_ai.request.model", model),
        count("gen_ai.usage.input_tokens", usage.prompt()),
        count("gen_ai.usage.cache_read.input_tokens", cache_read),
        count("gen_ai.usage.cache_creation.input_tokens", cache_write),
        count("gen_ai.usage.output_tokens", output),
    ];
    Some(Told { name: format!("chat {model}"), is_request: true, facts, ..Told::default() })
}

fn messages(key: &str, messages: &[Message]) -> KeyValue {
    let part = |kind: &str, text: &str| json!({"type": kind, "content": clip(text, MAX_TEXT_BYTES)});
    let message = |message: &Message| match message {
        Message::User(text) => json!({"role": "user", "parts": [part("text", text)]}),
        Message::Tool(result) => {
            let response = clip(&result.text, MAX_TEXT_BYTES);
            json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": result.call, "response": response}]})
        }
        Message::Assistant(Reply { text, reasoning, calls, .. }) => {
            let said =
                [("reasoning", reasoning), ("text", text)].into_iter().filter(|(_, text)| !text.is_empty());
            let called = calls.iter().map(|call| {
                let arguments = clip(&call.arguments, MAX_TEXT_BYTES);
                // What was cut short is no JSON any more, and goes as text.
                let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| json!(arguments));
                json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments})
            });
            let parts: Vec<_> = said.map(|(kind, text)| part(kind, text)).chain(called).collect();
            let finish = if calls.is_empty() { "stop" } else { "tool_call" };
            json!({"role": "assistant", "parts": parts, "finish_reason": finish})
        }
    };
    pair(key, Value::StringValue(messages.iter().map(message).collect::<serde_json::Value>().to_string()))
}

fn text(key: &str, text: &str) -> KeyValue {
    pair(key, Value::StringValue(clip(text, MAX_TEXT_BYTES).into()))
}

fn count(key: &str, count: u64) -> KeyValue {
    pair(key, Value::IntValue(count.try_into().unwrap_or(i64::MAX)))
}

fn pair(key: &str, value: Value) -> KeyValue {
    KeyValue { key: key.into(), value: Some(AnyValue { value: Some(value) }), ..KeyValue::default() }
}
