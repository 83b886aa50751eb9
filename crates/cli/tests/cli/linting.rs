//! `tiller lint`, and the `lint` and `format` tools, with real linters.

use serde_json::json;
use tiller_testkit::*;

const UNTIDY: &str = "pub fn one()->u8{ return 1; }\n";

fn rust() -> Project {
    let manifest = "[package]\nname = 'x'\nversion = '0.1.0'\nedition = '2021'";
    Project::empty()
        .with("Cargo.toml", manifest)
        .with("src/lib.rs", UNTIDY)
        .with(".gitignore", "target\nCargo.lock")
}

/// Each linter with its status, and the exit code.
fn lint(project: &Project, arguments: &[&str]) -> (String, i32) {
    let ran = project.tiller(&[&["lint"], arguments].concat());
    let linters = ran.result["linters"].as_array().unwrap_or_else(|| panic!("{ran:#?}")).iter();
    let all: Vec<_> =
        linters.map(|it| format!("{} {}", it["linter"], it["status"]).replace('"', "")).collect();
    (all.join(", "), ran.code)
}

#[test]
fn lint_reports_and_then_mends() {
    let project = rust();
    assert_eq!(lint(&project, &[]), ("clippy failed, rustfmt failed".into(), 70));
    assert_eq!(project.text("src/lib.rs"), UNTIDY);
    assert_eq!(lint(&project, &["--fix"]), ("clippy passed, rustfmt passed".into(), 0));
    assert_eq!(project.text("src/lib.rs"), "pub fn one() -> u8 {\n    1\n}\n");
}

#[test]
fn a_fix_can_be_undone_and_is_not_what_resume_goes_on_with() {
    let (project, model) = (rust(), Model::scripted([]));
    let session = project.run(&model).result["session"].clone();

    assert_has(&project.plainly(&["lint", "--fix"]).succeeds().stderr, "changed src/lib.rs; `tiller undo`");

    assert_has(&project.plainly(&["diff"]).stdout, "+pub fn one() -> u8 {");
    assert_eq!(project.turn(&model, &["resume"]).result["session"], session);
    assert_eq!(project.tiller(&["undo"]).succeeds().list("restored"), ["src/lib.rs"]);
    assert_eq!(project.text("src/lib.rs"), UNTIDY);
}

#[test]
fn no_linter_a_missing_one_and_a_wrong_path_are_no_pass() {
    Project::with_passing_tests().tiller(&["lint"]).refused(64, "no linter was found");
    rust().tiller(&["lint", "nowhere"]).refused(64, "nowhere does not exist");
    rust().tiller(&["lint", ".gitignore"]).refused(64, "no linter applies");
    let bare = Project::empty().with(".prettierrc", "{}");
    bare.sh("mkdir ../bin; ln -s $(command -v bash) ../bin");
    let path = bare.outside().join("bin");
    assert_eq!(lint(&bare.with_env("PATH", path), &[]), ("prettier could_not_run".into(), 1));
}

#[test]
fn what_the_format_tool_changes_is_the_turns_and_can_be_undone() {
    let project = rust();
    let model = Model::scripted([
        call("format", json!({})),
        edit("src/lib.rs", "1", "2"),
        call("lint", json!({})),
        call("format", json!({})),
    ]);

    project.turn(&model, &["run", "go", "--no-check"]);

    assert_has(&model.results()[0], "you have changed no file");
    assert_has(&model.results()[2], "clippy:\nsrc/lib.rs:1:");
    assert_eq!(project.text("src/lib.rs"), "pub fn one() -> u8 {\n    return 2;\n}\n");
    project.tiller(&["undo"]).succeeds();
    assert_eq!(project.text("src/lib.rs"), UNTIDY);
}

#[test]
#[ignore = "needs ruff, eslint, prettier and go on PATH"]
fn the_python_javascript_and_go_linters_report_and_mend() {
    let project = (Project::empty().with("ruff.toml", "").with("a b.py", "import os\nx=1\n"))
        .with("eslint.config.mjs", "export default [{ rules: { \"prefer-const\": \"error\" } }];\n")
        .with(".prettierrc", "{}\n")
        .with("a.js", "let a=1;f(a)\n")
        .with("go.mod", "module x\n\ngo 1.20\n")
        .with("a.go", "package x\nvar A=1\n");
    let all = |status| {
        ["ruff", "eslint", "ruff format", "prettier", "gofmt"].map(|it| format!("{it} {status}")).join(", ")
    };
    let model = Model::scripted([call("lint", json!({"path": "a.go"})), call("environment", json!({}))]);

    project.turn(&model, &["ask", "is it tidy?"]);

    assert_has(&model.results()[0], "gofmt:\n./a.go");
    assert_has(&model.results()[1], "Go modules missing: none");
    assert_eq!(lint(&project, &[]), (all("failed"), 70));
    assert_eq!(lint(&project, &["--fix", "a b.py", "a.js", "a.go"]), (all("passed"), 0));
    assert_eq!(lint(&project, &[]), (all("passed"), 0));
    assert_eq!([project.text("a b.py"), project.text("a.js")], ["x = 1\n", "const a = 1;\nf(a);\n"]);
}
