//! Each row of the outcome table.

use serde_json::json;
use tiller_testkit::*;

#[test]
fn a_fix_is_verified_and_names_the_test_that_it_mended() {
    let project = Project::with_a_bug();
    let model = Model::scripted([read("calc.py"), edit("calc.py", "a - b", "a + b"), say("Fixed add.")]);

    let turn = project.run(&model);

    turn.verified("1 went from failing to passing").verified("test_add");
    assert_eq!(project.text("calc.py"), CALC);
    let keys: Vec<_> = turn.result.as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        ["session", "turn", "outcome", "reason", "answer", "changed", "check", "steps", "usage"]
    );
    assert_eq!(turn.list("changed"), ["calc.py"]);
    assert_eq!((&turn.result["answer"], &turn.result["steps"]), (&json!("Fixed add."), &json!(3)));
    assert_eq!(turn.result["check"]["passed"], true);
    assert_eq!(
        turn.result["usage"],
        json!({"input": 120, "cache_read": 180, "cache_write": 0, "output": 60})
    );
}

#[test]
fn a_harmless_change_is_verified_only_as_breaking_nothing() {
    let model = Model::scripted([edit("calc.py", "a * 2", "a + a")]);
    Project::with_passing_tests().run(&model).verified("only that nothing broke");
}

#[test]
fn a_check_with_no_count_is_judged_by_its_exit_code() {
    let model = Model::scripted([write("a.txt", "right\n")]);
    Project::empty()
        .turn(&model, &["run", "write it", "--check", "grep -q right a.txt"])
        .verified("by its exit code");
}

