//! The `[team]` table: who plays each role of `run --team`, and who reviews.

use serde::{Deserialize, Serialize};

/// Each role is `MODEL`, `EXECUTOR` or `EXECUTOR/MODEL`. One that is not set has the command's own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TeamSettings {
    pub planner: Option<String>,
    pub implementer: Option<String>,
    pub tester: Option<String>,
    pub reviewer: Option<String>,
    /// The most reviews that one task gets.
    pub rounds: u32,
}

impl Default for TeamSettings {
    fn default() -> Self {
        Self { planner: None, implementer: None, tester: None, reviewer: None, rounds: 3 }
    }
}
