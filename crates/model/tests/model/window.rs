//! The context window: reading it, counting against it, and recognising an overflow.

use serde_json::json;
use tiller_core::fault::Fault;
use tiller_core::settings::ModelSettings;
use tiller_model::{Client, ModelError, Request};
use tiller_testkit::{Model, Step, refuse, say, stream};

use crate::stage::*;

fn reporting(prompt_tokens: u64) -> Step {
    let usage = json!({"choices": [], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 0}});
    stream(events([usage]) + &chat([json!({"content": "Some words."})], "stop"))
}

#[tokio::test]
async fn each_servers_overflow_is_recognised_and_teaches_the_window() {
    let llama = r#"{"error":{"code":400,"message":"request (5000 tokens) exceeds the available context size (4096 tokens)","type":"exceed_context_size_error","n_prompt_tokens":5000,"n_ctx":4096}}"#;
    let (known, unknown) = ((Some(4096), Some(5000)), (Some(262_144), None));
    for (status, body, sizes) in [
        (400, llama, known),
        (200, llama, known),
        (200, &format!("error: {llama}\n\n"), known),
        (500, "the request exceeds the available context size, try increasing it", unknown),
        (200, "Context size has been exceeded.", unknown),
        (
            400,
            r#"{"error":{"message":"This model's maximum context length is 4096 tokens. However, you requested 0 output tokens and your prompt contains at least 5000 input tokens","type":"BadRequestError","param":"input_tokens"}}"#,
            known,
        ),
        (
            400,
            r#"{"object":"error","message":"The input (5000 tokens) is longer than the model's context length (4096 tokens)."}"#,
            known,
        ),
        (400, r#"{"error":"the input length exceeds the context length"}"#, unknown),
        (500, r#"{"error":"no user query found in messages"}"#, unknown),
        (
            400,
            r#"{"error":"The number of tokens to keep from the initial prompt is greater than the context length (n_keep: 5000>= n_ctx: 4096)"}"#,
            known,
        ),
        (
            400,
            r#""Trying to keep the first 5000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens""#,
            known,
        ),
        (
            200,
            "event: error\ndata: {\"error\":\"Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)\"}\n\n",
            known,
        ),
        (
            400,
            r#"{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 5000 tokens > 4096 maximum"}}"#,
            known,
        ),
        (400, "The input token count (5000) exceeds the maximum number of tokens allowed (4096).", known),
        (413, "<html>Request Entity Too Large</html>", unknown),
    ] {
        let model = Model::scripted([refuse(status, body).in_chunks_of(1)]);
        let client = client(&model).await;

        let heard = ask(&client).await;

        assert!(
            matches!(heard.error(), ModelError::Overflow { window, prompt } if (*window, *prompt) == sizes),
            "{body}: {:?}",
            heard.error()
        );
        assert!(heard.error().hint().unwrap().contains("Context Length in LM Studio"));
        assert_eq!((client.window(), model.requests().len()), (sizes.0, 1), "{body}");
    }
}

#[tokio::test]
async fn an_output_limit_that_overflows_is_clamped_and_tried_again() {
    for (refusal, clamped) in [
        (
            "This model's maximum context length is 4096 tokens. However, your request has 200 input tokens",
            3000..3896,
        ),
        ("max_tokens=8000 cannot be greater than max_model_len=max_total_tokens=4096.", 3000..4096),
        ("max_tokens: 8000 > 4096, which is the maximum allowed number of output tokens for m", 4096..4097),
        ("max_tokens is too large: 8000. This model supports at most 4096 completion tokens", 4096..4097),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 4096]", 4096..4097),
        ("`max_tokens` must be less than or equal to `4096`", 4096..4097),
    ] {
        let model = Model::scripted([refuse(400, json!({"error": {"message": refusal}})), say("Fits.")]);
        let client =
            Client::connect(&ModelSettings { max_output: Some(8000), ..settings(&model) }).await.unwrap();

        assert_eq!([ask(&client).await.text, ask(&client).await.text], ["Fits."; 2], "{refusal}");

        let limits: Vec<_> =
            model.requests().iter().map(|request| request["max_tokens"].as_u64().unwrap()).collect();
        assert!(limits[0] == 8000 && limits[1..].iter().all(|limit| clamped.contains(limit)), "{limits:?}");
    }
}

#[tokio::test]
async fn a_server_with_a_tiny_default_output_is_given_a_limit() {
    let model = Model::scripted([stream(chat([json!({"content": "The first five hundred"})], "length"))]);
    let client = client(&model).await;

    ask(&client).await;
    ask(&client).await;

    assert!(model.requests().iter().map(|request| request["max_tokens"].as_u64()).eq([None, Some(16_384)]));
}

#[tokio::test]
async fn the_served_window_comes_from_each_servers_metadata() {
    let listing = |entry| Model::scripted([]).serving("/v1/models", json!({"data": [entry]}));
    let llama = listing(json!({"id": "any.gguf", "owned_by": "llamacpp", "meta": {"n_ctx_train": 131_072}}))
        .serving("/props", json!({"default_generation_settings": {"n_ctx": 4096}, "total_slots": 4}));
    let instance = json!({"id": Model::NAME, "config": {"context_length": 4096}});
    let studio = listing(json!({"id": Model::NAME})).serving(
        "/api/v1/models",
        json!({"models": [{"key": Model::NAME, "max_context_length": 131_072, "loaded_instances": [instance]}]}),
    );
    for (model, window, slots) in [
        (llama, Some(4096), Some(4)),
        (studio, Some(4096), None),
        (Model::scripted([]).with_window(4096), Some(4096), None),
        (listing(json!({"id": Model::NAME})), None, None),
    ] {
        let client = client(&model).await;
        assert!(model.received().is_empty(), "connecting sends nothing");

        ask(&client).await;

        assert_eq!((client.window(), client.slots()), (window, slots));
        let overridden =
            Client::connect(&ModelSettings { window: Some(9000), ..settings(&model) }).await.unwrap();
        overridden.survey().await;
        assert_eq!(overridden.window(), Some(9000));
    }
}

#[tokio::test]
async fn the_count_follows_the_servers_figures_and_stands_in_for_missing_ones() {
    let messages = [user(&"some words ".repeat(1000)), user(&"more words ".repeat(1000))];
    let request = |length| Request { system: "Be brief.", tools: &[], messages: &messages[..length] };
    let model = Model::scripted([reporting(0), reporting(4000), reporting(1100)]);
    let client = client(&model).await;
    let estimate = client.count(&request(1));

    let unreported = ask_with(&client, &[], &messages[..1]).await.completion().usage;
    ask_with(&client, &[], &messages[..1]).await;

    assert!((2000..3000).contains(&estimate) && unreported.prompt() == estimate && unreported.output > 0);
    assert_eq!(client.count(&request(1)), 4000);
    assert!((7900..8100).contains(&client.count(&request(2))));

    let truncated = ask_with(&client, &[], &messages).await;
    assert!(truncated.notices[0].contains("dropping history"));
    assert_eq!(client.count(&request(1)), 4000);
}
