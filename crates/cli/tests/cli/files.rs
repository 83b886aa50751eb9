//! The file tools: where they may go, and what they leave as it was.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use serde_json::json;
use tiller_testkit::*;

fn results(project: &Project, steps: impl IntoIterator<Item = Step>) -> Vec<String> {
    let model = Model::scripted(steps);
    project.run(&model);
    model.results()
}

#[test]
fn no_path_leads_out_of_the_workspace() {
    let project = Project::empty();
    let secret = project.outside().join("outside.txt");
    fs::write(&secret, "private").unwrap();
    symlink(&secret, project.root().join("link")).unwrap();
    symlink("..", project.root().join("up")).unwrap();
    symlink("../planted.txt", project.root().join("dangling")).unwrap();
    let paths = [
        "../outside.txt",
        secret.to_str().unwrap(),
        "link",
        "up/outside.txt",
        "x/../../outside.txt",
        "dangling",
    ];
    let search = |path| call("search", json!({"pattern": "private", "path": path}));

    let answers = results(
        &project,
        paths.map(|p| together([read(p), edit(p, "private", "x"), write(p, "x"), search(p)])),
    );

    assert_eq!(answers.len(), 24);
    answers.iter().for_each(|answer| assert_has(answer, "outside the workspace"));
    assert_eq!(fs::read_to_string(&secret).unwrap(), "private");
    assert!(!project.outside().join("planted.txt").exists());
    assert_has(&results(&project, [search(".")])[0], "No match");
}

#[test]
fn an_absolute_path_inside_the_workspace_works() {
    let project = Project::empty().with("a.txt", "hello\n");
    assert_eq!(results(&project, [read(project.root().join("a.txt").to_str().unwrap())]), ["1|hello\n"]);
}

#[test]
fn gits_state_is_closed_to_the_file_tools() {
    let project = Project::empty().committed();
    symlink(".git/hooks", project.root().join("hooks")).unwrap();
    let answers = results(
        &project,
        [write(".git/config", ""), write("hooks/pre-commit", ""), write(".tiller/config.toml", "")],
    );
    answers.iter().for_each(|answer| assert_has(answer, "own state"));
}

#[test]
fn an_edited_file_stays_the_same_file() {
    let project = Project::empty().with("run.sh", "echo 1").with("real.txt", "one").with("twin.txt", "one");
    project.sh("chmod 750 run.sh; ln -s real.txt link; ln twin.txt other.txt");
    rustix::fs::setxattr(project.root().join("run.sh"), "user.tag", b"red", rustix::fs::XattrFlags::empty())
        .unwrap();

    results(
        &project,
        [edit("run.sh", "1", "2"), read("link"), write("link", "two"), edit("twin.txt", "one", "three")],
    );

    assert_eq!(project.root().join("run.sh").metadata().unwrap().mode() & 0o777, 0o750);
    assert_eq!(rustix::fs::getxattr(project.root().join("run.sh"), "user.tag", &mut [0u8; 8][..]), Ok(3));
    assert!(project.root().join("link").is_symlink());
    assert_eq!([project.text("real.txt"), project.text("other.txt")], ["two", "three"]);
}

#[test]
fn a_read_only_file_is_left_alone() {
    let project = Project::empty().with("frozen.txt", "one");
    project.sh("chmod 444 frozen.txt");
    assert_has(&results(&project, [edit("frozen.txt", "one", "two")])[0], "read-only");
}

#[test]
fn edits_keep_the_bytes_that_they_are_not_about() {
    let cases: [(&[u8], &str, &str, &[u8]); 7] = [
        (b"a\r\nb\r\n", "a\nb", "a\nc", b"a\r\nc\r\n"),
        (b"\xEF\xBB\xBFx=1", "x=1", "x=2", b"\xEF\xBB\xBFx=2"),
        (b"n=1\n# \xFC\n", "n=1", "n=2", b"n=2\n# \xFC\n"),
        ("“q” \n\tf(1)\n".as_bytes(), "  f(1)", "  f(2)", "“q” \n\tf(2)\n".as_bytes()),
        (b"\tgo()\n", "    go()", "    go()\n    stop()", b"\tgo()\n\tstop()\n"),
        (b"        a\n        b\n", "    a\n    b", "    a\n    c", b"        a\n        c\n"),
        (b"a\n", "7 | a", "7 | a\n0 | b", b"a\nb\n"),
    ];
    for (before, old, new, after) in cases {
        let project = Project::empty().with("f", before);
        results(&project, [edit("f", old, new)]);
        assert_eq!(project.bytes("f"), after, "{old:?}");
    }
}

