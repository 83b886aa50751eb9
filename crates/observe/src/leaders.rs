//! The sessions behind a figure: what a spike in a chart is made of.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tiller_core::id::SessionId;
use tiller_store::{Filter, Store, StoreError, Tally, Turn};

use crate::{Prices, Spending};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Figure {
    Cost,
    Tokens,
    /// Tokens of the prompt that were not read from the cache.
    Uncached,
    Turns,
    ToolFailures,
    /// That of the slowest request, in milliseconds.
    Latency,
    FirstToken,
}

#[derive(Debug, Clone)]
pub struct Leader {
    pub session: SessionId,
    pub value: f64,
    /// The start of the quarter of an hour, or of the turn, that did the most to it.
    pub at: i64,
    peak: f64,
}

/// The largest first. `only` narrows spending to a model, turns to an outcome, and failures to a tool.
pub fn leaders(
    store: &Store,
    filter: &Filter,
    figure: Figure,
    only: Option<&str>,
    prices: &mut Prices,
) -> Result<Vec<Leader>, StoreError> {
    let is_wanted = |name: &str| only.is_none_or(|only| only == name);
    let mut parts = Vec::new();
    if matches!(figure, Figure::Cost | Figure::Tokens | Figure::Uncached) {
        let mut value = |tally: &Tally<'_>| match figure {
            Figure::Cost => Spending::of(tally, prices).known_cost_usd,
            Figure::Tokens => tally.usage.total() as f64,
            _ => (tally.usage.prompt() - tally.usage.cache_read) as f64,
        };
        let mut numbered = Vec::new();
        store.tallies(filter, |number, tally| {
            numbered.extend(is_wanted(tally.model).then(|| (number, tally.at, value(&tally))));
        })?;
        for (number, at, value) in numbered {
            parts.extend(store.spender(number)?.map(|owner| (SessionId(owner), at, value)));
        }
    } else {
        let slowest = |times: Vec<u32>| times.into_iter().max().unwrap_or(0).into();
        let take = |Turn { session, started_at, outcome, detail, .. }| {
            let value: u64 = match figure {
                Figure::Latency => slowest(detail.latencies),
                Figure::FirstToken => slowest(detail.first_tokens),
                Figure::ToolFailures => {
                    detail.tools.iter().filter(|(name, _)| is_wanted(name)).map(|(_, it)| it.failures).sum()
                }
                _ => is_wanted(outcome.as_deref().unwrap_or("open")).into(),
            };
            parts.push((session, started_at, value as f64));
        };
        // A subagent's turn is part of its parent's.
        store.each_turn(filter, figure != Figure::Turns, take)?;
    }
    let mut sums = HashMap::new();
    for (session, at, value) in parts.into_iter().filter(|(.., value)| *value > 0.0) {
        let leader = sums.entry(session.clone()).or_insert(Leader { session, value: 0.0, at, peak: 0.0 });
        if value > leader.peak {
            (leader.peak, leader.at) = (value, at);
        }
        let is_slowest = matches!(figure, Figure::Latency | Figure::FirstToken);
        leader.value = if is_slowest { leader.peak } else { leader.value + value };
    }
    let mut leaders: Vec<_> = sums.into_values().collect();
    leaders.sort_by(|a, b| {
        b.value.total_cmp(&a.value).then(b.at.cmp(&a.at)).then(a.session.0.cmp(&b.session.0))
    });
    Ok(leaders)
}
