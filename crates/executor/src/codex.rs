//! Codex, driven through its app server.
//!
//! Its own sandbox cannot start inside Tiller's, so it is given full access to what Tiller's leaves it, and
//! the policy under which it asks before each command and patch.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use tiller_agent::executor::{Consent, Deed, Protocol, Report, Request, Wire};
use tiller_core::message::Usage;
use tiller_core::rpc::{notification, response};

use crate::rpc::{self, Message, Rpc};
use crate::{Start, answered, called, content, items, shell, text};

/// The arguments that switch off the MCP servers which the settings in Codex's folder name.
pub fn without_servers(folder: Option<PathBuf>) -> [String; 2] {
    // Settings that are missing name no server, and Codex itself reports those that do not parse.
    let text = folder.and_then(|folder| std::fs::read_to_string(folder.join("config.toml")).ok());
    let settings: Value = toml_edit::de::from_str(&text.unwrap_or_default()).unwrap_or_default();
    let names = settings["mcp_servers"].as_object().into_iter().flat_map(|servers| servers.keys());
    let entries: Vec<_> = names.map(|name| format!("{}={{enabled=false}}", json!(name))).collect();
    ["--config".into(), format!("mcp_servers={{{}}}", entries.join(","))]
}

#[derive(Default)]
pub struct Codex {
    start: Start,
    rpc: Rpc,
    state: State,
    thread: Value,
    model: String,
    /// Prompts that wait for the thread or the turn to be ready for them.
    queue: Vec<String>,
    /// The thread's tokens so far. The same count may be sent again.
    total: Value,
    /// The items that have begun, by id. A request for approval only names its item.
    begun: HashMap<String, Value>,
    /// The latest message whose text came as deltas.
    streamed: Value,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Closed,
    /// The thread or a turn has been asked for.
    Starting,
    InTurn(Value),
    /// The turn has ended, and a prompt that came too late for it may yet be handed back.
    Ending,
    Idle,
}

impl Protocol for Codex {
    fn prompt(&mut self, text: String, wire: &mut Wire) {
        self.queue.push(text);
        self.advance(wire);
    }

    fn hear(&mut self, message: Value, wire: &mut Wire) {
        match self.rpc.read(message) {
            Some(Message::Request { id, method, params }) => self.request(id, &method, &params, wire),
            Some(Message::Notification { method, params }) => self.notification(&method, &params, wire),
            Some(Message::Response { method, params, result }) => {
                self.response(method, &params, result, wire)
            }
            None => {}
        }
    }

    fn decide(&mut self, request: &Request, consent: Consent, wire: &mut Wire) {
        let verdict = if consent.is_ok() { "accept" } else { "decline" };
        if let Err(why) = consent {
            // A refusal has no room for its reason.
            self.prompt(format!("[Tiller] That call did not run; {why}"), wire);
        }
        let result = match request.deed {
            Deed::Tool { .. } => json!({"action": verdict, "content": null}),
            _ => json!({"decision": verdict}),
        };
        wire.send(response(&request.ticket, result));
    }

    fn interrupt(&mut self, wire: &mut Wire) {
        self.queue.clear();
        match std::mem::replace(&mut self.state, State::Starting) {
            State::InTurn(turn) => {
                self.rpc.request(wire, "turn/interrupt", json!({"threadId": self.thread, "turnId": turn}))
            }
            _ => wire.report(Report::Done(Ok(()))),
        }
    }
}

impl Codex {
    pub fn new(start: Start) -> Self {
        Self { start, ..Self::default() }
    }

