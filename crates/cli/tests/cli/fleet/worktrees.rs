//! A worktree each: its base, what is copied in, what is committed, and that archiving loses nothing.

use super::*;

#[test]
fn a_session_starts_from_the_current_commit_and_commits_each_turn_to_its_own_branch() {
    let fleet = Fleet::new();
    fleet
        .project
        .sh("git checkout -qb ahead && touch ahead && git add ahead && git commit -qm ahead && touch dirty");
    let before = fleet.project.sh("git status --porcelain --branch");

    let created = fleet.tiller(&["session", "create", "--name", "one", "--message", "mv ahead renamed"]);
    fleet.wait("one").verified("");

    assert_has(&created.stderr, "uncommitted work");
    assert_eq!(created.result["base"], fleet.project.sh("git rev-parse HEAD").trim());
    assert_eq!(
        fleet.project.sh("git log -1 --format=%s --name-status tiller/one"),
        "mv ahead renamed\n\nR100\tahead\trenamed\n"
    );
    assert_eq!(fleet.project.sh("git status --porcelain --branch"), before);
    assert_eq!(fleet.project.sh(&format!("git -C {} status --porcelain", created.result["workspace"])), "");

    assert!(!fleet.create("two", "true", &["--base", "HEAD~1"]).join("ahead").exists());
    fleet.tiller(&["session", "create", "--base", "absent"]).refused(64, "`absent` names no commit");
}

#[test]
fn included_files_are_copied_and_setup_runs_once_before_the_first_turn() {
    let project = Project::with_passing_tests()
        .with(".gitignore", ".env\n*.log\n__pycache__")
        .with(".worktreeinclude", "\u{FEFF}# mine\r\n.env\r\nnotes.txt\r\n")
        .with(".tiller/config.toml", "fleet.setup = 'echo ran >> setup.log'")
        .committed();
    let fleet =
        Fleet::of(project.with("api/.env", "PORT=1").with("old.log", "").with("notes.txt", "not ignored"));

    let workspace = fleet.create("one", "cat setup.log api/.env", &[]);
    fleet.session(&["send", "one", "cat setup.log"]);
    fleet.wait("one");

    assert_eq!(fleet.model.results(), ["ran\nPORT=1", "ran"]);
    assert!(!workspace.join("old.log").exists() && !workspace.join("notes.txt").exists());
}

#[test]
fn a_setup_that_fails_is_the_turns_error() {
    let fleet =
        Fleet::new().with_settings("fleet.setup = 'ls go || { echo error: no such package; exit 3; }'");
    let workspace = fleet.create("one", "touch late", &[]);
    fleet.wait("one").refused(70, "no such package");
    assert!(fleet.model.requests().is_empty());

    fleet.project.save(workspace.join("go"), "");
    fleet.session(&["resume", "one"]);
    assert_eq!(fleet.wait("one").list("changed"), ["late"]);
}

#[test]
fn many_created_at_once_each_get_their_own_and_run_nothing_of_the_repositorys() {
    let fleet = Fleet::new();
    let mark = fleet.project.outside().join("ran");
    for hook in ["post-checkout", "reference-transaction", "pre-commit", "post-index-change"] {
        fleet.project.save(format!(".git/hooks/{hook}"), format!("#!/bin/sh\nmkdir -p {}", mark.display()));
    }
    fleet.project.sh("chmod +x .git/hooks/*");
    let create = |number| {
        let arguments =
            ["session", "create", "--name", &format!("s{number}"), "--message", &format!("touch f{number}")];
        Running::start(&mut fleet.project.launcher(&fleet.model, &arguments))
    };

    for (number, created) in [0, 1, 2, 3, 4, 5].map(create).into_iter().enumerate() {
        created.wait().succeeds();
        fleet.wait(&format!("s{number}")).verified("");
        assert_eq!(
            fleet.project.sh(&format!("git diff --name-only HEAD tiller/s{number}")),
            format!("f{number}\n")
        );
    }
    assert!(!mark.exists());
}

#[test]
fn archive_saves_untracked_ignored_nested_and_detached_work_before_it_removes_anything() {
    let fleet = Fleet::new();
    let workspace = fleet.create("one", "touch by-the-turn", &[]);
    fleet.wait("one");
    fleet.project.sh(&format!(
        "cd {}; git checkout -q --detach; touch detached; git add detached; git commit -qm detached
         touch untracked; mkdir data; echo precious > data/results.csv; git init -q nested; touch nested/own",
        workspace.display()
    ));

    let archived = fleet.session(&["archive", "one"]);

    assert!(!workspace.exists());
    assert_eq!(
        fleet.project.sh("git diff --name-only HEAD tiller/one"),
        "by-the-turn\ndetached\nuntracked\n"
    );
    assert_eq!(archived["rescued"], json!(["data", "nested"]));
    let shelter = PathBuf::from(archived["rescued_to"].as_str().unwrap());
    assert_eq!(fleet.project.text(shelter.join("data/results.csv")), "precious\n");
    assert_has(fleet.session(&["diff", "one"])["diff"].as_str().unwrap(), "by-the-turn");
    fleet.tiller(&["session", "send", "one", "ls"]).refused(64, "archived");
    // The name is free again, and the branch is not written over.
    assert_ne!(fleet.session(&["create", "--name", "one"])["branch"], "tiller/one");
}

