//! The record over time, and the days that are summed only once.

use serde_json::{Value, json};
use tiller_testkit::*;

use super::rows::*;

const MARCH: &str = "--since 2026-03-01 --until 2026-03-04 --timezone UTC";

/// A turn at this hour, whose one command takes a second after a request of `seconds`.
fn turn(id: &str, hour: &str, seconds: u32, output: u64, failed: bool) -> [Value; 4] {
    let at = |seconds: u32| format!("2026-03-{hour}:00:{seconds:02}Z");
    [
        prompt(&format!("task {id}")).at(&at(0)),
        tool_use(id, "Bash", json!({"command": "make"}))
            .with("message/usage/output_tokens", output)
            .at(&at(seconds)),
        tool_result(id, "made", failed).at(&at(seconds + 1)),
        last_reply(&format!("{id}-end"), "Done.").at(&at(2 * seconds + 1)),
    ]
}

fn three_days() -> Project {
    let project = Project::empty();
    project.claude("small", &[turn("a", "01T09", 2, 99, false), turn("b", "03T09", 2, 99, true)].concat());
    project.claude("large", &turn("c", "03T23", 16, 9999, false));
    project
}

fn over_time(trends: &Value, pointer: &str) -> Value {
    trends["periods"].as_array().unwrap().iter().map(|it| it.pointer(pointer).cloned()).collect()
}

#[test]
fn trends_have_every_period_and_add_up_to_the_other_reports() {
    let project = three_days();

    let trends = project.report(&format!("metrics trends {MARCH}"));

    assert_eq!(over_time(&trends, "/usage/output"), json!([100, 0, 10_100, 0]));
    assert_eq!(over_time(&trends, "/outcomes/unchanged"), json!([1, 0, 2, 0]));
    assert_eq!(over_time(&trends, "/latency/p95_ms"), json!([2048, null, 16_384, null]));
    assert_eq!(trends["tools"], json!([{"name": "Bash", "calls": 3, "failures": 1}]));
    assert_eq!(trends["models"][0]["tokens"], json!([120, 0, 10_140, 0]));
    assert_eq!(trends["total"]["cost_usd"], project.report("usage")["total"]["cost_usd"]);
    assert_eq!(trends["total"]["outcomes"], project.report("metrics summary")["outcomes"]);
    let hourly =
        project.report("metrics trends --since 2026-03-03 --until 2026-03-03 --timezone Asia/Kolkata");
    assert_eq!((&hourly["step"], &hourly["periods"][14]["turns"]), (&json!("hour"), &json!(1)));
    assert_eq!(project.report("metrics trends --since 99y")["total"]["turns"], 3);
    assert_eq!(project.report("metrics trends --since 2999-01-01")["total"]["turns"], 0);
}

#[test]
fn a_day_that_was_summed_follows_each_change_to_it_in_every_zone() {
    let project = three_days();
    let days = || ["UTC", "Asia/Tokyo"].map(|zone| project.outputs(&format!("--timezone {zone}")));
    let turns = || project.report("metrics summary")["turns"].clone();
    let (first, third) = ("2026-03-01", "2026-03-03");
    assert_eq!(
        days(),
        [json!({first: 100, third: 10_100}), json!({first: 100, third: 100, "2026-03-04": 10_000})]
    );
    assert_eq!(turns(), 3);

    project.append("small", lines(&turn("d", "01T10", 2, 9, false)));
    assert_eq!((&days()[0][first], &days()[1][first], turns()), (&json!(110), &json!(110), json!(4)));

    project.append("large", lines(&[reply("c", "", 19_999).at("2026-03-03T23:00:16Z")]));
    assert_eq!(days()[0][third], 20_100);

    project.report("session delete large");
    assert_eq!(days(), [json!({first: 110, third: 100}), json!({first: 110, third: 100})]);
    assert_eq!(turns(), 3);
}

#[test]
fn a_day_that_was_summed_follows_a_session_whose_project_is_learned_later() {
    let project = Project::empty();
    project.claude("s", &[reply("a", "", 5).with("cwd", Value::Null)]);
    assert_eq!(project.outputs("--by project"), json!({"": 5}));

    project.append("s", lines(&[prompt("go on").at("2026-03-09T12:00:00Z")]));
    project.report("import");

    assert_eq!(project.outputs("--by project"), json!({"/work/shop": 5}));
}

#[test]
fn leaders_are_the_sessions_behind_a_figure() {
    let project = three_days();
    let leaders = |options: &str| project.report(&format!("metrics leaders {options}"));

    assert_eq!(each(&leaders("--by cost"), "session"), json!(["large", "small"]));
    assert_eq!(each(&leaders("--by latency"), "value"), json!([16_000.0, 2000.0]));
    assert_eq!(each(&leaders("--by tool-failures --only Bash"), "at"), json!(["2026-03-03T09:00:00Z"]));
    assert_eq!(each(&leaders("--by turns --only unchanged"), "value"), json!([2.0, 1.0]));
    assert_eq!(each(&leaders("--by tokens --until 2026-03-02"), "title"), json!(["task a"]));
    assert_eq!(each(&leaders("--by tokens --only another-model"), "value"), json!([]));
}

#[test]
fn tillers_own_requests_are_timed_to_their_first_token() {
    let project = Project::empty();
    project.run(&Model::scripted([shell("true"), say("Done.")]));

    let total = &project.report("metrics trends --since 1h")["total"];

    assert_eq!([&total["first_token"]["requests"], &total["latency"]["requests"]], [2, 2]);
}
