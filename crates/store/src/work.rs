//! Turns, added up.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use rusqlite::Row;
use serde::{Deserialize, Serialize};
use tiller_core::message::Usage;

use crate::json::Json;
use crate::turns::{COUNTERS, TOKENS, figures};
use crate::{Calls, Counter, Counters, Detail, Filter, Histogram, Store, StoreError, Sum};

/// A turn without an outcome is `open`.
pub const OUTCOMES: [&str; 6] = ["verified", "unverified", "unchanged", "failed", "interrupted", "open"];

/// What subagents did is added in, but their turns and their time are part of their parent's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Work {
    /// In the order of [`OUTCOMES`].
    outcomes: [u64; OUTCOMES.len()],
    counters: Counters,
    usage: Usage,
    pub latency: Histogram,
    pub first_token: Histogram,
    pub tools: BTreeMap<String, Calls>,
}

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub turns: u64,
    pub outcomes: BTreeMap<String, u64>,
    #[serde(flatten)]
    pub counters: Counters,
    pub usage: Usage,
}

impl Work {
    pub fn summary(&self) -> Summary {
        Summary {
            turns: self.outcomes.iter().sum(),
            outcomes: OUTCOMES.map(String::from).into_iter().zip(self.outcomes).collect(),
            counters: self.counters,
            usage: self.usage,
        }
    }

    fn add_tools(&mut self, tools: &BTreeMap<String, Calls>) {
        for (name, calls) in tools {
            match self.tools.get_mut(name) {
                Some(sum) => *sum += *calls,
                None => drop(self.tools.insert(name.clone(), *calls)),
            }
        }
    }
}

impl AddAssign<&Self> for Work {
    fn add_assign(&mut self, other: &Self) {
        self.outcomes.iter_mut().zip(other.outcomes).for_each(|(sum, turns)| *sum += turns);
        self.counters += other.counters;
        self.usage += other.usage;
        self.latency += &other.latency;
        self.first_token += &other.first_token;
        self.add_tools(&other.tools);
    }
}

impl Sum for Work {
    const TABLE: &str = "turns";
    const TIME: &str = "started_at";
    const GRAIN_MS: i64 = 1;

    fn columns() -> String {
        format!(
            "root IS NULL, coalesce(outcome, 'open'), detail, {}",
            [&COUNTERS[..], &TOKENS].concat().join(", ")
        )
    }

    fn add(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let (outcome, Json::<Detail>(detail)) = (row.get_ref(1)?.as_str()?, row.get(2)?);
        let (mut counters, usage) = figures(row, 3)?;
        match OUTCOMES.iter().position(|name| *name == outcome) {
            Some(place) if row.get(0)? => self.outcomes[place] += 1,
            _ => counters[Counter::DurationMs] = 0,
        }
        self.counters += counters;
        self.usage += usage;
        detail.latencies.into_iter().for_each(|ms| self.latency.add(ms));
        detail.first_tokens.into_iter().for_each(|ms| self.first_token.add(ms));
        self.add_tools(&detail.tools);
        Ok(())
    }
}

impl Store {
    /// It reads each turn, so it suits one session. [`Store::sums`] suits the whole record.
    pub fn summary(&self, filter: &Filter) -> Result<Summary, StoreError> {
        let mut all = Work::default();
        self.groups(filter)?.iter().for_each(|group| all += &group.sum);
        Ok(all.summary())
    }
}
