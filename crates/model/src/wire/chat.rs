//! OpenAI's Chat Completions, as vLLM, llama.cpp, LM Studio, SGLang and the gateways speak it.

use serde_json::{Value, json};

use super::{Limits, arguments_text, function_tool, items, list, object, text, usage_of};
use crate::draft::{Draft, Ending, Fragment};
use crate::prompt::{Prompt, Said, Turn};
use crate::quirks::Quirk;

const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// Where Gemini puts the signature of the reasoning behind a call.
const SIGNATURE_FIELD: &str = "extra_content";

pub fn body(prompt: &Prompt<'_>, limits: Limits) -> Value {
    let system = (!prompt.system.is_empty()).then(|| json!({"role": "system", "content": prompt.system}));
    let turns = prompt.turns.iter().map(|turn| match turn {
        Turn::User(text) => json!({"role": "user", "content": text}),
        Turn::Assistant(said) => assistant(prompt, said),
        Turn::Result { call, text, .. } => {
            json!({"role": "tool", "tool_call_id": prompt.id(&call.id), "content": text})
        }
    });
    let limit =
        if prompt.manner.has(Quirk::CompletionTokens) { "max_completion_tokens" } else { "max_tokens" };
    let format = |schema| json!({"type": "json_schema", "json_schema": {"name": "call", "schema": schema}});
    object([
        ("model", prompt.model.into()),
        ("stream", true.into()),
        ("stream_options", json!({"include_usage": true})),
        ("temperature", prompt.tuning.temperature.into()),
        ("top_p", prompt.tuning.top_p.into()),
        ("stop", list(prompt.stop.map(Value::from))),
        ("response_format", prompt.format.as_ref().map(format).into()),
        ("tools", list(prompt.tools.iter().map(function_tool))),
        ("messages", list(system.into_iter().chain(turns))),
        (limit, limits.output.into()),
        ("chat_template_kwargs", (!limits.reasoning).then(|| json!({"enable_thinking": false})).into()),
    ])
}

fn assistant(prompt: &Prompt<'_>, said: &Said<'_>) -> Value {
    let field = said.replay.map_or(REASONING_FIELDS[0], |replay| &replay.field);
    let mut signatures = said.sealed(SIGNATURE_FIELD);
    let calls = said.calls.iter().map(|call| {
        object([
            ("id", prompt.id(&call.id).into()),
            ("type", "function".into()),
            ("function", json!({"name": call.name, "arguments": arguments_text(call)})),
            (SIGNATURE_FIELD, signatures.next().cloned().into()),
        ])
    });
    object([
        ("role", "assistant".into()),
        ("content", said.text.as_ref().into()),
        (field, said.reasoning.filter(|_| REASONING_FIELDS.contains(&field)).into()),
        ("tool_calls", list(calls)),
    ])
}

pub fn read(event: &Value, draft: &mut Draft<'_>) {
    let choice = &event["choices"][0];
    // A server that ignores `stream` sends the whole message at once.
    let delta = choice.get("delta").filter(|delta| !delta.is_null()).unwrap_or(&choice["message"]);
    // Some servers send the same reasoning under both names.
    if let Some(field) = REASONING_FIELDS.into_iter().find(|field| !text(&delta[field]).is_empty()) {
        draft.reasoning(field, text(&delta[field]));
    }
    draft.text(text(&delta["content"]));
    draft.text(text(&delta["refusal"]));
    // Mistral sends content as typed parts.
    for part in items(&delta["content"]) {
        items(&part["thinking"]).for_each(|thought| draft.reasoning("content", text(&thought["text"])));
        draft.text(text(&part["text"]));
    }
    for call in items(&delta["tool_calls"]) {
        draft.call(Fragment::of_function(call["index"].as_u64(), text(&call["id"]), &call["function"]));
        if call[SIGNATURE_FIELD].is_object() {
            draft.seal(SIGNATURE_FIELD, call[SIGNATURE_FIELD].clone());
        }
    }
    if delta["function_call"].is_object() {
        draft.call(Fragment::of_function(None, "", &delta["function_call"]));
    }
    match text(&choice["finish_reason"]) {
        "" if delta.is_object() && choice["delta"].is_null() => draft.end(Ending::Stop),
        "" => {}
        "length" | "model_length" | "content_filter" => draft.end(Ending::Length),
        "error" | "abort" => draft.end(Ending::Aborted),
        _ => draft.end(Ending::Stop),
    }
    let usage = &event["usage"];
    if usage.is_object() {
        let details = &usage["prompt_tokens_details"];
        let cached =
            [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"], &event["timings"]["cache_n"]];
        let read = cached.into_iter().find(|count| count.is_u64()).unwrap_or_default();
        draft.usage = usage_of([
            &usage["prompt_tokens"],
            read,
            &details["cache_write_tokens"],
            &usage["completion_tokens"],
        ]);
    }
}
