//! Exercises in the layout of Aider's polyglot benchmark.

use serde_json::json;
use tiller_testkit::*;

use super::{bench, figures};

/// Each of the three is a path and its text.
fn exercise(
    project: &Project,
    language: &str,
    [stub, test, example]: [(&str, &str); 3],
    more: &[(&str, &str)],
) {
    let config =
        json!({"files": {"solution": [stub.0], "test": [test.0], "example": [example.0]}}).to_string();
    let docs =
        [(".docs/instructions.md", "Add two numbers."), (".docs/instructions.append.md", "Mind the sign.")];
    for (path, text) in [stub, test, example, (".meta/config.json", &config)].iter().chain(&docs).chain(more)
    {
        project.save(format!("../polyglot/{language}/exercises/practice/sum/{path}"), text);
    }
}

#[test]
fn an_exercise_is_given_without_its_tests_or_its_example() {
    let project = Project::empty().with("../polyglot/README.md", "Exercises.");
    let (stub, solved) = ("export const add = () => 0;\n", "export const add = (a, b) => a + b;\n");
    let spec = "import assert from 'node:assert';\nimport test from 'node:test';\nimport { add } from './sum.js';\n\
        const xtest = test.skip;\ntest('zero', () => assert.equal(add(0, 0), 0));\n\
        xtest('more', () => assert.equal(add(1, 2), 3));\n";
    let manifest = r#"{"type": "module", "scripts": {"test": "node --test sum.spec.js"}}"#;
    let files = [("sum.js", stub), ("sum.spec.js", spec), (".meta/proof.ci.js", solved)];
    exercise(&project, "javascript", files, &[("package.json", manifest), (".approaches/best.md", solved)]);
    let model = Model::scripted([shell("ls -A"), edit("sum.js", "() => 0", "(x, y) => y + x")]);

    let ran = bench(&project, &model, &["../polyglot"]);

    assert_eq!(ran.succeeds().list("tasks"), ["javascript/sum"]);
    assert_eq!(figures(&ran.result["scores"][0])[..2], [1, 1]);
    assert_has(&model.told(), "Add two numbers.\nMind the sign.\n\nImplement this in sum.js.");
    assert_has(&model.results()[0], ".git\npackage.json\nsum.js");
    ["spec", ".meta", ".approaches"].iter().for_each(|name| assert_lacks(&model.results()[0], name));
}

#[test]
#[ignore = "needs go and pytest"]
fn every_test_of_a_python_go_or_rust_exercise_is_run() {
    let project = Project::empty();
    let python =
        [("calc.py", "def add(a, b):\n    pass\n"), ("calc_test.py", CALC_TESTS), (".meta/example.py", CALC)];
    exercise(&project, "python", python, &[]);
    let go = [
        ("sum.go", "package sum\nfunc Add(a, b int) int { return 0 }"),
        (
            "sum_test.go",
            "package sum\nimport \"testing\"\nfunc TestAdd(t *testing.T) { if Add(1, 2) != want { t.Fail() } }",
        ),
        (".meta/example.go", "package sum\nfunc Add(a, b int) int { return a + b }"),
    ];
    exercise(
        &project,
        "go",
        go,
        &[("go.mod", "module sum\ngo 1.18"), ("cases_test.go", "package sum\nconst want = 3")],
    );
    let rust = [
        ("src/lib.rs", "pub fn add(_: u8, _: u8) -> u8 { 0 }"),
        (
            "tests/sum.rs",
            "#[test]\nfn zero() {}\n#[test]\n#[ignore]\nfn more() { assert_eq!(sum::add(1, 2), 3) }",
        ),
        (".meta/example.rs", "pub fn add(a: u8, b: u8) -> u8 { a + b }"),
    ];
    exercise(&project, "rust", rust, &[("Cargo.toml", "[package]\nname = 'sum'\nedition = '2021'")]);

    let ran = project.tiller(&["bench", "../polyglot", "--validate"]);

    assert_eq!(ran.succeeds().list("tasks"), ["go/sum", "python/sum", "rust/sum"]);
}
