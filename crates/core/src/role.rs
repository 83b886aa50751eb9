//! Who is calling an operation.

use serde::{Deserialize, Serialize};

/// Each may do all that the one before it may.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A session that looks, asks and sends messages.
    #[default]
    Worker,
    /// A session that also runs children.
    Orchestrator,
    /// The user. No session has this role.
    Operator,
}
