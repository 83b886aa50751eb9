//! The two rows beneath the draft: what the model is doing with its window, and whether the work is proven.

use std::time::{Duration, Instant, UNIX_EPOCH};

use tiller_agent::{Fill, Update};
use tiller_core::change::Author;
use tiller_core::event::Event;
use tiller_core::message::Usage;
use tiller_core::outcome::Outcome;
use tiller_core::settings::Approval;
use tiller_observe::Prices;
use tiller_show::{CYAN, DIM, GREEN, Line, MAGENTA, RED, YELLOW, words};

use crate::activity::clock;
use crate::wrap;

/// A reply that came quicker than this came in one piece, which says nothing of the model's speed.
const LEAST_TIMED: Duration = Duration::from_millis(50);
/// In percent of the window.
const CROWDED: u64 = 70;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Proof {
    #[default]
    NotRun,
    /// Files have changed since the check last ran.
    Pending,
    Judged(Outcome),
    /// By `/test`, which tells whether it passed.
    Tested(bool),
    /// The person has changed files since either of those.
    Stale,
}

#[derive(Default)]
pub struct Footer {
    pub place: String,
    pub model: String,
    pub mode: Option<String>,
    /// The next prompt must be answered with a plan.
    pub is_planning: bool,
    pub prices: Option<Prices>,
    pub lacks_check: bool,
    pub proof: Proof,
    /// When that was found, in milliseconds, and how many files there were.
    pub basis: (i64, Option<usize>),
    pub checking: Option<Instant>,
    pub spent: Spent,
    window: Option<u64>,
    first_word: Option<Instant>,
    speed: Option<f64>,
}

#[derive(Default)]
pub struct Spent {
    pub all: Usage,
    latest: Option<Usage>,
    in_window: Option<u64>,
    dollars: f64,
    /// Some response has no known price.
    is_unpriced: bool,
}

impl Footer {
    pub fn update(&mut self, update: Update<'_>) {
        match update {
            Update::Asking { model, window } => {
                (self.model, self.window, self.first_word) = (model.into(), window.or(self.window), None);
            }
            Update::Text("") | Update::Reasoning("") => {}
            Update::Text(_) | Update::Reasoning(_) | Update::Composing => {
                self.first_word = self.first_word.or_else(|| Some(Instant::now()))
            }
            Update::Checking { .. } => self.checking = self.checking.or_else(|| Some(Instant::now())),
            Update::Event(event) => self.event(event),
            _ => {}
        }
    }

    pub fn event(&mut self, event: &Event) {
        match event {
            Event::TurnStarted { check, .. } => self.lacks_check = check.is_none(),
            Event::Planned { .. } => self.is_planning = false,
            Event::Replied { model, local, usage, .. } => {
                self.spend(model, *local, *usage);
                (self.spent.latest, self.spent.in_window) = (Some(*usage), Some(usage.total()));
                let time =
                    self.first_word.take().map(|since| since.elapsed()).filter(|time| *time >= LEAST_TIMED);
                self.speed = time.map(|time| usage.output as f64 / time.as_secs_f64()).or(self.speed);
            }
            Event::Compacted { model, local, usage, .. } | Event::Explored { model, local, usage, .. } => {
                self.spend(model, *local, *usage)
            }
            Event::Changed { by: Author::Tool | Author::Command | Author::Unknown, .. } => {
                self.proof = Proof::Pending
            }
            Event::Checked { .. } => self.checking = None,
            Event::Restored { .. } => self.proof = Proof::NotRun,
            Event::TurnEnded { result } if !result.changed.is_empty() => {
                self.prove(Proof::Judged(result.outcome))
            }
            Event::TurnEnded { .. } if self.proof == Proof::Pending => self.proof = Proof::NotRun,
            _ => {}
        }
    }

    pub fn prove(&mut self, proof: Proof) {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        (self.proof, self.basis) = (proof, (now, None));
    }

    pub fn can_go_stale(&self) -> bool {
        matches!(self.proof, Proof::Judged(_) | Proof::Tested(_))
    }