#[test]
fn a_false_claim_of_success_is_sent_back_three_times_and_rolled_back() {
    let project = Project::with_passing_tests();
    let before = project.tree();
    let model = Model::scripted([
        edit("calc.py", "a + b", "a - b"),
        write("new/note.txt", "x"),
        say("All tests pass."),
    ]);

    let turn = project.run(&model);

    turn.failed("test_add").failed("were put back");
    assert_eq!(project.tree(), before);
    assert_eq!(model.told().matches("Not done").count(), 3);
    assert_has(&model.told(), "-1 != 5");
    assert_eq!(turn.result["check"]["passed"], false);
    assert_has(&turn.stdout, r#""ok":false"#);
}

#[test]
fn a_model_that_mends_what_it_broke_is_verified() {
    let model =
        Model::scripted([edit("calc.py", "a + b", "a - b"), say("Done."), edit("calc.py", "a - b", "b + a")]);
    Project::with_passing_tests().run(&model).verified("2 tests");
}

#[test]
fn redo_and_resume_each_bring_a_failed_attempt_back() {
    let project = Project::with_passing_tests();
    let breaks = || Model::scripted([write("note.txt", "kept"), edit("calc.py", "a + b", "a - b")]);
    project.run(&breaks()).failed("put back");
    assert_has(project.tiller(&["diff"]).result["diff"].as_str().unwrap(), "+    return a - b");
    project.tiller(&["redo"]).succeeds();
    assert_has(&project.text("calc.py"), "a - b");
    project.tiller(&["undo"]).succeeds();
    project.run(&breaks()).failed("put back");

    let resumed = project.turn(&Model::scripted([edit("calc.py", "a - b", "b + a")]), &["resume"]);

    assert_eq!(resumed.verified("").list("changed"), ["calc.py", "note.txt"]);
    project.tiller(&["undo"]).succeeds();
    assert_eq!((project.text("calc.py").as_str(), project.has("note.txt")), (CALC, false));
}

#[test]
fn code_that_no_longer_loads_is_rolled_back_even_where_tests_already_failed() {
    let project = Project::with_a_bug();
    project.run(&Model::scripted([edit("calc.py", "a - b", "a +* b")])).failed("put back");
    assert_has(&project.text("calc.py"), "a - b");
}

#[test]
fn failures_from_before_the_turn_are_not_held_against_it() {
    let project = Project::with_a_bug();
    let model = Model::scripted([edit("calc.py", "a * 2", "a + a")]);

    project.run(&model).unverified("only failures from before the turn remain").unverified("test_add");

    assert_has(&project.text("calc.py"), "a + a");
    assert_eq!(model.told().matches("still fails").count(), 1);
}

#[test]
fn an_old_failure_does_not_excuse_a_new_one() {
    let model = Model::scripted([edit("calc.py", "a - b", "a + b"), edit("calc.py", "a * 2", "a * 3")]);
    Project::with_a_bug().run(&model).failed("test_double");
}

#[test]
fn a_baseline_that_cannot_run_excuses_no_failure() {
    let model = Model::scripted([shell("printf '#!/bin/sh\\nexit 1\\n' > check; chmod +x check")]);
    Project::empty().turn(&model, &["run", "add a check", "--check", "./check"]).failed("the check fails");
}

#[test]
fn changes_without_proof_are_kept_and_unverified() {
    for (flags, reason) in [
        (&[][..], "no check was found"),
        (&["--no-check"], "skipped"),
        (&["--check", "no-such-runner"], "could not run"),
        (&["--check", "python3 -m unittest"], "ran no test"),
    ] {
        let project = Project::empty();
        let turn =
            project.turn(&Model::scripted([write("a.txt", "new")]), &[&["run", "write it"], flags].concat());
        turn.unverified(reason);
        assert_eq!(project.text("a.txt"), "new");
    }
}

#[test]
fn a_story_of_success_with_no_change_is_unchanged() {
    let turn = Project::with_a_bug().run(&Model::scripted([say("I fixed add, and all tests pass.")]));
    assert!(turn.unchanged().list("changed").is_empty() && turn.result["check"].is_null());
}

#[test]
fn a_change_that_is_changed_back_is_no_change() {
    let model = Model::scripted([edit("calc.py", "a + b", "b + a"), edit("calc.py", "b + a", "a + b")]);
    Project::with_passing_tests().run(&model).unchanged();
}

#[test]
fn ask_answers_and_changes_nothing() {
    let project = Project::with_passing_tests();
    let before = project.tree();
    let model =
        Model::scripted([edit("calc.py", "a + b", "0"), shell("rm calc.py; echo ran"), say("It adds.")]);

    let turn = Ran::of(&mut project.launcher(&model, &["ask", "what does add do?"]));

    assert_eq!((turn.code, turn.stdout.as_str()), (0, "It adds.\n"));
    assert_eq!(project.tree(), before);
    assert_has(&model.results()[0], "read-only");
}

#[test]
fn each_budget_is_checked_before_a_request() {
    for (flag, amount, requests) in
        [("--max-steps", "2", 2), ("--max-tokens", "300", 3), ("--max-time", "0s", 0)]
    {
        let model = Model::scripted((0..9).map(|n| shell(format!("echo {n}"))));
        Project::empty().turn(&model, &["run", "go", flag, amount]).failed("ran out").failed(flag);
        assert_eq!(model.requests().len(), requests);
    }
}

#[test]
fn a_spent_budget_keeps_the_changes_unless_they_break_the_check() {
    for (new, kept) in [("b + a", true), ("a - b", false)] {
        let project = Project::with_passing_tests();
        project
            .turn(&Model::scripted([edit("calc.py", "a + b", new)]), &["run", "go", "--max-steps", "1"])
            .failed("budget");
        assert_eq!(project.text("calc.py").contains(new), kept);
    }
}

#[test]
fn a_change_that_makes_the_check_hang_is_rolled_back() {
    let project =
        Project::empty().with("mode", "quick").with_settings("[check]\ntimeout = '5s'\nretries = 0");
    let check = "grep -q quick mode || sleep 600";

    project
        .turn(&Model::scripted([edit("mode", "quick", "slow")]), &["run", "go", "--check", check])
        .failed("in time");

    assert_eq!(project.text("mode"), "quick");
}

#[test]
fn an_interrupt_keeps_the_files_and_resume_proves_them() {
    let project = Project::with_a_bug();
    let model = Model::scripted([edit("calc.py", "a - b", "a + b"), hang()]);
    let running =
        Running::start(&mut project.launcher(&model, &["run", "fix", "--json", "--approval", "auto"]));
    model.wait_for_request(2);

    running.signal(Signal::INT).ends("interrupted", 130, "changes are kept");

    assert_eq!(project.text("calc.py"), CALC);
    project.turn(&Model::scripted([say("It was done.")]), &["resume"]).verified("test_add");
}

#[test]
fn what_the_check_writes_is_not_the_turns_change() {
    let project = Project::empty().with("report.txt", "old");
    let check = "date +%N > report.txt; touch fresh.log; test -e a.txt";

    let turn = project.turn(&Model::scripted([write("a.txt", "")]), &["run", "go", "--check", check]);

    assert_eq!(turn.verified("").list("changed"), ["a.txt"]);
    assert_eq!(project.tiller(&["undo"]).list("restored"), ["a.txt"]);
    assert!(project.has("fresh.log"));
}

#[test]
fn a_file_saved_while_the_check_runs_is_checked_too() {
    let project = Project::empty().with("state", "good").with(".gitignore", "flag-*");
    let check = "cp state flag-read; until test -e flag-go; do sleep 0.02; done; grep -q good flag-read";
    let model = Model::scripted([write("a.txt", "")]);
    let running = Running::start(
        &mut project.launcher(&model, &["run", "go", "--json", "--approval=auto", "--check", check]),
    );
    wait_until(|| project.has("flag-read") && project.text("flag-read") == "good");

    project.save("state", "bad");
    project.save("flag-go", "");

    running.wait().unverified("the check fails, as it did before");
    assert_eq!(project.text("state"), "bad");
}

#[test]
fn test_runs_the_check_by_hand() {
    let passing = Project::with_passing_tests().plainly(&["test"]);
    assert_eq!((passing.code, passing.stdout.as_str()), (0, "passed: 2 of 2 tests pass\n"));
    let failing = Project::with_a_bug().tiller(&["test"]);
    assert_eq!((failing.code, &failing.result["tests"]["failed"]), (70, &json!(1)));
    Project::empty().tiller(&["test"]).refused(64, "--check");
}

#[test]
fn a_check_that_cannot_run_names_the_projects_own() {
    let (project, model) = (Project::with_a_bug(), Model::scripted([edit("calc.py", "a - b", "a + b")]));
    let turn = project.turn(&model, &["run", "fix", "--check", "no-such-runner"]);
    turn.unverified("To use the project's, pass --check 'python3 -m ");
    project.turn(&model, &["resume", "is it done?"]).ends("unchanged", 1, "earlier changes are not verified");
}
