//! The `[postgres]`, `[otlp]` and `[nodes]` tables: what lies beyond this machine. All are off by default.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Span;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PostgresSettings {
    /// The team's database.
    pub url: Option<String>,
    /// What the team knows this machine as. By default, `user@host`.
    pub name: Option<String>,
    /// Only projects at or under one of these are shared, such as `github.com/acme`. With none, all are.
    pub projects: Vec<String>,
    /// How long a turn waits for it, before and after.
    pub wait: Span,
}

impl Default for PostgresSettings {
    fn default() -> Self {
        Self { url: None, name: None, projects: Vec::new(), wait: Span::seconds(2) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OtlpSettings {
    /// The URL under which `/v1/traces` lies.
    pub endpoint: Option<String>,
    /// Sent with each export.
    pub headers: BTreeMap<String, String>,
    /// Whether prompts, replies, and what tools were given and answered go too.
    pub content: bool,
    /// Whether the node passes on the telemetry that it receives.
    pub forward: bool,
    /// How long a turn that has ended waits for the endpoint.
    pub wait: Span,
}

impl Default for OtlpSettings {
    fn default() -> Self {
        Self {
            endpoint: None,
            headers: BTreeMap::new(),
            content: false,
            forward: true,
            wait: Span::seconds(2),
        }
    }
}

/// A Tiller on another machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoteNode {
    /// As `ssh` takes it.
    pub destination: String,
    /// The path of the binary there.
    #[serde(default = "on_the_path")]
    pub program: String,
}

fn on_the_path() -> String {
    "tiller".into()
}
