//! Every setting, with its default.

mod beyond;
mod executor;
mod fleet;
mod layer;
mod mcp;
mod memory;
mod model;
mod record;
mod sandbox;
mod server;
mod style;
mod team;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use beyond::*;
pub use executor::*;
pub use fleet::*;
pub use layer::{Layer, SettingsError};
pub use mcp::*;
pub use memory::*;
pub use model::*;
pub use record::*;
pub use sandbox::*;
pub use server::*;
pub use style::*;
pub use team::*;

use crate::units::{Size, Span};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub approval: ApprovalSettings,
    pub budget: Budget,
    pub check: CheckSettings,
    /// The account, endpoint or pool through which a new session works.
    pub connection: Option<String>,
    pub embedding: EmbeddingSettings,
    /// What does the work of a new session, if not Tiller itself.
    pub executor: Option<String>,
    pub executors: BTreeMap<String, ExecutorSettings>,
    pub fleet: FleetSettings,
    pub mcp: McpSettings,
    pub memory: MemorySettings,
    /// The mode in which a new session starts, such as `research/deep`.
    pub mode: Option<String>,
    pub model: ModelSettings,
    pub nodes: BTreeMap<String, RemoteNode>,
    pub otlp: OtlpSettings,
    pub postgres: PostgresSettings,
    pub record: RecordSettings,
    pub sandbox: SandboxSettings,
    pub secrets: SecretSettings,
    pub server: ServerSettings,
    pub shell: ShellSettings,
    pub skills: SkillSettings,
    pub snapshots: SnapshotSettings,
    pub style: Style,
    pub telegram: TelegramSettings,
    pub team: TeamSettings,
    pub terminal: TerminalSettings,
    pub tools: ToolSettings,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalSettings {
    pub level: Approval,
    /// Commands that start with one of these run without asking.
    pub allow: Vec<String>,
    /// Commands that start with one of these never run.
    pub deny: Vec<String>,
}

/// When Tiller asks, from least to most often.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    Auto,
    #[default]
    Ask,
    Paranoid,
}

/// What one turn may spend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub steps: u32,
    pub time: Option<Span>,
    pub tokens: Option<u64>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { steps: 100, time: None, tokens: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckSettings {
    /// Detected from the project's files when absent.
    pub command: Option<String>,
    pub timeout: Span,
    /// How many times a failure goes back to the model.
    pub retries: u32,
}

impl Default for CheckSettings {
    fn default() -> Self {
        Self { command: None, timeout: Span::seconds(30 * 60), retries: 3 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SecretSettings {
    /// Variables that commands receive although they are named like secrets.
    pub pass: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShellSettings {
    /// For a command to which the model gives no timeout.
    pub timeout: Span,
}

impl Default for ShellSettings {
    fn default() -> Self {
        Self { timeout: Span::seconds(120) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotSettings {
    /// A larger file is watched but not copied.
    pub max_file: Size,
    /// For all workspaces together.
    pub max_store: Size,
}

impl Default for SnapshotSettings {
    fn default() -> Self {
        Self { max_file: Size::mib(32), max_store: Size::mib(4096) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SkillSettings {
    /// Whether to read the skills that the user has given to other agents.
    pub import: bool,
}

impl Default for SkillSettings {
    fn default() -> Self {
        Self { import: true }
    }
}

/// Each entry names a tool or a group of tools, such as `git` or `mcp__github`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    /// Sent with every request, so that the model need not find them through `more`.
    pub advertise: Vec<String>,
    /// They change nothing, although their server does not say so, and may run in a read-only turn.
    pub read_only: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TelegramSettings {
    /// Where the Bot API is served.
    pub api_url: String,
}

impl Default for TelegramSettings {
    fn default() -> Self {
        Self { api_url: "https://api.telegram.org".into() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TerminalSettings {
    /// Whether a local server reads the start of the next request while the person types.
    pub warm_up: bool,
}

impl Default for TerminalSettings {
    fn default() -> Self {
        Self { warm_up: true }
    }
}
