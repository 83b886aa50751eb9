//! A benchmark's figures.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use serde::Serialize;
use tiller_agent::executor::OWN;
use tiller_core::id::SessionId;
use tiller_core::message::Usage;
use tiller_core::outcome::{Outcome, TurnResult};
use tiller_core::units::count;

use super::arena::PROFILE;
use super::contender::Contender;
use super::task::Task;
use crate::View;
use crate::list::table;
use crate::operation::Output;
use crate::record::show::{duration, short};

/// The normal quantile of a 95% interval.
const Z: f64 = 1.96;

#[derive(Default, Serialize)]
pub struct Report {
    suite: String,
    /// Those that were fit to use.
    pub tasks: Vec<String>,
    pub skipped: Vec<Skipped>,
    pub scores: Vec<Score>,
    pub interrupted: bool,
}

#[derive(Serialize)]
pub struct Skipped {
    pub task: String,
    pub reason: String,
}

/// The figures cover the tries that were answered.
#[derive(Default, Serialize)]
pub struct Score {
    executor: String,
    model: Option<String>,
    tried: usize,
    solved: usize,
    rate: Option<f64>,
    interval: Option<[f64; 2]>,
    verified: usize,
    /// How many of those the hidden check refuted.
    false_verified: usize,
    false_verified_rate: Option<f64>,
    median_ms: u64,
    usage: Usage,
    trials: Vec<Trial>,
}

#[derive(Serialize)]
pub struct Trial {
    task: String,
    /// `None` where no model answered.
    pub solved: Option<bool>,
    outcome: Outcome,
    reason: String,
    session: SessionId,
    steps: u32,
    ms: u64,
    usage: Usage,
}

impl Trial {
    pub fn of(task: &Task, turn: TurnResult, solved: Option<bool>, time: Duration) -> Self {
        let TurnResult { session, outcome, reason, steps, usage, .. } = turn;
        Self {
            task: task.name.clone(),
            solved,
            outcome,
            reason,
            session,
            steps,
            ms: time.as_millis() as u64,
            usage,
        }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { task, session, outcome, reason, .. } = self;
        let Some(solved) = self.solved else { return write!(f, "{task}: no answer: {reason}") };
        let (verdict, steps) = (if solved { "solved" } else { "not solved" }, count(self.steps, "step"));
        write!(f, "{task}: {verdict} ({}, {steps}, {}, session {session})", outcome.name(), duration(self.ms))
    }
}

impl Score {
    pub fn of(contender: &Contender) -> Self {
        let executor = contender.executor.as_ref().map_or(OWN, |executor| executor.name()).into();
        Self { executor, model: contender.model_name.clone(), ..Self::default() }
    }

    pub fn name(&self) -> String {
        match &self.model {
            Some(model) if self.executor == OWN => model.clone(),
            Some(model) => format!("{}={model}", self.executor),
            None => self.executor.clone(),
        }
    }

    pub fn add(&mut self, trial: Trial) {
        let Some(solved) = trial.solved else { return self.trials.push(trial) };
        let verified = trial.outcome == Outcome::Verified;
        self.tried += 1;
        self.solved += usize::from(solved);
        self.verified += usize::from(verified);
        self.false_verified += usize::from(verified && !solved);
        self.usage += trial.usage;
        self.trials.push(trial);

        let answered = || self.trials.iter().filter(|trial| trial.solved.is_some());
        let mut times: Vec<_> = answered().map(|trial| trial.ms).collect();
        times.sort_unstable();
        self.median_ms = times[(times.len() - 1) / 2].midpoint(times[times.len() / 2]);
        let rate = self.solved as f64 / self.tried as f64;
        // Tries of one task tend to end alike, so only another task narrows the interval.
        let tasks = answered().map(|trial| &trial.task).collect::<BTreeSet<_>>().len();
        (self.rate, self.interval) = (Some(rate), Some(wilson(rate, tasks as f64)));
        self.false_verified_rate =
            (self.verified > 0).then(|| self.false_verified as f64 / self.verified as f64);
    }