#[test]
fn an_edit_that_is_not_sure_changes_nothing_and_says_what_is_there() {
    let project = Project::empty().with("f", "fn a() {\n  real();\n}\nx\nx\n");
    let all = call("edit", json!({"path": "f", "old": "x", "new": "y", "all": true}));

    let answers = results(&project, [edit("f", "fn a() {\n made_up();\n}", ""), edit("f", "x", "y"), all]);

    assert_has(&answers[0], "2|  real();");
    assert_has(&answers[1], "at lines 4, 5");
    assert_has(&answers[2], "2 places");
    assert_eq!(project.text("f"), "fn a() {\n  real();\n}\ny\ny\n");
}

#[test]
fn write_replaces_only_what_the_model_has_seen() {
    let project = Project::empty().with("a.txt", "one\ntwo\n");
    let part = |offset| call("read", json!({"path": "a.txt", "offset": offset, "limit": 1}));
    let replace = || write("a.txt", "mine");
    let late = replace().after(project.saving("a.txt", "the person's\n"));

    let answers = results(&project, [replace(), part(1), replace(), part(2), late]);

    assert_has(&answers[0], "you have not read it");
    assert_has(&answers[2], "parts that you have not read");
    assert_has(&answers[4], "changed since you read it");
    assert_eq!(project.text("a.txt"), "the person's\n");
}

#[test]
fn a_write_cannot_swap_code_for_a_placeholder() {
    let code: String = (0..300).map(|n| format!("step({n});\n")).collect();
    let project = Project::empty().with("a.js", &code);
    let answers = results(&project, [read("a.js"), write("a.js", "step(0);\n// ...others as before\n")]);
    assert_has(&answers[1], "stands in for code");
    assert_eq!(project.text("a.js"), code);
}

#[test]
fn reads_are_bounded_and_say_how_to_go_on() {
    let project =
        Project::empty().with("long.txt", "line\n".repeat(100_000)).with("wide.txt", "x".repeat(1 << 20));
    project.save("image.png", b"\x89PNG\0\0");
    project.sh("truncate -s 2G huge.bin; mkfifo pipe; mkdir -p src/deep; touch src/parser.rs");
    let paths = ["long.txt", "wide.txt", "image.png", "huge.bin", "pipe", "src", "lib/parsers.rs"];

    let answers = results(&project, [together(paths.map(read))]);

    assert!(answers.iter().all(|answer| answer.len() < 30_000));
    let expected = [
        "of 100000. For more, use offset",
        "more bytes]",
        "binary file",
        "2GiB, over the limit",
        "not a regular file",
        "1|deep/\n2|parser.rs",
        "did you mean src/parser.rs?",
    ];
    answers.iter().zip(expected).for_each(|(answer, part)| assert_has(answer, part));
}

#[test]
fn search_respects_ignore_files_and_is_bounded() {
    let project = Project::empty()
        .with(".gitignore", "out/\r\n")
        .with("out/a.py", "needle")
        .with("many.txt", "hay\n".repeat(500));
    let project = project
        .with("src/a.py", "x\r\nNeedle(\r\n")
        .with(".ci/b.sh", "needle")
        .with("node_modules/c.py", "needle");
    let search = |pattern: &str, glob: &str| call("search", json!({"pattern": pattern, "glob": glob}));

    let answers = results(
        &project,
        [search("needle", ""), search("needle", "*.py"), search("needle(", ""), search("hay$", "")],
    );

    assert_eq!(answers[..2], [".ci/b.sh:1:needle\nsrc/a.py:2:Needle(\n", "src/a.py:2:Needle(\n"]);
    assert_has(&answers[2], "src/a.py:2:Needle(");
    assert_has(&answers[3], "[100 of 500 matches");
}

