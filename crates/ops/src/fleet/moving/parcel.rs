//! A session in transit: a line of JSON, the files that its undo needs, and a git bundle.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tiller_core::change::State;
use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_core::path::WorkPath;
use tiller_core::role::Role;
use tiller_core::settings::{Approval, Budget, SessionLimits};

use crate::turn::Proving;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub session: SessionId,
    pub name: Option<String>,
    pub role: Role,
    pub branch: String,
    pub base: String,
    pub tip: String,
    /// Each with its time.
    pub events: Vec<(i64, Event)>,
    pub terms: Terms,
    pub worked: Duration,
    pub cpu: Duration,
    /// The size of each file that follows, and then of the bundle, which is empty if no commit is new.
    pub files: Vec<u64>,
    pub bundle: u64,
}

/// What the session was created with that means the same anywhere. No key and no variable is among it.
#[derive(Serialize, Deserialize)]
pub struct Terms {
    pub proving: Proving,
    pub mode: Option<String>,
    pub approval: Approval,
    pub budget: Budget,
    pub limits: SessionLimits,
}

/// Each content that a diff or an undo of these events may need.
pub fn contents(events: &[(i64, Event)]) -> Vec<(&WorkPath, State)> {
    let changes = events.iter().flat_map(|(_, event)| match event {
        Event::Changed { changes, .. } | Event::Restored { changes, .. } => &changes[..],
        _ => &[],
    });
    let mut seen = HashSet::new();
    let sides = changes.flat_map(|change| [(&change.path, change.before), (&change.path, change.after)]);
    sides.filter(|(_, state)| state.blob().is_some_and(|blob| seen.insert(blob))).collect()
}
