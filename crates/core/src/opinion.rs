//! What a model thinks of some work. It is kept apart from outcomes, in which no model has a say.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::id::SessionId;

/// A reviewer's reading of a diff.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// The session in which it was read.
    pub reviewer: SessionId,
    pub model: String,
    pub verdict: Stance,
    /// What it said beside its comments.
    pub summary: String,
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stance {
    Approved,
    ChangesRequested,
    /// It gave no verdict, which is not an approval.
    Unclear,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub path: String,
    pub line: Option<u32>,
    pub text: String,
}

/// A model's grades for a session, each from 1 to 5.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    /// The session in which they were given.
    pub judge: SessionId,
    pub model: String,
    pub completion: u8,
    pub adherence: u8,
    pub efficiency: u8,
    pub comment: String,
}

impl fmt::Display for Stance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Approved => "approved",
            Self::ChangesRequested => "changes requested",
            Self::Unclear => "no verdict",
        })
    }
}

impl fmt::Display for Comment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.path, self.text)
    }
}

impl fmt::Display for Opinion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { model, completion, adherence, efficiency, .. } = self;
        write!(f, "completion {completion}/5, adherence {adherence}/5, efficiency {efficiency}/5")?;
        write!(f, ", in the opinion of the model {model}")
    }
}
