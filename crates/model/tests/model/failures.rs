//! Errors, retries, timeouts and pools.

use std::time::Duration;

use serde_json::json;
use tiller_core::fault::{Code, Fault};
use tiller_core::settings::{Connection, Fallback, ModelSettings, ModelTimeouts};
use tiller_core::units::Span;
use tiller_model::{Client, ModelError};
use tiller_testkit::{Model, Step, hang, read, refuse, say, stream};

use crate::stage::*;

fn busy(status: u16) -> Step {
    refuse(status, "busy").with_header("retry-after", "0")
}

fn with_fallback(mut settings: ModelSettings, spare: &Model) -> ModelSettings {
    settings
        .connections
        .insert("spare".into(), Connection { base_url: Some(spare.url()), ..Connection::default() });
    settings.fallback.push(Fallback { connection: Some("spare".into()), name: Some("understudy".into()) });
    settings
}

#[tokio::test]
async fn a_lasting_error_is_typed_tried_once_and_never_shows_the_key() {
    let elsewhere = Model::scripted([]);
    for (step, code, words) in [
        (
            refuse(401, r#"{"error":{"message":"Bad key sk-secret\u001b[2J"}}"#),
            Code::NotPermitted,
            "refused the key: Bad key [key] [2J",
        ),
        (refuse(404, "404 page not found"), Code::Usage, "is not a model API"),
        (
            stream(r#"{"error":"Unexpected endpoint or method. (POST /x)"}"#),
            Code::Usage,
            "is not a model API",
        ),
        (
            stream(events([
                json!({"type": "error", "error": {"type": "invalid_request_error", "message": "No."}}),
            ])),
            Code::Failed,
            "400: No.",
        ),
        (stream("<html>\n<p>Welcome</p>"), Code::Usage, "is not a model API"),
        (
            refuse(307, "").with_header("location", &elsewhere.url()),
            Code::Usage,
            "redirects to http://127.0.0.1",
        ),
        (
            refuse(404, r#"{"error":"model 'x' not found"}"#),
            Code::UnknownId,
            "has no model `scripted` (it has",
        ),
        (
            refuse(429, r#"{"error":{"code":"insufficient_quota","message":"Pay."}}"#),
            Code::Failed,
            "429: Pay.",
        ),
        (refuse(429, "Later.").with_header("retry-after", "3600"), Code::RetryLater, "limiting requests"),
        (
            refuse(429, "Later.").with_header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
            Code::RetryLater,
            "Later.",
        ),
        (refuse(400, "x".repeat(100_000)), Code::Failed, "answered 400"),
    ] {
        let model = Model::scripted([step]);
        let base_url = Some(model.url().replace("//", "//me:sk-secret@"));
        let settings = ModelSettings { base_url, api_key: Some("sk-secret\n".into()), ..settings(&model) };

        let heard = ask(&Client::connect(&settings).await.unwrap()).await;

        let error = heard.error();
        assert!(error.to_string().contains(words) && error.to_string().len() < 1000, "{error}");
        assert!(!format!("{error:?}").contains("sk-secret") && error.hint().is_some());
        assert_eq!((error.code(), model.requests().len()), (code, 1), "{error}");
    }
    assert!(elsewhere.received().is_empty());
}

#[tokio::test]
async fn a_refused_connection_is_not_retried() {
    let (_socket, port) = closed_port();
    let settings = ModelSettings {
        base_url: Some(format!("http://127.0.0.1:{port}")),
        name: Some("m".into()),
        ..Default::default()
    };

    let heard = ask(&Client::connect(&settings).await.unwrap()).await;

    let expected = format!("no model server answered at http://127.0.0.1:{port}/v1 (connection refused)");
    assert_eq!((heard.error().to_string(), heard.notices.len()), (expected, 0));
}

#[tokio::test]
async fn a_passing_fault_is_retried_with_the_same_request_and_its_call_is_made_once() {
    let call = json!({"tool_calls": [{"id": "x", "function": {"name": "shell", "arguments": r#"{"command":"ls"}"#}}]});
    let begun = || unfinished([call.clone()]);
    for fault in [
        busy(429),
        busy(529),
        refuse(503, r#"{"error":{"message":"Loading model"}}"#),
        stream(begun()).then_cut(),
        stream(begun()),
        stream(begun() + "data: {\"choices\n\n" + &chat([], "stop")),
        stream(begun() + &events([json!({"error": {"message": "worker died"}})])),
        stream(chat([call.clone()], "abort")),
    ] {
        let model = Model::scripted([fault, read("a")]);

        let heard = ask(&client(&model).await).await;

        assert_eq!((heard.calls(), heard.notices.len()), (vec![r#"read {"path":"a"}"#.into()], 1));
        assert!(matches!(&model.requests()[..], [first, second] if first == second));
    }
}

#[tokio::test]
async fn a_rate_limit_within_a_stream_is_one() {
    let failed = json!({"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded"}}});
    let (model, spare) = (Model::scripted([stream(events([failed])), busy(429)]), Model::scripted([]));

    let heard = ask(&Client::connect(&with_fallback(settings(&model), &spare)).await.unwrap()).await;

    assert!(heard.notices[0].contains("is limiting requests"), "{:?}", heard.notices);
}

#[tokio::test]
async fn a_call_that_the_server_cannot_parse_is_asked_for_again_and_its_words_teach_nothing() {
    let quoted = r#"raw='{"content": "if len > 10: raise Overflow(context)", err=unexpected end"#;
    let unparsed = || refuse(500, json!({"error": format!("error parsing tool call: {quoted}")}));
    let model = Model::scripted([unparsed(), read("a"), unparsed(), unparsed(), unparsed(), say("In text.")]);
    let client = client(&model).await;

    assert_eq!(ask(&client).await.calls(), [r#"read {"path":"a"}"#]);
    assert_eq!(ask(&client).await.reply().text, "In text.");

    let has_tools: Vec<_> = model.requests().iter().map(|request| request.get("tools").is_some()).collect();
    assert_eq!((has_tools, client.window()), (vec![true, true, true, true, true, false], Some(262_144)));
}

#[tokio::test]
async fn retries_run_out() {
    let model = Model::scripted((0..9).map(|_| busy(502)));

    let heard = ask(&client(&model).await).await;

    assert!(matches!(heard.error(), ModelError::Refused { status: 502, .. }));
    assert_eq!(model.requests().len(), 4);
}

#[tokio::test]
async fn a_whole_reply_survives_a_connection_that_ends_badly() {
    for step in [say("Whole.").then_cut(), say("Whole.").then_stall()] {
        let heard = hear(step).await;
        assert_eq!((heard.reply().text.as_str(), heard.notices.len()), ("Whole.", 0));
    }
}

#[tokio::test]
async fn waiting_for_the_first_word_and_for_the_next_have_separate_limits() {
    let (brief, usual) = (Span(Duration::from_millis(50)), ModelTimeouts::default());
    let only_a_role = stream(unfinished([json!({"role": "assistant"})])).then_stall();
    for silence in [hang(), only_a_role] {
        let model = Model::scripted([silence]);
        let settings =
            ModelSettings { timeouts: ModelTimeouts { first_byte: brief, ..usual }, ..settings(&model) };
        let heard = ask(&Client::connect(&settings).await.unwrap()).await;
        assert!(heard.error().hint().unwrap().contains("model.timeouts.first_byte"));
    }

    let stalled = stream(unfinished([json!({"content": "Half"})])).then_stall();
    let model = Model::scripted([stalled, say("Whole.")]);
    let settings = ModelSettings { timeouts: ModelTimeouts { idle: brief, ..usual }, ..settings(&model) };
    let heard = ask(&Client::connect(&settings).await.unwrap()).await;
    assert!(heard.reply().text == "Whole." && heard.notices[0].contains("sent nothing for 50ms"));
}

#[tokio::test]
async fn minutes_of_prefill_are_waited_out_in_plain_sight() {
    let (arrived, arrival) = tokio::sync::oneshot::channel();
    let model = Model::scripted([hang().after(move || arrived.send(()).unwrap())]);
    let client = client(&model).await;
    client.survey().await;
    let skip_the_wait = async {
        arrival.await.unwrap();
        tokio::time::pause();
    };

    let (heard, ()) = tokio::join!(ask(&client), skip_the_wait);

    assert!(heard.error().to_string().ends_with("sent nothing for 30m"));
    assert_eq!(heard.notices[0], "still waiting for scripted to read the prompt (15s)");
    assert!(heard.notices.last().unwrap().ends_with("(16m)"));
}

#[tokio::test]
async fn a_failing_model_rests_while_its_fallback_answers() {
    let (first, spare) = (
        Model::scripted([busy(503), busy(503), say("Back.")]),
        Model::scripted([say("Spare."), say("Spare."), refuse(401, "")]),
    );
    let settings =
        ModelSettings { api_key: Some("first-key".into()), window: Some(1000), ..settings(&first) };
    let client = Client::connect(&with_fallback(settings, &spare)).await.unwrap();

    let (failed_over, rested) = (ask(&client).await, ask(&client).await);

    assert!(failed_over.notices[1].contains("falling back to understudy") && rested.notices.is_empty());
    assert_eq!((rested.text.as_str(), client.name(), first.requests().len()), ("Spare.", "understudy", 2));
    assert_ne!(client.window(), Some(1000));
    assert!(spare.received().iter().all(|request| request.header("authorization").is_none()));

    // With nothing else left, a resting model is asked after all.
    assert_eq!((ask(&client).await.text.as_str(), client.name()), ("Back.", Model::NAME));
}

#[tokio::test]
async fn the_chosen_model_is_asked_again_after_its_rest() {
    let (first, spare) =
        (Model::scripted([busy(429), busy(429), say("Back.")]), Model::scripted([say("Spare.")]));
    let client = Client::connect(&with_fallback(settings(&first), &spare)).await.unwrap();

    assert_eq!([ask(&client).await.text, ask(&client).await.text], ["Spare.", "Back."]);
}

#[tokio::test]
async fn an_overflow_stays_with_its_model_and_total_failure_names_every_cause() {
    let first = Model::scripted([refuse(400, "prompt is too long"), refuse(400, "first is ill")]);
    let spare = Model::scripted([refuse(400, "spare is ill")]);
    let client = Client::connect(&with_fallback(settings(&first), &spare)).await.unwrap();

    assert!(matches!(ask(&client).await.error(), ModelError::Overflow { .. }) && spare.received().is_empty());

    let error = ask(&client).await.error().to_string();
    assert!(error.contains("first is ill") && error.contains("spare is ill"), "{error}");
}
