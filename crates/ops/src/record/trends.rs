//! `metrics trends` and `metrics leaders`: the record over time, and the sessions behind a figure.

use clap::Args;
use jiff::tz::TimeZone;
use serde::Serialize;
use tiller_core::id::SessionId;
use tiller_observe::trends::{self, Figures, Percentiles, Step};
use tiller_observe::{Depth, Figure, gist};
use tiller_store::{Filter, Store};

use super::scope::Scope;
use super::show::{Time, dollars, duration, project_name, short};
use crate::list::{List, Paging, Row, table};
use crate::operation::{Operation, Output, one_of};
use crate::{About, Context, Error, View};

const FIGURES: &[&str] = &["cost", "tokens", "uncached", "turns", "tool-failures", "latency", "first-token"];

/// Show cost, outcomes, latency and tool failures over time
#[derive(Args)]
pub struct Trends {
    #[command(flatten)]
    scope: Scope,
}

#[derive(Serialize)]
pub struct Charted {
    #[serde(flatten)]
    trends: trends::Trends,
    #[serde(skip)]
    zone: TimeZone,
}

impl Operation for Trends {
    const ABOUT: About = About::reads("metrics trends", "tiller metrics trends --since 30d");
    type Output = Charted;

    async fn run(self, context: &Context) -> Result<Charted, Error> {
        let ((filter, zone), mut prices) = (self.scope.resolve()?, context.prices()?.warm());
        let draw = move |store: &Store| {
            Ok(Charted { trends: trends::trends(store, &filter, &zone, &mut prices)?, zone })
        };
        context.report(Depth::Events, draw).await
    }
}

impl Output for Charted {
    fn view(&self) -> View {
        let trends::Trends { step, periods, total, .. } = &self.trends;
        let has_any = |figures: &Figures| figures.turns + figures.spending.responses > 0;
        if !has_any(total) {
            return View::Text("Nothing is recorded for this.".into());
        }
        let row =
            |name: String, Figures { spending, turns, outcomes, latency, first_token, tools }: &Figures| {
                let times = |times: &Option<Percentiles>| {
                    times.as_ref().map(|it| format!("{} / {}", duration(it.p50_ms), duration(it.p95_ms)))
                };
                vec![
                    name,
                    short(spending.usage.total()),
                    format!("{}%", tiller_show::words::cached(&spending.usage)),
                    dollars(spending),
                    turns.to_string(),
                    outcomes["verified"].to_string(),
                    outcomes["failed"].to_string(),
                    times(latency).unwrap_or_default(),
                    times(first_token).unwrap_or_default(),
                    format!("{} of {}", tools.failures, tools.calls),
                ]
            };
        let name = |since| {
            let mut time = Time::new(since, &self.zone).to_string();
            time.truncate(time.find(' ').filter(|_| *step != Step::Hour).unwrap_or(usize::MAX));
            time
        };
        let headings =
            "FROM,TOKENS,CACHED,COST,TURNS,VERIFIED,FAILED,LATENCY P50 / P95,FIRST TOKEN,TOOL FAILURES";
        let mut rows = vec![headings.split(',').map(String::from).collect()];
        rows.extend(
            periods.iter().filter(|it| has_any(&it.figures)).map(|it| row(name(it.since), &it.figures)),
        );
        rows.push(row("total".into(), total));
        View::Text(table(rows))
    }
}

/// List the sessions that add the most to a figure
#[derive(Args)]
pub struct Leaders {
    /// The figure; latency and first-token are those of the slowest request, in milliseconds
    #[arg(long, default_value = "cost", value_parser = one_of::<Figure>(FIGURES))]
    by: Figure,
    /// Count only this model's spending, the turns with this outcome, or this tool's failures
    #[arg(long, value_name = "NAME")]
    only: Option<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
pub struct Leader {
    session: SessionId,
    value: f64,
    /// When it added the most.
    at: Time,
    executor: String,
    project: String,
    title: String,
}

impl Operation for Leaders {
    const ABOUT: About = About::reads("metrics leaders", "tiller metrics leaders --by cost --since 7d");
    type Output = List<Leader>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let ((filter, zone), mut prices) = (self.scope.resolve()?, context.prices()?);
        let draw = move |store: &Store| {
            let leaders =
                tiller_observe::leaders(store, &filter, self.by, self.only.as_deref(), &mut prices)?;
            let List { items, next } = self.paging.page(leaders);
            let named = |tiller_observe::Leader { session, value, at, .. }| {
                let (about, at) = (store.look_up(&session.0, &Filter::default())?, Time::new(at, &zone));
                Ok(Leader {
                    session,
                    value,
                    at,
                    executor: about.executor,
                    project: about.project,
                    title: about.title,
                })
            };
            Ok(List { items: items.into_iter().map(named).collect::<Result<_, Error>>()?, next })
        };
        context.report(Depth::Events, draw).await
    }
}

impl Row for Leader {
    const HEADINGS: &[&str] = &["value", "id", "peak", "agent", "project", "title"];

    fn cells(&self) -> Vec<String> {
        vec![
            format!("{:.*}", if self.value.fract() == 0.0 { 0 } else { 4 }, self.value),
            format!("{:.18}", self.session.0),
            self.at.to_string(),
            self.executor.clone(),
            project_name(&self.project),
            gist(&self.title, 40),
        ]
    }
}
