//! Reading runners' output. The files in `output/` are trimmed runs of one tiny project, in which `add`
//! subtracts. Those for Maven and Gradle are written to their formats, not recorded.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tiller_check::read;
use tiller_core::report::CheckStatus;

const CARGO: &[&str] = &["adds (--lib)", "adds (--test api)", "src/lib.rs - add (--doc)"];
const PYTEST: &[&str] = &["test_calc.py::test_adds", "test_calc.py::test_text[a - b]"];
const GO: &[&str] = &[
    "example.com/calc/a > TestAdds",
    "example.com/calc/a > TestAdds/small",
    "example.com/calc/b > TestAdds",
    "example.com/calc/b > TestAdds/small",
];

/// The file; passed, failed and skipped; the failing names; and words that the excerpt must hold.
const RUNS: &[(&str, [u64; 3], &[&str], &str)] = &[
    ("cargo", [1, 3, 1], CARGO, "right: 4"),
    ("cargo-quiet", [1, 3, 1], CARGO, "left: -1"),
    ("nextest", [1, 2, 1], &["calc adds", "calc::api adds"], "right: 4"),
    ("pytest", [1, 2, 2], PYTEST, ">       assert 1 - 2 == 3"),
    ("pytest-quiet", [1, 2, 2], PYTEST, "test_calc.py:5"),
    ("pytest-collection", [0, 1, 0], &["test_broken.py"], "No module named 'missing'"),
    ("unittest", [1, 2, 1], &["test_calc.Calc.test_adds", "test_calc.Calc.test_each"], "-1 != 3"),
    ("go", [2, 4, 2], GO, "got -1, want 3"),
    ("go-quiet", [0, 4, 0], GO, "got -1, want 3"),
    ("go-compile", [1, 3, 1], &[GO[0], GO[1], "example.com/calc/b"], "undefined: y"),
    ("node-tap", [1, 1, 1], &["calc > adds"], "-1 !== 3"),
    ("node-spec", [1, 1, 1], &["calc.test.js > adds"], "-1 !== 3"),
    ("jest", [1, 1, 1], &["calc.test.js > calc › adds"], "Received:"),
    ("jest-broken", [1, 2, 1], &["broken.test.js", "calc.test.js > calc › adds"], "Cannot find module"),
    ("vitest", [1, 1, 1], &["calc.test.js > calc > adds"], "calc.test.js:3:23"),
    ("mocha", [1, 1, 1], &["calc > adds"], "-1 !== 3"),
    ("ava", [1, 1, 1], &["adds"], "+ 3"),
    ("tape", [1, 1, 0], &["adds > should be strictly equal"], "actual:"),
    ("uvu", [1, 1, 1], &["adds"], "--1    (Actual)"),
    ("bun", [1, 1, 1], &["calc.test.js > calc > adds"], "-1 !== 3"),
    ("maven", [1, 1, 1], &["calc.CalcTest.adds"], "expected: <3> but was: <-1>"),
    ("gradle", [1, 1, 1], &[":app:test > CalcTest > adds()"], "CalcTest.java:9"),
    ("ctest", [1, 1, 1], &["adds"], "***Failed"),
];

