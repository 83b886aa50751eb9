//! The figures of each turn.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Index, IndexMut};

use rusqlite::types::ToSql;
use rusqlite::{OptionalExtension, Row, params};
use serde::{Deserialize, Serialize, Serializer};
use tiller_core::id::SessionId;
use tiller_core::message::Usage;

use crate::json::Json;
use crate::{Filter, Store, StoreError};

#[derive(Debug, Clone, Copy)]
pub enum Counter {
    Steps,
    ToolCalls,
    /// Calls that failed, other than commands.
    ToolErrors,
    FailedCommands,
    Denials,
    PlanRefusals,
    Interrupts,
    EngineErrors,
    Compactions,
    FilesChanged,
    TestRuns,
    TestsRun,
    TestsPassed,
    LintRuns,
    Rollbacks,
    Reviews,
    /// Those in which the reviewer approved.
    ReviewsPassed,
    DurationMs,
}

/// The name of each [`Counter`] in JSON and SQL, in the same order.
pub(crate) const COUNTERS: [&str; 18] = [
    "steps",
    "tool_calls",
    "tool_errors",
    "failed_commands",
    "denials",
    "plan_refusals",
    "interrupts",
    "engine_errors",
    "compactions",
    "files_changed",
    "test_runs",
    "tests_run",
    "tests_passed",
    "lint_runs",
    "rollbacks",
    "reviews",
    "reviews_passed",
    "duration_ms",
];
pub(crate) const TOKENS: [&str; 4] = ["input", "cache_read", "cache_write", "output"];

#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct Counters([u64; COUNTERS.len()]);

#[derive(Debug, Clone)]
pub struct Turn {
    pub session: SessionId,
    pub executor: String,
    /// Counts from 1.
    pub number: u32,
    pub started_at: i64,
    /// `None` while it runs, and if its end was never recorded.
    pub outcome: Option<String>,
    pub reason: Option<String>,
    pub model: String,
    /// The start of it.
    pub prompt: String,
    pub counters: Counters,
    pub usage: Usage,
    /// The ids of its calls that run tests and have no result yet.
    pub testing: Vec<String>,
    pub detail: Detail,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// When the model was last given something that it has not answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_at: Option<i64>,
    /// The milliseconds that each request took, and that each took to its first token, where that is known.
    pub latencies: Vec<u32>,
    pub first_tokens: Vec<u32>,
    pub tools: BTreeMap<String, Calls>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Calls {
    pub calls: u64,
    pub failures: u64,
}

impl AddAssign for Calls {
    fn add_assign(&mut self, other: Self) {
        *self = Self { calls: self.calls + other.calls, failures: self.failures + other.failures };
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }
}

impl Index<Counter> for Counters {
    type Output = u64;

    fn index(&self, counter: Counter) -> &u64 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Counters {
    fn index_mut(&mut self, counter: Counter) -> &mut u64 {
        &mut self.0[counter as usize]
    }
}

impl Counters {
    pub fn by_name(count: impl Fn(&str) -> u64) -> Self {
        Self(COUNTERS.map(count))
    }

    pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
        COUNTERS.into_iter().zip(self.0)
    }
}

impl Serialize for Counters {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_map(self.named()) } else { self.0.serialize(to) }
    }
}

impl Store {
    /// The id of the last event that the turns take account of.
    pub fn digested(&self) -> Result<i64, StoreError> {
        self.with(|db| db.query_row("SELECT digested FROM installation", [], |row| row.get(0)))
    }

