//! Tokens and their cost, summed by time, model, agent, project or session.

use std::collections::{BTreeMap, HashMap};
use std::ops::AddAssign;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use tiller_core::id::SessionId;
use tiller_core::message::Usage;
use tiller_store::{Filter, Group, Spent, Store, StoreError, Tally};

use crate::Prices;
use crate::calendar::Step;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Day,
    /// From Monday, whose date is its key.
    Week,
    Month,
    Model,
    Agent,
    Project,
    Session,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub usage: Usage,
    /// `None` if any of the tokens has no known price.
    pub cost_usd: Option<f64>,
    /// The cost of the tokens that have one.
    pub known_cost_usd: f64,
    pub responses: u64,
}

#[derive(Debug, Default)]
pub struct UsageReport {
    /// In order of time, or else the most tokens first.
    pub items: Vec<(String, Spending)>,
    pub total: Spending,
    /// The models for which a price is lacking.
    pub unpriced: Vec<String>,
}

impl Default for Spending {
    fn default() -> Self {
        Self { usage: Usage::default(), cost_usd: Some(0.0), known_cost_usd: 0.0, responses: 0 }
    }
}

impl Spending {
    /// That of a session and its subagents.
    pub fn of_session(store: &Store, session: &SessionId, prices: &mut Prices) -> Result<Self, StoreError> {
        let mut sum = Self::default();
        store.tallies_of(session, |tally| sum += Self::of(&tally, prices))?;
        Ok(sum.rounded())
    }

    pub(crate) fn of(tally: &Tally<'_>, prices: &mut Prices) -> Self {
        let cost_usd = prices.cost(tally);
        Self {
            usage: tally.usage,
            cost_usd,
            known_cost_usd: cost_usd.unwrap_or(0.0),
            responses: tally.responses,
        }
    }

    /// Without the noise that summing leaves in the last digits.
    pub(crate) fn rounded(self) -> Self {
        let known_cost_usd = (self.known_cost_usd * 1e9).round() / 1e9;
        Self { known_cost_usd, cost_usd: self.cost_usd.and(Some(known_cost_usd)), ..self }
    }
}

impl AddAssign for Spending {
    fn add_assign(&mut self, other: Self) {
        self.usage += other.usage;
        self.responses += other.responses;
        self.known_cost_usd += other.known_cost_usd;
        self.cost_usd = self.cost_usd.and(other.cost_usd).and(Some(self.known_cost_usd));
    }
}

impl UsageReport {
    /// Adds a tally to the total, and returns what it comes to.
    pub(crate) fn count(&mut self, tally: &Tally<'_>, prices: &mut Prices) -> Spending {
        let spending = Spending::of(tally, prices);
        if spending.cost_usd.is_none() && !self.unpriced.iter().any(|model| model == tally.model) {
            self.unpriced.push(tally.model.into());
            self.unpriced.sort();
        }
        self.total += spending;
        spending
    }
}

pub fn usage(
    store: &Store,
    filter: &Filter,
    by: By,
    zone: &TimeZone,
    prices: &mut Prices,
) -> Result<UsageReport, StoreError> {
    let (mut report, mut sums) = (UsageReport::default(), HashMap::<String, Spending>::new());
    if by == By::Session {
        let mut numbered = BTreeMap::<i64, Spending>::new();
        store.snapshot(|| {
            store.tallies(filter, |number, tally| {
                *numbered.entry(number).or_default() += report.count(&tally, prices)
            })?;
            numbered.into_iter().try_for_each(|(number, spending)| {
                store
                    .spender(number)
                    .map(|owner| *sums.entry(owner.unwrap_or_default()).or_default() += spending)
            })
        })?;
    } else {
        let add = |day, group: Group<Spent>| {
            let key = match by {
                By::Day => Step::Day.first_day(day, zone).to_string(),
                By::Week => Step::Week.first_day(day, zone).to_string(),
                By::Month => Step::Month.first_day(day, zone).strftime("%Y-%m").to_string(),
                By::Agent => group.executor.clone(),
                By::Project => group.project.clone(),
                By::Model | By::Session => group.model.clone(),
            };
            let sum = sums.entry(key).or_default();
            group.tallies().for_each(|tally| *sum += report.count(&tally, prices));
        };
        store.sums(filter, |at| Step::Day.period(at, zone), add)?;
    }
    report.items = sums.into_iter().map(|(key, sum)| (key, sum.rounded())).collect();
    report.items.sort_unstable_by(|(a, first), (b, second)| match by {
        By::Day | By::Week | By::Month => a.cmp(b),
        _ => second.usage.total().cmp(&first.usage.total()).then_with(|| a.cmp(b)),
    });
    Ok(UsageReport { total: report.total.rounded(), ..report })
}
