//! Reading traces back, for a person who looks at them one by one.

use std::ops::Range;

use rusqlite::{Params, params};
use serde::Serialize;
use serde_json::Value;

use crate::json::Json;
use crate::{Store, StoreError};

const SERVICE: &str = "(SELECT service FROM otlp_origins WHERE key = origin)";

#[derive(Debug, Serialize)]
pub struct TraceSummary {
    pub id: String,
    pub session: Option<String>,
    /// Of its root span, or while that has not come, its first.
    pub service: String,
    pub name: String,
    /// Milliseconds since 1970.
    pub started_at: i64,
    pub duration_ms: f64,
    pub spans: u32,
    pub failed: u32,
}

/// A stretch of time in which something happened.
#[derive(Debug, Default, Serialize)]
pub struct Stretch {
    pub id: String,
    pub parent: Option<String>,
    /// `span` for one that came over OTLP.
    pub kind: &'static str,
    pub name: String,
    /// Its service, or what it was about.
    pub subject: String,
    /// Milliseconds since 1970.
    pub started_at: f64,
    pub duration_ms: f64,
    pub failed: bool,
    pub message: Option<String>,
    pub attributes: Value,
}

impl Store {
    /// The last to arrive come first. A trace passes if one span has `words` in its name or its service's, and
    /// with `only_failed`, has failed.
    pub fn traces(
        &self,
        words: Option<&str>,
        only_failed: bool,
        skip: u32,
        most: u32,
    ) -> Result<Vec<TraceSummary>, StoreError> {
        let sql = format!(
            "SELECT lower(hex(page.id)), page.session, min(started) / 1000000, (max(ended) - min(started)) / 1e6,
                    count(*), sum(status = 2),
                    (SELECT json_array({SERVICE}, name) FROM otlp_spans WHERE trace = number
                     ORDER BY parent IS NOT NULL, started LIMIT 1)
             FROM (SELECT number, id, session FROM otlp_traces WHERE EXISTS (
                       SELECT 1 FROM otlp_spans WHERE trace = number AND (NOT ?2 OR status = 2)
                       AND (?1 IS NULL OR instr(lower(name), lower(?1))
                            OR origin IN (SELECT key FROM otlp_origins WHERE instr(lower(service), lower(?1)))))
                   ORDER BY number DESC LIMIT ?3 OFFSET ?4) AS page
             CROSS JOIN otlp_spans ON trace = number GROUP BY number ORDER BY number DESC"
        );
        let summary = |(id, session, started_at, duration_ms, spans, failed, Json((service, name)))| {
            TraceSummary { id, session, service, name, started_at, duration_ms, spans, failed }
        };
        let wanted = params![words, only_failed, most, skip];
        self.with(|db| db.prepare(&sql)?.query_map(wanted, |row| row.try_into().map(summary))?.collect())
    }

    /// The ids and sessions of the traces whose ids start so, in hex: enough to tell whether there is just one.
    pub fn traces_like(&self, prefix: &str) -> Result<Vec<(String, Option<String>)>, StoreError> {
        let sql =
            "SELECT lower(hex(id)), session FROM otlp_traces WHERE id BETWEEN unhex(?) AND unhex(?) LIMIT 2";
        let bounds = [format!("{prefix:0<32}"), format!("{prefix:f<32}")];
        self.with(|db| db.prepare(sql)?.query_map(bounds, |row| row.try_into())?.collect())
    }

    /// A trace's first spans.
    pub fn spans_of_trace(&self, id: &str, most: u32) -> Result<Vec<Stretch>, StoreError> {
        self.spans("otlp_traces.id = unhex(?2)", params![most, id])
    }

    /// The first spans that began at these times in the traces of a session and its subagents.
    pub fn spans_of_session(
        &self,
        session: &str,
        ms: Range<i64>,
        most: u32,
    ) -> Result<Vec<Stretch>, StoreError> {
        let which = "otlp_traces.session IN (SELECT id FROM sessions WHERE id = ?2 OR root = ?2)
                     AND started / 1000000 >= ?3 AND started / 1000000 < ?4";
        self.spans(which, params![most, session, ms.start, ms.end])
    }

    fn spans(&self, which: &str, values: impl Params) -> Result<Vec<Stretch>, StoreError> {
        let sql = format!(
            "SELECT lower(hex(otlp_spans.id)), nullif(lower(hex(parent)), ''), name, {SERVICE}, started / 1e6,
                    max(ended - started, 0) / 1e6, status = 2, message, attributes
             FROM otlp_traces CROSS JOIN otlp_spans ON trace = number WHERE {which} ORDER BY started LIMIT ?1"
        );
        let span =
            |(id, parent, name, subject, started_at, duration_ms, failed, message, Json(attributes))| {
                Stretch {
                    id,
                    parent,
                    kind: "span",
                    name,
                    subject,
                    started_at,
                    duration_ms,
                    failed,
                    message,
                    attributes,
                }
            };
        self.with(|db| db.prepare(&sql)?.query_map(values, |row| row.try_into().map(span))?.collect())
    }
}
