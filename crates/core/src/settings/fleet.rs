//! The `[fleet]` table: sessions that the node runs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Dollars;
use crate::units::{Size, Span};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FleetSettings {
    /// How many may be in a turn at once. The rest queue.
    pub max_sessions: u32,
    /// How long one keeps its processes after a turn.
    pub idle_timeout: Span,
    /// Runs once in a new worktree, in the sandbox, before the first turn.
    pub setup: Option<String>,
    pub limits: SessionLimits,
    /// How long a session's credential lasts after its latest step.
    pub credential_ttl: Span,
    /// What an orchestrator's children may use besides its own executor and Tiller's.
    pub child_executors: Vec<String>,
    /// How many sessions may be in a turn at once on each connection.
    pub caps: BTreeMap<String, u32>,
    /// Names for sets of connections, over which new sessions are spread.
    pub pools: BTreeMap<String, Vec<String>>,
}

impl Default for FleetSettings {
    fn default() -> Self {
        Self {
            max_sessions: 16,
            idle_timeout: Span::seconds(300),
            setup: None,
            limits: Default::default(),
            credential_ttl: Span::seconds(12 * 3600),
            child_executors: Vec::new(),
            caps: BTreeMap::new(),
            pools: BTreeMap::new(),
        }
    }
}

/// What one session may spend over all its turns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SessionLimits {
    /// Spent working: not queued, paused or waiting for a person.
    pub time: Option<Span>,
    /// Read and written, cached or not.
    pub tokens: Option<u64>,
    /// In US dollars.
    pub cost: Option<Dollars>,
    /// Of its commands and checks.
    pub cpu: Option<Span>,
    /// What its workspace and its sandbox's folders may hold.
    pub disk: Option<Size>,
}
