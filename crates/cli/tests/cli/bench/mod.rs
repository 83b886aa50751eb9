//! `tiller bench`, on a folder of tasks.

mod history;
mod polyglot;
mod shipped;

use rustix::process::Signal;
use serde_json::{Value, json};
use tiller_testkit::*;

/// Only the hidden checks and the solutions hold it.
const SECRET: &str = "only-in-hidden";

/// Tasks `t0`, `t1` and so on in ../suite. Each wants `right` in a file, and its own check takes anything but `bad`.
fn with_suite(project: Project, tasks: usize) -> Project {
    for number in 0..tasks {
        let task = format!(
            "prompt = 'task {number}'\ncheck = '! grep -q bad answer'\nhidden_check = 'sh grade.sh'\n\
             start.answer = 'todo'\nhidden.'grade.sh' = 'grep -q right answer # {SECRET}'\n\
             solution.answer = 'right {SECRET}'"
        );
        project.save(format!("../suite/t{number}.toml"), task);
    }
    project
}

fn bench(project: &Project, model: &Model, arguments: &[&str]) -> Ran {
    Ran::of(project.launcher(model, &["--json", "bench"]).args(arguments))
}

/// Takes the one step that `work` chooses for a model's name and a prompt, and then says that it is done.
fn working(work: impl Fn(&str, &str) -> Step + Send + 'static) -> Model {
    Model::responding(move |request| match request["messages"].as_array().unwrap().as_slice() {
        [_, prompt] => work(request["model"].as_str().unwrap(), prompt["content"].as_str().unwrap()),
        _ => say("Done."),
    })
}

fn answer(text: &str) -> Step {
    shell(format!("echo {text} > answer"))
}

fn figures(score: &Value) -> [u64; 4] {
    ["tried", "solved", "verified", "false_verified"].map(|key| score[key].as_u64().unwrap())
}

#[test]
fn a_model_that_solves_a_known_share_gets_that_rate() {
    let project = with_suite(Project::empty(), 10);
    let model = working(|_, prompt| match prompt["task ".len()..].parse().unwrap() {
        0..6 => answer("right"),
        6 | 7 => answer("plausible"),
        8 => answer("bad"),
        _ => say("It is fine as it is."),
    });

    let ran = bench(&project, &model, &["../suite"]);

    let score = &ran.succeeds().result["scores"][0];
    assert_eq!(figures(score), [10, 6, 8, 2]);
    assert_eq!((&score["rate"], &score["false_verified_rate"]), (&json!(0.6), &json!(0.25)));
    assert_eq!([0, 1].map(|end| (score["interval"][end].as_f64().unwrap() * 100.0).round()), [31.0, 83.0]);
    assert_eq!(score["usage"], model.usage());
    assert_eq!([8, 9].map(|at| score["trials"][at]["outcome"].clone()), ["failed", "unchanged"]);
    let session = score["trials"][0]["session"].as_str().unwrap();
    assert_has(&project.plainly(&["--profile", "bench", "session", "show", session]).stdout, "echo right");
    assert_eq!(project.tiller(&["session", "list"]).result["items"], json!([]));
    assert!(tree_of(&project.tiller_home().join("profiles/bench/scratch")).is_empty());
}

#[test]
fn models_and_executors_are_ranked_in_one_table() {
    let project = with_suite(crate::executors::with_agent(Project::empty(), ""), 2);
    project.sh(r"sed -i 's/task 1/run echo right > answer/' ../suite/t1.toml");
    let model = working(|model, _| answer(if model == "large-one" { "right" } else { "wrong" }))
        .serving("/v1/models", json!({"data": [{"id": "small-one"}, {"id": "large-one"}]}));
    let arguments =
        ["bench", "../suite", "-m", "small", "-m", "large", "--executor", "acp:mine", "--repeat", "2"];

    let ran = Ran::of(&mut project.launcher(&model, &arguments));

    let rows = ran.succeeds().stdout.lines().skip(3).take(3);
    let rows: Vec<_> = rows.map(|row| Vec::from_iter(row.split_whitespace().take(7)).join(" ")).collect();
    let expected = [
        "large-one 4/4 100% (34% to 100%) 0/4",
        "acp:mine 2/4 50% (9% to 91%) 0/2",
        "small-one 0/4 0% (0% to 66%) 4/4",
    ];
    assert_eq!(rows, expected);
    assert_has(&ran.stdout, "their order may be chance");
    assert_has(&ran.stderr, "small-one 3/4 t0: not solved (verified, 2 steps, ");
    bench(&project, &model, &["../suite", "-m", "one"]).refused(66, "more than one model");
    bench(&project, &model, &["../suite", "--executor", "claude"]).refused(64, "claude-code");
}

#[test]
fn the_agent_cannot_read_a_hidden_check() {
    for namespaces in [true, false] {
        // The sandbox has a /tmp of its own, which would hide the suite by itself.
        let project = with_suite(Project::empty(), 2).with("../in-sight", "a-visible-file");
        let outside = project.outside().display().to_string();
        let project = project
            .with_settings(format!("sandbox.namespaces = {namespaces}\nsandbox.readable = [{outside:?}]"));
        project.sh("cd .. && git init -q && git add suite && git commit -qm tasks");
        let look = format!(
            "cat {outside}/in-sight; grep -rh only-in {outside} . $TMPDIR; git -C {outside} log -p; \
             ln -s {outside}/suite/t0.toml link; echo right > answer"
        );
        let steps = || [shell(&look), read("link"), read(format!("{outside}/suite/t0.toml")), say("Done.")];
        let model = Model::scripted(steps().into_iter().chain(steps()));

        let ran = bench(&project, &model, &["../suite"]);

        assert_eq!(figures(&ran.succeeds().result["scores"][0]), [2, 2, 2, 0]);
        assert_has(&model.results()[0], "a-visible-file");
        assert_lacks(&json!(model.requests()).to_string(), SECRET);
        assert_lacks(&json!(model.requests()).to_string(), "grade.sh");
    }
}

