//! The record over time: what was spent and by whom, how turns ended, and how quick the models were.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use jiff::tz::TimeZone;
use serde::Serialize;
use tiller_store::database::now;
use tiller_store::{Calls, Filter, Group, Histogram, Spent, Store, StoreError, Work};

use crate::calendar::HOUR_MS;
pub use crate::calendar::Step;
use crate::{Prices, Spending, UsageReport};

/// As many as a chart has colours for.
const MAX_SERIES: usize = 7;
const MAX_TOOLS: usize = 10;
const DAY_MS: i64 = 24 * HOUR_MS;
/// A longer time starts with the first thing that is recorded in it.
const MAX_EMPTY_MS: i64 = 400 * DAY_MS;

#[derive(Serialize)]
pub struct Trends {
    pub step: Step,
    /// With no gaps, oldest first.
    pub periods: Vec<Period>,
    pub total: Figures,
    pub agents: Vec<Series>,
    pub models: Vec<Series>,
    pub projects: Vec<Series>,
    /// Those that failed most often.
    pub tools: Vec<Tool>,
    pub unpriced: Vec<String>,
}

#[derive(Serialize)]
pub struct Period {
    /// Milliseconds since 1970.
    pub since: i64,
    pub until: i64,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize)]
pub struct Figures {
    #[serde(flatten)]
    pub spending: Spending,
    pub turns: u64,
    pub outcomes: BTreeMap<String, u64>,
    pub latency: Option<Percentiles>,
    pub first_token: Option<Percentiles>,
    pub tools: Calls,
}

#[derive(Serialize)]
pub struct Percentiles {
    pub p50_ms: u64,
    pub p95_ms: u64,
    pub requests: u64,
}

#[derive(Serialize)]
pub struct Series {
    /// `None` for all the rest together.
    pub key: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    /// In each period. Cost is that of the tokens that have a price.
    pub costs_usd: Vec<f64>,
    pub tokens: Vec<u64>,
}

#[derive(Serialize)]
pub struct Tool {
    pub name: String,
    #[serde(flatten)]
    pub calls: Calls,
}

/// What one agent, model or project spent in each period, and what it did in all.
#[derive(Default)]
struct Share {
    spent: BTreeMap<usize, Spending>,
    work: Work,
}

/// The shares of agents, of models and of projects.
#[derive(Default)]
struct Shares([HashMap<String, Share>; 3]);

pub fn trends(
    store: &Store,
    filter: &Filter,
    zone: &TimeZone,
    prices: &mut Prices,
) -> Result<Trends, StoreError> {
    let time = time(store, filter)?;
    let step = match (time.end - time.start) / DAY_MS {
        ..3 => Step::Hour,
        3..100 => Step::Day,
        100..800 => Step::Week,
        _ => Step::Month,
    };
    let (filter, periods) = (filter.during(&time), periods(&time, step, zone));
    let grain = |at| if step == Step::Hour { step } else { Step::Day }.period(at, zone);
    let place = |at| periods.partition_point(|period| period.start <= at).saturating_sub(1);
    let mut sums = vec![(Spending::default(), Work::default()); periods.len()];
    let (mut usage, mut work, mut shares) = (UsageReport::default(), Work::default(), Shares::default());
    store.sums(&filter, grain, |at, group: Group<Spent>| {
        let (mut spending, place) = (Spending::default(), place(at));
        group.tallies().for_each(|tally| spending += usage.count(&tally, prices));
        sums[place].0 += spending;
        shares.each(group, |share, _| *share.spent.entry(place).or_default() += spending);
    })?;
    store.sums(&filter, grain, |at, group: Group<Work>| {
        sums[place(at)].1 += &group.sum;
        shares.each(group, |share, sum| share.work += sum);
    })?;
    sums.iter().for_each(|(_, sum)| work += sum);

    let mut tools: Vec<_> =
        work.tools.iter().map(|(name, &calls)| Tool { name: name.clone(), calls }).collect();
    tools.sort_by_key(|tool| Reverse((tool.calls.failures, tool.calls.calls)));
    tools.truncate(MAX_TOOLS);
    let [agents, models, projects] = shares.0.map(|shares| series(shares, periods.len()));
    let period = |(time, (spending, work)): (Range<i64>, _)| Period {
        since: time.start,
        until: time.end,
        figures: Figures::of(spending, &work),
    };
    let (periods, total) =
        (periods.into_iter().zip(sums).map(period).collect(), Figures::of(usage.total, &work));
    Ok(Trends { step, periods, total, agents, models, projects, tools, unpriced: usage.unpriced })
}

