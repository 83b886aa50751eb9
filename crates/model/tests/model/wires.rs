//! Ollama's API, Messages and Responses: a call out, and its result and reasoning back.

use serde_json::{Value, json};
use tiller_core::message::Usage;
use tiller_core::settings::{ModelSettings, Wire};
use tiller_model::{Client, Finish};
use tiller_testkit::{Model, Step, refuse, say, stream};

use crate::stage::*;

/// Plays `body` twice, a byte at a time, and returns the first reply and the request that follows it.
async fn round_trip(wire: Wire, body: String) -> (Heard, tiller_testkit::Received) {
    let model = Model::scripted([stream(&body).in_chunks_of(1), stream(&body)]);
    let (api_key, reasoning_budget) = (Some("k3y".into()), Some(2000));
    let client =
        Client::connect(&ModelSettings { wire: Some(wire), api_key, reasoning_budget, ..settings(&model) })
            .await;
    let client = client.unwrap();

    let heard = ask(&client).await;
    ask_about(&client, &continued(&heard)).await;

    assert_eq!((heard.reasoning.as_str(), heard.text.as_str()), ("Hm é.", "Looking."));
    assert_eq!(heard.calls(), [r#"read {"path":"a"}"#]);
    (heard, model.received().into_iter().rfind(|request| request.is_chat()).unwrap())
}

#[tokio::test]
async fn messages_keeps_signed_thinking_and_marks_the_cache() {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 2, "cache_creation_input_tokens": 3});
    let body = events([
        json!({"type": "message_start", "message": {"usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "Hm é."})),
        delta(0, json!({"type": "signature_delta", "signature": "signed"})),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, json!({"type": "text_delta", "text": "Looking."})),
        start(2, json!({"type": "tool_use", "id": "t1", "name": "read", "input": {}})),
        delta(2, json!({"type": "input_json_delta", "partial_json": "{\"path\":"})),
        delta(2, json!({"type": "input_json_delta", "partial_json": "\"a\"}"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 4}}),
    ]);

    let (heard, next) = round_trip(Wire::Messages, body).await;

    assert_eq!(heard.completion().usage, Usage { input: 1, cache_read: 2, cache_write: 3, output: 4 });
    assert_eq!((next.path.as_str(), next.header("x-api-key")), ("/v1/messages", Some("k3y")));
    let (sent, marker) = (next.json(), json!({"type": "ephemeral"}));
    assert_eq!(
        (&sent["thinking"]["budget_tokens"], &sent["system"][0]["cache_control"]),
        (&json!(2000), &marker)
    );
    assert_eq!(
        sent["messages"][1]["content"],
        json!([
            {"type": "thinking", "thinking": "Hm é.", "signature": "signed"},
            {"type": "text", "text": "Looking."},
            {"type": "tool_use", "id": "t1", "name": "read", "input": {"path": "a"}},
        ])
    );
    let result = &sent["messages"][2]["content"][0];
    assert_eq!((&result["tool_use_id"], &result["cache_control"]), (&json!("t1"), &marker));
}

#[tokio::test]
async fn responses_keeps_encrypted_reasoning_and_stores_nothing() {
    let reasoning = json!({"type": "reasoning", "id": "r1", "summary": [], "encrypted_content": "sealed"});
    let call =
        |arguments| json!({"type": "function_call", "call_id": "c1", "name": "read", "arguments": arguments});
    let details = json!({"cached_tokens": 2, "cache_write_tokens": 3});
    let usage = json!({"input_tokens": 6, "input_tokens_details": details, "output_tokens": 4});
    let body = events([
        json!({"type": "response.reasoning_summary_text.delta", "delta": "Hm é."}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": reasoning}),
        json!({"type": "response.output_text.delta", "delta": "Looking."}),
        json!({"type": "response.output_item.done", "item": {"type": "message", "phase": "commentary"}}),
        json!({"type": "response.output_item.added", "output_index": 2, "item": call("")}),
        json!({"type": "response.function_call_arguments.delta", "output_index": 2, "delta": r#"{"path":"a"}"#}),
        json!({"type": "response.output_item.done", "output_index": 2, "item": call(r#"{"path":"a"}"#)}),
        json!({"type": "response.completed", "response": {"status": "completed", "error": null, "usage": usage}}),
    ]);

    let (heard, next) = round_trip(Wire::Responses, body).await;

    assert_eq!(heard.completion().usage, Usage { input: 1, cache_read: 2, cache_write: 3, output: 4 });
    assert_eq!((next.path.as_str(), next.header("authorization")), ("/v1/responses", Some("Bearer k3y")));
    let sent = next.json();
    assert_eq!((&sent["store"], &sent["input"][1]), (&json!(false), &reasoning));
    assert_eq!(
        (&sent["input"][2]["role"], &sent["input"][2]["phase"]),
        (&json!("assistant"), &json!("commentary"))
    );
    assert_eq!((&sent["input"][3], &sent["input"][4]["call_id"]), (&call(r#"{"path":"a"}"#), &json!("c1")));
}

#[tokio::test]
async fn a_model_that_takes_no_budget_is_left_to_choose_its_own() {
    let refusal = r#""thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive""#;
    let model = Model::scripted([refuse(400, refusal), say("Thought.")]);
    let settings =
        ModelSettings { wire: Some(Wire::Messages), reasoning_budget: Some(2000), ..settings(&model) };

    assert_eq!(ask(&Client::connect(&settings).await.unwrap()).await.text, "Thought.");
    assert_eq!(model.requests()[1]["thinking"], json!({"type": "adaptive"}));
}

#[tokio::test]
async fn a_model_that_never_reasons_is_not_told_to_reason_less() {
    let refusal = "Unsupported parameter: 'reasoning.effort' is not supported with this model.";
    let model = Model::scripted([refuse(400, refusal), say("Brief.")]);
    let settings =
        ModelSettings { wire: Some(Wire::Responses), reasoning_budget: Some(0), ..settings(&model) };

    assert_eq!(ask(&Client::connect(&settings).await.unwrap()).await.text, "Brief.");
    assert!(model.requests().iter().map(|request| request.get("reasoning").is_some()).eq([true, false]));
}

#[tokio::test]
async fn a_model_beyond_the_first_page_of_a_list_has_its_window_read() {
    let model = Model::scripted([])
        .serving("/v1/models", json!({"data": [{"id": "newest", "max_input_tokens": 1}], "has_more": true}))
        .serving("/v1/models?limit=1000", json!({"data": [{"id": Model::NAME, "max_input_tokens": 9000}]}));
    let client = client(&model).await;

    client.survey().await;

    assert_eq!(client.window(), Some(9000));
}

fn lines(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("{event}\n")).collect()
}

#[tokio::test]
async fn ollama_is_given_a_window_and_told_not_to_truncate() {
    let body = lines([
        json!({"message": {"thinking": "Hm é."}, "done": false}),
        json!({"message": {"content": "Looking."}, "done": false}),
        json!({"message": {"tool_calls": [{"function": {"name": "read", "arguments": {"path": "a"}}}]}}),
        json!({"done": true, "done_reason": "stop", "prompt_eval_count": 3, "prompt_eval_cached_count": 2, "eval_count": 4}),
    ]);

    let (heard, next) = round_trip(Wire::Ollama, body).await;

    assert_eq!(heard.completion().usage, Usage { input: 1, cache_read: 2, cache_write: 0, output: 4 });
    assert_eq!(next.path, "/api/chat");
    let sent = next.json();
    assert!(sent["options"]["num_ctx"].is_u64() && sent["truncate"] == false && sent["shift"] == false);
    assert_eq!(sent["messages"][2]["thinking"], "Hm é.");
    assert_eq!(sent["messages"][2]["tool_calls"][0]["function"]["arguments"], json!({"path": "a"}));
}

fn ollama(steps: impl IntoIterator<Item = Step>, running: u64, show: Value) -> Model {
    Model::scripted(steps)
        .serving("/v1/models", json!({"data": [{"id": "scripted:latest", "owned_by": "library"}]}))
        .serving("/api/ps", json!({"models": [{"name": "scripted:latest", "context_length": running}]}))
        .serving("/api/show", show)
}

#[tokio::test]
async fn ollama_on_any_port_is_noticed_and_its_v1_reply_is_never_used() {
    let answer =
        || stream(lines([json!({"message": {"content": "Whole."}, "done": true, "done_reason": "length"})]));
    let trained = |size| json!({"general.architecture": "llama", "llama.context_length": size});
    for (running, show, window, has_tools) in [
        (4096, json!({"model_info": trained(131_072)}), 32_768, true),
        (4096, json!({"model_info": trained(8192), "capabilities": ["completion"]}), 8192, false),
        (65_536, json!({"model_info": trained(131_072)}), 65_536, true),
        (4096, json!({"parameters": "top_k 1\nnum_ctx   2048"}), 2048, true),
    ] {
        // The request to `/v1` may be dropped before it arrives, so both steps are the same.
        let model = ollama([answer(), answer()], running, show);
        let client = client(&model).await;

        let heard = ask(&client).await;

        assert_eq!((heard.text.as_str(), heard.completion().finish), ("Whole.", Finish::Length));
        let sent = model.received().into_iter().find(|request| request.path == "/api/chat").unwrap().json();
        assert_eq!((sent["options"]["num_ctx"].as_u64(), client.window()), (Some(window), Some(window)));
        assert_eq!(sent.get("tools").is_some(), has_tools);
    }
}

#[tokio::test]
async fn a_template_with_no_place_for_tools_gets_them_as_text_from_the_start() {
    let props = json!({"default_generation_settings": {"n_ctx": 4096}, "chat_template_caps": {"supports_tools": false}});
    let model = Model::scripted([say("Hi.")])
        .serving("/v1/models", json!({"data": [{"id": "m"}]}))
        .serving("/props", props);

    ask(&Client::connect(&ModelSettings { name: None, ..settings(&model) }).await.unwrap()).await;

    assert!(matches!(&model.requests()[..], [only] if only.get("tools").is_none() && only["model"] == "m"));
}
