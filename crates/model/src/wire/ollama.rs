//! Ollama's own API. Its `/v1` cannot be given a window, and drops history silently when it runs out.

use serde_json::{Value, json};

use super::{Limits, arguments_object, function_tool, items, list, object, text, usage_of};
use crate::draft::{Draft, Ending, Fragment};
use crate::prompt::{Prompt, Turn};

pub fn body(prompt: &Prompt<'_>, limits: Limits) -> Value {
    let system = (!prompt.system.is_empty()).then(|| json!({"role": "system", "content": prompt.system}));
    let turns = prompt.turns.iter().map(|turn| match turn {
        Turn::User(text) => json!({"role": "user", "content": text}),
        Turn::Assistant(said) => {
            let calls = said.calls.iter().map(|call| {
                json!({"id": prompt.id(&call.id), "function": {"name": call.name, "arguments": arguments_object(call)}})
            });
            object([
                ("role", "assistant".into()),
                ("content", said.text.as_ref().into()),
                ("thinking", said.reasoning.into()),
                ("tool_calls", list(calls)),
            ])
        }
        Turn::Result { call, text, .. } => {
            json!({"role": "tool", "tool_call_id": prompt.id(&call.id), "tool_name": call.name, "content": text})
        }
    });
    let options = object([
        ("num_ctx", limits.window.into()),
        ("num_predict", limits.output.into()),
        ("temperature", prompt.tuning.temperature.into()),
        ("top_p", prompt.tuning.top_p.into()),
        ("stop", list(prompt.stop.map(Value::from))),
    ]);
    object([
        ("model", prompt.model.into()),
        ("stream", true.into()),
        // With both off, a prompt that is too long is an error.
        ("truncate", false.into()),
        ("shift", false.into()),
        ("format", prompt.format.clone().into()),
        ("tools", list(prompt.tools.iter().map(function_tool))),
        ("messages", list(system.into_iter().chain(turns))),
        ("options", options),
        ("think", (!limits.reasoning).then_some(false).into()),
    ])
}

pub fn read(event: &Value, draft: &mut Draft<'_>) {
    let message = &event["message"];
    draft.reasoning("thinking", text(&message["thinking"]));
    draft.text(text(&message["content"]));
    for call in items(&message["tool_calls"]) {
        draft.call(Fragment::of_function(None, text(&call["id"]), &call["function"]));
    }
    if event["done"] == true {
        let cached = &event["prompt_eval_cached_count"];
        draft.usage = usage_of([&event["prompt_eval_count"], cached, &Value::Null, &event["eval_count"]]);
        draft.end(if event["done_reason"] == "length" { Ending::Length } else { Ending::Stop });
    }
}
