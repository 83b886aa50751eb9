//! Looking into one session or trace, and saved views.

use serde_json::{Value, json};
use tiller_testkit::*;

use super::rows::*;

#[test]
fn a_run_is_replayed_with_its_diff_and_its_check_and_outlined() {
    let project = Project::with_a_bug();
    let ran = project.run(&Model::scripted([edit("calc.py", "a - b", "a + b"), say("Fixed.")]));
    let id = ran.result["session"].as_str().unwrap();

    let replay = project.report(&format!("session replay {id} --patches"));

    let kinds = [
        "turn_started",
        "replied",
        "changed",
        "tool_answered",
        "replied",
        "checked",
        "checked",
        "turn_ended",
    ];
    assert_eq!(each(&replay, "type"), json!(kinds));
    assert_has(replay["items"][2]["patch"].as_str().unwrap(), "-    return a - b\n+    return a + b\n");
    let outline = project.report(&format!("session outline {id}"));
    assert_eq!(outline["files"], json!([{"path": "calc.py", "turns": [1]}]));
    assert_eq!(outline["chapters"][0]["outcome"], "verified");
    let spans = project.report(&format!("session spans {id}"));
    assert_eq!(each(&spans, "kind"), json!(["model", "tool", "model", "check", "check"]));
    project.tiller(&["session", "spans", id, "--turn", "2"]).refused(66, "only 1 turn");
    assert_eq!(each(&project.report("session list --outcome verified"), "id"), json!([id]));
    assert_eq!(each(&project.report("session list --outcome failed"), "id"), json!([]));
}

#[test]
fn pages_of_a_replay_meet_from_either_end_and_long_output_is_cut() {
    let (project, long) = (Project::empty(), format!("first\n{}last", "é".repeat(9000) + "\n"));
    let step = |n: u32| {
        let (id, at) = (format!("c{n}"), format!("2026-03-02T12:{n:02}:00Z"));
        [tool_use(&id, "Bash", json!({"command": id})).at(&at), tool_result(&id, &long, false).at(&at)]
    };
    project.claude("s", &[prompt("go")].into_iter().chain((1..=3).flat_map(step)).collect::<Vec<_>>());
    let page = |options: &str| project.report(&format!("session replay s {options}"));
    let ends = |page: &Value| json!([page["has_earlier"], page["has_later"]]);

    let (first, last) = (page("--limit 3"), page("--limit 4 --last"));

    assert_eq!([ends(&first), ends(&last)], [json!([false, true]), json!([true, false])]);
    assert_eq!(page(&format!("--from {}", first["next"]))["items"], last["items"]);
    assert_eq!(page(&format!("--before {}", last["items"][0]["id"]))["items"], first["items"]);
    assert_eq!(page("--since 2026-03-02T12:02:00Z")["items"], last["items"]);
    assert_eq!(page(&format!("--from {}", last["next"]))["next"], last["next"]);
    assert_eq!(first["items"][2]["result"]["text"], "first\n[…]\nlast");
    assert_eq!(page("--full")["items"][2]["result"]["text"], long);
}

#[test]
fn traces_are_listed_found_and_shown() {
    let project = Project::empty();
    let span = |trace: u8, id: u8, name: &str, status: u8| {
        json!({"traceId": format!("{trace:0<32}"), "spanId": format!("{id:016}"), "name": name,
            "parentSpanId": if id > 1 { "0000000000000001" } else { "" }, "status": {"code": status},
            "startTimeUnixNano": u64::from(id) * 1_000_000, "endTimeUnixNano": 9_000_000})
    };
    let spans = [span(1, 2, "query", 2), span(1, 1, "GET /cart", 0), span(2, 1, "GET /", 0)];
    let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "Shop"}}]});
    project.node().export(
        "traces",
        json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}),
    );

    assert_eq!(each(&project.report("trace list shop"), "name"), json!(["GET /", "GET /cart"]));
    assert_eq!(each(&project.report("trace list QUERY"), "spans"), json!([2]));
    assert_eq!(each(&project.report("trace list --failed"), "duration_ms"), json!([8.0]));
    assert_eq!(each(&project.report("trace show 1"), "parent"), json!([null, "0000000000000001"]));
    project.tiller(&["trace", "show", "zz"]).refused(66, "no trace");
}

#[test]
fn a_saved_view_is_a_view_like_any_other_and_reads_no_more() {
    let project = Project::empty();
    project.claude("s", &[reply("a", "", 7)]);
    let save = |name, query| project.tiller(&["view", "save", name, query]);

    save("Spent", "SELECT sum(output) AS output FROM usage; -- all of it").succeeds();
    save("twice", "SELECT 2 * output FROM spent").succeeds();

    assert_eq!(project.sql("SELECT * FROM twice"), json!([[14]]));
    assert_eq!(
        project.tiller(&["sql", "SELECT * FROM spent", "--project", "."]).result["rows"],
        json!([[null]])
    );
    save("salt", "SELECT * FROM main.installation").refused(64, "no such table");
    save("wipe", "DELETE FROM events").refused(64, "cannot run");
    save("two", "SELECT 1; SELECT 2").refused(64, "cannot run");
    save("spent", "SELECT * FROM twice").refused(64, "cannot run");
    ["turns", "tallies"].into_iter().for_each(|name| _ = save(name, "SELECT 1").refused(64, "Tiller's own"));
    save("a\"b", "SELECT 1").refused(64, "cannot name");
    project.report("view remove spent");
    assert_eq!(each(&project.report("view list"), "name"), json!(["twice"]));
    assert_eq!(project.sql("SELECT count(*) FROM usage"), json!([[1]]));
}
