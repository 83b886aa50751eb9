//! What a snapshot covers, and what it costs.

use tiller_testkit::*;

fn undoes(project: &Project, steps: impl IntoIterator<Item = Step>) -> Ran {
    let before = project.tree();
    let turn = project.run(&Model::scripted(steps));
    assert_ne!(project.tree(), before, "{turn:#?}");
    project.tiller(&["undo"]).succeeds();
    assert_eq!(project.tree(), before);
    turn
}

#[test]
fn a_nested_repository_is_covered_and_its_git_folder_untouched() {
    let project = Project::empty().with(".gitignore", "*.txt").committed().with("inner/a.txt", "old");
    project.sh("cd inner; git init -q; git add .; git commit -qm start");
    assert_eq!(undoes(&project, [shell("echo new > inner/a.txt")]).list("changed"), ["inner/a.txt"]);
}

#[test]
fn an_ignored_file_is_captured_before_a_tool_changes_it() {
    let project = Project::empty()
        .with(".gitignore", "local.*\nout/")
        .with("local.ini", "port=1")
        .with("out/x/gen.c", "old");
    let project = project.with("out/x/other.c", "other");
    let turn = undoes(
        &project,
        [edit("local.ini", "1", "2"), edit("out/x/gen.c", "old", "new"), write("out/y/new.c", "")],
    );
    assert_eq!(turn.list("changed"), ["local.ini", "out/x/gen.c", "out/y/new.c"]);
}

#[test]
fn a_file_that_git_tracks_is_covered_whatever_the_patterns_say() {
    let project = Project::empty().with("dist/app.js", "old").committed().with(".gitignore", "dist/");
    undoes(&project, [shell("echo new > dist/app.js")]);
}

#[test]
fn a_change_of_ignore_rules_neither_creates_nor_deletes_files() {
    let project =
        Project::empty().with(".gitignore", "data/\n").with("data/precious.csv", "1").with("a.log", "kept");
    assert_eq!(undoes(&project, [shell("echo '*.log' > .gitignore")]).list("changed"), [".gitignore"]);
}

#[test]
fn what_builds_leave_behind_is_no_change() {
    let script = "mkdir -p node_modules/x __pycache__ target; touch node_modules/x/i.js __pycache__/a.pyc target/CACHEDIR.TAG target/app";
    let maven = "mkdir -p target/maven-status; touch target/App.class";
    for script in [script, maven] {
        Project::empty().run(&Model::scripted([shell(script)])).unchanged();
    }
}

#[test]
fn folders_that_are_moved_and_remade_are_followed() {
    let project = Project::empty().with("a/sub/one", "1").with("b/sub/two", "2");
    let steps = [
        "mv a old; mv b a",
        "echo 3 > a/sub/two; echo 4 > old/sub/one",
        "rm -r a; mkdir -p a/sub",
        "echo 5 > a/sub/five",
    ];
    let turn = undoes(&project, steps.map(shell));
    assert_eq!(turn.list("changed"), ["a/sub/five", "a/sub/one", "b/sub/two", "old/sub/one"]);
}

#[test]
fn more_changes_than_the_kernel_will_queue_are_all_found() {
    let project = Project::empty().with("late/a.txt", "old");
    let flood = "mkdir -p x; for n in $(seq 9000); do : > one; : > two; done; echo new > late/a.txt";
    assert_eq!(undoes(&project, [shell(flood)]).list("changed"), ["late/a.txt", "one", "two"]);
}

#[test]
fn a_session_in_a_subfolder_never_restores_a_stale_tree() {
    let project = Project::empty().with("sub/a.txt", "a0").with("b.txt", "b0").committed();
    project.run(&Model::scripted([edit("b.txt", "b0", "b1")]));
    project.turn(&Model::scripted([edit("a.txt", "a0", "a1")]), &["run", "go", "-w", "sub"]);
    project.save("b.txt", "weeks of work");

    undoes(&project, [shell("echo a2 > sub/a.txt")]);
    project.tiller(&["undo", "-w", "sub"]).succeeds();

    assert_eq!([project.text("sub/a.txt"), project.text("b.txt")], ["a0", "weeks of work"]);
}