    /// Does whatever the state and the queue call for.
    fn advance(&mut self, wire: &mut Wire) {
        let is_queued = !self.queue.is_empty();
        let mut input = || json!([{"type": "text", "text": std::mem::take(&mut self.queue).join("\n\n")}]);
        match &self.state {
            State::Closed => {
                let client = json!({"name": "tiller", "version": env!("CARGO_PKG_VERSION")});
                let params = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
                self.rpc.request(wire, "initialize", params);
                self.state = State::Starting;
            }
            State::InTurn(turn) if is_queued => {
                let params = json!({"threadId": self.thread, "expectedTurnId": turn, "input": input()});
                self.rpc.request(wire, "turn/steer", params);
            }
            State::Idle | State::Ending if is_queued => {
                self.rpc.request(wire, "turn/start", json!({"threadId": self.thread, "input": input()}));
                self.state = State::Starting;
            }
            State::Ending if !self.rpc.is_waiting() => {
                self.state = State::Idle;
                wire.report(Report::Done(Ok(())));
            }
            _ => {}
        }
    }

    fn response(&mut self, method: &str, params: &Value, result: Result<Value, String>, wire: &mut Wire) {
        match (method, result) {
            ("initialize", Ok(_)) => {
                wire.send(notification("initialized", json!({})));
                let mut params = json!({
                    "cwd": self.start.workspace.to_string_lossy(),
                    "model": self.start.model,
                    "approvalPolicy": "untrusted",
                    "approvalsReviewer": "user",
                    "sandbox": "danger-full-access",
                });
                if let Some(thread) = &self.start.resume {
                    (params["threadId"], params["excludeTurns"]) = (json!(thread), json!(true));
                }
                self.rpc.request(
                    wire,
                    if self.start.resume.is_some() { "thread/resume" } else { "thread/start" },
                    params,
                );
            }
            ("thread/start" | "thread/resume", Ok(result)) => {
                (self.thread, self.model) = (result["thread"]["id"].clone(), text(&result["model"]));
                self.state = State::Idle;
                wire.report(Report::Identified(text(&self.thread)));
            }
            ("turn/steer", Err(_)) => {
                // It waits for the next turn, since this one would only refuse it again.
                self.queue.push(text(&params["input"][0]["text"]));
                if self.state != State::Ending {
                    return;
                }
            }
            (_, Ok(_)) => {}
            (_, Err(why)) => return wire.report(Report::Done(Err(why))),
        }
        self.advance(wire);
    }

