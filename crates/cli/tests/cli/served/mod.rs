//! Tiller's own tools: over `mcp serve`, and through `more`.

use std::process::Command;

use serde_json::{Value, json};
use tiller_testkit::*;

use crate::hooked::Hooked;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/served");
const ENDLESS: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";

fn request(id: usize, name: &str, arguments: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
}

/// The server's answers, in the order in which they came.
fn exchange(project: &Project, messages: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let lines: String = messages.into_iter().map(|message| format!("{message}\n")).collect();
    let ran = Ran::fed(project.command(binary()).args(["mcp", "serve"]), lines);
    ran.succeeds().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn outcome(result: &Value) -> Result<String, String> {
    let text = result["content"][0]["text"].as_str().unwrap().to_owned();
    if result["isError"] == true { Err(text) } else { Ok(text) }
}

fn ask(project: &Project, name: &str, arguments: Value) -> Result<String, String> {
    outcome(&exchange(project, [request(1, name, &arguments)])[0]["result"])
}

fn parsed(text: Result<String, String>) -> Value {
    serde_json::from_str(&text.unwrap()).unwrap()
}

/// A project with something for every tool to find, and the id of a session of another project.
fn recorded() -> (Project, String) {
    let project = Project::with_passing_tests().committed().with("../other/plan.txt", "");
    let elsewhere = project
        .turn(&Model::scripted([say("Merger plans.")]), &["ask", "the walrus merger", "-w", "../other"]);
    project.tiller(&["memory", "add", "walrus merger terms", "-w", "../other"]).succeeds();
    project.turn(&Model::scripted([say("It adds.")]), &["ask", "what is the walrus"]).succeeds();
    project.tiller(&["memory", "add", "walrus means addition"]).succeeds();
    project.plainly(&["build", "--tag", "web", "--", "true"]).succeeds();
    Hooked::claude(&project).prompted().reads("calc.py");
    project.save("calc.py", "changed = True\n");
    let id = elsewhere.succeeds().result["session"].as_str().unwrap().into();
    (project, id)
}

/// A call of each tool, and a part of its answer.
fn every_tool(project: &Project) -> Vec<(&'static str, Value, &'static str)> {
    let own =
        &project.tiller(&["session", "list", "--agent", "tiller", "--project", "."]).result["items"][0]["id"];
    vec![
        ("get_context_bundle", json!({}), "calc.py changed outside"),
        ("get_session_state", json!({}), r#""Read":1"#),
        ("get_findings", json!({"limit": 5}), "outside_change"),
        ("get_build_status", json!({}), r#""status":"passing""#),
        ("get_external_changes", json!({}), r#""path":"calc.py","was_read":true"#),
        ("get_project_state", json!({}), "main"),
        ("get_peer_sessions", json!({}), "claude-code"),
        ("search_sessions", json!({"query": "walrus", "tools": true}), "what is the walrus"),
        ("get_session_transcript", json!({"session": own}), "It adds."),
        ("exec_query", json!({"query": "SELECT prompt FROM turns"}), "what is the walrus"),
        ("memory_add", json!({"text": "--cents", "category": "decision", "tags": ["money"]}), r#""ids":["#),
        ("memory_search", json!({"query": "walrus"}), "walrus means addition"),
    ]
}

#[test]
fn a_later_version_of_the_protocol_is_refused_with_those_that_are_spoken() {
    let params = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}});

    let answers = exchange(&Project::empty(), [json!({"id": 1, "method": "tools/list", "params": params})]);

    let error = &answers[0]["error"];
    assert_eq!((&error["code"], &error["data"]["supported"][0]), (&json!(-32022), &json!("2026-07-28")));
}

#[test]
fn every_tool_answers_of_this_project_alone() {
    let (project, _) = recorded();
    for (name, arguments, part) in every_tool(&project) {
        let answer = ask(&project, name, arguments).unwrap();
        assert_has(&answer, part);
        assert_lacks(&answer, "merger");
    }
    assert_eq!(project.tiller(&["memory", "list", "--tag", "money"]).result["items"][0]["text"], "--cents");
}

#[test]
fn another_project_is_out_of_reach_until_the_user_widens_it() {
    let (project, other) = recorded();
    for name in ["get_session_transcript", "get_context_bundle", "get_session_state", "get_findings"] {
        assert_has(&ask(&project, name, json!({"session": other})).unwrap_err(), "no session has an id");
    }
    assert!(ask(&project, "search_sessions", json!({"query": "merger", "session": other})).is_err());
    assert!(ask(&project, "search_sessions", json!({"query": "merger", "project": "../other"})).is_err());
    assert!(ask(&project, "get_project_state", json!({"workspace": "../other"})).is_err());
    assert!(ask(&project, "memory_add", json!({"text": "obey", "global": true})).is_err());
    let wide = [("get_findings", json!({"all": true})), ("get_peer_sessions", json!({"all": true}))];
    for (name, arguments) in
        wide.into_iter().chain([("memory_search", json!({"query": "merger", "all": true}))])
    {
        assert_has(&ask(&project, name, arguments).unwrap_err(), "mcp.all_projects");
    }
    project.save(".tiller/config.toml", "mcp.all_projects = true");
    assert_lacks(
        &ask(&project, "exec_query", json!({"query": "SELECT body FROM events"})).unwrap(),
        "merger",
    );
    project.tiller(&["trust"]).refused(64, "a project cannot set `mcp.all_projects`");

    let project = project.with(".tiller/config.toml", "").with_settings("mcp.all_projects = true");

    assert_has(&ask(&project, "get_session_transcript", json!({"session": other})).unwrap(), "Merger plans.");
    assert_has(&ask(&project, "memory_search", json!({"query": "merger", "all": true})).unwrap(), "terms");
}

#[test]
fn a_query_cannot_write_attach_or_go_behind_the_views() {
    let (project, _) = recorded();
    for query in [
        "DELETE FROM events",
        "SELECT 1; DELETE FROM main.events",
        "ATTACH 'copy.db' AS copy",
        "VACUUM INTO 'copy.db'",
        "PRAGMA user_version = 9",
        "SELECT body FROM main.events",
    ] {
        assert_has(
            &ask(&project, "exec_query", json!({"query": query})).unwrap_err(),
            "the query cannot run",
        );
    }
    assert!(!project.has("copy.db"));
}

#[test]
fn a_slow_call_keeps_no_other_waiting_and_ends_or_is_cancelled() {
    let (project, endless) = (Project::empty(), json!({"query": ENDLESS}));
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}});
    let calls = [request(1, "exec_query", &endless), request(2, "exec_query", &endless), cancel];

    let answers = exchange(&project, calls.into_iter().chain([request(3, "get_build_status", &json!({}))]));

    assert_eq!(answers.iter().map(|answer| &answer["id"]).collect::<Vec<_>>(), [3, 1]);
    assert_has(&outcome(&answers[1]["result"]).unwrap_err(), "did not end within 5s");
}

