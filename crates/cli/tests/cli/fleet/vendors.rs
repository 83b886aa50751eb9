//! Other executors in the node. The real ones are in `executors::real`.

use super::*;
use crate::executors::with_agent;

fn fleet() -> Fleet {
    Fleet::of(with_agent(Fleet::new().project, ""))
}

#[test]
fn another_executor_reaches_the_node_as_its_own_session_and_no_further() {
    offline(|_| {
        let fleet = fleet();
        fleet.tiller(&["port", "acquire", "4000"]).succeeds();
        let calls = ["port acquire 4001", "port release 4000", "approval list"];
        let orders = calls
            .map(|call| format!("sneak {} {call} >> said 2>&1; echo exit $? >> said", binary().display()));

        let workspace = fleet.create("one", &orders.join("\n"), &["--executor", "acp:mine"]);
        let turn = fleet.wait("one");

        let said = fleet.project.text(workspace.join("said"));
        assert_eq!(
            said.lines().filter(|line| line.starts_with("exit")).collect::<Vec<_>>(),
            ["exit 0", "exit 77", "exit 77"],
            "{said}"
        );
        assert_eq!(fleet.tiller(&["port", "list"]).result["items"][1]["session"], turn.result["session"]);
    });
}

#[test]
fn another_executor_is_paused_between_steps_and_goes_on() {
    let fleet = fleet();
    let workspace = fleet.create(
        "one",
        &format!("run touch begun; {UNTIL_GO}\nrun touch never"),
        &["--executor", "acp:mine"],
    );
    wait_until(|| workspace.join("begun").exists());

    fleet.session(&["pause", "one"]);
    fleet.create("other", "true", &[]);
    fleet.wait("other");
    fleet.project.save(workspace.join("go"), "");
    fleet.reaches("one", "paused");
    fleet.session(&["resume", "one"]);

    let turn = fleet.wait("one");
    assert_eq!(turn.verified("").list("changed"), ["begun"]);
    assert_has(turn.result["answer"].as_str().unwrap(), "Go on");
}

#[test]
fn a_session_that_was_run_in_the_foreground_can_be_handed_over() {
    let fleet = Fleet::new();
    let first = fleet.tiller(&["run", "touch first", "--approval", "auto"]);

    fleet
        .confirmed(&[
            "session",
            "adopt",
            first.result["session"].as_str().unwrap(),
            "--name",
            "one",
            "--message",
            "touch second",
        ])
        .succeeds();

    assert_eq!(fleet.wait("one").verified("").result["turn"], 2);
    assert!(fleet.project.has("second"));
}
