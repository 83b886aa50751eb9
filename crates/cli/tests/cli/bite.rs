//! New tests are run against the code from before them.

use serde_json::Value;
use tiller_testkit::*;

const HALVE: &str = "def halve(a):\n    return a / 2\n\n\ndef double";

fn test_of(claim: &str) -> Step {
    let test = format!(
        "import unittest, calc\nclass More(unittest.TestCase):\n  def test_new(self): assert {claim}\n"
    );
    write("test_more.py", test)
}

#[test]
fn the_outcome_says_whether_new_tests_fail_on_the_old_code() {
    for (claim, bites, words) in [
        ("calc.halve(4) == 2", true, "they fail on the old code: test_more.More.test_new"),
        ("calc.add(1, 1) == 2", false, "pass on the old code too"),
    ] {
        let project = Project::with_passing_tests();

        let turn = project.run(&Model::scripted([edit("calc.py", "def double", HALVE), test_of(claim)]));

        assert_eq!(turn.verified(words).result["check"]["tests_bite"], bites);
        assert_has(&project.text("calc.py"), "halve");
    }
}

#[test]
fn an_old_failure_is_not_taken_for_a_bite() {
    let model = Model::scripted([edit("calc.py", "a - b", "a + b"), test_of("calc.double(1) == 2")]);

    Project::with_a_bug().run(&model).verified("pass on the old code too");
}

#[test]
fn nothing_more_is_run_for_code_alone_or_tests_alone() {
    for step in [edit("calc.py", "def double", HALVE), test_of("calc.add(1, 1) == 2")] {
        let project = Project::with_passing_tests();

        let turn = project.run(&Model::scripted([step]));

        assert_eq!(turn.verified("nothing broke").result["check"]["tests_bite"], Value::Null);
        let runs = project.tiller(&["sql", "SELECT body ->> 'subject' FROM events WHERE kind = 'checked'"]);
        assert_lacks(&runs.succeeds().stdout, "new_tests");
    }
}

#[test]
fn rust_tests_beside_the_code_are_grafted_onto_the_old_code() {
    let source = |body: &str, more: &str| {
        format!(
            "fn abs(n: i32) -> i32 {{ {body} }}\n#[cfg(test)]\nmod tests {{\n#[test]\nfn one() {{ assert_eq!(super::abs(1), 1); }}\n{more}}}\n"
        )
    };
    let fixed = source("n.abs()", "#[test]\nfn minus() { assert_eq!(super::abs(-1), 1); }\n");
    let project = Project::empty().with("lib.rs", source("n", "")).with(".gitignore", "lib\n");
    let model = Model::scripted([read("lib.rs"), write("lib.rs", fixed)]);

    let turn = project.turn(&model, &["run", "fix abs", "--check", "rustc --test lib.rs && ./lib"]);

    turn.verified("they fail on the old code: tests::minus");
}