#[test]
fn what_cannot_be_captured_is_reported_before_the_first_change() {
    let project = Project::empty().with("a.txt", "old");
    project.sh("truncate -s 2G dataset.bin");
    let model = Model::scripted([shell("echo more >> dataset.bin; echo new > a.txt")]);

    let turn = project.turn(&model, &["run", "go", "--events"]);

    assert_has(&turn.stderr, "a change to dataset.bin cannot be undone");
    assert!(
        turn.stdout.find(r#""uncaptured":["dataset.bin"]"#).unwrap()
            < turn.stdout.find(r#""type":"changed""#).unwrap()
    );
    let undo = project.tiller(&["undo"]);
    assert_eq!((undo.list("restored"), undo.list("uncaptured")), (vec!["a.txt"], vec!["dataset.bin"]));
    assert_eq!(undo.code, 1);
}

#[test]
fn a_new_file_too_large_to_copy_is_not_deleted_unasked() {
    let project = Project::empty();
    project.run(&Model::scripted([shell("truncate -s 1G download.bin")]));
    project.tiller(&["undo"]).refused(64, "download.bin is too large to be brought back");
}

#[test]
fn the_store_keeps_to_its_cap_and_the_latest_turn_can_still_be_undone() {
    let project = Project::empty().with("code.txt", "v0").with_settings("[snapshots]\nmax_store = '8MiB'");
    let size = || {
        tree_of(&project.tiller_home().join("snapshots"))
            .values()
            .map(|(_, bytes)| bytes.len())
            .sum::<usize>()
    };
    for version in 1..=14 {
        project.run(&Model::scripted([shell(format!(
            "head -c 1M /dev/urandom > noise; printf v{version} > code.txt"
        ))]));
        assert!(size() <= 8 << 20, "{} bytes after turn {version}", size());
    }

    project.tiller(&["undo"]).succeeds();

    assert_eq!(project.text("code.txt"), "v13");
    let expired = (0..14).map(|_| project.tiller(&["undo"])).find(|undo| undo.code != 0).unwrap();
    expired.refused(70, "no longer in the store");
}

#[test]
fn when_room_runs_out_small_files_are_captured_first() {
    let project = Project::empty().with("z-code.txt", "old").with_settings("[snapshots]\nmax_store = '4MiB'");
    project.sh("for n in 1 2 3 4 5 6; do head -c 1M /dev/urandom > data$n; done");
    assert_has(&undoes(&project, [shell("echo new > z-code.txt")]).stderr, "cannot be undone");
}

#[test]
fn tillers_own_folder_inside_the_workspace_is_neither_captured_nor_readable() {
    let project = Project::empty();
    let project = project.clone().with_env("TILLER_HOME", project.root().join("state"));
    let model = Model::scripted([write("a.txt", ""), read("state/tiller.db")]);

    assert_eq!(project.run(&model).list("changed"), ["a.txt"]);
    assert_has(&model.results()[1], "Tiller's own");
}

#[test]
fn an_ignored_file_that_is_moved_into_view_is_not_deleted_as_new() {
    let project = Project::empty().with(".gitignore", "data/").with("a.txt", "").with("data/only.csv", "1");
    let born = project.root().join("data/only.csv").metadata().unwrap().created().unwrap();
    // File times are coarse, so a file counts as old only once the clock has clearly moved on.
    wait_until(|| born.elapsed().unwrap().as_millis() > 50);
    let project =
        project.with_settings("approval.allow = ['mv data dataset', 'mv dataset/only.csv .', 'mv']");
    project.run(&Model::scripted([shell("mv data dataset; mv a.txt b.txt"), shell("mv dataset/only.csv .")]));

    let undo = project.tiller(&["undo"]);

    assert_eq!(undo.list("restored"), ["a.txt", "b.txt"]);
    assert_eq!(project.text("only.csv"), "1");
}

#[test]
fn a_workspace_that_is_deleted_whole_comes_back() {
    let project = Project::empty().with("a.txt", "old").with("Makefile", "clean:\n\trm -rf $(CURDIR)\n");
    // In the sandbox the folder is a mount point, which cannot be removed.
    project.turn(&Model::scripted([shell("make clean")]), &["run", "tidy up", "--sandbox", "off"]);
    assert!(!project.root().exists());

    std::fs::create_dir_all(project.root()).unwrap();
    project.tiller(&["undo"]).succeeds();

    assert_eq!(project.text("a.txt"), "old");
}

#[test]
fn folders_nested_too_deep_are_reported_and_the_rest_is_covered() {
    let project = Project::empty().with("a.txt", "old").with("d/".repeat(900) + "leaf", "");
    assert_has(&undoes(&project, [shell("echo new > a.txt")]).stderr, "cannot be undone");
}