#[test]
fn a_working_session_is_not_archived() {
    let fleet = Fleet::new();
    fleet.create("one", UNTIL_GO, &[]);
    fleet.tiller(&["session", "archive", "one"]).refused(75, "session stop");
}

#[test]
fn in_a_plain_folder_sessions_take_turns_in_the_folder_itself() {
    let fleet = Fleet::of(Project::with_passing_tests());
    assert_eq!(fleet.create("one", &format!("{UNTIL_GO}; touch first"), &[]), fleet.project.root());
    fleet.model.wait_for_request(1);
    fleet.create("two", "mv first second", &[]);

    fleet.project.save("go", "");

    assert_eq!(fleet.wait("two").list("changed"), ["first", "second"]);
    fleet.session(&["archive", "two"]);
    assert!(fleet.project.has("second"));
}

#[test]
fn a_subfolder_stays_the_workspace() {
    let fleet = Fleet::of(Project::empty().with("api/a", "").with("web/b", "").committed());
    assert!(fleet.create("one", "touch new", &["-w", "api"]).ends_with("api"));
    fleet.wait("one");
    assert_eq!(fleet.project.sh("git diff --name-only HEAD tiller/one"), "api/new\n");
}

#[test]
fn archive_deletes_caches_and_nothing_that_only_looks_like_one() {
    let fleet =
        Fleet::of(Project::with_passing_tests().with(".gitignore", "*.log\nnode_modules").committed());
    let workspace =
        fleet.create("one", "python3 -m unittest; mkdir node_modules; touch node_modules/a train.log", &[]);
    fleet.wait("one");
    fleet.project.sh(&format!(
        "cd {}; git init -q coverage; touch coverage/own; git update-index --assume-unchanged calc.py; echo >> calc.py",
        workspace.display()
    ));

    assert_eq!(fleet.session(&["archive", "one"])["rescued"], json!(["calc.py", "coverage", "train.log"]));
    assert_eq!(fleet.project.sh("git diff --name-only HEAD tiller/one"), "");
}

#[test]
fn an_included_file_is_not_committed_when_a_turn_stops_ignoring_it() {
    let fleet = Fleet::of(Fleet::new().project.with(".worktreeinclude", ".env").with(".env", "KEY=mine"));
    fleet.create("one", ": > .gitignore; mv calc.py kept; mkdir calc.py; mv kept calc.py", &["--no-check"]);

    fleet.wait("one").unverified("");

    let changed = fleet.project.sh("git diff --name-only --no-renames HEAD tiller/one");
    assert_eq!(changed, ".gitignore\ncalc.py\ncalc.py/kept\n");
}

#[test]
fn work_on_other_history_goes_to_another_branch() {
    let fleet = Fleet::new();
    let workspace = fleet.create("one", "touch first", &[]);
    fleet.wait("one");
    fleet.project.sh(&format!("git -C {} switch -q --detach HEAD~1", workspace.display()));

    fleet.session(&["send", "one", "touch second"]);
    fleet.wait("one");

    let changed = |branch: &Value| fleet.project.sh(&format!("git diff --name-only HEAD {branch}"));
    assert_eq!(changed(&json!("tiller/one")), "first\n");
    assert_eq!(changed(&fleet.session(&["show", "one"])["branch"]), "second\n");
}

#[test]
fn an_archive_that_fails_leaves_the_session_as_it_was() {
    let fleet = Fleet::of(Project::empty().with("api/a", "").committed());
    let workspace = fleet.create("one", "touch new", &["-w", "api"]);
    fleet.wait("one");
    fleet.project.save(workspace.join("late"), "");
    let archive = ["session", "archive", "one", "--expected-revision", "1", "--command-id", "a"];
    fleet.project.sh("touch .git/refs/heads/tiller/one.lock");

    fleet.tiller(&archive).refused(70, "one.lock");
    assert_eq!(fleet.state("one"), "idle");

    // It needs nothing of the folder that it was created in.
    fleet.project.sh("rm -r .git/refs/heads/tiller/one.lock api");
    assert_eq!(fleet.tiller(&archive).succeeds().result["state"], "archived");
}

#[test]
fn an_archived_session_is_no_longer_a_peer_and_its_folder_is_no_longer_watched() {
    let fleet = Fleet::new();
    let workspace = fleet.create("a", "touch new", &[]);
    let watched = || fleet.tiller(&["node", "status"]).result["watching"].clone();
    fleet.wait("a");
    wait_until(|| watched() == json!([workspace]));

    fleet.session(&["archive", "a"]);

    assert_eq!(fleet.tiller(&["peers", "--all"]).succeeds().result["items"], json!([]));
    wait_until(|| watched() == json!([]));
}
