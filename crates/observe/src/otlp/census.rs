//! Counts an export's items without keeping them. Two bytes can stand for an item that takes 800 once it is decoded.

use prost::Message;
use serde::Deserialize;

/// The three signals number their fields alike.
#[derive(Message, Deserialize)]
#[prost(skip_debug)]
pub struct Census {
    #[prost(message, repeated, tag = "1")]
    #[serde(default, rename = "resourceSpans", alias = "resourceLogs", alias = "resourceMetrics")]
    resources: Vec<List<List<Unread>>>,
}

#[derive(Message, Deserialize)]
#[prost(skip_debug)]
struct List<T: Message + Default> {
    #[prost(message, repeated, tag = "2")]
    #[serde(default, rename = "scopeSpans", alias = "scopeLogs", alias = "scopeMetrics")]
    #[serde(alias = "spans", alias = "logRecords", alias = "metrics")]
    members: Vec<T>,
}

#[derive(Message, Deserialize)]
#[prost(skip_debug)]
struct Unread {}

impl Census {
    /// An empty resource or scope takes room too, so it counts as one.
    pub fn items(&self) -> usize {
        let in_resource =
            |scopes: &List<List<Unread>>| scopes.members.iter().map(|it| it.members.len().max(1)).sum();
        self.resources.iter().map(|scopes| usize::max(in_resource(scopes), 1)).sum()
    }
}
