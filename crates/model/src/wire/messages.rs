//! Anthropic's Messages.

use serde_json::{Value, json};

use super::{Limits, arguments_object, items, list, object, text};
use crate::draft::{Draft, Ending, Fragment};
use crate::prompt::{Prompt, Turn, short_id};
use crate::quirks::Quirk;

const FIELD: &str = "thinking";
/// The API takes no smaller budget.
const LEAST_BUDGET: u64 = 1024;

pub fn body(prompt: &Prompt<'_>, limits: Limits) -> Value {
    // The budget counts against the output limit, and must leave room for an answer.
    let budget = (prompt.tuning.reasoning_budget.filter(|_| limits.reasoning))
        .map(|budget| budget.min(limits.output.unwrap_or(0).saturating_sub(LEAST_BUDGET)))
        .filter(|&budget| budget >= LEAST_BUDGET);
    let thinking = |budget| match prompt.manner.has(Quirk::AdaptiveThinking) {
        true => json!({"type": "adaptive"}),
        false => json!({"type": "enabled", "budget_tokens": budget}),
    };
    let system = json!({"type": "text", "text": prompt.system, "cache_control": cache_marker()});
    let tools = (prompt.tools.iter()).map(
        |tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}),
    );
    object([
        ("model", prompt.model.into()),
        ("stream", true.into()),
        // The API refuses a temperature beside thinking.
        ("temperature", prompt.tuning.temperature.filter(|_| budget.is_none()).into()),
        ("top_p", prompt.tuning.top_p.into()),
        ("thinking", budget.map(thinking).into()),
        ("stop_sequences", list(prompt.stop.map(Value::from))),
        ("tools", list(tools)),
        ("system", list((!prompt.system.is_empty()).then_some(system))),
        ("messages", list(messages(prompt))),
        ("max_tokens", limits.output.into()),
    ])
}

fn messages(prompt: &Prompt<'_>) -> impl Iterator<Item = Value> {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for turn in &prompt.turns {
        match turn {
            Turn::User(text) => messages.push(("user", vec![json!({"type": "text", "text": text})])),
            Turn::Assistant(said) => {
                let text = (!said.text.trim().is_empty()).then(|| json!({"type": "text", "text": said.text}));
                let calls = said.calls.iter().map(|call| {
                    json!({"type": "tool_use", "id": id(prompt, &call.id), "name": call.name, "input": arguments_object(call)})
                });
                messages.push(("assistant", said.sealed(FIELD).cloned().chain(text).chain(calls).collect()));
            }
            Turn::Result { call, text, ok } => {
                let id = id(prompt, &call.id);
                let block =
                    json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": !ok});
                match messages.last_mut() {
                    Some(("user", blocks)) => blocks.push(block),
                    _ => messages.push(("user", vec![block])),
                }
            }
        }
    }
    // One marker reads the cache where the previous request ended, and the other extends it to here.
    for (_, blocks) in messages.iter_mut().rev().filter(|(role, _)| *role == "user").take(2) {
        if let Some(last) = blocks.last_mut() {
            last["cache_control"] = cache_marker();
        }
    }
    messages.into_iter().map(|(role, blocks)| object([("role", role.into()), ("content", blocks.into())]))
}

fn cache_marker() -> Value {
    json!({"type": "ephemeral"})
}

/// An id from another server may hold punctuation that this API refuses.
fn id(prompt: &Prompt<'_>, id: &str) -> String {
    let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    if plain { prompt.id(id).into() } else { short_id(id) }
}

pub fn read(event: &Value, draft: &mut Draft<'_>) {
    let (index, delta) = (event["index"].as_u64(), &event["delta"]);
    match text(&event["type"]) {
        "message_start" => read_usage(&event["message"]["usage"], draft),
        "content_block_start" => read_block(index, &event["content_block"], draft),
        "content_block_delta" => match text(&delta["type"]) {
            "text_delta" => draft.text(text(&delta["text"])),
            "input_json_delta" => {
                draft.call(Fragment {
                    index,
                    arguments: text(&delta["partial_json"]).into(),
                    ..Fragment::default()
                });
            }
            "thinking_delta" => {
                draft.reasoning(FIELD, text(&delta["thinking"]));
                draft.extend_seal("thinking", text(&delta["thinking"]));
            }
            "signature_delta" => draft.extend_seal("signature", text(&delta["signature"])),
            _ => {}
        },
        "message_delta" => read_end(delta, &event["usage"], draft),
        "message" => {
            (0..)
                .zip(items(&event["content"]))
                .for_each(|(index, block)| read_block(Some(index), block, draft));
            read_end(event, &event["usage"], draft);
        }
        _ => {}
    }
}

fn read_block(index: Option<u64>, block: &Value, draft: &mut Draft<'_>) {
    match text(&block["type"]) {
        "text" => draft.text(text(&block["text"])),
        "thinking" | "redacted_thinking" => {
            draft.reasoning(FIELD, text(&block["thinking"]));
            draft.seal(FIELD, block.clone());
        }
        "tool_use" => {
            // A streamed block opens with an empty input, and its real one follows in fragments.
            let input =
                Some(&block["input"]).filter(|input| input.as_object().is_some_and(|map| !map.is_empty()));
            let arguments = input.map(Value::to_string).unwrap_or_default().into();
            draft.call(Fragment { index, id: text(&block["id"]), name: text(&block["name"]), arguments });
        }
        _ => {}
    }
}

fn read_end(message: &Value, usage: &Value, draft: &mut Draft<'_>) {
    read_usage(usage, draft);
    let cut =
        matches!(text(&message["stop_reason"]), "max_tokens" | "model_context_window_exceeded" | "refusal");
    draft.end(if cut { Ending::Length } else { Ending::Stop });
}

/// The counts come in two events, and the second may repeat or leave out those of the first.
fn read_usage(usage: &Value, draft: &mut Draft<'_>) {
    for (field, count) in [
        ("input_tokens", &mut draft.usage.input),
        ("cache_read_input_tokens", &mut draft.usage.cache_read),
        ("cache_creation_input_tokens", &mut draft.usage.cache_write),
        ("output_tokens", &mut draft.usage.output),
    ] {
        *count = usage[field].as_u64().filter(|&new| new > 0).unwrap_or(*count);
    }
}
