//! Claude Code, driven through stream-json.
//!
//! It does not ask about calls that its own settings allow, so Tiller registers a hook that sees every call.

use std::collections::HashSet;

use serde_json::{Value, json};
use tiller_agent::executor::{Consent, Deed, Protocol, Report, Request, Wire};
use tiller_core::message::Usage;

use crate::{Start, answered, called, content, items, patch, shell, text};

/// These wait for a person at its own terminal, or take the work out of the turn or the workspace.
const WITHHELD_TOOLS: &str =
    "AskUserQuestion,EnterPlanMode,ExitPlanMode,EnterWorktree,ExitWorktree,CronCreate,ScheduleWakeup";
/// In seconds. A person may take days to answer.
const HOOK_TIMEOUT: u64 = 14 * 24 * 60 * 60;
const OPENING: &str = "open";

pub fn arguments(start: &Start) -> Vec<String> {
    let fixed = "--print --verbose --input-format=stream-json --output-format=stream-json --include-partial-messages \
        --replay-user-messages --permission-mode=manual --permission-prompt-tool=stdio";
    let chosen = [
        ("model", start.model.as_deref()),
        ("resume", start.resume.as_deref()),
        ("disallowedTools", Some(WITHHELD_TOOLS)),
    ];
    let chosen = chosen.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)));
    fixed.split(' ').map(Into::into).chain(chosen).chain(start.outfit.claude_arguments()).collect()
}

#[derive(Default)]
pub struct Claude {
    start: Start,
    is_open: bool,
    /// The latest prompt, until it is echoed. A result that comes before then answers something earlier.
    unread: Option<String>,
    step: Option<Step>,
    /// The latest message whose text came as deltas.
    streamed: Value,
    /// The calls that the hook has let through.
    cleared: HashSet<String>,
}

struct Step {
    id: Value,
    model: String,
    usage: Usage,
}

impl Protocol for Claude {
    fn prompt(&mut self, text: String, wire: &mut Wire) {
        if !std::mem::replace(&mut self.is_open, true) {
            let hooks = json!({"PreToolUse": [{"hookCallbackIds": ["tiller"], "timeout": HOOK_TIMEOUT}]});
            wire.send(control(OPENING, json!({"subtype": "initialize", "hooks": hooks})));
        }
        let uuid = uuid();
        // Its own commands are not echoed as they were sent.
        self.unread = (!text.starts_with('/')).then(|| uuid.clone());
        wire.send(json!({"type": "user", "uuid": uuid, "message": {"role": "user", "content": text}}));
    }

    fn hear(&mut self, message: Value, wire: &mut Wire) {
        let is_main = message["parent_tool_use_id"].is_null();
        match (message["type"].as_str().unwrap_or_default(), message["subtype"].as_str()) {
            ("system", Some("init")) => wire.report(Report::Identified(text(&message["session_id"]))),
            ("system", Some("api_retry")) => {
                wire.report(Report::Notice(format!(
                    "a request failed ({}), and is tried again",
                    text(&message["error"])
                )));
            }
            ("stream_event", _) if is_main => self.stream(&message["event"], wire),
            ("assistant", _) if is_main => self.reply(&message["message"], wire),
            ("user", _) => self.user(&message, wire),
            ("control_request", _) => self.request(&message, wire),
            ("control_response", _) if message["response"]["request_id"] == OPENING => {
                if let Some(error) = message["response"]["error"].as_str() {
                    wire.report(Report::Done(Err(error.into())));
                }
            }
            ("result", _) => self.result(&message, wire),
            _ => {}
        }
    }

    fn decide(&mut self, request: &Request, consent: Consent, wire: &mut Wire) {
        let response = match (request.ticket["request"]["subtype"] == "hook_callback", consent) {
            // With no decision from the hook, the user's own rules that deny still hold.
            (true, Ok(())) => {
                self.cleared.insert(request.call.clone());
                json!({})
            }
            (true, Err(why)) => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": why,
            }}),
            (false, Ok(())) => {
                json!({"behavior": "allow", "updatedInput": request.ticket["request"]["input"]})
            }
            (false, Err(why)) => json!({"behavior": "deny", "message": why}),
        };
        let response =
            json!({"subtype": "success", "request_id": request.ticket["request_id"], "response": response});
        wire.send(json!({"type": "control_response", "response": response}));
    }

    fn interrupt(&mut self, wire: &mut Wire) {
        wire.send(control("stop", json!({"subtype": "interrupt"})));
    }
}

impl Claude {
    pub fn new(start: Start) -> Self {
        Self { start, ..Self::default() }
    }

    fn stream(&mut self, event: &Value, wire: &mut Wire) {
        let delta = &event["delta"];
        match (event["type"].as_str().unwrap_or_default(), delta["type"].as_str()) {
            ("message_start", _) => {
                self.begin_step(&event["message"], wire);
                self.streamed = event["message"]["id"].clone();
            }
            (_, Some("text_delta")) => wire.report(Report::Text(text(&delta["text"]))),
            (_, Some("thinking_delta")) => wire.report(Report::Reasoning(text(&delta["thinking"]))),
            ("message_delta", _) => {
                self.step.iter_mut().for_each(|step| raise(&mut step.usage, &event["usage"]))
            }
            ("message_stop", _) => self.end_step(wire),
            _ => {}
        }
    }

