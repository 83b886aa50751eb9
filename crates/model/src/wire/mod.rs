//! The four formats that servers speak. Each writes a prompt as a body, and reads events into a draft.

mod chat;
pub mod framing;
mod messages;
mod ollama;
mod responses;

use serde_json::{Value, json};
use tiller_core::message::{ToolCall, ToolSpec, Usage};
use tiller_core::settings::Wire;

use crate::draft::Draft;
use crate::prompt::Prompt;

/// What a request asks of the reply, beyond the prompt.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub window: Option<u64>,
    pub output: Option<u64>,
    /// Whether the model may reason before it answers.
    pub reasoning: bool,
}

pub fn body(wire: Wire, prompt: &Prompt<'_>, limits: Limits) -> Value {
    let mut body = match wire {
        Wire::Chat => chat::body(prompt, limits),
        Wire::Ollama => ollama::body(prompt, limits),
        Wire::Messages => messages::body(prompt, limits),
        Wire::Responses => responses::body(prompt, limits),
    };
    if let Some(fields) = body.as_object_mut() {
        for field in prompt.manner.refused_fields() {
            fields.shift_remove(field);
        }
    }
    body
}

pub fn read(wire: Wire, event: &Value, draft: &mut Draft<'_>) {
    match wire {
        Wire::Chat => chat::read(event, draft),
        Wire::Ollama => ollama::read(event, draft),
        Wire::Messages => messages::read(event, draft),
        Wire::Responses => responses::read(event, draft),
    }
}

/// The error that an event reports, on any wire.
pub fn error(event: &Value) -> Option<&Value> {
    let nested = [&event["error"], &event["response"]["error"]].into_iter().find(|error| !error.is_null());
    nested.or((event["type"] == "error" || event["object"] == "error").then_some(event))
}

/// The members of an array, and none of anything else.
pub fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// From the size of the whole prompt, the parts of it that were read from and written to the cache, and the output.
fn usage_of(counts: [&Value; 4]) -> Usage {
    let [prompt, cache_read, cache_write, output] = counts.map(|count| count.as_u64().unwrap_or(0));
    Usage {
        input: prompt.saturating_sub(cache_read).saturating_sub(cache_write),
        cache_read,
        cache_write,
        output,
    }
}

/// An object of those fields that have a value. It takes them without copying, as `json!` cannot.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

/// An array, or no value in place of an empty one, which some servers refuse.
fn list(members: impl IntoIterator<Item = Value>) -> Value {
    Some(Vec::from_iter(members)).filter(|members| !members.is_empty()).into()
}

fn function_tool(tool: &ToolSpec) -> Value {
    json!({"type": "function", "function": tool})
}

/// A call's arguments for the wires that carry them as an object.
fn arguments_object(call: &ToolCall) -> Value {
    // Calls are stored with valid arguments, and a damaged one must not spoil every later request.
    serde_json::from_str(&call.arguments).ok().filter(Value::is_object).unwrap_or_else(|| json!({}))
}

/// The same for the wires that carry them as text, which keeps the model's own spelling.
fn arguments_text(call: &ToolCall) -> &str {
    let valid = serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok();
    if valid && call.arguments.starts_with('{') { &call.arguments } else { "{}" }
}
