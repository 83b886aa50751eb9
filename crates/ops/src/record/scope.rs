//! The options that narrow a report, and say in which time zone it is.

use std::path::{Path, PathBuf};

use clap::Args;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use tiller_core::units::Span;
use tiller_store::database::now;
use tiller_store::{Filter, project_of};

use crate::Error;

#[derive(Args)]
pub struct Scope {
    /// Only from this date or time on, or this long ago: 2026-03-01, 2026-03-01T09:00, 7d
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only up to this time, or to the end of this date
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Only this executor: tiller, claude-code, codex, copilot and so on
    #[arg(long, alias = "executor", value_name = "NAME")]
    agent: Option<String>,
    /// Only the project that holds this folder
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// The zone of dates and times, such as Europe/Paris [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
}

impl Scope {
    pub fn resolve(&self) -> Result<(Filter, TimeZone), Error> {
        let zone = match self.timezone.as_deref().map(str::trim) {
            None => TimeZone::system(),
            Some(name) => TimeZone::get(name).map_err(|_| {
                Error::usage(format!("`{name}` is not a time zone"))
                    .hint("give an IANA name such as America/New_York or UTC")
            })?,
        };
        let filter = Filter {
            project: self.project.as_deref().map(project).transpose()?,
            executor: self.agent.as_deref().map(executor),
            session: None,
            since: self.since.as_deref().map(|text| moment(text, &zone, 0)).transpose()?,
            until: self.until.as_deref().map(|text| moment(text, &zone, 1)).transpose()?,
        };
        if filter.since.zip(filter.until).is_some_and(|(since, until)| since > until) {
            return Err(Error::usage("--since is later than --until").hint("swap them"));
        }
        Ok((filter, zone))
    }
}

/// The record also has projects whose folders are gone.
pub fn project(folder: &Path) -> Result<String, Error> {
    let path = folder.canonicalize().or_else(|_| std::path::absolute(folder)).map_err(Error::usage)?;
    Ok(project_of(&path.components().collect::<PathBuf>()))
}

fn executor(name: &str) -> String {
    match name.to_lowercase().as_str() {
        "claude" => "claude-code".into(),
        known @ ("tiller" | "claude-code" | "codex" | "copilot") => known.into(),
        _ => name.into(),
    }
}

/// A bare date stands for the start of the day that is `days_later`.
pub(super) fn moment(text: &str, zone: &TimeZone, days_later: i8) -> Result<i64, Error> {
    let text = text.trim();
    let ago = |Span(time)| now().saturating_sub(time.as_millis().try_into().unwrap_or(i64::MAX));
    let local = || match text.contains([':', 'T']) {
        true => text.parse::<DateTime>().ok(),
        false => text.parse::<Date>().ok().map(|day| day.saturating_add(days_later.days()).into()),
    };
    let exact = text.parse::<Timestamp>().ok().or_else(|| zone.to_timestamp(local()?).ok());
    exact.map(Timestamp::as_millisecond).or_else(|| text.parse().ok().map(ago)).ok_or_else(|| {
        Error::usage(format!("`{text}` is not a date, a time or a duration"))
            .hint("write 2026-03-01, 2026-03-01T09:00 or 7d")
    })
}
