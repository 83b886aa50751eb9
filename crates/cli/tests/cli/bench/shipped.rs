//! Tiller's own suite.

use tiller_testkit::*;

use super::{bench, figures};

/// `--validate` succeeds only if each task fails as it starts, and passes with its solution.
fn valid_tasks(language: &str) -> usize {
    Project::empty().tiller(&["bench", "--validate", "--only", language]).succeeds().list("tasks").len()
}

#[test]
fn each_python_task_fails_before_its_solution_and_passes_after() {
    assert_eq!(valid_tasks("python/"), 8);
}

#[test]
fn each_javascript_task_fails_before_its_solution_and_passes_after() {
    assert_eq!(valid_tasks("javascript/"), 7);
}

#[test]
#[ignore = "compiles 14 crates"]
fn each_rust_task_fails_before_its_solution_and_passes_after() {
    assert_eq!(valid_tasks("rust/"), 7);
}

#[test]
fn the_hidden_tests_cannot_be_read_from_the_binary_or_its_source() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../ops/suite/python/shared-default.toml");
    let look = format!(
        "grep -aoh 'test_plain_tickets_[a-z_]*' {} {source} /proc/{{1,2,$PPID}}/exe",
        binary().display()
    );
    let model = Model::scripted([shell(look), edit("ticket.py", "= tags", "= list(tags)")]);

    let ran = bench(&Project::empty(), &model, &["--only", "shared-default"]);

    assert_eq!(figures(&ran.succeeds().result["scores"][0]), [1, 1, 1, 0]);
    assert_lacks(&model.results()[0], "are_apart");
}

#[test]
#[ignore = "needs llama-server"]
fn a_real_model_is_scored() {
    let url = std::env::var("TILLER_TEST_LLAMA_URL").expect("scripts/test-real starts the server");
    let project =
        Project::empty().with_env("TILLER_BASE_URL", url + "/v1").with_settings("model.max_output = 100");

    let ran = project.tiller(&["bench", "--limit", "2", "--max-steps", "2"]);

    let score = &ran.succeeds().result["scores"][0];
    assert_eq!((score["model"].as_str(), figures(score)[0]), (Some("smollm2"), 2));
    assert!(score["usage"]["output"].as_u64() > Some(0), "{score}");
}