    fn cells(&self) -> Vec<String> {
        let (Some(rate), Some([low, high])) = (self.rate, self.interval) else { return vec![self.name()] };
        let percent = |share: f64| format!("{:.0}%", share * 100.0);
        let each = |tokens: u64| short(tokens / self.tried as u64);
        vec![
            self.name(),
            format!("{}/{}", self.solved, self.tried),
            format!("{} ({} to {})", percent(rate), percent(low), percent(high)),
            format!("{}/{}", self.false_verified, self.verified),
            duration(self.median_ms),
            each(self.usage.prompt()),
            each(self.usage.output),
        ]
    }

    fn unanswered(&self) -> Option<String> {
        let last = self.trials.iter().rfind(|trial| trial.solved.is_none())?;
        let tasks = count(self.trials.len() - self.tried, "task");
        Some(format!(
            "{} gave no answer to {tasks}, which the figures leave out: {}\n",
            self.name(),
            last.reason
        ))
    }
}

/// Wilson's score interval, which stays honest for few tasks and for rates near the ends.
fn wilson(rate: f64, tasks: f64) -> [f64; 2] {
    let spread = Z * (rate * (1.0 - rate) / tasks + Z * Z / (4.0 * tasks * tasks)).sqrt();
    [-spread, spread]
        .map(|spread| ((rate + Z * Z / (2.0 * tasks) + spread) / (1.0 + Z * Z / tasks)).clamp(0.0, 1.0))
}

impl Report {
    pub fn of(suite: String) -> Self {
        Self { suite, ..Self::default() }
    }

    /// Says so if the two best cannot be told apart.
    fn tie(ranked: &[&Score]) -> Option<String> {
        let [best, next, ..] = ranked else { return None };
        (best.interval?[0] <= next.interval?[1]).then(|| {
            format!(
                "The intervals of {} and {} overlap, so their order may be chance.\n",
                best.name(),
                next.name()
            )
        })
    }
}

impl Output for Report {
    fn view(&self) -> View {
        let mut text = format!("Suite {}: {} fit to use", self.suite, count(self.tasks.len(), "task"));
        if !self.skipped.is_empty() {
            text += &format!(", {} skipped", self.skipped.len());
        }
        text += if self.interrupted { ". The run was interrupted.\n" } else { ".\n" };
        if self.scores.is_empty() {
            return View::Text(text);
        }
        let mut ranked: Vec<_> = self.scores.iter().collect();
        let rate = |score: &Score| score.rate.unwrap_or(-1.0);
        ranked.sort_by(|a, b| rate(b).total_cmp(&rate(a)).then(a.median_ms.cmp(&b.median_ms)));
        let headings = ["", "SOLVED", "RATE (95%)", "FALSE VERIFIED", "TIME", "TOKENS IN", "OUT"];
        let rows =
            [headings.map(String::from).into()].into_iter().chain(ranked.iter().map(|score| score.cells()));
        text +=
            &format!("\n{}\nTime is the median for a task, and tokens the mean.\n", table(rows.collect()));
        text.extend(
            Self::tie(&ranked).into_iter().chain(ranked.iter().filter_map(|score| score.unanswered())),
        );
        View::Text(text + &format!("`tiller --profile {PROFILE} session show ID` shows a try.\n"))
    }

    fn exit(&self) -> u8 {
        let is_partial = match &self.scores[..] {
            [] => !self.skipped.is_empty(),
            scores => scores.iter().any(|score| score.tried < score.trials.len()),
        };
        if self.interrupted { 130 } else { is_partial.into() }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_is_wilsons() {
        let rounded =
            |solved: f64, tasks| super::wilson(solved / tasks, tasks).map(|end| (end * 1000.0).round());
        assert_eq!(rounded(0.0, 20.0), [0.0, 161.0]);
        assert_eq!(rounded(15.0, 20.0), [531.0, 888.0]);
        assert_eq!(rounded(50.0, 100.0), [404.0, 596.0]);
        assert_eq!(rounded(20.0, 20.0), [839.0, 1000.0]);
    }
}
