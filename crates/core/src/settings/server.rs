//! The `[server]` table: the model server that Tiller starts and stops by itself.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Span;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    /// `llama-server` or `ollama`, as a path or a name on `PATH`. Without it, Tiller starts no server.
    pub program: Option<PathBuf>,
    /// A GGUF file for llama-server; for Ollama, the name of a model in Tiller's store.
    pub model: Option<String>,
    /// The context window to serve, in tokens.
    pub window: u32,
    /// The port on 127.0.0.1. With 0, any free one.
    pub port: u16,
    /// How long the server stays up after its last use.
    pub idle: Span,
    /// More arguments for the program.
    pub args: Vec<String>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            program: None,
            model: None,
            window: 32_768,
            port: 0,
            idle: Span::seconds(600),
            args: Vec::new(),
        }
    }
}