#[test]
fn a_bad_call_is_answered_with_what_to_do() {
    let steps = [
        call("serch", json!({})),
        call("edit", json!({"path": "a"})),
        call("read", json!({"path": ["a", "b"]})),
    ];
    let answers = results(&Project::empty(), steps);
    assert_has(&answers[0], "Did you mean search?");
    assert_has(&answers[1], "edit(path: string, old: string, new: string, all?: boolean)");
    assert_has(&answers[2], "path");
    assert!(answers.iter().all(|answer| answer.starts_with("Error")));
}

#[test]
fn other_agents_names_work() {
    let project = Project::empty().with("a.txt", "one");
    let edit = call("Edit", json!({"file_path": "a.txt", "old_string": "one", "new_string": "two"}));
    assert_eq!(results(&project, [edit, call("bash", json!({"command": "cat a.txt"}))])[1], "two");
}

#[test]
fn other_agents_arguments_work_or_are_said_to_be_ignored() {
    let project = Project::empty().with("sub dir/a.txt", "a\nb\nc\nd\n").with("at:2", "whole\n");
    let path = "sub dir/a.txt";
    let cases = [
        (call("read", json!({"path": path, "start_line": 3, "end_line": -1})), "3|c\n4|d\n"),
        (call("read", json!({"path": path, "offset": -1, "description": "The end"})), "4|d\n"),
        (read(format!("{path}:4:1")), "4|d\n"),
        (read("at:2"), "1|whole\n"),
        (call("more", json!({"name": "glob", "pattern": "at*"})), "at:2\n"),
        (call("shell", json!({"command": ["bash", "-lc", "ls | cat"], "workdir": "sub dir"})), "a.txt"),
        (call("shell", json!({"command": ["echo", "a  $b"]})), "a  $b"),
        (
            call("search", json!({"query": "^d", "-A": 2})),
            "sub dir/a.txt:4:d\n[Ignored: -A. The call is search(pattern: string, path?: string, glob?: string)]",
        ),
        (
            call("more", json!({"name": "glob", "arguments": {"pattern": "at*", "sort": true}})),
            "at:2\n[Ignored: sort. The call is glob(pattern: string, path?: string)]",
        ),
    ];
    let (steps, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(results(&project, steps), expected);
}

#[test]
fn a_search_passes_over_a_virtual_environment_and_says_why_it_found_nothing() {
    let project = Project::empty().with(".venv/pyvenv.cfg", "").with(".venv/lib/b.py", "needle");
    let steps = [
        json!({"pattern": "needle"}),
        json!({"pattern": "needle", "path": ".venv"}),
        json!({"pattern": "needle", "glob": "*.js"}),
        json!({"pattern": "needle\\nthread"}),
    ];

    let answers = results(&project.with("a.py", "needle\nthread"), steps.map(|it| call("search", it)));

    assert_eq!(answers[..2], ["a.py:1:needle\n", ".venv/lib/b.py:1:needle\n"]);
    assert_has(&answers[2], "No file matches the glob");
    assert_has(&answers[3], "cannot span lines");
}

#[test]
fn a_long_file_gets_the_room_that_short_results_leave() {
    let project = Project::empty().with("long.txt", "a line of text\n".repeat(300)).with("short.txt", "a");
    let paths = ["short.txt", "long.txt", "short.txt", "short.txt", "short.txt", "short.txt"];
    let model = Model::scripted([together(paths.map(read))]).with_window(32_768);

    project.run(&model);

    assert!(model.results()[1].ends_with("300|a line of text\n"));
}

#[test]
fn a_read_after_an_edit_in_one_reply_sees_the_edit() {
    let project = Project::empty().with("a.txt", "one");
    let answers = results(&project, [together([read("a.txt"), edit("a.txt", "one", "two"), read("a.txt")])]);
    assert_eq!([&answers[0], &answers[2]], ["1|one\n", "1|two\n"]);
}
