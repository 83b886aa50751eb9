//! `metrics`: how turns went.

use clap::Args;
use jiff::tz::TimeZone;
use serde::Serialize;
use tiller_core::id::SessionId;
use tiller_core::message::Usage;
use tiller_core::units::count;
use tiller_observe::{Depth, gist, trends};
use tiller_store::database::now;
use tiller_store::{Counter, Counters, Filter, Turn};

use super::scope::Scope;
use super::show::{Time, duration, tokens};
use crate::list::{List, Paging, table};
use crate::operation::{Operation, Output};
use crate::share::Whose;
use crate::{About, Context, Error, View};

#[derive(Args)]
struct Period {
    /// Only the last N days
    #[arg(long, value_name = "N", conflicts_with = "since", value_parser = clap::value_parser!(u32).range(1..))]
    days: Option<u32>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    whose: Whose,
}

#[derive(Args)]
struct Latest {
    /// How many turns to show
    #[arg(long, alias = "limit", value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
    count: u32,
    /// Where to go on: the `next` of the page before
    #[arg(long, value_name = "NEXT", default_value_t = 0, hide_default_value = true)]
    from: u32,
    #[command(flatten)]
    period: Period,
}

/// Show how the latest turns went
#[derive(Args)]
pub struct Last {
    #[command(flatten)]
    latest: Latest,
}

/// Show the latest turns that failed, and why
#[derive(Args)]
pub struct Failures {
    #[command(flatten)]
    latest: Latest,
}

/// Add up the outcomes and figures of turns
#[derive(Args)]
pub struct Summary {
    #[command(flatten)]
    period: Period,
}

#[derive(Serialize)]
pub struct Turns(List<Figures>);

#[derive(Serialize)]
struct Figures {
    session: SessionId,
    turn: u32,
    executor: String,
    started_at: Time,
    prompt: String,
    outcome: Option<String>,
    reason: Option<String>,
    model: String,
    #[serde(flatten)]
    counters: Counters,
    usage: Usage,
}

impl Period {
    fn resolve(&self) -> Result<(Filter, TimeZone), Error> {
        let (filter, zone) = self.scope.resolve()?;
        let since = self.days.map(|days| now() - i64::from(days) * 86_400_000).or(filter.since);
        Ok((Filter { since, ..filter }, zone))
    }
}

impl Latest {
    async fn turns(self, context: &Context, outcomes: &'static [&str]) -> Result<Turns, Error> {
        let ((filter, zone), paging) =
            (self.period.resolve()?, Paging { limit: self.count, from: self.from });
        let figures = move |turn: Turn| {
            let Turn {
                session,
                executor,
                number,
                started_at,
                outcome,
                reason,
                model,
                prompt,
                counters,
                usage,
                ..
            } = turn;
            let started_at = Time::new(started_at, &zone);
            Figures {
                session,
                turn: number,
                executor,
                started_at,
                prompt,
                outcome,
                reason,
                model,
                counters,
                usage,
            }
        };
        let draw = move |store: &tiller_store::Store, filter: &Filter| {
            let turns = store.turns(filter, outcomes, paging.from, paging.limit + 1)?;
            Ok(Turns(paging.rest(turns.into_iter().map(figures))))
        };
        self.period.whose.report(context, Depth::Events, filter, draw).await
    }
}

impl Operation for Last {
    const ABOUT: About = About::reads("metrics last", "tiller metrics last --count 3");
    type Output = Turns;

    async fn run(self, context: &Context) -> Result<Turns, Error> {
        self.latest.turns(context, &[]).await
    }
}

impl Operation for Failures {
    const ABOUT: About = About::reads("metrics failures", "tiller metrics failures --days 7");
    type Output = Turns;

    async fn run(self, context: &Context) -> Result<Turns, Error> {
        self.latest.turns(context, &["failed"]).await
    }
}

impl Operation for Summary {
    const ABOUT: About = About::reads("metrics summary", "tiller metrics summary --days 7");
    type Output = tiller_store::Summary;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let (filter, zone) = self.period.resolve()?;
        let draw = move |store: &_, filter: &_| Ok(trends::work(store, filter, &zone)?.summary());
        self.period.whose.report(context, Depth::Events, filter, draw).await
    }
}

impl Output for Turns {
    fn view(&self) -> View {
        let block = |turn: &Figures| {
            let Figures { session, turn: number, executor, started_at, prompt, model, .. } = turn;
            let outcome = turn.outcome.as_deref().unwrap_or("open");
            let reason = gist(turn.reason.as_deref().unwrap_or("its end is not recorded"), 400);
            let mut rows =
                vec![["prompt".into(), prompt.clone()], ["outcome".into(), format!("{outcome}: {reason}")]];
            rows.extend((!model.is_empty()).then(|| ["model".into(), gist(model, 80)]));
            rows.extend(work(&turn.counters, &turn.usage));
            let rows = rows.into_iter().map(|[name, value]| vec![format!("  {name}"), value]).collect();
            format!("{started_at}  {executor}  {session}, turn {number}\n{}", table(rows))
        };
        let blocks: Vec<_> = self.0.items.iter().map(block).collect();
        View::Text(if blocks.is_empty() {
            "No such turn is recorded.".into()
        } else {
            blocks.join("\n") + &self.0.more()
        })
    }
}

impl Output for tiller_store::Summary {
    fn view(&self) -> View {
        View::Text(table(summary(self).map(Vec::from).collect()))
    }
}

/// Each line's name and text.
pub(super) fn summary(summary: &tiller_store::Summary) -> impl Iterator<Item = [String; 2]> {
    let outcomes = summary.outcomes.iter().filter(|(_, turns)| **turns > 0);
    let outcomes: Vec<_> = outcomes.map(|(outcome, turns)| format!("{turns} {outcome}")).collect();
    let turns =
        if outcomes.is_empty() { "0".into() } else { format!("{}: {}", summary.turns, outcomes.join(", ")) };
    [["turns".into(), turns]].into_iter().chain(work(&summary.counters, &summary.usage))
}

fn work(counters: &Counters, usage: &Usage) -> impl Iterator<Item = [String; 2]> + use<> {
    use Counter::*;
    let some = |parts: &[(Counter, &str)]| {
        let parts = parts.iter().filter(|(counter, _)| counters[*counter] > 0);
        parts.map(|(counter, noun)| count(counters[*counter], noun)).collect::<Vec<_>>().join(", ")
    };
    let mut checks = some(&[(LintRuns, "lint run"), (TestRuns, "test run")]);
    if counters[TestsRun] > 0 {
        checks +=
            &format!(", in which {} of {} passed", counters[TestsPassed], count(counters[TestsRun], "test"));
    }
    let trouble = [
        (ToolErrors, "tool error"),
        (FailedCommands, "failed command"),
        (Denials, "denial"),
        (PlanRefusals, "plan refusal"),
        (Interrupts, "interrupt"),
        (EngineErrors, "engine error"),
        (Compactions, "compaction"),
        (Rollbacks, "rollback"),
    ];
    let done = format!(
        "{}, {} and {} changed, in {}",
        count(counters[Steps], "step"),
        count(counters[ToolCalls], "tool call"),
        count(counters[FilesChanged], "file"),
        duration(counters[DurationMs]),
    );
    let reviews = match counters[Reviews] {
        0 => String::new(),
        all => format!("{} of {} approved", counters[ReviewsPassed], count(all, "review")),
    };
    let lines = [
        ("work", done),
        ("checks", checks),
        ("reviews", reviews),
        ("trouble", some(&trouble)),
        ("tokens", tokens(usage)),
    ];
    lines.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| [name.into(), text])
}
