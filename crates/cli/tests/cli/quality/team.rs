//! `run --team`.

use super::*;

const DOCUMENTED: &str = "def add(a, b):\n    'The sum.'";

/// The planner's and the implementer's parts, and then `rest`.
fn team_that(rest: impl IntoIterator<Item = Step>) -> Model {
    let start = [say("Plan: flip the sign."), edit("calc.py", "a - b", "a + b"), say("Flipped it.")];
    serving(Model::scripted(start.into_iter().chain(rest)), &["critic"])
}

#[test]
fn a_reviewers_objection_is_fixed_in_round_two() {
    let (project, before) = (Project::with_a_bug(), Project::with_a_bug().tree());
    let model = team_that([
        write("test_more.py", test_file("calc.add(0, 1) == 1")),
        say("Added a test."),
        write("verdict.txt", "fine"),
        say(OBJECT),
        edit("calc.py", "def add(a, b):", DOCUMENTED),
        say("Documented it."),
        say(APPROVE),
    ]);

    let run = project.turn(&model, &["run", "mend add", "--team", "--reviewer", "critic"]);

    run.verified("1 went from failing to passing").verified("test_new. The reviewer approved, in round 2");
    assert_has(&project.text("calc.py"), DOCUMENTED);
    assert_eq!((run.list("changed"), project.has("verdict.txt")), (vec!["calc.py", "test_more.py"], false));
    assert_eq!(each(&run.result["reviews"], "verdict"), json!(["changes_requested", "approved"]));
    let comment = json!([{"path": "calc.py", "line": 2, "text": "`add` has no docstring"}]);
    assert_eq!(run.result["reviews"][0]["comments"], comment);
    assert_eq!((&run.result["usage"], &run.result["check"]["tests_bite"]), (&model.usage(), &json!(true)));

    let requests = model.requests();
    assert_has(&said(&requests[1], "user")[0], "Plan: flip the sign.");
    assert_has(&said(&requests[7], "user").concat(), "calc.py:2: `add` has no docstring");
    let critics: Vec<_> = (0..requests.len()).filter(|at| requests[*at]["model"] == "critic").collect();
    assert_eq!(critics, [5, 6, 9]);
    for part in ["mend add", "+    return a + b", "+    'The sum.'", "python3 -m", "Documented it."] {
        assert_has(&model.told(), part);
    }
    assert_lacks(&requests[9].to_string(), "flip the sign");

    let figures = project.tiller(&["metrics", "summary"]).result;
    assert_eq!([&figures["reviews"], &figures["reviews_passed"]], [2, 1]);
    assert_has(&project.plainly(&["metrics", "summary"]).stdout, "1 of 2 reviews approved");
    assert_eq!(
        each(&project.tiller(&["session", "list"]).result["items"], "id"),
        json!([run.result["session"]])
    );
    for _ in 0..3 {
        project.tiller(&["undo"]).succeeds();
    }
    assert_eq!(project.tree(), before);
}

#[test]
fn a_request_that_is_not_met_is_part_of_the_result() {
    let model = team_that([say("No test is needed."), say(OBJECT), say("It is clear enough."), say(OBJECT)]);

    let run = Project::with_a_bug().turn(&model, &["run", "mend add", "--team", "--rounds", "2"]);

    run.verified("After 2 rounds, the reviewer still requests changes: calc.py:2: `add` has no docstring");
    assert_eq!(model.requests().len(), 7);
}

#[test]
fn a_reviewer_with_no_verdict_or_no_answer_has_not_approved() {
    for (last, words) in [(say("Hm."), "gave no verdict"), (refuse(401, "no"), "Review 1 did not take place")]
    {
        let model = team_that([say("No test is needed."), say("Interesting."), last]);

        Project::with_a_bug().turn(&model, &["run", "mend add", "--team"]).verified(words);
    }
}

#[test]
fn the_tester_changes_nothing_but_tests_and_its_failures_go_to_the_implementer() {
    let project = Project::with_a_bug();
    let model = team_that([
        together([
            write("tests/__init__.py", ""),
            write("tests/test_more.py", test_file("calc.add('1', 1) == 2")),
            edit("calc.py", "a * 2", "a * 3"),
        ]),
        say("Added a test."),
        edit("calc.py", "a + b", "int(a) + b"),
        say("It takes text too."),
        say(APPROVE),
    ]);

    let run = project.turn(&model, &["run", "mend add", "--team"]);

    run.verified("its changes to calc.py were dropped").verified("The new tests bite");
    assert_has(&said(&model.requests()[5], "user").concat(), "test_more.More.test_new");
    assert_eq!(project.text("calc.py"), CALC.replace("a + b", "int(a) + b"));
    assert!(project.has("tests/test_more.py"));
}

#[test]
fn a_tester_that_takes_tests_away_is_undone() {
    let project = Project::with_a_bug();
    let model = team_that([edit("test_calc.py", "test_double", "double"), say("Tidied."), say(APPROVE)]);

    project.turn(&model, &["run", "mend add", "--team"]).verified("The tester's changes were taken back");

    assert_eq!(project.text("test_calc.py"), CALC_TESTS);
}

#[test]
fn an_interrupt_leaves_none_of_the_testers_work() {
    let project = Project::with_a_bug();
    let model = team_that([edit("calc.py", "a * 2", "a * 3"), hang()]);
    let arguments = ["run", "mend add", "--team", "--json", "--approval", "auto"];
    let running = Running::start(&mut project.launcher(&model, &arguments));
    model.wait_for_request(5);

    running.signal(Signal::INT).ends("interrupted", 130, "");

    assert_eq!(project.text("calc.py"), CALC);
}

#[test]
fn a_role_that_cannot_be_played_is_refused_before_any_work() {
    let (project, model) = (Project::with_a_bug(), Model::scripted([]));

    project.turn(&model, &["run", "mend add", "--team", "--tester", "acp:nobody"]).refused(64, "acp:nobody");
    project.turn(&model, &["run", "mend add", "--reviewer", "critic"]).refused(64, "--team");

    assert_eq!(model.requests().len(), 0);
}

#[test]
fn another_executor_is_held_to_its_role_and_the_events_end_with_the_teams_result() {
    let project = crate::executors::with_agent(Project::with_a_bug(), "team.tester = 'acp:mine'");
    // That agent obeys these lines in whatever prompt it finds them.
    let task = "mend add\nrun cp test_calc.py test_more.py\nrun touch stray.py";
    let arguments = ["run", task, "--team", "--reviewer", "acp:mine", "--events", "--approval", "auto"];

    let ran = Ran::of(&mut project.launcher(&team_that([]), &arguments));

    ran.verified("its changes to stray.py were dropped").verified("gave no verdict");
    assert_eq!((ran.list("changed"), project.has("stray.py")), (vec!["calc.py", "test_more.py"], false));
    assert_eq!(project.tiller(&["usage"]).result["total"]["usage"], ran.result["usage"]);
}
