//! Beyond one machine: OTLP export, a team's PostgreSQL, nodes over ssh, and batches through Temporal.

mod export;
mod postgres;
mod queue;
mod remote;
mod sshd;
mod team;

use serde_json::{Value, json};
use tiller_testkit::*;

const TASK: &str = "calc.add subtracts its operands";

fn fixing() -> Model {
    Model::scripted([read("calc.py"), edit("calc.py", "a - b", "a + b"), say("The sign was wrong.")])
}

/// A command that must succeed.
#[track_caller]
fn result(project: &Project, arguments: &[&str]) -> Value {
    project.tiller(arguments).succeeds().result.clone()
}

/// One field of each item of a list.
fn each(list: &Value, field: &str) -> Value {
    list["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
