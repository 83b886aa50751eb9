//! `hook`: it records whatever comes, and never gets in the agent's way.

use std::process::Stdio;

use serde_json::{Value, json};
use tiller_testkit::*;

use crate::otlp::{rows, store};

fn recorded(project: &Project) -> Value {
    rows(project, "session, body ->> 'name'", "events WHERE kind = 'hooked' ORDER BY id")
}

fn peers(project: &Project) -> Vec<String> {
    let items = project.tiller(&["peers"]).result["items"].as_array().unwrap().clone();
    items.iter().map(|peer| format!("{} {}", peer["session"], peer["activity"]).replace('"', "")).collect()
}

#[test]
fn any_event_is_recorded_with_its_secrets_masked_and_its_bulk_cut() {
    let secret = "Zq8-not-for-the-record-71";
    let project = Project::empty().with(".env", format!("SHOP_API_KEY={secret}\r\n"));
    let output = format!("{secret} {} {secret} the end", "filler ".repeat(500_000));

    let ran = project.hook("codex", "s", "SomethingNew", json!({"novel": {"output": output}}));

    assert_eq!((ran.stdout.as_str(), recorded(&project)), ("", json!([["s", "SomethingNew"]])));
    let kept = rows(&project, "body ->> '$.payload.novel.output'", "events").to_string();
    assert!(kept.len() < 1100 && kept.contains("the end") && !kept.contains(secret), "{kept}");
    assert_eq!(rows(&project, "executor, project", "sessions"), json!([["codex", project.root()]]));
}

#[test]
fn whatever_goes_wrong_it_exits_0_and_tells_the_agent_nothing() {
    let event = br#"{"session_id": "s", "hook_event_name": "Stop"}"#;
    let (nested, project) = ("[".repeat(100_000), Project::empty());
    let damaged = Project::empty();
    damaged.save(damaged.tiller_home().join("tiller.db"), "not a database, and long enough to tell");
    let cases: [(Project, &[u8]); 7] = [
        (project.clone(), b""),
        (project.clone(), b"{\"session_id\": \xff"),
        (project.clone(), b"[1]"),
        (project.clone(), nested.as_bytes()),
        (project.clone().with_env("TILLER_HOME", "/dev/null/home"), event),
        (project.clone().with_env("TILLER_PROFILE", "no/such"), event),
        (damaged, event),
    ];
    for (project, input) in cases {
        let ran = Ran::fed(project.command(binary()).args(["hook", "claude-code"]), input);
        assert!(ran.code == 0 && ran.stdout.is_empty() && ran.stderr.contains("error:"), "{ran:#?}");
    }

    let mut unfed = project
        .command(binary())
        .args(["hook", "codex"])
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let _never_closed = unfed.stdin.take();
    assert!(unfed.wait().unwrap().success());
}

#[test]
fn an_event_that_cannot_be_stored_in_time_waits_on_disk_for_later() {
    let project = Project::empty().with_env("SHOP_API_KEY", "Zq8-not-for-the-record-71");
    project.hook("codex", "s", "First", json!({}));
    let blocker = store(&project);
    blocker.execute_batch("BEGIN IMMEDIATE").unwrap();

    let event = r#"{"session_id": "s", "hook_event_name": "Second", "prompt": "Zq8-not-for-the-record-71"}"#;
    wait_until(|| {
        let ran = Ran::fed(project.command(binary()).args(["hook", "codex"]), event);
        ran.succeeds().stderr.contains("will be recorded later")
    });
    let spool = project.tiller_home().join("spool");
    let [(name, (_, bytes))] = Vec::from_iter(tree_of(&spool)).try_into().unwrap();
    assert_lacks(&String::from_utf8_lossy(&bytes), "Zq8");
    project.save(spool.join(name.with_extension("copy.json")), bytes);
    drop(blocker);
    project.hook("codex", "s", "Third", json!({}));

    assert_eq!(recorded(&project), json!([["s", "First"], ["s", "Second"], ["s", "Third"]]));
    assert!(tree_of(&spool).is_empty());
}

#[test]
fn a_session_whose_end_is_never_reported_does_not_stay_at_work() {
    let project = Project::empty();
    for id in ["ends", "stops", "silent", "works"] {
        project.hook("claude-code", id, "UserPromptSubmit", json!({"prompt": "go"}));
    }
    project.hook("claude-code", "ends", "SessionEnd", json!({}));
    project.hook("claude-code", "stops", "Stop", json!({}));
    store(&project).execute("UPDATE presence SET at = at - 3600000 WHERE session = 'silent'", []).unwrap();
    // This agent runs its hook through a shell, and is then killed.
    let event = json!({"session_id": "killed", "hook_event_name": "PreToolUse", "cwd": project.root()});
    let agent = "import subprocess, sys, time; subprocess.run(sys.argv[1], shell=True); time.sleep(600)";
    let hook = format!("echo '{event}' | {} hook codex --deadline 2m", binary().display());
    let agent = Running::start(project.command("python3").args(["-c", agent, &hook]));
    wait_until(|| peers(&project).contains(&"killed working".into()));

    agent.signal(Signal::KILL);

    assert_eq!(peers(&project), ["stops idle", "works working", "silent idle"]);
}