fn output(name: &str) -> String {
    let path = format!("{}/tests/check/output/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).expect("the recorded output exists")
}

fn counts(exit_code: i32, output: &str) -> Option<[u64; 3]> {
    read(exit_code, output).tests.map(|tests| [tests.passed, tests.failed, tests.skipped])
}

#[test]
fn each_runner_yields_its_counts_its_failing_names_and_the_reason() {
    for (name, expected, failing, reason) in RUNS {
        for output in [output(name), output(name).replace('\n', "\r\n")] {
            // Exit code 0 stands for `runner || true`.
            let report = read(0, &output);
            assert_eq!(report.status, CheckStatus::Failed, "{name}");
            assert_eq!(counts(0, &output), Some(*expected), "{name}");
            assert_eq!(Vec::from_iter(report.tests.unwrap().failing), *failing, "{name}");
            assert!(report.excerpt.contains(reason), "{name}:\n{}", report.excerpt);
        }
    }
}

#[test]
fn any_two_runners_in_one_check_are_summed() {
    for (first, a, ..) in RUNS {
        for (second, b, ..) in RUNS {
            let sum = [0, 1, 2].map(|kind| a[kind] + b[kind]);
            assert_eq!(counts(2, &(output(first) + &output(second))), Some(sum), "{first}, then {second}");
        }
    }
}

#[test]
fn a_report_that_a_failing_test_printed_is_not_counted() {
    for (inner, ..) in RUNS {
        let printed = output(inner);
        let pytest = output("pytest").replacen("FAILED test_inner.py::test_x - no\n", &printed, 1);
        assert_eq!(counts(1, &pytest), Some([1, 2, 2]), "{inner} inside pytest");
        let cargo = output("cargo").replacen("test inner ... FAILED\n", &printed, 1);
        if !inner.starts_with("cargo") {
            assert_eq!(counts(101, &cargo), Some([1, 3, 1]), "{inner} inside cargo");
        }
    }
}

#[test]
fn a_compile_error_fails_with_no_count_even_through_a_pipe() {
    for exit_code in [101, 0] {
        let report = read(exit_code, &output("cargo-compile"));
        assert_eq!((report.status, report.tests), (CheckStatus::Failed, None));
        assert!(report.excerpt.starts_with("error[E0425]: cannot find value `c`"), "{}", report.excerpt);
    }
}

#[test]
fn a_test_binary_that_dies_or_leaves_early_proves_nothing() {
    let crash = "running 2 tests\ntest a ... ok\nerror: test failed, to rerun pass `--lib`\n";
    assert_eq!(Vec::from_iter(read(101, crash).tests.unwrap().failing), ["the test binary crashed (--lib)"]);
    assert_eq!(counts(0, "running 2 tests\n"), Some([0, 0, 0]));
}

#[test]
fn finding_no_test_passes_with_a_count_of_zero() {
    for (exit_code, output) in [
        (5, "===== no tests ran in 0.01s =====\n"),
        (5, "Ran 0 tests in 0.000s\n\nNO TESTS RAN\n"),
        (1, "No tests found, exiting with code 1\n"),
        (0, "?   \texample.com/calc\t[no test files]\n"),
    ] {
        assert_eq!(read(exit_code, output).status, CheckStatus::Passed, "{output}");
        assert_eq!(counts(exit_code, output), Some([0, 0, 0]), "{output}");
    }
    assert_eq!(read(4, "ERROR: file not found: x\nno tests ran in 0.00s\n").status, CheckStatus::Failed);
    assert_eq!(counts(0, "ok  \texample.com/a\t0.1s\n?   \texample.com/b\t[no test files]\n"), None);
}

#[test]
fn a_missing_runner_says_nothing_about_the_project() {
    for (exit_code, message, rest) in [
        (127, "bash: line 1: pytest: command not found", ""),
        (0, "bash: line 1: pytest: command not found", ""),
        (127, "sh: 1: jest: not found", ""),
        (126, "bash: ./gradlew: Permission denied", ""),
        (1, "/usr/bin/python3: No module named pytest", ""),
        (2, "make: go: No such file or directory", "make: *** [Makefile:2: test] Error 127"),
    ] {
        assert_eq!(
            read(exit_code, &format!("{message}\n{rest}")).status,
            CheckStatus::CouldNotRun(message.into())
        );
    }
    assert_eq!(read(1, "cat: out.txt: No such file or directory").status, CheckStatus::Failed);
}

#[test]
fn an_excerpt_is_short_and_falls_back_to_the_last_lines() {
    assert!(read(1, &output("jest").repeat(200)).excerpt.len() <= 3000);
    let excerpt = read(1, &("working\n".repeat(5000) + "outputs differ\n")).excerpt;
    assert!(excerpt.len() <= 3000 && excerpt.ends_with("outputs differ\n"));
}

#[test]
fn a_doctests_excerpt_holds_both_values() {
    let example = "067     >>> size(3000)\nExpected:\n    '2.9 KiB'\nGot:\n    '3.0 KiB'\n";
    let output = format!("___ [doctest] size ___\n{}{example}", "060 More of the docstring.\n".repeat(9));
    assert!(read(1, &output).excerpt.ends_with(example));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn shuffled_and_cut_lines_never_pass_a_failed_check(
        picks in prop::collection::vec(any::<(usize, u8)>(), 0..80),
    ) {
        let all: String = RUNS.iter().map(|(name, ..)| output(name)).collect();
        let lines: Vec<&str> = all.lines().collect();
        let cut = |&(line, length): &(usize, u8)| {
            lines[line % lines.len()].chars().take(length.into()).chain(['\n'])
        };
        let report = read(2, &picks.iter().flat_map(cut).collect::<String>());
        prop_assert!(report.status != CheckStatus::Passed && report.excerpt.len() <= 3000);
    }
}
