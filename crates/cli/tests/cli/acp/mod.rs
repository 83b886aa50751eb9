//! `tiller acp`, as an editor meets it.

pub mod editor;

use editor::Editor;
use serde_json::{Value, json};
use tiller_testkit::*;

use crate::mcp::{Stub, tool};

fn fix() -> [Step; 2] {
    [edit("calc.py", "a - b", "a + b"), say("Fixed.")]
}

/// Each call as `kind title: status`.
fn summary(editor: &Editor) -> Vec<String> {
    let line =
        |call: &Value| format!("{} {}: {}", call["kind"], call["title"], call["status"]).replace('"', "");
    editor.calls().iter().map(line).collect()
}

#[test]
fn a_turn_streams_its_words_calls_diffs_and_outcome() {
    let project = Project::with_a_bug();
    let model = Model::scripted([read("calc.py"), shell("echo '```'; false")].into_iter().chain(fix()));
    let mut editor = Editor::in_new_session(&project, &model, &[]);

    let answer = editor.prompt("fix add");

    assert_eq!(answer["result"]["stopReason"], "end_turn");
    assert_eq!(answer["result"]["_meta"]["tiller"]["outcome"], "verified");
    assert_has(&editor.text("agent_message_chunk"), "Fixed.\n\n**verified**: ");
    let (calls, lines) = (editor.calls(), summary(&editor));
    assert_eq!(
        lines[..3],
        ["read read calc.py: completed", "execute echo '```'; false: failed", "edit edit calc.py: completed"]
    );
    assert!(lines[3].starts_with("execute check python") && lines[3].ends_with("completed"), "{lines:?}");
    assert_eq!(calls[1]["content"][0]["content"]["text"], "````\n```\n[exit code 1]\n````");
    let diff = &calls[2]["content"][0];
    assert_eq!(diff["path"], json!(project.root().join("calc.py")));
    assert!(diff["oldText"].as_str().unwrap().starts_with("def add(a, b):\n    return a - b\n"));
    assert!(diff["newText"].as_str().unwrap().starts_with("def add(a, b):\n    return a + b\n"));

    editor.prompt("/undo");
    assert_has(&project.text("calc.py"), "a - b");
    assert_has(&editor.text("agent_message_chunk"), "Undid turn 1 (1 file).");
    assert_eq!(editor.quit(), 0);
}

#[test]
fn a_spent_budget_is_the_stop_reason() {
    for (budget, reason) in [("steps = 1", "max_turn_requests"), ("tokens = 1", "max_tokens")] {
        let project = Project::with_a_bug().with_settings(format!("budget.{budget}"));
        let model = Model::scripted([read("calc.py"), read("test_calc.py")]);

        assert_eq!(
            Editor::in_new_session(&project, &model, &[]).prompt("look")["result"]["stopReason"],
            reason
        );
    }
}

#[test]
fn a_permission_shows_the_diff_and_only_a_yes_allows_it() {
    let project = Project::empty();
    let model = Model::scripted(["no", "broken", "yes"].map(|name| write(name, "text")));
    let mut editor = Editor::in_new_session(&project, &model, &[]);
    editor.request("session/set_mode", json!({"modeId": "paranoid"}));

    let asked = editor.prompt("go");
    let diff = json!({"type": "diff", "path": project.root().join("no"), "oldText": null, "newText": "text"});
    assert_eq!(asked["params"]["toolCall"]["content"][0], diff);
    assert_eq!(asked["params"]["toolCall"]["toolCallId"], editor.calls()[0]["toolCallId"]);
    let asked = editor.choose(&asked, "reject_once");
    editor.write(json!({"jsonrpc": "2.0", "id": asked["id"], "error": {"code": -32603, "message": "oops"}}));
    let asked = editor.next();
    editor.choose(&asked, "allow_once");

    assert_eq!(["no", "broken", "yes"].map(|name| project.has(name)), [false, false, true]);
}

