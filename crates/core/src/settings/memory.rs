//! The `[memory]` and `[embedding]` tables: what is remembered, and the model that compares it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Span;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    /// Whether a verified turn leaves a note.
    pub remember: bool,
    /// Whether notes are recalled before a task.
    pub recall: bool,
    /// How long a task waits for the embedder, before it recalls by words alone.
    pub wait: Span,
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self { remember: true, recall: true, wait: Span(std::time::Duration::from_millis(250)) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EmbeddingSettings {
    /// Without it, notes are found by their words alone.
    pub base_url: Option<String>,
    /// Left out, the server chooses.
    pub model: Option<String>,
    /// The server's key.
    pub api_key: Option<String>,
    /// For one request.
    pub timeout: Span,
}

impl Default for EmbeddingSettings {
    fn default() -> Self {
        Self { base_url: None, model: None, api_key: None, timeout: Span::seconds(30) }
    }
}
