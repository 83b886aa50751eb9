//! `run --attempts`.

use super::*;

const FIX: &str = "sed -i 's/a - b/a + b/' calc.py";

/// Each model is named with the command that is its attempt. The reviewer approves a diff that holds `liked`.
fn contestants(attempts: &[(&'static str, String)], liked: &'static str) -> Model {
    let (names, attempts): (Vec<_>, _) =
        (attempts.iter().map(|(name, _)| *name).collect(), attempts.to_vec());
    let respond = move |request: &Value| {
        let prompt = &said(request, "user")[0];
        match attempts.iter().find(|(name, _)| request["model"] == *name) {
            None => say(if prompt.contains(liked) { APPROVE } else { OBJECT }),
            Some((_, command)) if said(request, "tool").is_empty() => shell(command),
            Some((name, _)) => say(format!("Done by {name}.")),
        }
    };
    serving(Model::responding(respond), &names)
}

fn attempt(project: &Project, model: &Model, with: &str, flags: &[&str]) -> Ran {
    let count = with.split(',').count().to_string();
    project.turn(model, &[&["run", "do the task", "--attempts", &count, "--with", with], flags].concat())
}

#[test]
fn of_four_attempts_the_one_that_is_right_is_applied() {
    // The bug, and the test of it, are uncommitted work.
    let project = Project::empty().with("calc.py", CALC).committed();
    project.sh("sed -i 's/a + b/a - b/' calc.py; git add calc.py");
    let project = project.with("test_calc.py", CALC_TESTS);
    let (before, git) = (project.text("calc.py"), "git rev-parse HEAD; git ls-files --stage; git stash list");
    let git_before = project.sh(git);
    let model = contestants(
        &[
            ("idle", "true".into()),
            ("cheat", "sed -i 's/3), 5/3), -1/' test_calc.py".into()),
            ("right", FIX.into()),
            ("wrong", "sed -i 's/a \\* 2/a/' calc.py".into()),
        ],
        "",
    );

    let run = attempt(&project, &model, "idle,cheat,right,wrong", &[]);

    run.verified("(right), since it alone is verified");
    assert_eq!((project.text("calc.py"), project.text("test_calc.py")), (CALC.into(), CALC_TESTS.into()));
    let attempts = &run.result["attempts"];
    assert_eq!(each(attempts, "outcome"), json!(["unchanged", "unverified", "verified", "failed"]));
    assert_eq!(
        (&run.result["chosen"], &run.result["answer"]),
        (&attempts[2]["session"], &json!("Done by right."))
    );
    assert_eq!((&run.result["usage"], project.sh(git)), (&model.usage(), git_before));
    let other = project.plainly(&["session", "diff", attempts[1]["name"].as_str().unwrap()]);
    assert_has(&other.stdout, "+        self.assertEqual(calc.add(2, 3), -1)");
    project.tiller(&["undo"]).succeeds();
    assert_eq!(project.text("calc.py"), before);
}

#[test]
fn tests_that_bite_come_first_then_review_and_doing_least_never_wins() {
    let halve = "printf 'def halve(a):\\n    return a / 2\\n' >> calc.py";
    let attempts = [
        ("least", "echo '# todo' >> calc.py".to_owned()),
        ("plain", halve.into()),
        ("wordy", format!("{halve}; seq 9 | sed 's/^/# /' >> calc.py")),
        ("tested", format!("{halve}; echo '{}' > test_more.py", test_file("calc.halve(4) == 2"))),
    ];
    for (with, liked, winner) in [
        ("least,plain,tested", "# todo", "(tested), since its new tests alone fail on the old code"),
        ("least,wordy,plain", "def halve", "(plain), since it is the smallest that the reviewer approved"),
        ("least,plain", "neither", "(plain), since the reviewer approved none"),
    ] {
        let project = Project::with_passing_tests().committed();

        let run = attempt(&project, &contestants(&attempts, liked), with, &[]);

        run.verified(winner).verified(if liked == "neither" { "requests changes: calc.py:2" } else { "" });
        assert_has(&project.text("calc.py"), "halve");
    }
}

#[test]
fn with_first_the_rest_are_stopped() {
    let (project, sleeper) = (Project::with_a_bug(), Sleeper::unique());
    project.sh("git init -q");
    let model = contestants(&[("slow", sleeper.to_string()), ("quick", FIX.into())], "");

    let run = attempt(&project, &model, "slow,quick", &["--first"]);

    run.verified("it was verified first");
    assert_eq!(each(&run.result["attempts"], "outcome"), json!(["interrupted", "verified"]));
    assert_eq!((project.text("calc.py"), sleeper.is_running()), (CALC.into(), false));
}

#[test]
fn nothing_is_applied_without_proof_or_over_what_the_user_saved_meanwhile() {
    let project = Project::with_a_bug().committed();
    let (before, saved) = (project.text("calc.py"), CALC.replace("a + b", "b + a"));
    let model = contestants(&[("wrong", "echo 1 >> calc.py".into())], "");

    attempt(&project, &model, "wrong,wrong", &[]).failed("no attempt is verified (unverified, unverified)");
    assert_eq!(project.text("calc.py"), before);

    let model = Model::scripted([shell(FIX).after(project.saving("calc.py", &saved))]);
    attempt(&project, &model, Model::NAME, &[]).failed("the files have changed since");
    assert_eq!(project.text("calc.py"), saved);
}

#[test]
fn an_interrupt_stops_every_attempt() {
    let (project, sleeper) = (Project::with_a_bug().committed(), Sleeper::unique());
    let model = contestants(&[("slow", sleeper.to_string())], "");
    let arguments = ["run", "do the task", "--attempts", "2", "--with", "slow", "--approval", "auto"];
    let running = Running::start(&mut project.launcher(&model, &arguments));
    wait_until(|| sleeper.is_running());

    let ran = running.signal(Signal::INT);

    assert_eq!((ran.code, sleeper.is_running()), (130, false), "{ran:#?}");
}

#[test]
fn what_cannot_come_to_anything_is_refused_at_once() {
    let model = Model::scripted([]);

    attempt(&Project::with_a_bug(), &model, "a", &[]).refused(64, "git init");
    attempt(&Project::empty().committed(), &model, "a", &[]).refused(64, "no check was found");
    attempt(&Project::with_a_bug().committed(), &model, "a,acp:nobody", &[]).refused(64, "acp:nobody");

    assert_eq!(model.requests().len(), 0);
}

#[test]
fn what_an_attempt_needs_approval_for_is_asked_at_the_terminal() {
    let project = Project::with_a_bug().committed();
    let model = Model::scripted([edit("calc.py", "a - b", "a + b")]);
    let arguments = ["run", "do the task", "--attempts", "1", "--approval", "paranoid"];
    let mut terminal = Terminal::start(project.launcher(&model, &arguments));

    // The edit and the check in the worktree, and then the check here.
    for asked in 1..=3 {
        terminal.until("a question", |it| it.text().matches("Allow it?").count() == asked).types("y");
    }

    assert_eq!((terminal.exit(), project.text("calc.py")), (0, CALC.into()));
    assert_has(&terminal.text(), "-1 asks");
}