#[test]
fn plan_waits_for_approval() {
    let project = Project::with_a_bug();
    let model = Model::scripted([say("1. Flip the sign.")].into_iter().chain(fix()));
    let mut editor = Editor::in_new_session(&project, &model, &[]);
    let asked = editor.prompt("/plan fix add");
    assert_eq!(asked["params"]["toolCall"]["content"][0]["content"]["text"], "1. Flip the sign.");
    assert_eq!(editor.choose(&asked, "allow_once")["result"]["_meta"]["tiller"]["outcome"], "verified");
}

#[test]
fn a_cancel_stops_a_command_a_question_or_a_request_and_the_session_goes_on() {
    let (project, sleeper) = (Project::empty(), Sleeper::unique());
    let model = Model::scripted([shell(sleeper.to_string()), write("a", ""), hang(), say("Still here.")]);
    let mut editor = Editor::in_new_session(&project, &model, &[]);
    let cancel = |editor: &mut Editor| {
        editor.cancel();
        assert_eq!(editor.next()["result"]["stopReason"], "cancelled");
    };

    editor.begin("wait");
    wait_until(|| sleeper.is_running());
    assert_has(editor.prompt("and this")["error"]["message"].as_str().unwrap(), "cancel that first");
    cancel(&mut editor);
    wait_until(|| !sleeper.is_running());

    editor.request("session/set_mode", json!({"modeId": "paranoid"}));
    assert_eq!(editor.prompt("write")["method"], "session/request_permission");
    cancel(&mut editor);

    editor.begin("think");
    model.wait_for_request(3);
    cancel(&mut editor);

    assert_eq!(editor.prompt("there?")["result"]["stopReason"], "end_turn");
    assert_eq!(editor.text("agent_message_chunk"), "Still here.");
    assert!(editor.calls().iter().all(|call| call["status"] == "failed") && !project.has("a"));
}

#[test]
fn closing_the_pipe_ends_the_turn_and_its_command() {
    let (project, sleeper) = (Project::empty(), Sleeper::unique());
    let model = Model::scripted([shell(format!("touch a; {sleeper}"))]);
    let mut editor = Editor::in_new_session(&project, &model, &[]);
    editor.begin("wait");
    wait_until(|| sleeper.is_running());
    assert_eq!(editor.quit(), 0);
    assert!(!sleeper.is_running());
    project.tiller(&["undo"]).succeeds();
    assert!(!project.has("a"));
}

#[test]
fn a_session_from_the_command_line_is_listed_replayed_and_continued() {
    let project = Project::with_a_bug();
    let model = Model::scripted(fix());
    let session = project.run(&model).verified("").result["session"].clone();
    let mut editor = Editor::start(&project, &model, &[]);

    let listed = editor.request("session/list", json!({"cwd": project.root()}))["result"]["sessions"].clone();
    assert_eq!([&listed[0]["sessionId"], &listed[0]["title"]], [&session, &json!("do the task")]);
    editor.session = session;
    let elsewhere = editor.request("session/load", json!({"cwd": project.outside()}));
    assert_has(elsewhere["error"]["message"].as_str().unwrap(), "that session works in");
    editor.request("session/load", json!({"cwd": project.root()}));

    assert_eq!(editor.text("user_message_chunk"), "do the task");
    assert_has(&editor.text("agent_message_chunk"), "Fixed.\n\n**verified**");
    assert_eq!(editor.calls()[0]["content"][0]["newText"], "a + b");
    assert!(editor.calls().iter().all(|call| call["status"] == "completed"));
    editor.prompt("thanks");
    assert_eq!(model.told(), "do the task\nthanks");
}

#[test]
fn mentions_become_paths_and_attachments_follow_the_words() {
    let (project, model) = (Project::empty().with("my file.py", ""), Model::scripted([]));
    let mut editor = Editor::in_new_session(&project, &model, &[]);
    let uri = format!("file://{}/my%20file.py", project.root().display());
    let prompt = json!([
        {"type": "text", "text": "Compare"},
        {"type": "resource_link", "name": "my file.py", "uri": uri},
        {"type": "text", "text": " with "},
        {"type": "resource", "resource": {"uri": format!("{uri}#L2:3"), "text": "x = 1\n"}},
    ]);
    editor.request("session/prompt", json!({"prompt": prompt}));
    assert_eq!(model.told(), "Compare my file.py with my file.py#L2:3\n\nmy file.py#L2:3:\n```\nx = 1\n```");
}

