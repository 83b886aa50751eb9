//! Any agent that speaks the Agent Client Protocol.
//!
//! The protocol has no steps and no steering. A step is taken to end when its calls all have their results, and
//! a prompt that comes meanwhile cancels the work at that point and starts it again.

use std::collections::HashMap;

use serde_json::{Value, json};
use tiller_agent::executor::{Consent, Deed, Protocol, Report, Request, Wire};
use tiller_core::message::Usage;
use tiller_core::rpc::{notification, response};

use crate::rpc::{self, Message, Rpc};
use crate::{Start, answered, called, content, items, patch, shell, text};

const VERSION: u32 = 1;

#[derive(Default)]
pub struct Acp {
    start: Start,
    rpc: Rpc,
    state: State,
    session: Value,
    model: String,
    /// What it is told next: prompts, and the reasons for refusals.
    queue: Vec<String>,
    /// Whether the queue holds a prompt that should not wait for the end of the work.
    is_steered: bool,
    /// The calls that have no result yet, by id.
    calls: HashMap<String, Call>,
    /// Whether anything has been reported since the last step.
    has_news: bool,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Closed,
    /// A session that is being loaded repeats its history, which is in the log already.
    Opening,
    Idle,
    Working,
    /// It has been told to stop, and gets the queue next.
    Cancelling,
    Interrupted,
}

#[derive(Default)]
struct Call {
    /// All that its updates have said.
    fields: Value,
    is_announced: bool,
}

impl Protocol for Acp {
    fn prompt(&mut self, text: String, wire: &mut Wire) {
        self.queue.push(text);
        match self.state {
            State::Closed => {
                let client = json!({"name": "tiller", "version": env!("CARGO_PKG_VERSION")});
                let params =
                    json!({"protocolVersion": VERSION, "clientInfo": client, "clientCapabilities": {}});
                self.rpc.request(wire, "initialize", params);
                self.state = State::Opening;
            }
            State::Idle => self.send_queue(wire),
            _ => self.is_steered = true,
        }
    }

    fn hear(&mut self, message: Value, wire: &mut Wire) {
        match self.rpc.read(message) {
            Some(Message::Request { id, method, params }) if method == "session/request_permission" => {
                let fields = self.merge(&params["toolCall"], true, wire);
                let ticket = json!({"id": id, "options": params["options"], "title": fields["title"]});
                wire.report(Report::Asks(Request {
                    call: text(&fields["toolCallId"]),
                    deed: self.deed(&fields),
                    ticket,
                }));
            }
            Some(Message::Request { id, method, .. }) => rpc::decline(wire, &id, &method),
            Some(Message::Notification { method, params }) if method == "session/update" => {
                if self.state != State::Opening && params["sessionId"] == self.session {
                    self.update(&params["update"], wire);
                }
            }
            Some(Message::Response { method, result: Ok(result), .. }) => {
                self.response(method, &result, wire)
            }
            Some(Message::Response { result: Err(why), .. }) => wire.report(Report::Done(Err(why))),
            Some(Message::Notification { .. }) | None => {}
        }
    }

    fn decide(&mut self, request: &Request, consent: Consent, wire: &mut Wire) {
        // After an "always" it would no longer ask, so only Tiller remembers those.
        let kind = if consent.is_ok() { "allow_once" } else { "reject_once" };
        let option = items(&request.ticket["options"]).iter().find(|option| option["kind"] == kind);
        let outcome = match option.filter(|_| self.state == State::Working) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        wire.send(response(&request.ticket["id"], json!({"outcome": outcome})));
        if let Err(why) = consent {
            // A refusal has no room for its reason, and some agents stop at one.
            self.queue.push(format!("[Tiller] `{}` did not run; {why}", text(&request.ticket["title"])));
        }
    }

    fn interrupt(&mut self, wire: &mut Wire) {
        match std::mem::replace(&mut self.state, State::Interrupted) {
            State::Working | State::Cancelling => self.cancel(wire),
            _ => wire.report(Report::Done(Ok(()))),
        }
    }
}

