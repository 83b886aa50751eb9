//! What stands at a path, how it changed, and who changed it.

use serde::{Deserialize, Serialize};

use crate::id::Digest;
use crate::path::WorkPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Absent,
    Folder {
        mode: u32,
    },
    File {
        content: Digest,
        mode: u32,
    },
    Link {
        target: Digest,
    },
    /// A file of which Tiller has no copy. A change to it is noticed, by its stamp, but cannot be undone.
    Uncaptured {
        stamp: u64,
    },
}

impl State {
    /// The bytes that the snapshot store holds for it.
    pub fn blob(&self) -> Option<Digest> {
        match *self {
            Self::File { content: blob, .. } | Self::Link { target: blob } => Some(blob),
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether it is a file or a link, captured or not.
    pub fn is_file(&self) -> bool {
        !matches!(self, Self::Absent | Self::Folder { .. })
    }

    pub fn is_uncaptured(&self) -> bool {
        matches!(self, Self::Uncaptured { .. })
    }

    /// Its share of a snapshot's id. Folders have none: an empty one proves and breaks nothing.
    pub fn digest_at(&self, path: &WorkPath) -> Digest {
        let (kind, number, blob) = match *self {
            Self::Absent | Self::Folder { .. } => return Digest::default(),
            Self::File { content, mode } => (b'f', mode.into(), content),
            Self::Link { target } => (b'l', 0, target),
            Self::Uncaptured { stamp } => (b'u', stamp, Digest::default()),
        };
        Digest::of(&[&[kind][..], &u64::to_le_bytes(number), &blob.0, path.as_bytes()].concat())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: WorkPath,
    pub before: State,
    pub after: State,
}

impl Change {
    /// Whether it is more than a folder coming or going.
    pub fn touches_file(&self) -> bool {
        self.before != self.after && (self.before.is_file() || self.after.is_file())
    }

    /// `added`, `changed` or `deleted`, for one that touches a file.
    pub fn kind(&self) -> &'static str {
        match (self.before.is_file(), self.after.is_file()) {
            (false, _) => "added",
            (true, true) => "changed",
            (true, false) => "deleted",
        }
    }

    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), before: self.after, after: self.before }
    }
}

/// Who made a change, as far as its timing tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// One of the model's file tools.
    Tool,
    /// It happened while one of the model's commands ran.
    Command,
    /// It happened while the check ran.
    Check,
    /// It happened while nothing of Tiller's ran.
    Person,
    /// It happened while a background job ran, or between a crash and the next start.
    Unknown,
}
