//! Counting tokens: each response once, and each session from one source.

use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use serde::{Deserialize, Serialize};
use tiller_core::id::{Digest, SessionId};
use tiller_core::message::Usage;

use crate::{Filter, Group, Store, StoreError, Sum};

/// Every time zone is a whole number of these from UTC.
const QUARTER_HOUR_MS: i64 = 15 * 60 * 1000;
/// The sizes of prompt above which some provider charges more.
const TIERS: [u32; 7] = [32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000];
/// A count above this is damage, and would overflow the sums.
const MAX_TOKENS: u64 = 1 << 40;
/// A price holds for a whole day of UTC.
pub const PRICE_DAY_MS: i64 = 24 * 60 * 60 * 1000;
const TALLY: &str = "at, local, tier, responses, input, cache_read, cache_write, cache_write_1h, output";

/// Where a session's usage was learned, from worst to best.
///
/// Sources share no id for a response, so they are never added together. A session's usage is what its
/// best source says, in whatever order they arrive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Metrics = 1,
    Spans,
    Logs,
    /// Another executor told Tiller as it worked. Its transcript also has what it spent on the side.
    Relayed,
    Transcript,
    /// Tiller made the requests.
    Tiller,
}

/// What one response of a model spent.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Response {
    /// Names it among all that its source ever reports, in any session. A repeat can only raise the counts.
    pub id: String,
    pub at: i64,
    pub model: String,
    /// The model runs on the user's own hardware.
    pub local: bool,
    pub usage: Usage,
    /// The part of `usage.cache_write` that is kept for an hour, which costs more.
    pub cache_write_1h: u64,
}

/// The sum of some responses that all have the same price per token.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Tally<'a> {
    pub at: i64,
    #[serde(skip)]
    pub model: &'a str,
    pub local: bool,
    /// See [`tier_of`].
    pub tier: u32,
    pub responses: u64,
    pub usage: Usage,
    pub cache_write_1h: u64,
}

