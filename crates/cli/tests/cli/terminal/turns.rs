//! Turns: their course, approvals, steering, interrupts and the check.

use rustix::process::Signal;
use serde_json::json;

use super::*;

/// A check that waits for `go` to appear beside the project, which no turn counts as a change.
const GATED: &str = "until [ -e .git/go ]; do sleep 0.05; done; python3 -m unittest";

#[test]
fn a_turn_shows_its_calls_its_diff_and_its_outcome() {
    let project = Project::with_a_bug();
    let model =
        Model::scripted([edit("calc.py", "a - b", "a + b"), say("It **subtracted**.\n\n- now it adds")]);
    let mut terminal = open(&project, &model, &[]);

    terminal.enters("fix add").rests_at("changed: calc.py").shows("✓ verified");

    for part in [
        "› fix add\n\n● edit calc.py\n  calc.py +1 -1\n",
        "2 -    return a - b\n   2 +    return a + b\n",
        "\nIt subtracted.\n\n• now it adds\n",
        "\nverified: the check passed with 2 tests",
        "0% of 262k · 60% cached",
        "$0.00",
    ] {
        assert_has(&terminal.text(), part);
    }
    assert_lacks(&model.told(), "plan");
    assert_eq!(terminal.enters("/exit").exit(), 0);
    assert!(terminal.is_restored());
    assert_lacks(&terminal.text(), IDLE);
}

#[test]
fn the_footer_stops_saying_verified_when_the_person_changes_a_file() {
    const FOCUS: &str = "\x1b[I";
    let (project, model) = (Project::with_a_bug(), Model::scripted([edit("calc.py", "a - b", "a + b")]));
    let mut terminal = open(&project, &model, &["fix add"]);
    terminal.rests_at("changed: calc.py").enters("!python3 -m unittest").rests_at("OK").shows("✓ verified");

    project.save("calc.py", CALC.replace("* 2", "+ a"));
    terminal.types(FOCUS).shows("edited since the check");

    terminal.enters("/test").rests_at("2 of 2").shows("· check passed");
    terminal.enters("!rm test_calc.py").shows("edited since the check").enters("/exit").exit();
    open(&project, &model, &["--continue"]).shows("edited since the check");
}

#[test]
fn an_approval_shows_the_diff_and_takes_one_key() {
    let project = Project::empty().with("a.txt", "old\n");
    let model = Model::scripted([edit("a.txt", "old", "wrong"), edit("a.txt", "old", "right")]);
    let mut terminal = open(&project, &model, &["--approval", "paranoid", "change it"]);

    terminal.shows("+wrong").shows("Allow it?").types("m").enters("say right");
    terminal.shows("+right").shows("y  yes").types("y").rests_at("changed: a.txt");

    assert_eq!(project.text("a.txt"), "right\n");
    assert_has(&model.results()[0], "the user said no: say right");
    assert_eq!(terminal.text().matches("+right").count(), 1);
}

#[test]
fn a_prompt_typed_during_a_turn_steers_its_next_step() {
    let project = Project::empty().committed();
    let model = Model::scripted([
        shell("echo waiting; until [ -e .git/go ]; do sleep 0.05; done"),
        say("As you wish."),
    ]);
    let mut terminal = open(&project, &model, &["start work"]);

    terminal.shows("\n  waiting").enters("use tabs").shows("queued: use tabs");
    terminal.types(UP).shows("› use tabs").enters(", please").shows("queued: use tabs, please");
    project.save(".git/go", "");
    terminal.rests_at("As you wish.");

    assert_eq!((model.told().as_str(), model.requests().len()), ("start work\nuse tabs, please", 2));
    assert_only_grew(&model);
}

#[test]
fn esc_stops_the_model_and_its_command_but_not_a_background_job() {
    let (project, job, command) = (Project::empty(), Sleeper::unique(), Sleeper::unique());
    let background = call("shell", json!({"command": job.to_string(), "background": true}));
    let model = Model::scripted([background, shell(command.to_string()), hang(), say("Back again.")]);
    let mut terminal = open(&project, &model, &["start work"]);

    wait_until(|| job.is_running() && command.is_running());
    terminal.types(ESC).rests_at("interrupted");
    wait_until(|| !command.is_running());
    terminal.enters("again");
    model.wait_for_request(3);
    terminal.shows("Reading the prompt").enters("unread").shows("queued: unread");
    terminal.types(ESC).shows("› unread").types("\r").rests_at("Back again.");

    assert!(job.is_running());
    assert_only_grew(&model);
    assert_eq!(terminal.types("\x04").exit(), 0);
    assert!(!job.is_running());
}

