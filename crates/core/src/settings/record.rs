//! The `[record]` table: whose sessions are recorded, for how long, and what models cost.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Span;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RecordSettings {
    /// The agents whose transcripts are read.
    pub import: Vec<Vendor>,
    /// A session is deleted once it has been idle for this long. Without it, none ever is.
    pub retention: Option<Span>,
    /// By the model's name. They win over the built-in prices.
    pub prices: BTreeMap<String, Price>,
}

impl Default for RecordSettings {
    fn default() -> Self {
        let import = vec![Vendor::ClaudeCode, Vendor::Codex, Vendor::Copilot];
        Self { import, retention: None, prices: BTreeMap::new() }
    }
}

/// An agent whose transcripts Tiller can read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Vendor {
    ClaudeCode,
    Codex,
    Copilot,
}

impl Vendor {
    pub fn executor(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Copilot => "copilot",
        }
    }
}

/// US dollars for a million tokens. Tokens of a kind that is left out have no known cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Price {
    /// US dollars for a million tokens that were not cached.
    pub input: Option<Dollars>,
    /// The same for those read from the cache.
    pub cache_read: Option<Dollars>,
    /// The same for those written to it.
    pub cache_write: Option<Dollars>,
    /// For what stays in the cache for an hour.
    pub cache_write_1h: Option<Dollars>,
    /// The same for those that the model wrote.
    pub output: Option<Dollars>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        if amount.is_finite() && amount >= 0.0 { Ok(Self(amount)) } else { Err("a price is 0 or more") }
    }
}