impl Acp {
    pub fn new(start: Start) -> Self {
        Self { start, ..Self::default() }
    }

    fn cancel(&self, wire: &mut Wire) {
        wire.send(notification("session/cancel", json!({"sessionId": self.session})));
    }

    fn send_queue(&mut self, wire: &mut Wire) {
        let prompt = json!([{"type": "text", "text": std::mem::take(&mut self.queue).join("\n\n")}]);
        self.rpc.request(wire, "session/prompt", json!({"sessionId": self.session, "prompt": prompt}));
        (self.state, self.is_steered) = (State::Working, false);
    }

    fn response(&mut self, method: &str, result: &Value, wire: &mut Wire) {
        match method {
            "initialize" if result["protocolVersion"] != VERSION => {
                let why =
                    format!("it speaks version {} of ACP, and Tiller {VERSION}", result["protocolVersion"]);
                wire.report(Report::Done(Err(why)));
            }
            "initialize" => self.open_session(&result["agentCapabilities"], wire),
            "session/new" | "session/load" | "session/resume" => {
                if method == "session/new" {
                    self.session = result["sessionId"].clone();
                }
                wire.report(Report::Identified(text(&self.session)));
                self.choose_model(result, wire);
            }
            "session/prompt" => self.end_prompt(result, wire),
            _ => self.send_queue(wire),
        }
    }

    fn open_session(&mut self, capabilities: &Value, wire: &mut Wire) {
        let mut params = json!({"cwd": self.start.workspace.to_string_lossy(), "mcpServers": self.start.outfit.acp_servers()});
        let method = match &self.start.resume {
            None => "session/new",
            Some(_) if capabilities["sessionCapabilities"]["resume"].is_object() => "session/resume",
            Some(_) if capabilities["loadSession"] == true => "session/load",
            Some(_) => {
                wire.report(Report::Notice(
                    "it cannot resume, and starts with no memory of the earlier turns".into(),
                ));
                "session/new"
            }
        };
        if method != "session/new" {
            self.session = json!(self.start.resume);
            params["sessionId"] = self.session.clone();
        }
        self.rpc.request(wire, method, params);
    }

    /// Agents offer models as an option of the session, or in an older way of their own.
    fn choose_model(&mut self, opened: &Value, wire: &mut Wire) {
        let option = items(&opened["configOptions"]).iter().find(|option| option["category"] == "model");
        let current = option.map_or(&opened["models"]["currentModelId"], |option| &option["currentValue"]);
        self.model = self.start.model.as_deref().or(current.as_str()).unwrap_or("unknown").into();
        let (session, model) = (&self.session, &self.model);
        match (&self.start.model, option) {
            (None, _) => self.send_queue(wire),
            (Some(_), Some(option)) => {
                let params = json!({"sessionId": session, "configId": option["id"], "value": model});
                self.rpc.request(wire, "session/set_config_option", params);
            }
            (Some(_), None) => {
                self.rpc.request(wire, "session/set_model", json!({"sessionId": session, "modelId": model}))
            }
        }
    }

    fn end_prompt(&mut self, result: &Value, wire: &mut Wire) {
        for (_, call) in self.calls.drain() {
            wire.report(answered(&call.fields["toolCallId"], "It was given no result.".into(), false));
        }
        let [input, cache_read, cache_write, output, thought] =
            ["inputTokens", "cachedReadTokens", "cachedWriteTokens", "outputTokens", "thoughtTokens"]
                .map(|key| result["usage"][key].as_u64().unwrap_or_default());
        self.end_step(Usage { input, cache_read, cache_write, output: output.saturating_add(thought) }, wire);
        match (
            std::mem::replace(&mut self.state, State::Idle),
            result["stopReason"].as_str().unwrap_or_default(),
        ) {
            (State::Interrupted, _) => wire.report(Report::Done(Ok(()))),
            (_, "end_turn" | "cancelled") if !self.queue.is_empty() => self.send_queue(wire),
            (_, "end_turn") => wire.report(Report::Done(Ok(()))),
            (_, reason) => wire.report(Report::Done(Err(format!("it stopped with the reason `{reason}`")))),
        }
    }

