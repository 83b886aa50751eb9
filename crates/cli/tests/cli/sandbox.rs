//! The sandbox as a turn meets it. What it enforces is tested in its own crate.

use std::io::Write;
use std::net::TcpListener;

use tiller_testkit::*;

/// The port of a server on the host, which greets whoever connects.
fn host_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        listener.incoming().for_each(|peer| drop(peer.unwrap().write_all(b"hello\n")))
    });
    port
}

fn greeting(port: u16) -> String {
    format!("head -n 1 </dev/tcp/127.0.0.1/{port}")
}

#[test]
fn commands_are_confined_by_default_on_both_linux_paths() {
    for namespaces in [true, false] {
        let project = Project::with_passing_tests().committed().with_settings("model.api_key = 'planted'");
        project.save(project.home().join(".ssh/id_ed25519"), "planted");
        let outside = project.outside().join("note");
        project.save(&outside, "mine");
        let model = Model::scripted([
            shell(format!("echo theirs > {}", outside.display())),
            shell(format!("cat ~/.ssh/id_ed25519 {}/config.toml", project.tiller_home().display())),
            shell("python3 -c 'open(\".git/hooks/pre-commit\", \"w\")'"),
            shell(greeting(host_server())),
        ]);
        let mut launcher = project.launcher(&model, &["run", "go", "--approval", "auto", "--json"]);

        let ran = if namespaces {
            Ran::of(&mut launcher)
        } else {
            Ran::of(&mut without_user_namespaces(&launcher))
        };

        ran.unchanged();
        assert_eq!(project.text(&outside), "mine");
        assert!(!project.has(".git/hooks/pre-commit"));
        let results = model.results();
        assert_lacks(&results[1], "planted");
        assert_has(&results[2], if namespaces { "Read-only file system" } else { "was put back" });
        assert_lacks(&results[3], "hello");
        assert_has(&results[3], "--network port:");
        assert_has(&results[3], "Only the user can change that");
    }
}

#[test]
fn a_port_on_the_host_is_granted_by_a_flag_or_by_one_remembered_approval() {
    let (project, port) = (Project::empty(), host_server());
    let greeted = |flags: &[&str]| {
        let model = Model::scripted([shell(greeting(port))]);
        project.turn(&model, &[&["run", "go"], flags].concat());
        model.results() == ["hello"]
    };
    assert!(greeted(&["--network", &format!("port:{port}")]));
    assert!(!greeted(&[]));

    let model = Model::scripted([say("Ask the server."), shell(greeting(port))]);
    let mut terminal = Terminal::start(project.launcher(&model, &["run", "go"]));
    terminal.sees("[y]").types("y").sees(&format!("port:{port}")).sees("[a]").types("a").exit();

    assert_eq!(model.results(), ["hello"]);
    assert!(greeted(&[]));
}

#[test]
fn a_check_that_the_sandbox_blocked_is_unverified_and_not_the_models_to_fix() {
    let (project, port) = (Project::empty(), host_server());
    let model = Model::scripted([write("a", "a"), say("Done.")]);

    let ran = project.turn(&model, &["run", "go", "--check", &greeting(port)]);

    ran.unverified(&format!("--network port:{port}"));
    assert!(project.has("a") && model.requests().len() == 2);
    project.turn(&Model::scripted([]), &["resume", "--network", &format!("port:{port}")]).verified("");
}

#[test]
fn a_project_cannot_open_its_own_sandbox() {
    let port = host_server();
    let project =
        Project::empty().with(".tiller/config.toml", "[sandbox]\nenabled = false\nnetwork = ['all']");
    let model = Model::scripted([shell(greeting(port))]);
    project.run(&model);
    assert_lacks(&model.results()[0], "hello");
}

#[test]
fn sandbox_off_lets_commands_do_what_the_user_can() {
    let (project, model) = (Project::empty(), Model::scripted([shell(greeting(host_server()))]));
    project.turn(&model, &["run", "go", "--sandbox", "off"]);
    assert_eq!(model.results(), ["hello"]);
}

#[test]
fn tillers_own_work_runs_nothing_that_the_repository_configures() {
    let project = Project::with_a_bug().with(".gitattributes", "* filter=planted diff=planted").committed();
    let mark = project.outside().join("ran");
    project.save(project.outside().join("keep"), "");
    for key in
        ["core.fsmonitor", "core.pager", "filter.planted.clean", "diff.planted.textconv", "diff.external"]
    {
        project.sh(&format!("git config {key} 'touch {}; false'", mark.display()));
    }

    project.run(&Model::scripted([edit("calc.py", "a - b", "a + b")])).verified("");
    for command in ["diff", "undo", "redo", "test"] {
        project.tiller(&[command]).succeeds();
    }

    assert!(!mark.exists());
}

#[test]
fn doctor_states_just_what_is_enforced() {
    let (project, model) = (Project::with_passing_tests(), Model::scripted([]));
    let mut launcher = project.launcher(&model, &["doctor"]);
    assert_has(&Ran::of(&mut launcher).stdout, "namespaces");
    assert_has(&Ran::of(&mut without_user_namespaces(&launcher)).stdout, "undone after each command");
}