/// All the turns that pass the filter.
pub fn work(store: &Store, filter: &Filter, zone: &TimeZone) -> Result<Work, StoreError> {
    let mut all = Work::default();
    store.sums(filter, |at| Step::Day.period(at, zone), |_, group| all += &group.sum)?;
    Ok(all)
}

/// Sums every day that has ended, so that no later report has to.
pub fn prepare(store: &Store, zone: &TimeZone) -> Result<(), StoreError> {
    store.sums::<Spent>(&Filter::default(), |at| Step::Day.period(at, zone), |_, _| {})?;
    work(store, &Filter::default(), zone).map(drop)
}

/// It is never empty, and ends now at the latest.
fn time(store: &Store, filter: &Filter) -> Result<Range<i64>, StoreError> {
    let until = filter.until.unwrap_or(i64::MAX).clamp(1, now() + 1);
    let since = match filter.since.map(|since| since.max(0)) {
        Some(since) if until - since <= MAX_EMPTY_MS => since,
        since => {
            let since = since.unwrap_or(0);
            let firsts = [store.first_time::<Spent>(since)?, store.first_time::<Work>(since)?];
            firsts.into_iter().flatten().min().unwrap_or(until)
        }
    };
    Ok(since.min(until - 1)..until)
}

fn periods(time: &Range<i64>, step: Step, zone: &TimeZone) -> Vec<Range<i64>> {
    let from = |start| (start < time.end).then(|| start..step.period(start, zone).end.min(time.end));
    std::iter::successors(from(time.start), |last| from(last.end)).collect()
}

/// The most tokens first.
fn series(shares: HashMap<String, Share>, periods: usize) -> Vec<Series> {
    let mut shares: Vec<_> = shares.into_iter().map(|(key, share)| (Some(key), share)).collect();
    // A turn that got no reply has no model.
    shares.retain(|(key, share)| !share.spent.is_empty() || key.as_deref() != Some(""));
    shares.sort_by_cached_key(|(key, share)| (Reverse(share.total().usage.total()), key.clone()));
    if shares.len() > MAX_SERIES + 1 {
        let mut rest = Share::default();
        for (_, Share { spent, work }) in shares.drain(MAX_SERIES..) {
            spent.into_iter().for_each(|(place, spending)| *rest.spent.entry(place).or_default() += spending);
            rest.work += &work;
        }
        shares.push((None, rest));
    }
    let series = |(key, share): (_, Share)| {
        let each = (0..periods).map(|place| share.spent.get(&place).copied().unwrap_or_default().rounded());
        let (costs_usd, tokens) = each.map(|spent| (spent.known_cost_usd, spent.usage.total())).unzip();
        Series { key, figures: Figures::of(share.total(), &share.work), costs_usd, tokens }
    };
    shares.into_iter().map(series).collect()
}

impl Shares {
    fn each<T>(&mut self, Group { executor, project, model, sum }: Group<T>, add: impl Fn(&mut Share, &T)) {
        for (shares, key) in self.0.iter_mut().zip([executor, model, project]) {
            add(shares.entry(key).or_default(), &sum);
        }
    }
}

impl Share {
    fn total(&self) -> Spending {
        let mut total = Spending::default();
        self.spent.values().for_each(|spending| total += *spending);
        total
    }
}

impl Figures {
    fn of(spending: Spending, work: &Work) -> Self {
        let percentiles = |times: &Histogram| {
            Some(Percentiles {
                p50_ms: times.percentile(0.5)?,
                p95_ms: times.percentile(0.95)?,
                requests: times.count(),
            })
        };
        let (summary, mut tools) = (work.summary(), Calls::default());
        work.tools.values().for_each(|calls| tools += *calls);
        Self {
            spending: spending.rounded(),
            turns: summary.turns,
            outcomes: summary.outcomes,
            latency: percentiles(&work.latency),
            first_token: percentiles(&work.first_token),
            tools,
        }
    }
}
