//! What an error tells a person or a script beyond its message: a stable code, and the next move.

use serde::{Deserialize, Serialize};

/// The kind of an error. Scripts rely on its name and its exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Usage,
    UnknownId,
    Unavailable,
    Failed,
    Deadline,
    Stalled,
    RetryLater,
    OutcomeUnknown,
    NotPermitted,
    /// A session's role does not allow it, or its credential is not good.
    RoleDenied,
    Interrupted,
}

impl Code {
    pub fn exit(self) -> u8 {
        match self {
            Self::Usage => 64,
            Self::UnknownId => 66,
            Self::Unavailable => 69,
            Self::Failed => 70,
            Self::Deadline | Self::Stalled => 74,
            Self::RetryLater => 75,
            Self::OutcomeUnknown => 76,
            Self::NotPermitted | Self::RoleDenied => 77,
            Self::Interrupted => 130,
        }
    }

    /// Whether the same command may succeed later, unchanged.
    pub fn retryable(self) -> bool {
        matches!(self, Self::Unavailable | Self::Deadline | Self::Stalled | Self::RetryLater)
    }
}

/// An error that can reach a person. Its `Display` names the cause.
pub trait Fault: std::error::Error {
    fn code(&self) -> Code {
        Code::Failed
    }

    /// What to do next.
    fn hint(&self) -> Option<String> {
        None
    }

    /// The cause and the next move in one line.
    fn advice(&self) -> String {
        self.hint().map_or_else(|| self.to_string(), |hint| format!("{self}; {hint}"))
    }
}