    /// Whether the events that they lack are only the steps of Tiller's running turns, none before `time`.
    pub fn lacks_only_steps_since(&self, time: i64) -> Result<bool, StoreError> {
        let sql = "SELECT NOT EXISTS (SELECT 1 FROM events WHERE id > (SELECT digested FROM installation)
                       AND (at < ? OR origin IS NOT NULL OR kind IN ('turn_started', 'turn_ended')))";
        self.with(|db| db.query_row(sql, [time], |row| row.get(0)))
    }

    /// Saves turns as they stand after the event `digested`.
    pub fn save_turns(&self, turns: &[Turn], digested: i64) -> Result<(), StoreError> {
        let values = ["?"; COUNTERS.len() + TOKENS.len() + 8].join(", ");
        // A session that has been deleted meanwhile gets no row.
        let save = format!("REPLACE INTO turns SELECT number, {values} FROM sessions WHERE id = ?");
        let touch = "UPDATE sessions SET active_at = ?1 WHERE id = ?2 AND active_at < ?1";
        self.with(|db| {
            for turn in turns {
                let Turn {
                    session, number, started_at, outcome, reason, model, prompt, counters, usage, ..
                } = turn;
                let tokens = [usage.input, usage.cache_read, usage.cache_write, usage.output];
                let figures: Vec<_> =
                    counters.0.iter().chain(&tokens).map(|&n| n.min(1 << 40) as i64).collect();
                let testing = serde_json::json!(turn.testing).to_string();
                let figures: Vec<_> = figures.iter().map(|figure| figure as &dyn ToSql).collect();
                let row = [
                    params![number, started_at, outcome, model],
                    &figures,
                    params![reason, prompt, testing, Json(&turn.detail), session.0],
                ];
                db.prepare_cached(&save)?.execute(&*row.concat())?;
                db.prepare_cached(touch)?
                    .execute(params![started_at + counters[Counter::DurationMs] as i64, session.0])?;
            }
            db.prepare_cached("UPDATE installation SET digested = ?")?.execute([digested]).map(drop)
        })
    }

    pub fn last_turn(&self, session: &SessionId) -> Result<Option<Turn>, StoreError> {
        let sql = select("id = ? ORDER BY turn DESC LIMIT 1");
        self.with(|db| db.prepare_cached(&sql)?.query_row([&session.0], turn).optional())
    }

    /// A session's turns from the one with this number on.
    pub fn turns_from(&self, session: &SessionId, first: u32) -> Result<Vec<Turn>, StoreError> {
        let sql = select("id = ? AND turn >= ? ORDER BY turn");
        self.with(|db| db.prepare_cached(&sql)?.query_map(params![session.0, first], turn)?.collect())
    }

    /// The latest turns that pass the filter, newest first. With no `outcomes`, any will do.
    pub fn turns(
        &self,
        filter: &Filter,
        outcomes: &[&str],
        skip: u32,
        most: u32,
    ) -> Result<Vec<Turn>, StoreError> {
        let sql = select(&format!(
            "{} AND root IS NULL AND (?1 = '[]' OR outcome IN (SELECT value FROM json_each(?1)))
             ORDER BY turns.started_at DESC, turns.rowid DESC LIMIT ?2 OFFSET ?3",
            filter.on("session", "number", "turns.started_at")
        ));
        let outcomes = serde_json::json!(outcomes).to_string();
        self.with(|db| db.prepare(&sql)?.query_map(params![outcomes, most, skip], turn)?.collect())
    }

    /// Shows `take` every turn that passes the filter.
    pub fn each_turn(
        &self,
        filter: &Filter,
        subagents_too: bool,
        mut take: impl FnMut(Turn),
    ) -> Result<(), StoreError> {
        let sql = select(&format!(
            "{} AND (? OR root IS NULL)",
            filter.on("session", "number", "turns.started_at")
        ));
        self.with(|db| {
            db.prepare(&sql)?.query_map([subagents_too], turn)?.try_for_each(|turn| turn.map(&mut take))
        })
    }
}

fn select(condition: &str) -> String {
    format!(
        "SELECT id, executor, turn, turns.started_at, outcome, reason, model, prompt, testing, detail, {}, {}
         FROM turns JOIN sessions ON number = session WHERE {condition}",
        COUNTERS.join(", "),
        TOKENS.join(", ")
    )
}

fn turn(row: &Row<'_>) -> rusqlite::Result<Turn> {
    let (session, executor, number, started_at, outcome, reason, model, prompt) = row.try_into()?;
    // Without the list, only a count of tests is missed.
    let testing = serde_json::from_str(row.get_ref(8)?.as_str()?).unwrap_or_default();
    let (session, Json(detail), (counters, usage)) = (SessionId(session), row.get(9)?, figures(row, 10)?);
    Ok(Turn {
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
        testing,
        detail,
    })
}

/// The counters and then the tokens, from column `first` on.
pub(crate) fn figures(row: &Row<'_>, first: usize) -> rusqlite::Result<(Counters, Usage)> {
    let mut all = [0; COUNTERS.len() + TOKENS.len()];
    for (column, figure) in (first..).zip(&mut all) {
        *figure = row.get::<_, i64>(column)?.unsigned_abs();
    }
    let [counters @ .., input, cache_read, cache_write, output] = all;
    Ok((Counters(counters), Usage { input, cache_read, cache_write, output }))
}
