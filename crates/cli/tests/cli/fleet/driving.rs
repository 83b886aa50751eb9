//! Creating, prompting, awaiting, pausing and stopping sessions, and answering them.

use super::*;

#[test]
fn a_session_works_in_the_background_and_each_turn_has_an_id() {
    let fleet = Fleet::new();
    let created = fleet.session(&["create", "--name", "one"]);
    assert_eq!((&created["state"], &created["revision"]), (&json!("created"), &json!(1)));

    let first = fleet.session(&["send", "one", "echo '# one' >> calc.py"])["turn"].clone();
    let second = fleet.session(&["send", "one", "sed -i 's/a + b/a - b/' calc.py"])["turn"].clone();
    assert!(fleet.model.requests().is_empty());
    fleet.session(&["start", "one"]);

    assert_eq!(fleet.wait(second.as_str().unwrap()).failed("test_add").result["turn"], 2);
    assert_eq!(fleet.wait(first.as_str().unwrap()).verified("").result["session"], created["session"]);
    assert_eq!(fleet.session(&["show", first.as_str().unwrap()])["state"], "idle");
    assert_eq!(fleet.session(&["files", "one"])["items"], json!([{"path": "calc.py", "change": "changed"}]));
    assert_has(fleet.session(&["diff", "one"])["diff"].as_str().unwrap(), "+# one");
    assert_eq!(fleet.project.text("calc.py"), CALC);

    fleet.session(&["rename", "one", "two"]);
    assert_eq!(fleet.session(&["list"])["items"][0]["name"], "two");
    fleet.tiller(&["session", "create", "--name", "two"]).refused(64, "is named two");
    fleet.tiller(&["session", "send", "one", "x"]).refused(66, "one");
}

#[test]
fn a_session_keeps_the_settings_and_path_of_the_command_that_created_it() {
    let fleet = Fleet::new();
    fleet.project.node();
    let tools = fleet.project.outside().join("bin");
    fleet.project.save(tools.join("own-tool"), "#!/bin/sh\necho \"$FLAVOUR $DEPLOY_TOKEN\"");
    fleet.project.sh(&format!("chmod +x {}/own-tool", tools.display()));
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let project = fleet
        .project
        .clone()
        .with_env("PATH", path)
        .with_env("FLAVOUR", "mint")
        .with_env("DEPLOY_TOKEN", "t0ps3cr3t-91");
    let fleet = Fleet { project, ..fleet };

    fleet.create("one", "own-tool\nls", &["--max-steps", "2"]);

    fleet.wait("one").failed("2 steps");
    assert_eq!(fleet.model.results(), ["mint"]);
}

#[test]
fn wait_takes_any_or_all_and_gives_up_at_a_deadline_or_a_silence() {
    let fleet = Fleet::new();
    let slow = fleet.create("slow", UNTIL_GO, &[]);
    fleet.create("quick", "touch new", &[]);

    fleet.tiller(&["session", "wait", "slow", "quick", "--any"]).verified("");
    fleet.tiller(&["session", "wait", "slow", "--timeout", "10ms"]).refused(74, "after 10ms");
    assert_eq!(fleet.tiller(&["session", "wait", "slow", "--stall-after", "50ms"]).error["code"], "stalled");

    fleet.project.save(slow.join("go"), "");
    let all = fleet.tiller(&["session", "wait", "slow", "quick"]);
    let outcomes = [0, 1].map(|at| all.result["items"][at]["outcome"].clone());
    assert_eq!((all.code, outcomes), (1, [json!("unchanged"), json!("verified")]));
}

#[test]
fn pause_lets_the_step_end_and_a_steering_message_joins_the_turn() {
    let fleet = Fleet::new();
    let workspace = fleet.create("one", &format!("{UNTIL_GO}; touch first\ntouch never"), &[]);
    fleet.model.wait_for_request(1);

    assert_eq!(fleet.session(&["pause", "one"])["state"], "pausing");
    let steer = fleet.session(&["send", "one", "--steer", "touch instead"])["turn"].clone();
    // The node hears commands in order, so by the time that another session has worked it knows of both.
    fleet.create("other", "true", &[]);
    fleet.wait("other");
    fleet.project.save(workspace.join("go"), "");
    fleet.reaches("one", "paused");
    assert_eq!(fleet.model.requests().len(), 3);

    fleet.session(&["resume", "one"]);
    let turn = fleet.wait(steer.as_str().unwrap());
    assert_eq!((turn.list("changed"), &turn.result["turn"]), (vec!["first", "instead"], &json!(1)));
}

