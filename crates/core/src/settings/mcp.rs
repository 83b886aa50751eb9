//! The `[mcp]` table: the MCP servers whose tools the model can find.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Span;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    /// Whether to read the servers that the user has given to other agents.
    pub import: bool,
    /// Whether Tiller's own tools let an agent read the record and the notes of every project.
    pub all_projects: bool,
    /// For a server to start and list its tools.
    pub connect_timeout: Span,
    /// For one call of a tool.
    pub call_timeout: Span,
    pub servers: BTreeMap<String, McpServer>,
}

impl Default for McpSettings {
    fn default() -> Self {
        Self {
            import: true,
            all_projects: false,
            connect_timeout: Span::seconds(30),
            call_timeout: Span::seconds(120),
            servers: BTreeMap::new(),
        }
    }
}

/// One server as it is written, with its variables unexpanded. It has a `command` or a `url`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program of a server that speaks on stdio.
    pub command: Option<String>,
    /// The program's arguments.
    pub args: Vec<String>,
    /// The program's variables.
    pub env: BTreeMap<String, String>,
    /// The folder in which it starts.
    pub cwd: Option<String>,
    /// The address of a server that speaks streamable HTTP.
    pub url: Option<String>,
    /// Sent with each request to `url`.
    pub headers: BTreeMap<String, String>,
    /// With `false`, it is never started.
    pub enabled: Option<bool>,
    /// The only tools to offer, by the server's own names for them.
    pub enabled_tools: Option<Vec<String>>,
    /// Tools that are never offered.
    pub disabled_tools: Vec<String>,
    /// In place of `mcp.connect_timeout`.
    pub connect_timeout: Option<Span>,
    /// In place of `mcp.call_timeout`.
    pub call_timeout: Option<Span>,
}