    fn notification(&mut self, method: &str, params: &Value, wire: &mut Wire) {
        let item = &params["item"];
        // Subagents have threads of their own, and only their calls matter here.
        let is_main = params["threadId"] == self.thread;
        match method {
            "item/started" => {
                if let Some((name, arguments)) = self.call(item) {
                    self.begun.insert(text(&item["id"]), item.clone());
                    wire.reports.extend(is_main.then(|| called(&item["id"], &name, &arguments)));
                }
            }
            "item/completed" if self.begun.remove(&text(&item["id"])).is_some() => wire.report(result(item)),
            _ if !is_main => {}
            "item/completed" if item["type"] == "agentMessage" && item["id"] != self.streamed => {
                wire.report(Report::Text(text(&item["text"])));
            }
            "item/agentMessage/delta" => {
                self.streamed = params["itemId"].clone();
                wire.report(Report::Text(text(&params["delta"])));
            }
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                wire.report(Report::Reasoning(text(&params["delta"])));
            }
            "item/commandExecution/outputDelta" => wire.report(Report::Output(text(&params["delta"]))),
            "thread/tokenUsage/updated" => {
                let Value::Object(_) = params["tokenUsage"]["last"] else { return };
                let total = params["tokenUsage"]["total"].clone();
                // A resume repeats the count of an earlier turn.
                let is_new = std::mem::replace(&mut self.total, total) != self.total;
                if is_new && self.state == State::InTurn(params["turnId"].clone()) {
                    wire.report(Report::Stepped {
                        model: self.model.clone(),
                        usage: usage(&params["tokenUsage"]["last"]),
                    });
                }
            }
            "error" if params["willRetry"] == true => {
                wire.report(Report::Notice(text(&params["error"]["message"])))
            }
            "turn/started" => {
                self.state = State::InTurn(params["turn"]["id"].clone());
                self.advance(wire);
            }
            "turn/completed" if params["turn"]["status"] == "completed" => {
                self.state = State::Ending;
                self.advance(wire);
            }
            "turn/completed" => {
                let turn = &params["turn"];
                let why = turn["error"]["message"].as_str().map(Into::into);
                wire.report(Report::Done(Err(
                    why.unwrap_or_else(|| format!("its turn was {}", text(&turn["status"])))
                )));
            }
            _ => {}
        }
    }

    /// The name and the arguments of an item that is a call.
    fn call(&self, item: &Value) -> Option<(String, Value)> {
        Some(match item["type"].as_str()? {
            "commandExecution" => ("shell".into(), json!({"command": self.script(item)})),
            "fileChange" => {
                let (paths, patch) = changes(item);
                ("apply_patch".into(), json!({"path": paths.join(", "), "patch": patch}))
            }
            "mcpToolCall" => (
                format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"])),
                item["arguments"].clone(),
            ),
            "webSearch" => ("web_search".into(), json!({"query": item["query"]})),
            "imageView" => ("view_image".into(), json!({"path": item["path"]})),
            "collabAgentToolCall" => (text(&item["tool"]), json!({"prompt": item["prompt"]})),
            _ => return None,
        })
    }

    fn script(&self, execution: &Value) -> String {
        shell::script(&execution["command"], &execution["cwd"], &self.start.workspace)
    }

    fn request(&mut self, id: Value, method: &str, params: &Value, wire: &mut Wire) {
        let mut call = text(&params["itemId"]);
        let deed = match method {
            "item/commandExecution/requestApproval" => Deed::Command(self.script(params)),
            "item/fileChange/requestApproval" => {
                let (paths, patch) = changes(self.begun.get(&call).unwrap_or_default());
                Deed::Change { paths, patch: Some(patch) }
            }
            "mcpServer/elicitation/request" if params["_meta"]["codex_approval_kind"] == "mcp_tool_call" => {
                let item = self
                    .begun
                    .values()
                    .find(|item| item["server"] == params["serverName"])
                    .unwrap_or_default();
                let Some((name, arguments)) = self.call(item) else { return rpc::decline(wire, &id, method) };
                call = text(&item["id"]);
                Deed::Tool { name, arguments }
            }
            _ => return rpc::decline(wire, &id, method),
        };
        wire.report(Report::Asks(Request { call, deed, ticket: id }));
    }
}

/// The paths that a patch touches, and the patch.
fn changes(item: &Value) -> (Vec<String>, String) {
    let changes = items(&item["changes"]);
    let paths = changes.iter().flat_map(|change| [&change["path"], &change["kind"]["move_path"]]);
    let patch = changes
        .iter()
        .map(|change| format!("--- {0}\n+++ {0}\n{1}", text(&change["path"]), text(&change["diff"])));
    (paths.filter_map(Value::as_str).map(Into::into).collect(), patch.collect())
}

fn result(item: &Value) -> Report {
    let status = item["status"].as_str().unwrap_or("completed");
    let said = [
        text(&item["aggregatedOutput"]),
        content(&item["result"]["content"]),
        text(&item["error"]["message"]),
    ]
    .concat();
    let said = match item["exitCode"].as_i64() {
        Some(0) => said,
        Some(code) => format!("{said}exit code {code}"),
        None if said.is_empty() => status.into(),
        None => said,
    };
    answered(&item["id"], said, status == "completed")
}

/// Its input count holds the cached tokens too.
fn usage(counts: &Value) -> Usage {
    let [input, cache_read, cache_write, output] =
        ["inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens"]
            .map(|key| counts[key].as_u64().unwrap_or_default());
    Usage {
        input: input.saturating_sub(cache_read).saturating_sub(cache_write),
        cache_read,
        cache_write,
        output,
    }
}
