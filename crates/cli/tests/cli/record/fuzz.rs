//! Damaged transcripts and front matter never stop a command.

use serde_json::json;
use tiller_testkit::*;

use super::rows::*;

/// Gives `check` a new project for each batch of damaged copies of `seeds`.
fn in_batches(seeds: impl IntoIterator<Item: ToString>, check: impl Fn(&Project, Vec<String>)) {
    let mut mutants = Mutants::of(seeds).peekable();
    while mutants.peek().is_some() {
        check(&Project::empty(), mutants.by_ref().take(900).collect());
    }
}

#[test]
fn fuzz_transcripts() {
    let copilot = |kind: &str, data| json!({"type": kind, "id": "7", "timestamp": NOON, "data": data});
    let tokens = json!({"model": "gpt-5", "inputTokens": 9, "cacheReadTokens": 5, "outputTokens": 3});
    let patch = "*** Begin Patch\n*** Update File: a1\n*** End Patch";
    let rows = [
        prompt("é 1"),
        last_reply("m1", "Done.").with("message/usage/cache_creation/ephemeral_1h_input_tokens", 4),
        tool_use("t1", "Edit", json!({"file_path": "/work/shop/a1"})),
        tool_result("t1", "Exit code 1", true),
        meta("s1").with("payload/forked_from_id", "s0"),
        total(12),
        codex_row(
            "token_usage_record",
            json!({"response_id": "r1", "usage": {"input_tokens": 5, "output_tokens": 2}}),
        ),
        codex_row("event_msg", json!({"type": "user_message", "message": "Go 1"})),
        codex_row(
            "response_item",
            json!({"type": "custom_tool_call", "call_id": "c1", "name": "apply_patch", "input": patch}),
        ),
        codex_row(
            "response_item",
            json!({"type": "function_call_output", "call_id": "c1", "output": "Exit code: 1"}),
        ),
        copilot("user.message", json!({"content": "Go"})),
        copilot("session.usage_record", json!({"usage": tokens})),
        copilot("session.shutdown", json!({"modelMetrics": {"gpt-5": {"usage": tokens}}})),
    ];
    in_batches(rows, |project, lines| {
        let files = [
            ".claude/projects/p/1.jsonl",
            ".codex/sessions/rollout-2.jsonl",
            ".copilot/session-state/3/events.jsonl",
        ];
        files.iter().for_each(|file| project.save(project.home().join(file), lines.join("\n")));
        for command in
            ["import", "usage --by day", "usage --by model", "metrics", "session list", "search go"]
        {
            project.report(command);
        }
        for id in each(&project.report("session list"), "id").as_array().unwrap() {
            project.plainly(&["session", "show", id.as_str().unwrap()]).succeeds();
            project.plainly(&["export", id.as_str().unwrap()]).succeeds();
        }
    });
}

#[test]
fn fuzz_front_matter() {
    let seeds = [
        "---\nname: 'a1'\nmeta:\n  name: b\ndescription: >-\n  Fills é\n\n  forms.\ntools: [read]\n---\n# A\n\nText.",
    ];
    in_batches(seeds, |project, files| {
        for (number, text) in files.iter().enumerate() {
            project.save(format!(".tiller/skills/s{number}/SKILL.md"), text);
        }
        let model = Model::scripted([call("more", json!({"query": "fills forms"}))]);
        project.turn(&model, &["ask", "how?"]).succeeds();
        assert_has(&model.results()[0], "skill__");
    });
}
