//! The facts that the log records about a session. Their JSON form is a stored format.

use serde::{Deserialize, Serialize};

use crate::change::{Author, Change};
use crate::id::{Digest, SessionId, SnapshotId};
use crate::message::{Reply, ToolResult, ToolSpec, Usage};
use crate::opinion::{Opinion, Review};
use crate::outcome::{Intent, TurnResult};
use crate::path::WorkPath;
use crate::report::CheckReport;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The fixed start of every request in this session.
    SessionStarted {
        system: String,
        tools: Vec<ToolSpec>,
    },
    /// This session's conversation begins as another's stood after its first `events` events.
    Forked {
        from: SessionId,
        events: usize,
    },
    /// The conversation went back to where it stood before this turn.
    Rewound {
        turn: u32,
    },
    /// The person chose a mode, or with no name left one. The model was told `text`.
    ModeSet {
        name: Option<String>,
        text: String,
    },
    TurnStarted {
        prompt: String,
        intent: Intent,
        check: Option<String>,
        /// The turn takes over the changes of the one before, which it is to finish.
        continues: bool,
    },
    /// The workspace was captured, and from here on its changes are recorded.
    Captured {
        snapshot: SnapshotId,
        /// What is not ignored and yet has no copy, so that a change to it cannot be undone.
        uncaptured: Vec<WorkPath>,
    },
    Replied {
        model: String,
        /// The model runs on the user's own hardware, and so costs nothing.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        local: bool,
        reply: Reply,
        usage: Usage,
        /// Known only where Tiller made the request.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        timing: Option<Timing>,
    },
    ToolAnswered {
        result: ToolResult,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sight: Option<Sight>,
    },
    /// One step of an `explore`, which stays out of the conversation.
    Explored {
        model: String,
        local: bool,
        reply: Reply,
        usage: Usage,
        results: Vec<ToolResult>,
    },
    /// The model's server failed to answer.
    Faulted {
        error: String,
    },
    /// Tiller told the model something.
    Finding {
        text: String,
    },
    /// The person added this to the turn while it ran.
    Steered {
        text: String,
    },
    /// The person approved this plan.
    Planned {
        plan: String,
    },
    /// Something that needs consent got it, or did not.
    Decided {
        action: String,
        reason: String,
        decision: Decision,
        by: Decider,
    },
    /// The conversation's first `before` messages were replaced by a summary, or with none, cut short.
    Compacted {
        before: usize,
        summary: Option<String>,
        #[serde(default)]
        model: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        local: bool,
        usage: Usage,
    },
    Changed {
        by: Author,
        changes: Vec<Change>,
    },
    Checked {
        subject: Subject,
        command: String,
        snapshot: SnapshotId,
        report: CheckReport,
    },
    /// A new prompt cancelled the turn's check, so the next check answers for its changes too.
    Deferred,
    /// Tiller took a turn's changes back, or brought them back.
    Restored {
        turn: u32,
        direction: Direction,
        changes: Vec<Change>,
        /// Paths in conflict that the person chose to keep as they are.
        kept: Vec<WorkPath>,
    },
    TurnEnded {
        result: TurnResult,
    },
    /// A model reviewed the session's changes, or in a session that only reviews, the diff that it was given.
    Reviewed(Review),
    /// A model graded the session as it then stood.
    Judged(Opinion),
    /// Another executor ran a hook. The payload is the vendor's, with long texts cut.
    Hooked {
        name: String,
        payload: serde_json::Value,
    },
}

impl Event {
    /// The kinds that have a [`Event::spending`].
    pub const SPENDING_KINDS: [&str; 3] = ["replied", "explored", "compacted"];

    /// The model that answered, whether it is local, and what its answer took.
    pub fn spending(&self) -> Option<(&str, bool, Usage)> {
        match self {
            Self::Replied { model, local, usage, .. }
            | Self::Explored { model, local, usage, .. }
            | Self::Compacted { model, local, usage, .. } => Some((model, *local, *usage)),
            _ => None,
        }
    }

    /// The kinds from which a [`Ledger`](crate::ledger::Ledger) is built.
    pub const LEDGER_KINDS: [&str; 6] =
        ["turn_started", "captured", "changed", "deferred", "restored", "turn_ended"];
}

/// How long a request took, with its retries.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub first_token_ms: u32,
    pub total_ms: u32,
}

/// How much of a file the model has been shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sight {
    pub path: WorkPath,
    pub content: Digest,
    /// It has seen this many lines from the top, with no gap.
    pub lines: usize,
    pub whole: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Once,
    Always,
    Refused,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    Person,
    /// The approval level, a list in the settings, or a rule of Tiller's.
    Rule,
}

/// Which files a run of the check saw.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The workspace as it stands.
    Work,
    /// The workspace without the changes being judged.
    Baseline,
    /// The changed code, with the tests as they were.
    OriginalTests,
    /// The changed tests, with the code as it was.
    NewTests,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Undo,
    /// An undo that Tiller made itself, because the turn broke the check.
    Rollback,
    Redo,
}