#[test]
fn interrupt_ends_the_command_and_stop_ends_the_queue_and_the_jobs_too() {
    let (fleet, command, job) = (Fleet::new(), Sleeper::unique(), Sleeper::unique());
    fleet.create("one", &format!("{job} &\n{command}"), &[]);
    wait_until(|| command.is_running() && job.is_running());

    fleet.session(&["interrupt", "one"]);
    assert!(!command.is_running() && job.is_running());
    fleet.wait("one").ends("interrupted", 130, "");

    fleet.session(&["send", "one", &command.to_string()]);
    fleet.session(&["send", "one", "touch never"]);
    wait_until(|| command.is_running());
    assert_eq!(fleet.session(&["stop", "one"])["state"], "stopped");
    assert!(!command.is_running() && !job.is_running());
    fleet.wait("one").refused(130, "withdrawn");
    fleet.tiller(&["session", "send", "one", "ls"]).refused(64, "session resume");

    fleet.session(&["resume", "one"]);
    assert_eq!(fleet.wait("one").unchanged().result["turn"], 3);
}

#[test]
fn a_session_that_needs_a_person_says_so_and_is_answered_from_one_inbox() {
    let fleet = Fleet::new();
    fleet.create("one", "git tag first\ngit tag second\ngit tag third", &[]);
    let waiting = |action: &str| {
        wait_until(|| fleet.tiller(&["approval", "list"]).result["items"][0]["action"] == action);
        assert_eq!(fleet.state("one"), "waiting");
        fleet.tiller(&["approval", "list"]).result["items"][0]["id"].as_str().unwrap().to_owned()
    };

    let id = waiting("git tag first");
    fleet.tiller(&["approval", "deny", &id, "--message", "not that one"]).succeeds();
    fleet.tiller(&["approval", "allow", &id]).refused(66, "no approval is open");
    waiting("git tag second");
    fleet.tiller(&["approval", "allow", "one", "--always"]).succeeds();
    fleet.wait("one");

    assert_has(&fleet.model.results()[0], "not that one");
    // "Always" holds for the project, and not only for that worktree.
    fleet.create("two", "git tag fourth", &[]);
    fleet.wait("two");
    assert_eq!(fleet.project.sh("git tag"), "fourth\nsecond\nthird\n");
}

#[test]
fn logs_follow_a_turn_to_its_end() {
    let fleet = Fleet::new();
    let workspace = fleet.create("one", &format!("{UNTIL_GO}\necho late-$((6*7))"), &[]);
    let mut follower =
        Terminal::start(fleet.project.launcher(&fleet.model, &["session", "logs", "one", "--follow"]));

    follower.sees("until test");
    fleet.project.save(workspace.join("go"), "");

    assert_eq!(follower.sees("late-42").sees("unchanged").exit(), 0);
    assert_eq!(fleet.session(&["logs", "one", "--limit", "1"])["items"][0]["type"], "turn_ended");
}

#[test]
fn a_named_project_is_reached_from_anywhere() {
    let fleet = Fleet::new();
    fleet.tiller(&["project", "add", "--name", "calc"]).succeeds();
    let mut elsewhere =
        fleet.project.launcher(&fleet.model, &["session", "create", "--project", "calc", "--json"]);

    let created = Ran::of(elsewhere.current_dir(fleet.project.home()));

    assert!(PathBuf::from(created.succeeds().result["workspace"].as_str().unwrap()).join("calc.py").exists());
    assert_eq!(fleet.tiller(&["project", "list"]).result["items"][0]["name"], "calc");
    fleet.tiller(&["project", "remove", "calc"]).succeeds();
    fleet.tiller(&["session", "create", "--project", "calc"]).refused(66, "no project is named calc");
}

#[test]
fn attach_shows_the_work_takes_an_approval_and_leaves_it_running() {
    let fleet = Fleet::new();
    let workspace = fleet.create("one", &format!("git tag first\n{UNTIL_GO}\ntouch late"), &[]);
    fleet.reaches("one", "waiting");
    let mut attach = fleet.project.launcher(&fleet.model, &["session", "attach", "one"]);
    attach.env_remove("TILLER_NO_INPUT");
    let mut terminal = Terminal::start(attach);

    terminal.sees("git repository");
    // A question ignores keys for a moment, in case they were meant for the draft.
    wait_until(|| {
        terminal.types("y");
        std::thread::sleep(std::time::Duration::from_millis(300));
        fleet.state("one") != "waiting"
    });
    wait_until(|| fleet.model.requests().len() == 2);
    drop(terminal);

    fleet.project.save(workspace.join("go"), "");
    assert_eq!(fleet.wait("one").verified("").list("changed"), ["late"]);
}

#[test]
fn resume_works_through_the_node_and_so_commits() {
    let fleet = Fleet::new();
    fleet.create("one", "touch first", &[]);
    fleet.wait("one");

    fleet.tiller(&["resume", "one", "touch second", "--approval", "auto"]).verified("");

    assert_eq!(fleet.project.sh("git log -2 --format=%s tiller/one"), "touch second\ntouch first\n");
}
