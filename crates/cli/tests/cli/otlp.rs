//! Telemetry: what is kept, what counts, and what a bad export is told.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tiller_testkit::*;

const NOON: u64 = 1_767_268_800_000_000_000;
const JSON: &str = "Content-Type: application/json";

pub fn store(project: &Project) -> rusqlite::Connection {
    rusqlite::Connection::open(project.tiller_home().join("tiller.db")).unwrap()
}

#[track_caller]
pub fn rows(project: &Project, columns: &str, from: &str) -> Value {
    project.tiller(&["sql", &format!("SELECT {columns} FROM {from}")]).succeeds().result["rows"].clone()
}

/// Input, cache read, cache write and output.
pub fn tokens(project: &Project) -> Value {
    let report = project.tiller(&["usage", "--by", "agent"]);
    report.result["items"][0]["usage"].as_object().unwrap().values().cloned().collect()
}

fn attributes(plain: Value) -> Value {
    let typed = |value: &Value| match value {
        Value::Number(number) => json!({"intValue": number}),
        Value::Array(items) => json!({"arrayValue": {"values": [{"stringValue": items[0]}]}}),
        text => json!({"stringValue": text}),
    };
    plain.as_object().unwrap().iter().map(|(key, value)| json!({"key": key, "value": typed(value)})).collect()
}

fn export(signal: &str, service: &str, items: Value) -> Value {
    let (group, list) = match signal {
        "traces" => ("Spans", "spans"),
        "logs" => ("Logs", "logRecords"),
        _ => ("Metrics", "metrics"),
    };
    let resource = json!({"attributes": attributes(json!({"service.name": service}))});
    json!({format!("resource{group}"): [{"resource": resource, format!("scope{group}"): [{list: items}]}]})
}

#[track_caller]
pub fn send(node: &Node, signal: &str, service: &str, items: Value) {
    let answer = node.export(signal, export(signal, service, items));
    assert_eq!((answer.status, answer.body.as_str()), (200, "{}"));
}

pub fn span(trace: u32, id: u32, plain: Value) -> Value {
    json!({
        "traceId": format!("{trace:032x}"),
        "spanId": format!("{id:016x}"),
        "name": "step",
        "startTimeUnixNano": NOON.to_string(),
        "endTimeUnixNano": NOON + 250_000_000,
        "attributes": attributes(plain),
    })
}

pub fn log(second: u64, plain: Value) -> Value {
    json!({"timeUnixNano": "0", "observedTimeUnixNano": NOON + second * 1_000_000_000, "attributes": attributes(plain)})
}

