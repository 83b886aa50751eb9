//! The pages in headless Chromium, where loopback is the only network. Each test sets the scene for the story
//! of its name in `stories.mjs`, which fails at an error in the console or a request to anywhere but the node.

use serde_json::json;
use tiller_testkit::*;

use crate::fleet::Fleet;
use crate::record::rows::*;

const MARKUP: &str = "<img src=x onerror=\"window.owned=1\"><script>window.owned=1</script> \
    [link](javascript:window.owned=1) ![picture](http://127.0.0.1:1/x.png) </pre><b>bold</b>";

#[track_caller]
fn play(project: &Project, story: &str) {
    let link = project.tiller(&["dashboard"]).succeeds().result["link"].clone();
    let mut node = project.command("node");
    node.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/dashboard/stories.mjs"),
        story,
        link.as_str().unwrap(),
    ]);
    for name in ["TILLER_TEST_CHROMIUM", "TILLER_TEST_PLAYWRIGHT"] {
        node.env(name, std::env::var_os(name).expect("scripts/test-real sets it"));
    }
    let ran = Ran::of(node.env("MARKUP", MARKUP).env("PROJECT", project.root()));
    assert!(ran.code == 0 && ran.stdout == "played\n", "{}{}", ran.stdout, ran.stderr);
}

#[test]
#[ignore = "needs Chromium"]
fn a_new_user_signs_in_and_each_empty_view_says_what_to_do() {
    offline(|_| play(&Project::empty(), "empty"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_on_a_spike_opens_the_conversation_behind_it() {
    offline(|_| {
        let project = Project::empty();
        let turn = |id: &str, day: u32, output| {
            let at = format!("2026-03-{day:02}T12:00:00Z");
            [
                prompt(&format!("task {id}")).at(&at),
                last_reply(id, &format!("answer {id}")).with("message/usage/output_tokens", output).at(&at),
            ]
        };
        project.claude("cheap", &[turn("a", 2, 10), turn("b", 5, 10)].concat());
        project.claude("costly", &[turn("c", 3, 10), turn("d", 5, 90_000)].concat());
        let step = |n| {
            [
                tool_use(&format!("s{n}"), "Bash", json!({"command": format!("step {n}")})),
                tool_result(&format!("s{n}"), "ok", false),
            ]
        };
        project.claude(
            "long",
            &[prompt("a long task")].into_iter().chain((1..=300).flat_map(step)).collect::<Vec<_>>(),
        );
        project.report("import");

        play(&project, "spike");
    });
}

#[test]
#[ignore = "needs Chromium"]
fn a_waiting_session_is_approved_and_seen_to_go_on() {
    offline(|_| {
        let fleet = Fleet::new().with_settings("memory.recall = false");
        fleet.create("asker", "echo approved > note.txt", &["--approval", "paranoid"]);
        fleet.reaches("asker", "waiting");

        play(&fleet.project, "approve");

        assert_eq!(fleet.project.sh("git show tiller/asker:note.txt"), "approved\n");
        assert_eq!(fleet.project.sh("git show main:made.txt"), "made\n");
    });
}

#[test]
#[ignore = "needs Chromium"]
fn markup_and_script_show_as_text_in_every_view() {
    offline(|_| {
        let project = Project::empty();
        let edit = json!({"file_path": MARKUP, "old_string": MARKUP, "new_string": format!("{MARKUP}!")});
        let rows = [
            prompt(MARKUP),
            tool_use("t", "Edit", edit),
            tool_result("t", MARKUP, false),
            last_reply("r", MARKUP),
        ];
        project.claude("s", &rows.map(|row| row.with("message/model", MARKUP)));
        project.report("import");
        project.tiller(&["memory", "add", MARKUP]).succeeds();
        let attributes = json!([{"key": "service.name", "value": {"stringValue": MARKUP}}]);
        let span = json!({"traceId": "1".repeat(32), "spanId": "2".repeat(16), "parentSpanId": "2".repeat(16), "name": MARKUP, "attributes": attributes});
        let spans = json!({"resourceSpans": [{"resource": {"attributes": attributes}, "scopeSpans": [{"spans": [span]}]}]});
        assert_eq!(project.node().export("traces", spans).status, 200);

        play(&project, "markup");

        assert_eq!(each(&project.report("view list"), "chart"), json!(["bar"]));
    });
}