    /// Holds the proof against the number of files, and the time of the latest change to one.
    pub fn compare(&mut self, files: usize, changed_at: i64) {
        if self.can_go_stale() && (changed_at > self.basis.0 || *self.basis.1.get_or_insert(files) != files) {
            self.proof = Proof::Stale;
        }
    }

    pub fn fill(&mut self, fill: &Fill) {
        (self.model, self.window, self.spent.in_window) =
            (fill.model.clone(), fill.window, Some(fill.total()));
    }

    fn spend(&mut self, model: &str, local: bool, usage: Usage) {
        self.spent.all += usage;
        match self.prices.as_mut().and_then(|prices| prices.of_response(model, local, usage)) {
            Some(dollars) => self.spent.dollars += dollars,
            None => self.spent.is_unpriced = true,
        }
    }

    pub fn cost(&self) -> Option<String> {
        let Spent { latest, dollars, is_unpriced, .. } = self.spent;
        latest.map(|_| match (is_unpriced, dollars) {
            (true, 0.0) => "$?".into(),
            (true, _) => format!("${dollars:.2}+"),
            (false, _) => format!("${dollars:.2}"),
        })
    }

    /// A `hint` takes the place of the folder.
    pub fn rows(&self, level: Approval, hint: Option<&str>, width: usize) -> Vec<Line> {
        let context = self.spent.in_window.map(|used| {
            match self.window.map(|window| (used * 100 / window.max(1), window)) {
                Some((share, window)) => Line::of(
                    if share >= CROWDED { YELLOW } else { DIM },
                    format!("{share}% of {}", tokens(window)),
                ),
                None => Line::of(DIM, format!("{} tokens", tokens(used))),
            }
        });
        let figures = [
            self.spent.latest.map(|usage| format!("{}% cached", words::cached(&usage))),
            self.speed.map(|speed| format!("{speed:.0} tok/s")),
            self.cost(),
        ];
        let figures = joined([context].into_iter().chain(figures.map(|text| Some(Line::of(DIM, text?)))));
        let state = joined([
            self.mode.as_ref().map(|mode| Line::of(MAGENTA, mode)),
            self.is_planning.then(|| Line::of(CYAN, "plan first")),
            Some(Line::of(DIM, format!("approval {}", level_name(level)))),
            Some(self.check()),
        ]);
        let left = hint.map_or_else(|| Line::of(DIM, &self.place), |hint| Line::of(YELLOW, hint));
        vec![wrap::spread(&Line::of(DIM, &self.model), figures, width), wrap::spread(&left, state, width)]
    }

    fn check(&self) -> Line {
        match (self.checking, self.proof) {
            (Some(since), _) => Line::of(CYAN, format!("checking {}", clock(since.elapsed()))),
            (_, Proof::Judged(Outcome::Verified)) => Line::of(GREEN, "✓ verified"),
            (_, Proof::Judged(Outcome::Failed)) => Line::of(RED, "✗ failed"),
            (_, Proof::Judged(_)) => Line::of(YELLOW, "? unverified"),
            (_, Proof::Tested(true)) => Line::of(GREEN, "check passed"),
            (_, Proof::Tested(false)) => Line::of(RED, "check failed"),
            _ if self.lacks_check => Line::of(DIM, "no check"),
            (_, Proof::Stale) => Line::of(YELLOW, "edited since the check"),
            (_, Proof::Pending) => Line::of(YELLOW, "check pending"),
            (_, Proof::NotRun) => Line::of(DIM, "check not run"),
        }
    }
}

fn joined(parts: impl IntoIterator<Item = Option<Line>>) -> Line {
    parts.into_iter().flatten().reduce(|all, part| all.and(DIM, " · ").then(part)).unwrap_or_default()
}

pub fn level_name(level: Approval) -> String {
    format!("{level:?}").to_lowercase()
}

/// `950`, `4.1k`, `33k`, `1.0M`
pub fn tokens(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..10_000 => format!("{:.1}k", count as f64 / 1e3),
        10_000..1_000_000 => format!("{:.0}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}
