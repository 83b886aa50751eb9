//! `tiller batch`.

use super::*;

/// A project with this file of tasks beside it, and a model that runs each task as a command.
fn batch_of(tasks: &str) -> (Project, Model) {
    let project = Project::with_passing_tests().committed().with("../tasks.txt", tasks);
    let respond = |request: &Value| match said(request, "tool").len() {
        0 => shell(&said(request, "user")[0]),
        _ => say("Done."),
    };
    (project.with_settings("memory.recall = false\ncheck.retries = 0"), Model::responding(respond))
}

#[test]
fn each_task_is_a_session_and_a_second_run_does_only_what_is_new() {
    let tasks = "\u{FEFF}# today\r\ntouch a\r\n\r\n{\"task\": \"touch b\", \"name\": \"bee\", \"check\": \"test ! -e b\"}\r\ntrue\r\n";
    let (project, model) = batch_of(tasks);
    let run = |flags: &[&str]| project.turn(&model, &[&["batch", "../tasks.txt"], flags].concat());

    let first = run(&[]);

    assert_eq!((first.code, each(&first.result["items"], "line")), (70, json!([2, 4, 5])));
    assert_eq!(each(&first.result["items"], "outcome"), json!(["verified", "failed", "unchanged"]));
    assert_eq!(
        (project.sh("git ls-tree --name-only tiller/bee b"), &first.result["usage"]),
        ("b\n".into(), &model.usage())
    );

    project.save("../tasks.txt", format!("touch a\n{}", &tasks[3..]));
    let second = run(&["--jobs", "1"]);
    assert_eq!((model.requests().len(), &second.result["outcomes"]["verified"]), (8, &json!(2)));
    run(&["--retry"]);
    assert_eq!(model.requests().len(), 9);
    let shown = Ran::of(&mut project.launcher(&model, &["batch", "../tasks.txt"]));
    assert_has(&shown.stdout, "4 tasks: 2 verified, 1 unchanged, 1 failed.");
    assert_has(&shown.stderr, "4/4 ");

    project.save("../tasks.txt", "touch a");
    assert_ne!(
        run(&["--fresh"]).succeeds().result["items"][0]["session"],
        first.result["items"][0]["session"]
    );
}

#[test]
fn a_batch_that_is_interrupted_or_killed_goes_on_where_it_was() {
    for signal in [Signal::INT, Signal::KILL] {
        let waits = "touch b; until test -e go; do sleep 0.02; done";
        let (project, model) = batch_of(&format!("touch a\n{waits}\ntouch c"));
        let arguments = ["batch", "../tasks.txt", "--jobs", "1"];
        let running = Running::start(project.launcher(&model, &arguments).args(["--approval", "auto"]));
        let mark = format!("{}/worktrees/*/b", project.tiller_home().display());
        wait_until(|| !project.sh(&format!("ls {mark} || true")).is_empty());

        assert_eq!(running.signal(signal).code, if signal == Signal::INT { 130 } else { -1 });
        project.sh(&format!("touch $(dirname {mark})/go"));
        let again = project.turn(&model, &arguments);

        assert_eq!(again.succeeds().result["outcomes"], json!({"verified": 3}));
        assert_eq!(project.tiller(&["session", "list"]).result["items"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn a_wrong_line_is_named_before_any_task_starts() {
    for (line, complaint) in [
        (r#"{"task": "x", "modle": "m"}"#, "tasks.txt:2: unknown field `modle`"),
        (r#"{"task": "x""#, "tasks.txt:2: EOF"),
        (r#"{"task": " "}"#, "tasks.txt:2: the task"),
        (r#"{"task": "x", "workspace": "nowhere"}"#, "nowhere"),
    ] {
        let (project, model) = batch_of(&format!("touch a\n{line}"));

        project.turn(&model, &["batch", "../tasks.txt"]).refused(64, complaint);

        assert_eq!(model.requests().len(), 0);
    }
}