    fn end_step(&mut self, usage: Usage, wire: &mut Wire) {
        if std::mem::take(&mut self.has_news) || usage.total() > 0 {
            wire.report(Report::Stepped { model: self.model.clone(), usage });
        }
    }

    fn update(&mut self, update: &Value, wire: &mut Wire) {
        let more = || text(&update["content"]["text"]);
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => self.tell(Report::Text(more()), wire),
            "agent_thought_chunk" => self.tell(Report::Reasoning(more()), wire),
            "tool_call" | "tool_call_update" => {
                // A call that is pending may not have its arguments yet.
                let status = update["status"].as_str().unwrap_or("pending");
                let fields = self.merge(update, status != "pending", wire);
                if matches!(status, "completed" | "failed") {
                    self.end_call(&fields, wire);
                }
            }
            _ => {}
        }
    }

    fn tell(&mut self, report: Report, wire: &mut Wire) {
        self.has_news = true;
        wire.report(report);
    }

    /// Adds an update to what is known of its call, and returns all of that.
    fn merge(&mut self, update: &Value, announce: bool, wire: &mut Wire) -> Value {
        let call = self.calls.entry(text(&update["toolCallId"])).or_default();
        for (key, value) in update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            call.fields[key] = value.clone();
        }
        let fields = call.fields.clone();
        if announce && !std::mem::replace(&mut call.is_announced, true) {
            let mut arguments = fields["rawInput"].as_object().cloned().unwrap_or_default();
            if !arguments.contains_key("command") {
                let (key, subject) = match &fields["locations"][0]["path"] {
                    Value::Null => ("name", &fields["title"]),
                    path => ("path", path),
                };
                arguments.entry(key).or_insert(subject.clone());
            }
            self.tell(
                called(&fields["toolCallId"], fields["kind"].as_str().unwrap_or("other"), &arguments.into()),
                wire,
            );
        }
        fields
    }

    fn end_call(&mut self, fields: &Value, wire: &mut Wire) {
        self.calls.remove(&text(&fields["toolCallId"]));
        let blocks = items(&fields["content"]).iter().filter_map(|part| part.get("content").cloned());
        wire.report(answered(
            &fields["toolCallId"],
            content(&blocks.collect()),
            fields["status"] == "completed",
        ));
        if self.calls.is_empty() {
            self.end_step(Usage::default(), wire);
            if self.is_steered && self.state == State::Working {
                self.state = State::Cancelling;
                self.cancel(wire);
            }
        }
    }

    fn deed(&self, call: &Value) -> Deed {
        let input = &call["rawInput"];
        let diffs = || items(&call["content"]).iter().filter(|part| part["type"] == "diff");
        match call["kind"].as_str().unwrap_or_default() {
            "read" | "search" | "think" | "fetch" => Deed::Look,
            "edit" | "delete" | "move" => {
                let mut paths: Vec<_> =
                    items(&call["locations"]).iter().chain(diffs()).map(|it| text(&it["path"])).collect();
                paths.sort();
                paths.dedup();
                let patch: String = diffs()
                    .map(|it| patch(&text(&it["path"]), &text(&it["oldText"]), &text(&it["newText"])))
                    .collect();
                Deed::Change { paths, patch: (!patch.is_empty()).then_some(patch) }
            }
            "execute" if !input["command"].is_null() => {
                let folder = input.get("workdir").unwrap_or(&input["cwd"]);
                Deed::Command(shell::script(&input["command"], folder, &self.start.workspace))
            }
            _ => Deed::Tool { name: text(&call["title"]), arguments: input.clone() },
        }
    }
}
