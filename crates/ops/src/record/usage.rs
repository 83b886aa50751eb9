//! `usage`: tokens and cost.

use clap::Args;
use serde::Serialize;
use tiller_core::units::some_of;
use tiller_observe::{By, Depth, Spending, gist};

use super::scope::Scope;
use super::show::{csv, dollars, short};
use crate::list::{List, Paging, table};
use crate::operation::{Operation, Output, one_of};
use crate::share::Whose;
use crate::{About, Context, Error, View};

const BAR_WIDTH: f64 = 16.0;

/// Show the tokens and cost of every agent on this machine
#[derive(Args)]
#[command(mut_arg("limit", |limit| limit.default_value("1000").default_value_if("by", "session", "20").hide_default_value(true)
    .help("How many items to show [default: 1000, or 20 sessions]")))]
pub struct Usage {
    /// What to sum by
    #[arg(long, default_value = "day", value_parser = one_of::<By>(&["day", "week", "month", "model", "agent", "project", "session"]))]
    by: By,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    whose: Whose,
    /// Print every row as CSV
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
pub struct Report {
    by: By,
    #[serde(flatten)]
    page: List<Item>,
    /// Of every page.
    total: Spending,
    unpriced: Vec<String>,
    #[serde(skip)]
    csv: Option<String>,
}

#[derive(Serialize)]
struct Item {
    key: String,
    #[serde(flatten)]
    spending: Spending,
}

impl Operation for Usage {
    const ABOUT: About = About::reads("usage", "tiller usage --by model --since 30d");
    type Output = Report;

    async fn run(self, context: &Context) -> Result<Report, Error> {
        let ((filter, zone), mut prices, by) = (self.scope.resolve()?, context.prices()?.warm(), self.by);
        let draw =
            move |store: &_, filter: &_| Ok(tiller_observe::usage(store, filter, by, &zone, &mut prices)?);
        let report = self.whose.report(context, Depth::Usage, filter, draw).await?;
        let csv = self.csv.then(|| as_csv(&report.items));
        let page = self.paging.page(report.items.into_iter().map(|(key, spending)| Item { key, spending }));
        Ok(Report { by, page, total: report.total, unpriced: report.unpriced, csv })
    }
}

fn counts(spending: &Spending) -> [u64; 4] {
    let usage = spending.usage;
    [usage.input, usage.cache_read, usage.cache_write, usage.output]
}

fn as_csv(items: &[(String, Spending)]) -> String {
    let row = |(key, spending): &(String, Spending)| {
        let cost = spending.cost_usd.map(|cost| cost.to_string()).unwrap_or_default();
        [&[key.clone()][..], &counts(spending).map(|count| count.to_string()), &[cost]].concat()
    };
    let headings =
        ["key", "input", "cache_read", "cache_write", "output", "cost_usd"].map(String::from).into();
    csv([headings].into_iter().chain(items.iter().map(row)))
}

impl Output for Report {
    fn view(&self) -> View {
        if let Some(csv) = &self.csv {
            return View::Text(csv.clone());
        }
        if self.total.responses == 0 {
            return View::Text(
                "No usage is recorded for this. `tiller import` says where transcripts are sought.".into(),
            );
        }
        let most = self.page.items.iter().map(|item| item.spending.usage.total()).max().unwrap_or(1);
        let row = |key: &str, figures: [String; 5], bar: String| {
            let figures =
                figures.iter().zip([7, 10, 11, 7, 10]).map(|(figure, width)| format!("{figure:>width$}"));
            [gist(key, 60)].into_iter().chain(figures).chain([bar]).collect()
        };
        let figures = |spending: &Spending| {
            let [input, read, written, output] = counts(spending).map(short);
            [input, read, written, output, dollars(spending)]
        };
        let headings = ["INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "COST"].map(String::from);
        let mut rows = vec![row(&format!("{:?}", self.by).to_uppercase(), headings, "TOKENS".into())];
        for Item { key, spending } in &self.page.items {
            let key = if key.is_empty() { "(not known)" } else { key };
            rows.push(row(key, figures(spending), bar(spending.usage.total() as f64 / most as f64)));
        }
        rows.push(row("total", figures(&self.total), String::new()));
        let mut text = table(rows) + &self.page.more();
        if !self.unpriced.is_empty() {
            text += &format!(
                "No price is known for {}; `record.prices` in the settings gives one.",
                some_of(&self.unpriced)
            );
        }
        View::Text(text)
    }
}

fn bar(share: f64) -> String {
    let eighths = ((share * BAR_WIDTH * 8.0).round() as usize).max(1);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
