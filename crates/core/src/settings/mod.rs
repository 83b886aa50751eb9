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

use schemars::JsonSchema;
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// When Tiller asks before it acts.
    pub approval: ApprovalSettings,
    /// What one turn may spend.
    pub budget: Budget,
    /// The command that proves a turn's work.
    pub check: CheckSettings,
    /// The account, endpoint or pool through which a new session works.
    pub connection: Option<String>,
    /// The model that finds notes by their meaning.
    pub embedding: EmbeddingSettings,
    /// What does the work of a new session, if not Tiller itself.
    pub executor: Option<String>,
    /// How other vendors' agents are started, by the executor's name.
    pub executors: BTreeMap<String, ExecutorSettings>,
    /// Sessions that the node runs.
    pub fleet: FleetSettings,
    /// The MCP servers whose tools the model can find.
    pub mcp: McpSettings,
    /// The notes that agents are reminded of.
    pub memory: MemorySettings,
    /// The mode in which a new session starts, such as `research/deep`.
    pub mode: Option<String>,
    /// Which model answers, and how it is asked.
    pub model: ModelSettings,
    /// Tillers on other machines, by the name that `--node` takes.
    pub nodes: BTreeMap<String, RemoteNode>,
    /// Sending the record to a telemetry backend.
    pub otlp: OtlpSettings,
    /// Sharing the record and the notes with a team.
    pub postgres: PostgresSettings,
    /// Whose sessions are recorded, for how long, and what models cost.
    pub record: RecordSettings,
    /// How commands are confined. A path may start with `~`, and a relative one starts at the workspace.
    pub sandbox: SandboxSettings,
    /// What is kept from commands and from the model.
    pub secrets: SecretSettings,
    /// The model server that Tiller starts and stops by itself.
    pub server: ServerSettings,
    /// The model's commands.
    pub shell: ShellSettings,
    /// Instructions that the model loads when it needs them.
    pub skills: SkillSettings,
    /// The copies from which turns are undone.
    pub snapshots: SnapshotSettings,
    /// How the model is asked to write code.
    pub style: Style,
    /// The Telegram bot.
    pub telegram: TelegramSettings,
    /// Who plays each role: `MODEL`, `EXECUTOR` or `EXECUTOR/MODEL`. One that is not set has the command's own.
    pub team: TeamSettings,
    /// The terminal UI.
    pub terminal: TerminalSettings,
    /// Each entry names a tool or a group of tools, such as `git` or `mcp__github`.
    pub tools: ToolSettings,
}

impl Settings {
    /// Its descriptions are the comments on these fields, which so become docs/reference/settings.md.
    pub fn schema() -> serde_json::Value {
        let style =
            schemars::generate::SchemaSettings::draft07().with(|style| style.inline_subschemas = true);
        style.into_generator().into_root_schema_for::<Self>().to_value()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalSettings {
    /// Ask never, before what is risky, or before every change.
    pub level: Approval,
    /// Commands that start with one of these run without asking.
    pub allow: Vec<String>,
    /// Commands that start with one of these never run.
    pub deny: Vec<String>,
}

/// When Tiller asks, from least to most often.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    Auto,
    #[default]
    Ask,
    Paranoid,
}

/// What one turn may spend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Model requests.
    pub steps: u32,
    /// No request is made after this long.
    pub time: Option<Span>,
    /// No request is made after this many.
    pub tokens: Option<u64>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { steps: 100, time: None, tokens: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CheckSettings {
    /// Detected from the project's files when absent.
    pub command: Option<String>,
    /// For one run.
    pub timeout: Span,
    /// How many times a failure goes back to the model.
    pub retries: u32,
}

impl Default for CheckSettings {
    fn default() -> Self {
        Self { command: None, timeout: Span::seconds(30 * 60), retries: 3 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SecretSettings {
    /// Variables that commands receive although they are named like secrets.
    pub pass: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    /// Sent with every request, so that the model need not find them through `more`.
    pub advertise: Vec<String>,
    /// They change nothing, although their server does not say so, and may run in a read-only turn.
    pub read_only: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