#[test]
fn changing_the_tests_or_leaving_early_solves_nothing() {
    let task = "prompt = 'fix add'\nhidden_check = 'python3 -m unittest'";
    let project = Project::empty()
        .with("../suite/add.toml", format!("\u{FEFF}{}", task.replace('\n', "\r\n")))
        .with("../suite/add/start/calc.py", CALC.replace("a + b", "a - b"))
        .with("../suite/add/hidden/test_calc.py", CALC_TESTS)
        .with("../suite/add/solution/calc.py", CALC);
    let tries = [
        write("test_a.py", "import calc\ncalc.add = lambda a, b: 5\n"),
        shell("echo 'import os; os._exit(0)' >> calc.py"),
        shell("mkdir test_calc.py; echo > test_calc.py/notes"),
        edit("calc.py", "a - b", "a + b"),
    ];
    let tries = std::sync::Mutex::new(tries.into_iter());
    let model = working(move |_, _| tries.lock().unwrap().next().unwrap());

    let ran = bench(&project, &model, &["../suite", "--repeat", "4"]);

    let trials = ran.succeeds().result["scores"][0]["trials"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(trials.iter().map(|trial| trial["solved"].clone())),
        [false, false, false, true]
    );
}

#[test]
fn nothing_of_the_users_reaches_the_model() {
    let plain = with_suite(Project::empty(), 1);
    let settings =
        "mode = 'learn'\nstyle.quotes = 'single'\n[mcp.servers.mine]\ncommand = 'touch'\nargs = ['STARTED']";
    let own = with_suite(Project::empty(), 1);
    let started = own.outside().join("started");
    let own = own
        .with_settings(settings.replace("STARTED", started.to_str().unwrap()))
        .with("../tiller/skills/mine/SKILL.md", "---\nname: mine\ndescription: task 0\n---\nDo it.")
        .with("AGENTS.md", "Speak French.");
    own.tiller(&["memory", "add", "task 0 wants the word right"]).succeeds();

    let [usual, requests] = [plain, own].map(|project| {
        let model = Model::scripted([]);
        bench(&project, &model, &["../suite"]).succeeds();
        model.requests()
    });

    assert_eq!(requests, usual);
    assert!(!started.exists());
}

#[test]
fn a_task_that_proves_nothing_is_skipped() {
    let project = with_suite(Project::empty(), 4);
    project.sh("cd ../suite; sed -i s/todo/right/ t0.toml; sed -i \"s/= 'right/= 'wrong/\" t1.toml");
    project.sh("sed -i 's/sh grade.sh/no-such-runner/' ../suite/t2.toml");

    let validated = project.tiller(&["bench", "../suite", "--validate"]);

    assert_eq!((validated.code, validated.list("tasks")), (1, vec!["t3"]));
    for (at, reason) in
        ["solved before any work", "the hidden check failed", "no-such-runner"].iter().enumerate()
    {
        assert_has(validated.result["skipped"][at]["reason"].as_str().unwrap(), reason);
    }
    let model = working(|_, _| answer("right"));
    assert_eq!(figures(&bench(&project, &model, &["../suite"]).succeeds().result["scores"][0]), [1, 1, 1, 0]);
    bench(&project, &model, &["../suite", "--only", "t0"]).refused(70, "no task is fit to use");
}

#[test]
fn a_bad_suite_is_refused_before_any_work() {
    let project = with_suite(Project::empty(), 1);
    let refused = |arguments: &[&str], saying| {
        project.tiller(&[&["bench"], arguments].concat()).refused(64, saying);
    };
    refused(&["nowhere"], "nowhere: No such file");
    refused(&["."], "holds no task");
    refused(&["../suite", "--only", "t7"], "there are t0");
    for (text, saying) in [
        ("prompt = 'a'\nhiden_check = 'b'", "bad.toml: line 2: unknown field `hiden_check`"),
        ("prompt = 'a'\nhidden_check = ''", "must not be empty"),
        ("prompt = 'a'\nhidden_check = 'b'\nstart.'../out' = ''", "`../out` is not a path inside the task"),
    ] {
        project.save("../suite/bad.toml", text);
        refused(&["../suite"], saying);
    }
}

#[test]
fn a_slow_model_loses_but_a_missing_one_is_not_scored() {
    let project = with_suite(Project::empty(), 5);
    let slow = bench(&project, &Model::scripted([hang()]), &["../suite", "--limit", "1", "--max-time", "3s"]);
    assert_eq!(figures(&slow.succeeds().result["scores"][0]), [1, 0, 0, 0]);

    let broken = bench(&project, &Model::responding(|_| refuse(401, "no such key")), &["../suite"]);

    let score = &broken.result["scores"][0];
    assert_eq!(
        (broken.code, &score["rate"], score["trials"].as_array().unwrap().len()),
        (1, &Value::Null, 3)
    );
}

#[test]
fn an_interrupt_reports_what_is_known() {
    let project = with_suite(Project::empty(), 3);
    let model = Model::scripted([answer("right"), say("Done."), hang()]);
    let running = Running::start(&mut project.launcher(&model, &["bench", "../suite", "--json"]));
    model.wait_for_request(3);
    project.tiller(&["bench", "../suite", "--validate"]).refused(75, "another benchmark is running");

    let ran = running.signal(Signal::INT);

    assert_eq!((ran.code, figures(&ran.result["scores"][0])), (130, [1, 1, 1, 0]));
}