    /// Each block of a reply comes as a message of its own. After a broken stream, there are no deltas.
    fn reply(&mut self, message: &Value, wire: &mut Wire) {
        // It words an error as a reply, and the result repeats that.
        if message["model"] == "<synthetic>" {
            return;
        }
        let is_streamed = message["id"] == self.streamed;
        if !is_streamed && self.step.as_ref().is_none_or(|step| step.id != message["id"]) {
            self.begin_step(message, wire);
        }
        for block in items(&message["content"]) {
            match block["type"].as_str().unwrap_or_default() {
                "tool_use" => wire.report(called(&block["id"], &text(&block["name"]), &block["input"])),
                "text" if !is_streamed => wire.report(Report::Text(text(&block["text"]))),
                "thinking" if !is_streamed => wire.report(Report::Reasoning(text(&block["thinking"]))),
                _ => {}
            }
        }
    }

    fn begin_step(&mut self, message: &Value, wire: &mut Wire) {
        self.end_step(wire);
        let mut usage = Usage::default();
        raise(&mut usage, &message["usage"]);
        self.step = Some(Step { id: message["id"].clone(), model: text(&message["model"]), usage });
    }

    fn end_step(&mut self, wire: &mut Wire) {
        if let Some(Step { model, usage, .. }) = self.step.take() {
            wire.report(Report::Stepped { model, usage });
        }
    }

    fn user(&mut self, message: &Value, wire: &mut Wire) {
        self.unread.take_if(|uuid| message["uuid"] == *uuid);
        for block in
            items(&message["message"]["content"]).iter().filter(|block| block["type"] == "tool_result")
        {
            if self.step.as_ref().is_some_and(|step| step.id != self.streamed) {
                self.end_step(wire);
            }
            self.cleared.remove(&text(&block["tool_use_id"]));
            wire.report(answered(
                &block["tool_use_id"],
                content(&block["content"]),
                block["is_error"] != true,
            ));
        }
    }

    fn request(&mut self, message: &Value, wire: &mut Wire) {
        let (asked, hook) = (&message["request"], &message["request"]["input"]);
        let deed = match asked["subtype"].as_str().unwrap_or_default() {
            "hook_callback" => self.deed(&text(&hook["tool_name"]), &hook["tool_input"], &hook["cwd"]),
            "can_use_tool" => self.deed(&text(&asked["tool_name"]), &asked["input"], &Value::Null),
            other => {
                let error = format!("Tiller does not serve {other}");
                let response =
                    json!({"subtype": "error", "request_id": message["request_id"], "error": error});
                return wire.send(json!({"type": "control_response", "response": response}));
            }
        };
        let request = Request { call: text(&asked["tool_use_id"]), deed, ticket: message.clone() };
        match self.cleared.remove(&request.call) {
            true => self.decide(&request, Ok(()), wire),
            false => wire.report(Report::Asks(request)),
        }
    }

    fn deed(&self, tool: &str, input: &Value, folder: &Value) -> Deed {
        let path = input["file_path"].as_str().or(input["notebook_path"].as_str()).unwrap_or_default();
        let change = |old, new| Deed::Change {
            paths: vec![path.into()],
            patch: Some(patch(path, &text(&input[old]), &text(&input[new]))),
        };
        match tool {
            "Write" => change("", "content"),
            "Edit" | "MultiEdit" => change("old_string", "new_string"),
            "NotebookEdit" => change("", "new_source"),
            _ if tool.starts_with("mcp__") => Deed::Tool { name: tool.into(), arguments: input.clone() },
            _ if input["command"].is_string() => {
                Deed::Command(shell::script(&input["command"], folder, &self.start.workspace))
            }
            // The rest read, or start a subagent whose calls pass here too.
            _ => Deed::Look,
        }
    }

    fn result(&mut self, message: &Value, wire: &mut Wire) {
        self.end_step(wire);
        // An error of the API has the subtype `success`.
        if message["is_error"] == true {
            let said = items(&message["errors"]).iter().chain([&message["result"], &message["subtype"]]);
            wire.report(Report::Done(Err(said.map(text).find(|why| !why.is_empty()).unwrap_or_default())));
        } else if self.unread.is_none() || message["num_turns"] == 0 {
            wire.report(Report::Done(Ok(())));
        }
    }
}

fn control(id: &str, request: Value) -> Value {
    json!({"type": "control_request", "request_id": id, "request": request})
}

/// A message's counts come several times, and only grow.
fn raise(usage: &mut Usage, counts: &Value) {
    for (count, key) in [
        (&mut usage.input, "input_tokens"),
        (&mut usage.cache_read, "cache_read_input_tokens"),
        (&mut usage.cache_write, "cache_creation_input_tokens"),
        (&mut usage.output, "output_tokens"),
    ] {
        *count = counts[key].as_u64().unwrap_or_default().max(*count);
    }
}

fn uuid() -> String {
    let digit = |place| if place == 'x' { fastrand::digit(16) } else { place };
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".chars().map(digit).collect()
}
