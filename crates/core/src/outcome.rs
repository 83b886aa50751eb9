//! How a turn ended.

use serde::{Deserialize, Serialize};

use crate::id::SessionId;
use crate::message::Usage;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Verified,
    Unverified,
    Unchanged,
    Failed,
    Interrupted,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Unverified => "unverified",
            Self::Unchanged => "unchanged",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        }
    }

    pub fn exit(self, intent: Intent) -> u8 {
        match (self, intent) {
            (Self::Verified, _) | (Self::Unchanged, Intent::Answer) => 0,
            (Self::Unverified | Self::Unchanged, _) => 1,
            (Self::Failed, _) => 70,
            (Self::Interrupted, _) => 130,
        }
    }
}

/// What a turn is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// Change the workspace, and prove the change.
    Work,
    /// Answer a question, and change nothing.
    Answer,
}

/// A turn's result, as scripts receive it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnResult {
    pub session: SessionId,
    pub turn: u32,
    pub outcome: Outcome,
    pub reason: String,
    pub answer: String,
    pub changed: Vec<String>,
    pub check: Option<CheckResult>,
    pub steps: u32,
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    pub passed: bool,
    /// Whether the turn's new tests fail on the code from before it, where that was tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests_bite: Option<bool>,
}
