//! An `[executors.NAME]` table: how another vendor's agent is started.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExecutorSettings {
    /// Whether it starts without the user's instructions, skills, plugins and MCP servers.
    pub bare: bool,
    /// The program and its first arguments. An executor that is built in has its own.
    pub command: Vec<String>,
    /// The model that it is told to use, in place of its own choice.
    pub model: Option<String>,
    /// Variables that it receives although they are named like secrets.
    pub pass: Vec<String>,
    /// Variables that are pointed at folders which Tiller keeps for it.
    pub private: Vec<String>,
    /// Hidden paths that it may read.
    pub readable: Vec<PathBuf>,
    /// More paths that it may change.
    pub writable: Vec<PathBuf>,
}
