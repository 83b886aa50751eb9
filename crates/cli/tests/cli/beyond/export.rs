//! OTLP export, with another Tiller as the backend.

use super::*;
use crate::otlp::{counter, log, rows, send, span};

fn exporting(project: Project, url: &str, more: &str) -> Project {
    project.with_settings(format!("[otlp]\nendpoint = '{url}'\nwait = '2m'\n{more}"))
}

fn everything(backend: &Project) -> String {
    let signals = [("attributes, message", "spans"), ("attributes, body", "logs"), ("attributes", "metrics")];
    signals.map(|(columns, from)| rows(backend, columns, from).to_string()).concat()
}

#[test]
fn one_tiller_exports_to_another_and_their_usage_agrees() {
    let backend = Project::empty();
    let project = exporting(Project::with_a_bug(), &backend.node().url, "");

    let session = project.turn(&fixing(), &["run", TASK]).verified("").result["session"].clone();
    project.turn(&Model::scripted([shell("false"), say("No.")]), &["resume", "is it done?"]).unchanged();

    let [own, received] = [&project, &backend].map(|it| result(it, &["usage", "--by", "session"]));
    assert_eq!((&own, &own["total"]["responses"]), (&received, &json!(5)));
    assert_eq!(
        rows(&backend, "name, count(*), sum(failed)", "spans WHERE name != 'check' GROUP BY name"),
        json!([
            ["chat scripted", 5, 0],
            ["execute_tool edit", 1, 0],
            ["execute_tool read", 1, 0],
            ["execute_tool shell", 1, 1],
            ["invoke_agent tiller", 2, 0]
        ])
    );
    let orphans =
        "spans WHERE parent_id NOT IN (SELECT span_id FROM spans AS top WHERE top.trace_id = spans.trace_id)";
    assert_eq!(rows(&backend, "name", orphans), json!([]));
    assert_eq!(rows(&backend, "DISTINCT session", "spans"), json!([[session]]));
    ["subtracts", "a + b", "sign was wrong", "calc.py"]
        .iter()
        .for_each(|it| assert_lacks(&everything(&backend), it));
}

#[test]
fn conversation_goes_only_on_request_and_is_masked() {
    let backend = Project::empty();
    let project =
        exporting(Project::with_a_bug(), &format!("{}/v1/traces", backend.node().url), "content = true");

    let project = project.with_env("DB_PASSWORD", "hunter2hunter2hunter2");
    project.turn(&fixing(), &["run", "calc.add subtracts, says hunter2hunter2hunter2"]).verified("");

    let sent = everything(&backend);
    ["calc.add subtracts", "tool_call_response", "a + b", "sign was wrong"]
        .iter()
        .for_each(|it| assert_has(&sent, it));
    assert_lacks(&sent, "hunter2");
}

#[test]
fn an_endpoint_that_is_down_holds_nothing_up_and_gets_it_all_later() {
    let backend = Project::empty();
    let project = exporting(Project::with_a_bug(), &backend.node().url, "");
    result(&backend, &["node", "stop"]);

    let ran = Ran::of(&mut project.launcher(&fixing(), &["run", TASK, "--approval", "auto"]));

    assert_has(&ran.succeeds().stderr, "not yet exported");
    project.tiller(&["sync"]).refused(69, "connection refused");
    backend.node();
    assert!(result(&project, &["sync"])["otlp"]["spans"].as_u64() > Some(5));
    assert_eq!(result(&project, &["sync"])["otlp"]["spans"], 0);
    assert_eq!(result(&project, &["usage"]), result(&backend, &["usage"]));
}

#[test]
fn the_node_passes_on_what_it_receives_once_and_without_conversation() {
    let backend = Project::empty();
    let relay = exporting(Project::empty(), &backend.node().url, "");
    let (node, usage) = (relay.node(), json!({"gen_ai.usage.output_tokens": 7, "gen_ai.request.model": "m"}));
    let said =
        json!({"session.id": "s", "prompt": "deploy", "odd.key": "my private plan", "tool_name": "Bash"});

    for _ in 0..2 {
        send(&node, "traces", "app", json!([span(1, 1, usage.clone()), span(1, 2, said.clone())]));
        send(&node, "logs", "claude-code", json!([log(1, said.clone())]));
        send(&node, "metrics", "claude-code", counter(1, 0, 1, 40));
    }

    wait_until(|| rows(&backend, "count(*)", "metrics") == json!([[1]]));
    assert_eq!(result(&relay, &["sync"])["otlp"]["forwarded"], 0);
    assert_eq!(result(&relay, &["usage"]), result(&backend, &["usage"]));
    assert_eq!(rows(&backend, "attributes", "logs"), json!([[r#"{"session.id":"s","tool_name":"Bash"}"#]]));
    assert_has(&everything(&relay), "my private plan");
    ["deploy", "private"].iter().for_each(|it| assert_lacks(&everything(&backend), it));
}

#[test]
fn a_backend_gets_its_headers_and_one_that_takes_only_traces_blocks_nothing() {
    let backend = Model::scripted([]).serving("/v1/traces", json!({})).requiring("0pen-sesame-0pen");
    let locked = exporting(Project::with_a_bug(), &backend.url(), "");
    locked.turn(&fixing(), &["run", TASK]).verified("");
    locked.tiller(&["sync"]).refused(69, "401");

    let project = exporting(locked, &backend.url(), "headers.Authorization = 'Bearer 0pen-sesame-0pen'");
    assert!(result(&project, &["sync"])["otlp"]["spans"].as_u64() > Some(5));
    send(&project.node(), "logs", "app", json!([log(1, json!({}))]));

    result(&project, &["sync"]);
    assert_eq!(backend.received().iter().filter(|request| request.path == "/v1/logs").count(), 1);
    assert_lacks(&project.plainly(&["config"]).stdout, "sesame");
}

#[test]
fn sending_needs_a_sound_address_from_the_user() {
    let project = Project::empty();
    project.tiller(&["sync"]).refused(69, "nowhere to send to");
    project.tiller(&["usage", "--team"]).refused(69, "TILLER_POSTGRES_URL");
    project
        .clone()
        .with_env("TILLER_OTLP_ENDPOINT", "localhost:4318")
        .tiller(&["sync"])
        .refused(64, "not an HTTP URL");
    project
        .clone()
        .with_env("TILLER_POSTGRES_URL", "db.example")
        .tiller(&["sync"])
        .refused(64, "postgres://");
    project
        .clone()
        .with_env("TILLER_OTLP_ENDPOINT", project.node().url)
        .tiller(&["sync"])
        .refused(64, "own node");

    let cloned = project.with(".tiller/config.toml", "otlp.endpoint = 'http://127.0.0.1:1'");
    cloned.turn(&fixing(), &["run", TASK]).refused(64, "a project cannot set `otlp.endpoint`");
}
