//! OpenAI's Responses. Nothing is stored on the server: each request carries the whole conversation.

use serde_json::{Value, json};

use super::{Limits, arguments_text, items, list, object, text, usage_of};
use crate::draft::{Draft, Ending, Fragment};
use crate::prompt::{Prompt, Turn};

const FIELD: &str = "reasoning_item";
/// Tells a remark from a final answer. A model that is not given it back stops early.
const PHASE: &str = "phase";

pub fn body(prompt: &Prompt<'_>, limits: Limits) -> Value {
    let mut input = Vec::new();
    for turn in &prompt.turns {
        match turn {
            Turn::User(text) => input.push(json!({"role": "user", "content": text})),
            Turn::Assistant(said) => {
                let (labels, reasoning): (Vec<_>, Vec<_>) =
                    said.sealed(FIELD).partition(|item| item.get(PHASE).is_some());
                input.extend(reasoning.into_iter().cloned());
                if !said.text.is_empty() {
                    let content = json!([{"type": "output_text", "text": said.text}]);
                    input.push(object([
                        ("type", "message".into()),
                        ("role", "assistant".into()),
                        ("content", content),
                        (PHASE, labels.last().map(|label| label[PHASE].clone()).into()),
                    ]));
                }
                input.extend(said.calls.iter().map(|call| {
                    let (id, arguments) = (prompt.id(&call.id), arguments_text(call));
                    json!({"type": "function_call", "call_id": id, "name": call.name, "arguments": arguments})
                }));
            }
            Turn::Result { call, text, .. } => {
                input.push(
                    json!({"type": "function_call_output", "call_id": prompt.id(&call.id), "output": text}),
                );
            }
        }
    }
    let tools = prompt.tools.iter().map(|tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            // Strict mode makes every optional argument required.
            "strict": false,
        })
    });
    let format = |schema| json!({"format": {"type": "json_schema", "name": "call", "schema": schema}});
    object([
        ("model", prompt.model.into()),
        ("stream", true.into()),
        ("store", false.into()),
        ("include", json!(["reasoning.encrypted_content"])),
        ("temperature", prompt.tuning.temperature.into()),
        ("top_p", prompt.tuning.top_p.into()),
        ("text", prompt.format.as_ref().map(format).into()),
        ("tools", list(tools)),
        ("instructions", (!prompt.system.is_empty()).then_some(prompt.system.as_ref()).into()),
        ("input", input.into()),
        ("max_output_tokens", limits.output.into()),
        ("reasoning", (!limits.reasoning).then(|| json!({"effort": "low"})).into()),
    ])
}

pub fn read(event: &Value, draft: &mut Draft<'_>) {
    let (index, delta) = (event["output_index"].as_u64(), text(&event["delta"]));
    match text(&event["type"]).trim_start_matches("response.") {
        "output_text.delta" | "refusal.delta" => draft.text(delta),
        "reasoning_text.delta" | "reasoning_summary_text.delta" => draft.reasoning(FIELD, delta),
        "function_call_arguments.delta" => {
            draft.call(Fragment { index, arguments: delta.into(), ..Fragment::default() })
        }
        "output_item.added" if event["item"]["type"] == "function_call" => {
            draft.call(call(index, &event["item"]))
        }
        "output_item.done" => read_item(index, &event["item"], draft),
        "completed" | "incomplete" => read_end(&event["response"], draft),
        "failed" => draft.end(Ending::Aborted),
        "" if event["object"] == "response" => {
            for item in items(&event["output"]) {
                let parts = items(&item["content"]).filter(|part| part["type"] == "output_text");
                parts.for_each(|part| draft.text(text(&part["text"])));
                read_item(None, item, draft);
            }
            read_end(event, draft);
        }
        _ => {}
    }
}

fn call(index: Option<u64>, item: &Value) -> Fragment<'_> {
    Fragment::of_function(index, text(&item["call_id"]), item)
}

fn read_item(index: Option<u64>, item: &Value, draft: &mut Draft<'_>) {
    match text(&item["type"]) {
        "function_call" => draft.whole_call(call(index, item)),
        "message" if item[PHASE].is_string() => draft.seal(FIELD, json!({PHASE: item[PHASE]})),
        // An item with no content points into the server's store, which is off.
        "reasoning" if item["encrypted_content"].is_string() || item["content"][0].is_object() => {
            draft.seal(FIELD, item.clone());
        }
        _ => {}
    }
}

fn read_end(response: &Value, draft: &mut Draft<'_>) {
    let usage = &response["usage"];
    let [read, written] =
        ["cached_tokens", "cache_write_tokens"].map(|key| &usage["input_tokens_details"][key]);
    draft.usage = usage_of([&usage["input_tokens"], read, written, &usage["output_tokens"]]);
    // llama.cpp and Ollama call a reply complete even when the output limit cut it.
    let cut = response["status"] == "incomplete" || draft.at_limit();
    draft.end(if cut { Ending::Length } else { Ending::Stop });
}