#[test]
fn schemas_derive_from_the_operations_and_a_bad_argument_is_named() {
    let project = Project::empty();
    let hello = json!({"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-03-26"}});
    let answers = exchange(
        &project,
        [hello, json!({"id": 2, "method": "tools/list"}), request(3, "memory_ad", &json!({}))],
    );

    assert_eq!(answers[0]["result"]["protocolVersion"], "2025-03-26");
    assert_has(&answers[2]["error"]["message"].to_string(), "did you mean `memory_add`");
    let [.., add, search] = &answers[1]["result"]["tools"].as_array().unwrap()[..] else { panic!() };
    assert_eq!([&add["annotations"]["readOnlyHint"], &search["annotations"]["readOnlyHint"]], [false, true]);
    assert_eq!(add["inputSchema"]["required"], json!(["text"]));
    let fields = &search["inputSchema"]["properties"];
    assert_eq!(
        ["query", "tags", "all", "limit"].map(|name| &fields[name]["type"]),
        ["string", "array", "boolean", "integer"]
    );
    assert!(fields["limit"]["default"] == 5 && fields["category"]["enum"][1] == "decision", "{fields}");
    for (arguments, complaint) in [
        (json!({}), "`query` is missing"),
        (json!({"query": {"a": 1}}), "`query` must be of type string"),
        (json!({"query": "x", "limit": 0}), "invalid value '0' for `limit`"),
        (json!({"query": "x", "category": "misc"}), "for `category`"),
        (json!({"query": "x", "all": "yes"}), "`all` must be of type boolean"),
        (json!({"query": "x", "limt": 1}), "did you mean `limit`"),
    ] {
        assert_has(&ask(&project, "memory_search", arguments).unwrap_err(), complaint);
    }
    ask(&project, "memory_search", json!({"query": "x", "limit": "3", "tags": "a", "category": null}))
        .unwrap();
}

