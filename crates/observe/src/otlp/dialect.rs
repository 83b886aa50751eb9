//! The names under which each kind of sender reports its conversation and its tokens.

use tiller_core::message::Usage;
use tiller_store::{Response, Source};

use super::attributes::Attributes;

/// These report the sum of the model calls inside them, which report themselves too.
const AGGREGATES: [&str; 3] = ["invoke_agent", "invoke_workflow", "create_agent"];
const LOCAL_PROVIDERS: [&str; 5] = ["local", "ollama", "llama.cpp", "vllm", "lmstudio"];
const MODEL: &[&str] = &["gen_ai.response.model", "gen_ai.request.model", "model"];

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    ClaudeCode,
    Codex,
    /// OpenTelemetry's own conventions.
    GenAi,
}

/// Tokens that an item reports. The response's `id` is the sender's own, if it gave one.
pub type Spent = (Source, Response);

impl Dialect {
    /// A service's dialect, and its name as an executor.
    pub fn of(service: &str) -> (Self, &str) {
        match service {
            "claude-code" | "claude-code-desktop" => (Self::ClaudeCode, "claude-code"),
            // Each of its front ends has a name of its own.
            _ if service
                .split(['_', '-', ' '])
                .next()
                .is_some_and(|word| word.eq_ignore_ascii_case("codex")) =>
            {
                (Self::Codex, "codex")
            }
            "tiller" => (Self::GenAi, "otlp:tiller"),
            _ => (Self::GenAi, service),
        }
    }

    pub fn conversation<'a>(self, item: &Attributes<'a>) -> Option<&'a str> {
        item.text(match self {
            Self::ClaudeCode => &["session.id"],
            // Where `thread.id` is text, and not the number of a thread of the process.
            Self::Codex if item.text(&["turn.id"]).is_some() => &["conversation.id", "thread.id"],
            Self::Codex => &["conversation.id"],
            Self::GenAi => &["gen_ai.conversation.id", "conversation.id", "session.id"],
        })
    }

    pub fn in_span(self, name: &str, span: &Attributes) -> Option<Spent> {
        let response = match (self, name) {
            (Self::ClaudeCode, "claude_code.llm_request") => anthropic(span),
            // Its spans for single responses name neither the model nor the conversation.
            (Self::Codex, "session_task.turn") => {
                let kinds = ["input", "cached_input", "cache_write_input", "output"];
                inclusive(
                    span,
                    kinds.map(|kind| span.count(&[&format!("codex.turn.token_usage.{kind}_tokens")])),
                )
            }
            (Self::GenAi, _) => gen_ai(span)?,
            _ => return None,
        };
        Some((Source::Spans, response))
    }

    pub fn in_log(self, name: &str, log: &Attributes) -> Option<Spent> {
        match (self, name) {
            (Self::ClaudeCode, "api_request" | "claude_code.api_request") => {
                Some((Source::Logs, anthropic(log)))
            }
            (Self::Codex, "codex.sse_event") => {
                let keys = [
                    "input_token_count",
                    "cached_token_count",
                    "cache_write_token_count",
                    "output_token_count",
                ];
                Some((Source::Logs, inclusive(log, keys.map(|key| log.count(&[key])))))
            }
            // Such an event repeats the span that it belongs to, so the two must meet under one id.
            (Self::GenAi, _) => Some((Source::Spans, gen_ai(log)?)),
            _ => None,
        }
    }

    /// What a rise of one in this metric has spent.
    pub fn in_point(self, name: &str, point: &Attributes) -> Option<Spent> {
        let kind = match (self, name) {
            (Self::ClaudeCode, "claude_code.token.usage") => point.text(&["type"])?,
            (Self::GenAi, "gen_ai.client.token.usage") => point.text(&["gen_ai.token.type"])?,
            _ => return None,
        };
        let [input, cache_read, cache_write, output] =
            ["input", "cacheRead", "cacheCreation", "output"].map(|name| u64::from(name == kind));
        Some((Source::Metrics, response(point, Usage { input, cache_read, cache_write, output })))
    }
}

fn response(item: &Attributes, usage: Usage) -> Response {
    let provider = item.text(&["gen_ai.provider.name", "gen_ai.system"]);
    Response {
        id: item.text(&["gen_ai.response.id", "request_id"]).unwrap_or_default().into(),
        model: item.text(MODEL).unwrap_or("unknown").into(),
        local: provider.is_some_and(|provider| LOCAL_PROVIDERS.contains(&provider)),
        usage,
        ..Response::default()
    }
}

fn anthropic(item: &Attributes) -> Response {
    let [input, cache_read, cache_write, output] =
        ["input_tokens", "cache_read_tokens", "cache_creation_tokens", "output_tokens"]
            .map(|key| item.count(&[key]));
    let cache_write_1h = item.count(&["cache_creation_1h_tokens"]);
    Response { cache_write_1h, ..response(item, Usage { input, cache_read, cache_write, output }) }
}

/// For counts whose first includes the cached tokens. Where it is too small for that, it does not.
fn inclusive(item: &Attributes, [prompt, cache_read, cache_write, output]: [u64; 4]) -> Response {
    let input = prompt.checked_sub(cache_read.saturating_add(cache_write)).unwrap_or(prompt);
    response(item, Usage { input, cache_read, cache_write, output })
}

fn gen_ai(item: &Attributes) -> Option<Response> {
    let keys: [&[&str]; 4] = [
        &["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"],
        &["gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"],
        &[
            "gen_ai.usage.cache_write.input_tokens",
            "gen_ai.usage.cache_creation.input_tokens",
            "gen_ai.usage.cache_creation_input_tokens",
        ],
        &["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"],
    ];
    let is_aggregate = item.text(&["gen_ai.operation.name"]).is_some_and(|name| AGGREGATES.contains(&name));
    (!is_aggregate).then(|| inclusive(item, keys.map(|names| item.count(names))))
}