/// One model's tallies, with those that have the same price added together.
#[derive(Default, Serialize, Deserialize)]
pub struct Spent(Vec<Tally<'static>>);

impl Sum for Spent {
    const TABLE: &str = "tallies";
    const TIME: &str = "at";
    const GRAIN_MS: i64 = QUARTER_HOUR_MS;

    fn columns() -> String {
        TALLY.into()
    }

    fn add(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let (new, price) =
            (tally(row)?, |it: &Tally<'_>| (it.at.div_euclid(PRICE_DAY_MS), it.local, it.tier));
        match self.0.iter_mut().find(|sum| price(sum) == price(&new)) {
            Some(sum) => {
                sum.responses += new.responses;
                sum.usage += new.usage;
                sum.cache_write_1h += new.cache_write_1h;
            }
            None => self.0.push(new),
        }
        Ok(())
    }
}

impl Group<Spent> {
    pub fn tallies(&self) -> impl Iterator<Item = Tally<'_>> {
        self.sum.0.iter().map(|tally| Tally { model: &self.model, ..*tally })
    }
}

/// From the columns of [`TALLY`], which lack the model.
fn tally(row: &Row<'_>) -> rusqlite::Result<Tally<'static>> {
    let count = |column| row.get::<_, i64>(column).map(i64::unsigned_abs);
    Ok(Tally {
        at: row.get(0)?,
        model: "",
        local: row.get(1)?,
        tier: row.get(2)?,
        responses: count(3)?,
        usage: Usage { input: count(4)?, cache_read: count(5)?, cache_write: count(6)?, output: count(8)? },
        cache_write_1h: count(7)?,
    })
}

/// The highest threshold of price that a prompt has passed, in tokens.
pub fn tier_of(usage: &Usage) -> u32 {
    TIERS.into_iter().rfind(|&tier| usage.prompt() > tier.into()).unwrap_or(0)
}

/// A row of `responses`.
#[derive(PartialEq)]
struct Counted {
    session: i64,
    at: i64,
    model: String,
    local: bool,
    /// In the order of the table's columns.
    tokens: [i64; 5],
}

/// What is to be added to rows of `tallies`, by their key.
#[derive(Default)]
struct Changes(HashMap<(i64, i64, String, bool, u32), [i64; 6]>);

impl Store {
    /// The one way in which tokens are counted.
    pub fn record_usage(
        &self,
        session: &SessionId,
        source: Source,
        responses: &[Response],
    ) -> Result<(), StoreError> {
        let spent: Vec<_> = responses.iter().filter(|response| response.usage.total() > 0).collect();
        if spent.is_empty() {
            return Ok(());
        }
        self.transaction(|| self.with(|db| record(db, session, source, &spent)))
    }

    /// Whether this source has reported any usage for another executor's session.
    pub fn has_usage(&self, source: Source, executor: &str, vendor_id: &str) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM sessions WHERE vendor_id = ? AND executor = ? AND source = ?";
        self.with(|db| db.prepare_cached(sql)?.exists(params![vendor_id, executor, source as i64]))
    }

    /// Shows `take` the sums that pass the filter, each with the number of its session, oldest first
    /// unless the filter names a session. Times are rounded down to a quarter of an hour.
    pub fn tallies(&self, filter: &Filter, take: impl FnMut(i64, Tally<'_>)) -> Result<(), StoreError> {
        let since = filter.since.map(|since| since - since.rem_euclid(QUARTER_HOUR_MS));
        let which = Filter { since, ..filter.clone() }.on("session", "number", "at");
        self.each_tally(&which, [], take)
    }

    /// The same for one session and its subagents, which is asked often.
    pub fn tallies_of(&self, session: &SessionId, mut take: impl FnMut(Tally<'_>)) -> Result<(), StoreError> {
        let which = "session IN (SELECT number FROM sessions WHERE id = ?1 OR root = ?1)";
        self.each_tally(which, [&session.0], |_, tally| take(tally))
    }

    fn each_tally(
        &self,
        which: &str,
        values: impl Params,
        mut take: impl FnMut(i64, Tally<'_>),
    ) -> Result<(), StoreError> {
        let sql = format!("SELECT {TALLY}, session, model FROM tallies WHERE {which}");
        self.with(|db| {
            let mut statement = db.prepare_cached(&sql)?;
            let mut rows = statement.query(values)?;
            while let Some(row) = rows.next()? {
                take(row.get(9)?, Tally { model: row.get_ref(10)?.as_str()?, ..tally(row)? });
            }
            Ok(())
        })
    }

    pub fn has_response(&self, source: Source, id: &str) -> Result<bool, StoreError> {
        self.with(|db| db.prepare_cached("SELECT 1 FROM responses WHERE key = ?")?.exists([key(source, id)]))
    }
}

/// Among five million responses, two share a key with a chance of one in a million.
fn key(source: Source, id: &str) -> i64 {
    Digest::of(id.as_bytes()).key() ^ source as i64
}

fn record(db: &Connection, session: &SessionId, source: Source, spent: &[&Response]) -> rusqlite::Result<()> {
    let (sql, rank) = ("SELECT number, source FROM sessions WHERE id = ?", source as i64);
    let (session, best): (i64, i64) =
        db.prepare_cached(sql)?.query_row([&session.0], |row| row.try_into())?;
    if rank < best {
        return Ok(());
    }
    if rank > best {
        db.prepare_cached("DELETE FROM tallies WHERE session = ?")?.execute([session])?;
        db.prepare_cached("UPDATE sessions SET source = ? WHERE number = ?")?.execute([rank, session])?;
    }
    let mut changes = Changes::default();
    let mut insert =
        db.prepare_cached("INSERT OR IGNORE INTO responses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for Response { id, at, model, local, usage, cache_write_1h } in spent {
        let Usage { input, cache_read, cache_write, output } = *usage;
        let tokens = [input, cache_read, cache_write, cache_write.min(*cache_write_1h), output];
        let tokens @ [a, b, c, d, e] = tokens.map(|count| count.min(MAX_TOKENS) as i64);
        let key = key(source, id);
        if insert.execute(params![key, session, rank, at, model, local, a, b, c, d, e])? == 1 {
            changes.add(1, &Counted { session, at: *at, model: model.clone(), local: *local, tokens });
        } else {
            raise(db, key, tokens, &mut changes)?;
        }
    }
    changes.write(db)
}

/// A response that is seen again stays with the session that had it first, and keeps its largest counts.
fn raise(db: &Connection, key: i64, tokens: [i64; 5], changes: &mut Changes) -> rusqlite::Result<()> {
    let sql = "SELECT session, at, model, local, input, cache_read, cache_write, cache_write_1h, output
               FROM responses JOIN sessions ON number = session AND sessions.source = responses.source
               WHERE key = ?";
    let Some(mut row) = db.prepare_cached(sql)?.query_row([key], counted).optional()? else { return Ok(()) };
    let largest @ [a, b, c, d, e] = std::array::from_fn(|kind| row.tokens[kind].max(tokens[kind]));
    if largest != row.tokens {
        changes.add(-1, &row);
        row.tokens = largest;
        changes.add(1, &row);
        let sql =
            "UPDATE responses SET (input, cache_read, cache_write, cache_write_1h, output) = (?, ?, ?, ?, ?)
                   WHERE key = ?";
        db.prepare_cached(sql)?.execute([a, b, c, d, e, key])?;
    }
    Ok(())
}

fn counted(row: &Row<'_>) -> rusqlite::Result<Counted> {
    let (session, at, model, local, a, b, c, d, e) = row.try_into()?;
    Ok(Counted { session, at, model, local, tokens: [a, b, c, d, e] })
}

impl Changes {
    fn add(&mut self, sign: i64, row: &Counted) {
        let [input, cache_read, cache_write, ..] = row.tokens;
        let tier = tier_of(&Usage { input: (input + cache_read + cache_write) as u64, ..Usage::default() });
        let quarter = row.at - row.at.rem_euclid(QUARTER_HOUR_MS);
        let sums = self.0.entry((quarter, row.session, row.model.clone(), row.local, tier)).or_default();
        sums.iter_mut().zip([1].iter().chain(&row.tokens)).for_each(|(sum, count)| *sum += sign * count);
    }

    fn write(self, db: &Connection) -> rusqlite::Result<()> {
        let sql = "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT DO UPDATE
                   SET responses = responses + ?6, input = input + ?7, cache_read = cache_read + ?8,
                       cache_write = cache_write + ?9, cache_write_1h = cache_write_1h + ?10, output = output + ?11";
        let mut add = db.prepare_cached(sql)?;
        self.0.into_iter().try_for_each(|((at, session, model, local, tier), [n, a, b, c, d, e])| {
            add.execute(params![at, session, model, local, tier, n, a, b, c, d, e]).map(drop)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Observed;

    /// The responses and output tokens that count, once these reports have come for one session.
    fn after(reports: &[(Source, &str, u64)]) -> (i64, i64) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let seen = Observed { executor: "codex".into(), vendor_id: "one".into(), ..Observed::default() };
        for &(source, id, output) in reports {
            let response = Response {
                id: id.into(),
                usage: Usage { output, ..Usage::default() },
                ..Response::default()
            };
            store.record_usage(&store.observe_session(&seen).unwrap(), source, &[response]).unwrap();
        }
        store
            .db
            .query_row("SELECT sum(responses), sum(output) FROM tallies", [], |row| row.try_into())
            .unwrap()
    }

    #[test]
    fn a_repeated_response_counts_once_at_its_largest() {
        assert_eq!(
            after(&[(Source::Logs, "a", 2), (Source::Logs, "a", 90), (Source::Logs, "a", 2)]),
            (1, 90)
        );
    }

    #[test]
    fn only_the_best_source_counts_whichever_comes_first() {
        let (log, transcript) = ((Source::Logs, "request", 7), (Source::Transcript, "message", 9));
        assert_eq!(after(&[log, transcript, log]), (1, 9));
        assert_eq!(after(&[transcript, log]), (1, 9));
    }
}