#[test]
fn the_editors_mcp_server_stays_up_across_turns() {
    let project = Project::empty();
    let server = json!({"name": "s", "command": "python3", "args": Stub::new(&project, "s", &[tool("t", "")]).args(), "env": []});
    let pid = || call("mcp__s__t", json!({"act": "pid"}));
    let model = Model::scripted([pid(), say("One."), pid(), say("Two.")]);
    let mut editor = Editor::start(&project, &model, &[]);
    editor.open(json!({"cwd": project.root(), "mcpServers": [server]}));

    let asked = editor.prompt("first");
    editor.choose(&asked, "allow_always");
    assert_eq!(editor.prompt("second")["result"]["stopReason"], "end_turn");

    let pids = model.results();
    let is_running = || std::path::Path::new("/proc").join(&pids[0]).exists();
    assert!(pids[0] == pids[1] && is_running(), "{pids:?}");
    editor.request("session/close", json!({}));
    assert!(!is_running());
}

#[test]
fn bad_messages_get_errors_and_the_server_goes_on() {
    let (project, model) = (Project::empty(), Model::scripted([]));
    let mut editor = Editor::in_new_session(&project, &model, &["--approval", "auto"]);
    let request =
        |method: &str, params: Value| json!({"id": 1, "method": method, "params": params}).to_string();
    let about =
        |prompt: Value| request("session/prompt", json!({"sessionId": editor.session, "prompt": prompt}));
    for (line, code, why) in [
        ("\r\n{oops".into(), -32700, "invalid JSON"),
        ("x".repeat(17 << 20), -32700, "over 16"),
        ("[]".into(), -32600, "JSON object"),
        (request("session/dance", json!({})), -32601, "session/dance"),
        (request("session/new", json!({})), -32602, "`cwd`"),
        (request("session/new", json!({"cwd": project.home()})), -32602, "your home folder"),
        (request("session/prompt", json!({"sessionId": "x"})), -32002, "not open"),
        (about(json!([])), -32602, "empty"),
        (about(json!([{"type": "image", "data": ""}])), -32602, "`image`"),
    ] {
        editor.write(line);
        let error = editor.next()["error"].clone();
        assert_eq!(error["code"], code, "{error}");
        assert_has(error["message"].as_str().unwrap(), why);
    }
    let opened = editor.request("session/resume", json!({"cwd": project.root()}));
    assert_eq!(opened["result"]["modes"]["currentModeId"], "auto");
}

#[test]
#[ignore = "needs the ACP TypeScript SDK"]
fn the_official_sdk_completes_a_turn_with_a_permission_and_a_cancel() {
    let (project, sleeper) = (Project::with_a_bug(), Sleeper::unique());
    let model = Model::scripted(fix().into_iter().chain([shell(sleeper.to_string())]));
    let mut node = project.command("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/acp/client.mjs"));
    node.arg(std::env::var("TILLER_TEST_ACP_SDK").unwrap()).arg(binary());

    let ran = Ran::of(node.env("TILLER_BASE_URL", model.url()).env("TILLER_MODEL", Model::NAME));

    // The SDK reports there each message that does not fit its schema.
    assert_eq!(ran.succeeds().stderr, "");
    let seen = &ran.result;
    assert_eq!(seen["permissions"][0]["content"][0]["type"], "diff");
    assert_eq!(seen["stops"][0]["_meta"]["tiller"]["outcome"], "verified");
    assert_eq!([&seen["stops"][0]["stopReason"], &seen["stops"][1]["stopReason"]], ["end_turn", "cancelled"]);
    for kind in [
        "agent_message_chunk",
        "user_message_chunk",
        "tool_call_update",
        "usage_update",
        "available_commands_update",
    ] {
        assert!(
            seen["updates"].as_array().unwrap().iter().any(|update| update["sessionUpdate"] == kind),
            "{kind}"
        );
    }
    assert_eq!(seen["listed"][0]["title"], "fix add");
    assert!(seen["exit"] == 0 && !sleeper.is_running());
}