/// Claude Code's output tokens, from `start` to `second`.
pub fn counter(temporality: u8, start: u64, second: u64, value: u64) -> Value {
    let point = json!({
        "attributes": attributes(json!({"session.id": "s", "type": "output", "model": "m"})),
        "startTimeUnixNano": NOON + start * 1_000_000_000,
        "timeUnixNano": NOON + second * 1_000_000_000,
        "asInt": value.to_string(),
    });
    let sum = json!({"aggregationTemporality": temporality, "isMonotonic": true, "dataPoints": [point]});
    json!([{"name": "claude_code.token.usage", "sum": sum}])
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn other_telemetry_is_kept_as_it_came_but_for_secrets_and_a_retry_adds_nothing() {
    let secret = "Zq8-not-for-the-record-71";
    let project = Project::empty().with_env("SHOP_API_KEY", secret);
    let node = project.node();
    let given = json!({"http.status": 500, "tags": ["a'b"], "url": format!("/?key={secret}")});

    for _ in 0..2 {
        send(&node, "traces", "shop", json!([span(1, 1, given.clone())]));
        send(&node, "logs", "shop", json!([log(1, json!({})), log(1, json!({}))]));
    }
    node.end_with(Signal::KILL);

    let kept = rows(&project, r#"attributes ->> '$."http.status"', attributes ->> 'tags'"#, "spans");
    assert_eq!(kept, json!([[500, "[\"a'b\"]"]]));
    assert_lacks(&rows(&project, "*", "spans").to_string(), secret);
    assert_eq!(rows(&project, "count(*)", "logs"), json!([[2]]));
    assert_eq!(rows(&project, "id", "sessions"), json!([]));
}

#[test]
fn a_model_call_counts_once_and_joins_the_conversation_that_its_trace_names_later() {
    let project = Project::empty();
    let node = project.node();
    let call = json!({
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.cache_read.input_tokens": 80,
        "gen_ai.usage.output_tokens": 10,
    });
    let mut event = log(1, call.clone());
    (event["traceId"], event["spanId"]) = (json!(format!("{:032x}", 1)), json!(format!("{:016x}", 2)));
    let mut whole = call.clone();
    (whole["gen_ai.operation.name"], whole["gen_ai.conversation.id"]) =
        (json!("invoke_agent"), json!("talk"));

    send(&node, "traces", "coder", json!([span(1, 2, call.clone())]));
    send(&node, "logs", "coder", json!([event]));
    send(&node, "traces", "coder", json!([span(1, 3, call), span(1, 1, whole)]));

    assert_eq!(tokens(&project), json!([40, 160, 0, 20]));
    assert_eq!(
        rows(&project, "executor, coalesce(root, id)", "sessions GROUP BY 1"),
        json!([["coder", "talk"]])
    );
    assert_eq!(rows(&project, "DISTINCT session, duration_ms", "spans"), json!([["talk", 250.0]]));
}

#[test]
fn claude_codes_three_signals_are_never_added_together() {
    let request = json!({
        "session.id": "s",
        "event.name": "api_request",
        "input_tokens": 5,
        "cache_read_tokens": 70,
        "cache_creation_tokens": 3,
        "output_tokens": "9",
    });
    let mut call = span(1, 1, request.clone());
    call["name"] = json!("claude_code.llm_request");
    let mut signals =
        [("metrics", counter(1, 0, 1, 9)), ("traces", json!([call])), ("logs", json!([log(1, request)]))];

    for _ in 0..2 {
        let project = Project::empty();
        let node = project.node();
        for (signal, items) in signals.clone() {
            send(&node, signal, "claude-code", items);
            assert_eq!(tokens(&project)[3], 9, "{signal}");
        }
        assert_eq!(tokens(&project), json!([5, 70, 3, 9]));
        signals.reverse();
    }
}

#[test]
fn codexs_logs_count_despite_their_quirks() {
    let project = Project::empty();
    let bare =
        json!({"event.name": "codex.sse_event", "event.kind": "response.completed", "conversation.id": "c"});
    let mut counted = log(2, bare.clone());
    let counts = json!({"input_token_count": "100", "cached_token_count": 80, "output_token_count": "10", "conversation.id": "c"});
    counted["attributes"].as_array_mut().unwrap().extend(attributes(counts).as_array().unwrap().clone());
    counted["body"] = Value::Null;

    send(&project.node(), "logs", "codex_exec", json!([log(1, bare), counted]));

    assert_eq!(tokens(&project), json!([20, 80, 0, 10]));
    assert_eq!(
        rows(&project, "executor, id, active_at", "sessions"),
        json!([["codex", "c", "2026-01-01T12:00:02.000Z"]])
    );
}

#[test]
fn delta_and_cumulative_sums_agree_through_retries_late_points_and_resets() {
    let deltas = [(0, 1, 10), (1, 2, 15), (1, 2, 15), (2, 3, 12)];
    // It falls at 4 with the same start, and at 6 has begun again with a new one.
    let totals = [(0, 1, 10), (0, 3, 25), (0, 2, 20), (0, 3, 25), (0, 4, 4), (5, 6, 8)];
    for (temporality, points) in [(1, &deltas[..]), (2, &totals)] {
        let project = Project::empty();
        let node = project.node();

        for &(start, second, value) in points {
            send(&node, "metrics", "claude-code", counter(temporality, start, second, value));
        }

        assert_eq!(rows(&project, "sum(increase)", "metrics"), json!([[37.0]]));
        assert_eq!(tokens(&project)[3], 37);
    }
}

#[test]
fn telemetry_goes_with_its_session_or_else_with_the_retention() {
    let project = Project::empty();
    let (node, mut fresh) = (project.node(), span(3, 1, json!({})));
    fresh["endTimeUnixNano"] = json!(0);
    send(
        &node,
        "traces",
        "shop",
        json!([span(1, 1, json!({"session.id": "s"})), span(2, 1, json!({})), fresh]),
    );
    send(&node, "logs", "shop", json!([log(1, json!({"session.id": "s"})), log(1, json!({}))]));
    let counts = || rows(&project, "(SELECT count(*) FROM spans), count(*)", "logs");

    project.tiller(&["session", "delete", "s"]).succeeds();
    assert_eq!(counts(), json!([[2, 1]]));
    project.tiller(&["node", "stop"]).succeeds();
    project.clone().with_settings("record.retention = '1d'").node();

    wait_until(|| counts() == json!([[1, 0]]));
}

#[test]
fn a_bad_export_is_refused_with_its_cause_and_counted_and_the_rest_is_stored() {
    let project = Project::empty();
    let node = project.node();
    let (huge, nested) = (vec![b' '; 17 << 20], format!("{{\"resourceSpans\":{}", "[".repeat(100_000)));
    let (packed, protobuf) = ([JSON, "Content-Encoding: gzip"], ["Content-Type: application/x-protobuf"]);
    let bad: [(&[&str], &[u8], u16, &str); 8] = [
        (&[JSON], b"{\"resourceSpans\": [{", 400, "not OTLP"),
        (&[JSON], nested.as_bytes(), 400, "not OTLP"),
        (&protobuf, b"\x0a\xff\xff\xff\x7f", 400, "not OTLP"),
        (&packed, b"not packed", 400, "not OTLP"),
        (&[JSON], &huge, 413, "over 16MiB"),
        (&packed, &gzip(&huge[..1 << 20]).repeat(17), 413, "over 16MiB"),
        (&["Content-Type: text/plain"], b"{}", 415, "Content-Type"),
        (&[JSON, "Content-Encoding: br"], b"{}", 415, "Content-Encoding"),
    ];
    for (headers, body, status, cause) in bad {
        let answer = node.send("POST /v1/traces", headers, body);
        assert_eq!(answer.status, status, "{answer:?}");
        assert_has(&answer.body, cause);
    }

    let mixed = export("traces", "shop", json!([span(1, 1, json!({"cut": "HALF"})), span(0, 2, json!({}))]));
    let mixed = format!("\u{FEFF}{mixed}").replace("HALF", "\\ud83d");
    let answer = node.send("POST /v1/traces", &packed, gzip(mixed.as_bytes()));

    assert_has(&answer.body, r#""rejectedSpans":"1""#);
    let shown = project.plainly(&["node", "status"]).stdout;
    for part in ["stored 1 span,", "skipped 1 unusable item", "refused 8 requests"] {
        assert_has(&shown, part);
    }
}

#[test]
fn a_full_queue_asks_for_a_retry_and_each_200_is_stored() {
    let project = Project::empty();
    let (node, blocker, (answer, answers)) = (project.node(), store(&project), std::sync::mpsc::channel());
    blocker.execute_batch("BEGIN IMMEDIATE").unwrap();

    for id in 1..=80 {
        let (node, answer) = (node.clone(), answer.clone());
        let body = export("traces", "shop", json!([span(1, id, json!({}))]));
        std::thread::spawn(move || answer.send(node.export("traces", body)).unwrap());
    }
    let first = answers.recv().unwrap();
    drop((blocker, answer));

    assert_eq!(first.status, 503);
    assert_has(&first.head, "retry-after: 1");
    let stored = answers.iter().filter(|answer| answer.status == 200).count();
    assert!(stored > 0);
    assert_eq!(rows(&project, "count(*)", "spans"), json!([[stored]]));
}

#[test]
fn no_damage_to_an_export_brings_the_node_down() {
    let project = Project::empty();
    let (node, mut random) = (project.node(), fastrand::Rng::with_seed(7));
    let call = json!({"gen_ai.usage.output_tokens": i64::MAX, "session.id": "s"});
    let whole = [
        ("traces", json!([span(1, 1, call.clone())])),
        ("logs", json!([log(1, call)])),
        ("metrics", counter(2, 0, 1, 1 << 62)),
    ];

    for (signal, items) in whole.iter().cycle().take(300) {
        let mut body =
            export(signal, ["claude-code", "app"][random.usize(..2)], items.clone()).to_string().into_bytes();
        let at = random.usize(..body.len());
        body[at] = *random.choice(b"09-e\"\\\xff[").unwrap();
        let answer = node.send(&format!("POST /v1/{signal}"), &[JSON], body);
        assert!([200, 400].contains(&answer.status), "{answer:?}");
    }
}

#[test]
#[ignore = "needs the OpenTelemetry SDK for Python"]
fn the_python_sdk_exports_to_it_unchanged() {
    for (compression, temporality) in [("gzip", "cumulative"), ("none", "delta")] {
        let project = Project::empty();
        let mut python =
            project.command(std::env::var_os("TILLER_TEST_OTEL_PYTHON").expect("run scripts/test-real"));
        python.env("OTEL_EXPORTER_OTLP_ENDPOINT", project.node().url).env("OTEL_SERVICE_NAME", "sample");
        python.env("OTEL_EXPORTER_OTLP_COMPRESSION", compression);
        python.env("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", temporality);

        let ran = Ran::of(python.args(["-c", include_str!("instrumented.py")]));

        assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
        assert_eq!(tokens(&project), json!([120, 180, 0, 60]));
        assert_eq!(rows(&project, "count(*), sum(failed)", "spans"), json!([[4, 1]]));
        assert_eq!(rows(&project, "body, session", "logs"), json!([["giving up", "talk"]]));
        let sums = rows(&project, "name, sum(increase)", "metrics GROUP BY name");
        assert_eq!(sums, json!([["latency", 1.5], ["steps", 3.0]]));
    }
}

#[test]
fn json_may_hold_nulls_empty_lists_and_numbers_that_are_not_finite() {
    let project = Project::empty();
    let values = [json!({"arrayValue": {}}), json!({"kvlistValue": {}}), json!({"doubleValue": "NaN"})];
    let mut odd = span(1, 1, json!({}));
    odd["attributes"] =
        ["a", "b", "c"].iter().zip(values).map(|(key, value)| json!({"key": key, "value": value})).collect();
    (odd["parentSpanId"], odd["events"]) = (Value::Null, Value::Null);

    send(&project.node(), "traces", "app", json!([odd]));

    assert_eq!(rows(&project, "attributes", "spans"), json!([[r#"{"a":[],"b":{},"c":"NaN"}"#]]));
}

#[test]
fn a_small_body_of_very_many_items_is_refused() {
    let project = Project::empty();
    let (node, many) = (project.node(), 100_001);
    let empty_resources = [0x0A, 0].repeat(many);

    assert_eq!(node.export("logs", export("logs", "app", vec![json!({}); many].into())).status, 413);
    assert_eq!(
        node.send("POST /v1/logs", &["Content-Type: application/x-protobuf"], empty_resources).status,
        413
    );
}