#[test]
fn a_new_prompt_cancels_the_check_and_the_next_check_covers_both_turns() {
    let project = Project::with_a_bug().committed();
    let opens = project.saving(".git/go", "");
    let model =
        Model::scripted([edit("calc.py", "a - b", "a + b"), say("Fixed."), say("It adds.").after(opens)]);
    let mut terminal = open(&project, &model, &["--check", GATED, "fix add"]);

    terminal.shows("· checking ").enters("what does it do?").rests_at("\nverified: ");

    assert_has(&terminal.text(), "unverified: a new prompt cancelled the check");
    assert_has(&terminal.text(), "1 went from failing to passing");
}

#[test]
fn a_failure_from_a_turn_whose_check_was_cancelled_is_not_excused_as_old() {
    let project = Project::with_passing_tests().committed().with_settings("check.retries = 0");
    let opens = project.saving(".git/go", "");
    let model = Model::scripted([
        edit("calc.py", "a + b", "a - b"),
        say("Tidied."),
        write("notes.txt", "x").after(opens),
    ]);
    let mut terminal = open(&project, &model, &["--check", GATED, "tidy up"]);

    terminal.shows("· checking ").enters("add notes").rests_at("failed: the check fails with 1 new failure");

    assert_has(&project.text("calc.py"), "a - b");
    terminal.shows("✗ failed");
}

#[test]
fn nothing_changes_under_plan_until_the_plan_is_approved() {
    let project = Project::empty();
    let model = Model::scripted([write("early.txt", "x"), say("I will write a.txt."), write("a.txt", "x")]);
    let mut terminal = open(&project, &model, &[]);

    terminal.enters("/plan make a file").shows("First change: change early.txt").shows("Carry it out?");
    terminal.types("n").rests_at("declined");
    terminal.shows("plan first").enters("try again").shows("I will write a.txt.").shows("Carry it out?");
    terminal.types("y").rests_at("changed: a.txt");

    assert!(!project.has("early.txt"));
    assert_lacks(&terminal.text(), "plan first");
}

#[test]
fn a_signal_ends_the_turn_in_good_order_and_restores_the_terminal() {
    let (project, command) = (Project::empty(), Sleeper::unique());
    let model = Model::scripted([shell(format!("touch made; {command}"))]);
    let mut terminal = open(&project, &model, &["start work"]);
    wait_until(|| command.is_running());

    assert_eq!(terminal.signal(Signal::TERM).exit(), 130);

    assert!(terminal.is_restored() && !command.is_running());
    assert_eq!(project.tiller(&["undo"]).list("restored"), ["made"]);
}

#[test]
fn a_local_server_reads_the_fixed_prefix_before_the_first_prompt() {
    let listing = json!({"data": [{"id": Model::NAME, "owned_by": "llamacpp", "meta": {"n_ctx": 8192}}]});
    let model = Model::scripted([say("."), say("Hello.")]).serving("/v1/models", listing);
    let project = Project::with_a_bug();
    let mut terminal = open(&project, &model, &[]);

    model.wait_for_request(1);
    terminal.enters("hi").rests_at("Hello.");

    let [warm, real] = &model.requests()[..] else { panic!("there should be two requests") };
    assert_eq!((&warm["messages"][0], &warm["tools"]), (&real["messages"][0], &real["tools"]));
    assert_eq!(warm["max_tokens"], 1);
}

#[test]
fn control_sequences_from_a_model_or_a_command_stay_text() {
    let (project, evil) = (Project::empty(), "\x1b]0;owned\x07\x1b[2J\u{9b}2J\u{202e}");
    let text = format!("{evil} &#27;]0;owned&#7; [a](<{evil}>)\n\n```{evil}\n{evil}\n```\n\nThe end.");
    let model =
        Model::scripted([write("evil.txt", evil), shell(format!("cat evil.txt # {evil}")), say(text)]);
    let mut terminal = open(&project, &model, &["go on"]);

    terminal.rests_at("changed: ").enters("/diff").shows("\nevil.txt +1");

    ["\x1b]", "\x07", "\x1b[2J", "\u{9b}", "\u{202e}"]
        .iter()
        .for_each(|part| assert_lacks(&terminal.screen(), part));
}
