//! The `[team]` table: who plays each role of `run --team`, and who reviews.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each role is `MODEL`, `EXECUTOR` or `EXECUTOR/MODEL`. One that is not set has the command's own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TeamSettings {
    /// Writes the plan.
    pub planner: Option<String>,
    /// Changes the code.
    pub implementer: Option<String>,
    /// Writes the tests.
    pub tester: Option<String>,
    /// Reviews the change.
    pub reviewer: Option<String>,
    /// The most reviews that one task gets.
    pub rounds: u32,
}

impl Default for TeamSettings {
    fn default() -> Self {
        Self { planner: None, implementer: None, tester: None, reviewer: None, rounds: 3 }
    }
}
