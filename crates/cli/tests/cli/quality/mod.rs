//! Better work from the same model: teams, reviews, attempts, batches, grades and lessons.

mod attempts;
mod batch;
mod lessons;
mod review;
mod team;

use serde_json::{Value, json};
use tiller_testkit::*;

const APPROVE: &str = "It does the task.\nVERDICT: APPROVE";
const OBJECT: &str = "calc.py:2: `add` has no docstring\nVERDICT: REQUEST CHANGES";

/// A server that lists these models beside its usual one.
fn serving(model: Model, names: &[&str]) -> Model {
    let listed = |name: &&str| json!({"id": name, "max_model_len": 262_144});
    model.serving(
        "/v1/models",
        json!({"data": names.iter().chain([&Model::NAME]).map(listed).collect::<Vec<_>>()}),
    )
}

/// The text of a request's messages that have this role.
fn said(request: &Value, role: &str) -> Vec<String> {
    let messages = request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
    messages.map(|message| message["content"].as_str().unwrap_or_default().into()).collect()
}

/// A file with one test, of this claim.
fn test_file(claim: &str) -> String {
    format!("import unittest, calc\nclass More(unittest.TestCase):\n  def test_new(self): assert {claim}\n")
}

/// One field of each item of a list.
fn each(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
