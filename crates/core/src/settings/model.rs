//! The `[model]` table: which model answers, and how it is asked.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Span;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// Wins over `connection`. With neither, a server is sought on `ports`.
    pub base_url: Option<String>,
    /// Left out, one of the server's chat models is picked.
    pub name: Option<String>,
    /// The server's key.
    pub api_key: Option<String>,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
    /// The API that the server speaks. Left out, its address or its metadata decides.
    pub wire: Option<Wire>,
    /// An entry of `connections`, or a hosted provider that Tiller knows by name.
    pub connection: Option<String>,
    /// The loopback ports on which to look for a server, in order of preference.
    pub ports: Vec<u16>,
    /// The context window of the chosen model. A fallback takes its own from `tuning`.
    pub window: Option<u64>,
    /// Left out, it is the server's.
    pub temperature: Option<f64>,
    /// Left out, it is the server's.
    pub top_p: Option<f64>,
    /// The most tokens in one reply.
    pub max_output: Option<u64>,
    /// The most tokens of reasoning in one reply. 0 asks for none.
    pub reasoning_budget: Option<u64>,
    /// Whether earlier reasoning goes back to the server. Left out, it is learned.
    pub replay_reasoning: Option<bool>,
    /// How tools are offered and called. Left out, it is learned.
    pub protocol: Option<Protocol>,
    pub timeouts: ModelTimeouts,
    /// The models to try, in order, when the chosen one fails.
    pub fallback: Vec<Fallback>,
    pub connections: BTreeMap<String, Connection>,
    /// Settings for one model, by its name. They win over those above.
    pub tuning: BTreeMap<String, Tuning>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            base_url: None,
            name: None,
            api_key: None,
            api_key_env: None,
            wire: None,
            connection: None,
            // vLLM, llama.cpp, Ollama, LM Studio and SGLang.
            ports: vec![8000, 8080, 11434, 1234, 30000],
            window: None,
            temperature: None,
            top_p: None,
            max_output: None,
            reasoning_budget: None,
            replay_reasoning: None,
            protocol: None,
            timeouts: ModelTimeouts::default(),
            fallback: Vec::new(),
            connections: BTreeMap::new(),
            tuning: BTreeMap::new(),
        }
    }
}

impl ModelSettings {
    /// How the model of this name is asked, when it is the chosen one or else a fallback.
    pub fn tuning_for(&self, name: &str, chosen: bool) -> Tuning {
        let own = self.tuning.get(name).copied().unwrap_or_default();
        Tuning {
            window: own.window.or(self.window.filter(|_| chosen)),
            temperature: own.temperature.or(self.temperature),
            top_p: own.top_p.or(self.top_p),
            max_output: own.max_output.or(self.max_output),
            reasoning_budget: own.reasoning_budget.or(self.reasoning_budget),
            replay_reasoning: own.replay_reasoning.or(self.replay_reasoning),
            protocol: own.protocol.or(self.protocol),
        }
    }
}

/// A server and the key to it. Whatever is left out comes from the hosted provider of the same name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Connection {
    /// Left out, it is that of the hosted provider of the same name.
    pub base_url: Option<String>,
    /// The API that the server speaks.
    pub wire: Option<Wire>,
    /// The server's key.
    pub api_key: Option<String>,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Fallback {
    /// Left out, it is the chosen model's own server.
    pub connection: Option<String>,
    /// The model.
    pub name: Option<String>,
}

/// What is left out is the server's choice, or is learned from it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tuning {
    /// The context window, in tokens.
    pub window: Option<u64>,
    /// In place of `model.temperature`.
    pub temperature: Option<f64>,
    /// In place of `model.top_p`.
    pub top_p: Option<f64>,
    /// The most tokens in one reply.
    pub max_output: Option<u64>,
    /// The most tokens of reasoning in one reply. 0 asks for none.
    pub reasoning_budget: Option<u64>,
    /// Whether earlier reasoning goes back to the server.
    pub replay_reasoning: Option<bool>,
    /// In place of `model.protocol`.
    pub protocol: Option<Protocol>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelTimeouts {
    /// For the server to accept a connection.
    pub connect: Span,
    /// Until the model's first word. Minutes of prefill are normal on local hardware.
    pub first_byte: Span,
    /// Silence after that. Ollama says nothing for as long as a call takes to write.
    pub idle: Span,
}

impl Default for ModelTimeouts {
    fn default() -> Self {
        Self { connect: Span::seconds(10), first_byte: Span::seconds(30 * 60), idle: Span::seconds(10 * 60) }
    }
}

/// The API that a server speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    /// OpenAI's Chat Completions.
    Chat,
    Ollama,
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
}

/// How tools are offered to a model, and how it calls them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// Through the server's own support for tools.
    #[default]
    Native,
    /// Listed in the system prompt, and called by writing tags.
    Text,
    /// Listed in the system prompt, with every reply held to a JSON schema.
    Schema,
}
