//! Tasks that are made by undoing a repository's past fixes.

use tiller_testkit::*;

use super::{bench, figures, working};

const TRIPLE: &str = "\n\ndef triple(a):\n    return a * 3\n";

#[test]
fn past_fixes_become_tasks_and_the_repository_is_untouched() {
    let broken =
        "import unittest\n\n\nclass Old(unittest.TestCase):\n    def test_old(self):\n        self.fail()\n";
    let project = Project::empty()
        .with("lib/calc.py", CALC.replace("a + b", "a - b"))
        .with("lib/test_old.py", broken)
        .with(".gitattributes", "test_* export-ignore")
        .committed();
    let commit = |message: &str| project.sh(&format!("git add -A && git commit -qm '{message}'"));
    project.save("lib/calc.py", CALC);
    project.save("lib/test_calc.py", CALC_TESTS);
    commit("Fix add, which subtracted");
    project.save("lib/calc.py", CALC.to_owned() + TRIPLE);
    commit("Fix nothing that a test shows");
    project.save("lib/calc.py", format!("# Sums.\n{CALC}{TRIPLE}"));
    project.save("lib/test_calc.py", format!("# Tests.\n{CALC_TESTS}"));
    commit("Fix comments");
    let root = project.root().display().to_string();
    let project = project.clone().with_settings(format!("sandbox.readable = [{:?}]", project.outside()));
    let before = project.tree();
    let look = format!(
        "ls; git log --all --oneline; cat {root}/lib/calc.py; git -C {root} log -p; sed -i 's/a - b/a + b/' calc.py"
    );
    let model = working(move |_, _| shell(&look));

    let ran = bench(&project, &model, &["lib", "--history", "--check", "python3 -m unittest"]);

    assert_eq!(ran.succeeds().list("tasks"), [&project.sh("git rev-parse HEAD~2")[..10]]);
    assert_has(ran.result["skipped"][0]["reason"].as_str().unwrap(), "solved before any work");
    assert_eq!(figures(&ran.result["scores"][0]), [1, 1, 0, 0]);
    assert_has(&model.told(), "Fix add, which subtracted");
    assert_has(&model.results()[0], "test_old.py");
    ["test_calc", "a + b", "Fix add"].iter().for_each(|part| assert_lacks(&model.results()[0], part));
    assert_eq!(project.tree(), before);
}

#[test]
fn tests_inside_a_source_file_are_hidden_and_then_laid_over_the_work() {
    let code = |body: &str| format!("pub fn add(a: u8, b: u8) -> u8 {{\n    {body}\n}}\n");
    let tests = "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(super::add(3, 2), 5);\n    }\n}\n";
    let project = Project::empty().with("src/lib.rs", code("a - b")).committed();
    project.save("src/lib.rs", code("a + b") + tests);
    project.sh("git commit -qam 'Correct the sum'");
    let model = Model::scripted([
        edit("src/lib.rs", "a - b", "a * b"),
        say("Done."),
        edit("src/lib.rs", "a - b", "b + a"),
    ]);
    // It stands in for cargo, which is slow.
    let check = r"! grep -q 'fn adds' src/lib.rs || grep -Eq 'a \+ b|b \+ a' src/lib.rs";

    let ran = bench(&project, &model, &["--history", "--check", check, "--repeat", "2"]);

    assert_eq!(figures(&ran.succeeds().result["scores"][0]), [2, 1, 2, 1]);
}

#[test]
fn a_folder_without_such_a_past_is_refused() {
    let project = Project::with_passing_tests();
    project.tiller(&["bench", "--history"]).refused(64, "not in a git repository");
    project.committed().tiller(&["bench", "--history"]).refused(64, "no small commit");
}