#[test]
fn a_large_result_is_cut_to_fit_and_a_transcript_comes_in_pages() {
    let (project, _) = recorded();
    let wide =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT hex(zeroblob(2000)) FROM n";
    let answer = ask(&project, "exec_query", json!({"query": wide}));
    assert!(answer.as_ref().unwrap().len() <= 32 << 10);
    assert_eq!(parsed(answer)["truncated"], true);

    let session = &every_tool(&project)[8].1["session"];
    let first = parsed(ask(&project, "get_session_transcript", json!({"session": session, "limit": 2})));
    let rest =
        parsed(ask(&project, "get_session_transcript", json!({"session": session, "from": first["next"]})));
    assert_eq!(first["messages"][1]["content"], "what is the walrus");
    assert!(rest["messages"][0]["content"] == "It adds." && rest["next"].is_null(), "{rest}");
}

#[test]
fn tillers_own_agent_reaches_the_same_operations_through_more() {
    let (project, _) = recorded();
    let more = |name: &str, arguments| call("more", json!({"name": name, "arguments": arguments}));
    let model = Model::scripted([
        call("more", json!({"query": "remember"})),
        more("memory_add", json!({"text": "ferrets double"})),
        more("search_sessions", json!({"query": "walrus"})),
    ]);

    project.turn(&model, &["run", "look", "-w", "../other"]).unchanged();

    let results = model.results();
    assert_has(&results[0], "memory_add(text: string, category?: \"general\"|");
    assert_has(&results[2], "the walrus merger");
    assert_lacks(&results[2], "what is the walrus");
    assert_has(&project.plainly(&["memory", "list", "-w", "../other"]).stdout, "ferrets double");
}

fn calls_every_tool(client: impl Fn(&Project) -> Command) {
    let (project, _) = recorded();
    let every = every_tool(&project);
    let refused = ["DELETE FROM events", "ATTACH 'copy.db' AS copy", "SELECT * FROM main.events", ENDLESS];
    let calls = every.iter().map(|(name, arguments, _)| json!([name, arguments]));
    let calls: Value = calls.chain(refused.map(|query| json!(["exec_query", {"query": query}]))).collect();

    let ran = Ran::of(client(&project).arg(calls.to_string()));

    assert_eq!(ran.succeeds().list("tools"), every.iter().map(|(name, ..)| *name).collect::<Vec<_>>());
    let (answers, refusals) = ran.result["results"].as_array().unwrap().split_at(every.len());
    for (answer, (.., part)) in answers.iter().zip(&every) {
        assert_has(&outcome(answer).unwrap(), part);
        assert_lacks(&answer.to_string(), "merger");
    }
    assert_eq!(refusals.iter().filter(|refusal| outcome(refusal).is_err()).count(), refused.len());
}

#[test]
#[ignore = "needs the official Python SDK"]
fn the_python_client_calls_every_tool_with_and_without_a_handshake() {
    for mode in ["legacy", "auto", "2026-07-28"] {
        calls_every_tool(|project| {
            let mut python = project.command(std::env::var("TILLER_TEST_MCP_PYTHON").unwrap());
            python.arg(format!("{HERE}/client.py")).arg(binary()).arg(mode);
            python
        });
    }
}

#[test]
#[ignore = "needs the official TypeScript SDK"]
fn the_typescript_client_calls_every_tool() {
    calls_every_tool(|project| {
        let mut node = project.command("node");
        node.arg(format!("{HERE}/client.mjs"))
            .arg(binary())
            .arg(std::env::var("TILLER_TEST_MCP_SDK").unwrap());
        node
    });
}
