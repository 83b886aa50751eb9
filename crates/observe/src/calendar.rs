//! Hours, days, weeks and months, as they fall in a time zone.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;

pub const HOUR_MS: i64 = 60 * 60 * 1000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Hour,
    Day,
    /// From Monday.
    Week,
    Month,
}

impl Step {
    /// The period that holds a time.
    pub fn period(self, at: i64, zone: &TimeZone) -> Range<i64> {
        let first = self.first_day(at, zone);
        let next = first.saturating_add(match self {
            Self::Hour => {
                let offset = i64::from(zone.to_offset(moment(at)).seconds()) * 1000;
                let start = at.saturating_sub(at.saturating_add(offset).rem_euclid(HOUR_MS));
                return start..start.saturating_add(HOUR_MS);
            }
            Self::Day => 1.day(),
            Self::Week => 1.week(),
            Self::Month => 1.month(),
        });
        // Only the first and the last day of the calendar can lack a start.
        let start = |day: Date| zone.to_timestamp(day.into()).map_or(at, Timestamp::as_millisecond);
        start(first)..start(next).max(at.saturating_add(1))
    }

    /// The date on which that period begins.
    pub fn first_day(self, at: i64, zone: &TimeZone) -> Date {
        let day = zone.to_datetime(moment(at)).date();
        match self {
            Self::Hour | Self::Day => day,
            Self::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
            Self::Month => day.first_of_month(),
        }
    }
}

fn moment(at: i64) -> Timestamp {
    Timestamp::from_millisecond(at).unwrap_or_default()
}
