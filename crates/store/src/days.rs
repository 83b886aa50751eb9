//! Summing rows by period. A day that has ended is summed once, and kept until one of its rows changes.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use rusqlite::{OptionalExtension, Row, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::database::now;
use crate::{Filter, Store, StoreError};

/// With a change of the clocks. The triggers on `days` rely on the longest.
const DAY_MS: RangeInclusive<i64> = 23 * 3_600_000..=25 * 3_600_000;

/// What the rows of one table add up to.
pub trait Sum: Default + Serialize + DeserializeOwned {
    const TABLE: &str;
    const TIME: &str;
    /// The rows' times are rounded down to a multiple of this.
    const GRAIN_MS: i64;

    /// What `add` reads. They may be of the row's session too.
    fn columns() -> String;

    fn add(&mut self, row: &Row<'_>) -> rusqlite::Result<()>;
}

#[derive(Serialize, Deserialize)]
pub struct Group<T> {
    pub executor: String,
    pub project: String,
    pub model: String,
    pub sum: T,
}

impl Store {
    /// Shows `take` the sums of the rows that pass the filter, each with the start of its period, oldest first.
    /// `period_of` gives the period that holds a time.
    pub fn sums<T: Sum>(
        &self,
        filter: &Filter,
        period_of: impl Fn(i64) -> Range<i64>,
        mut take: impl FnMut(i64, Group<T>),
    ) -> Result<(), StoreError> {
        let since =
            filter.since.map_or(i64::MIN, |since| since.saturating_sub(since.rem_euclid(T::GRAIN_MS)));
        let (until, mut next) = (filter.until.unwrap_or(i64::MAX), since);
        let is_wanted = |group: &Group<T>| {
            filter.executor.as_ref().is_none_or(|executor| *executor == group.executor)
                && filter.project.as_ref().is_none_or(|project| *project == group.project)
        };
        while let Some(at) = self.first_time::<T>(next)?.filter(|at| *at < until) {
            let period = period_of(at);
            // A time that no calendar holds is a period to itself.
            let period = if period.contains(&at) { period } else { at..at + 1 };
            let part = period.start.max(next)..period.end.min(until);
            let is_past_day =
                part == period && period.end <= now() && DAY_MS.contains(&(period.end - period.start));
            let groups = match is_past_day && filter.session.is_none() {
                true => self.day(&period)?,
                false => self.groups(&filter.during(&part))?,
            };
            groups.into_iter().filter(is_wanted).for_each(|group| take(period.start, group));
            next = part.end;
        }
        Ok(())
    }

    /// The time of the first row from `since` on.
    pub fn first_time<T: Sum>(&self, since: i64) -> Result<Option<i64>, StoreError> {
        let sql = format!("SELECT min({0}) FROM {1} WHERE {0} >= ?", T::TIME, T::TABLE);
        self.with(|db| db.prepare_cached(&sql)?.query_row([since], |row| row.get(0)))
    }

    /// Reads every row that passes the filter.
    pub(crate) fn groups<T: Sum>(&self, filter: &Filter) -> Result<Vec<Group<T>>, StoreError> {
        let sql = format!(
            "SELECT {}, executor, project, model FROM {} CROSS JOIN sessions ON number = session WHERE {}",
            T::columns(),
            T::TABLE,
            filter.on("session", "number", &format!("{}.{}", T::TABLE, T::TIME))
        );
        self.with(|db| {
            let (mut statement, mut sums) = (db.prepare(&sql)?, HashMap::<[String; 3], T>::new());
            let key = statement.column_count() - 3;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                sums.entry([row.get(key)?, row.get(key + 1)?, row.get(key + 2)?]).or_default().add(row)?;
            }
            let group =
                |([executor, project, model], sum): ([_; 3], _)| Group { executor, project, model, sum };
            Ok(sums.into_iter().map(group).collect())
        })
    }

    /// The day is claimed before it is read, so a write that the sums have missed withdraws the claim.
    fn day<T: Sum>(&self, day: &Range<i64>) -> Result<Vec<Group<T>>, StoreError> {
        let key = params![T::TABLE, day.start, day.end];
        let sql = "SELECT sums FROM days WHERE source = ? AND since = ? AND until = ?";
        // Sums that cannot be read are made again.
        let read =
            |row: &Row<'_>| Ok(row.get_ref(0)?.as_blob().ok().and_then(|it| postcard::from_bytes(it).ok()));
        if let Some(Some(kept)) = self.with(|db| db.prepare_cached(sql)?.query_row(key, read).optional())? {
            return Ok(kept);
        }
        let sql = "REPLACE INTO days (source, since, until) VALUES (?, ?, ?)";
        let claim = self.with(|db| db.prepare_cached(sql)?.insert(key))?;
        let groups = self.groups(&Filter::default().during(day))?;
        // Sums that cannot be written are not kept.
        let sums = postcard::to_stdvec(&groups).ok();
        let sql = "UPDATE days SET sums = ? WHERE claim = ?";
        self.with(|db| db.prepare_cached(sql)?.execute(params![sums, claim]))?;
        Ok(groups)
    }
}
