//! An export as it may be passed on: masked, and unless that was asked for, without conversation.
//!
//! Any sender may put conversation under any name, so a text stays only if it is one short word, such as an id,
//! and its name does not say that it is conversation.

use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::logs::v1::LogsData;
use opentelemetry_proto::tonic::metrics::v1::MetricsData;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::TracesData;
use tiller_guard::secret::Secrets;

use super::Content;

const MAX_WORD_BYTES: usize = 128;
/// The last words of such names.
const CONVERSATION: [&str; 19] = [
    "arguments",
    "body",
    "command",
    "completion",
    "content",
    "context",
    "input",
    "instructions",
    "message",
    "messages",
    "output",
    "parameters",
    "path",
    "prompt",
    "query",
    "response",
    "result",
    "text",
    "value",
];

#[derive(Clone, Copy)]
pub struct Sieve<'a> {
    pub secrets: &'a Secrets,
    pub content: Content,
}

pub trait Forwarded: prost::Message + Clone {
    fn sift(&mut self, sieve: Sieve<'_>);
}

impl Sieve<'_> {
    fn pairs(self, pairs: &mut Vec<KeyValue>) {
        pairs.retain_mut(|KeyValue { key, value, .. }| {
            let is_conversation =
                key.rsplit(['.', '_']).next().is_some_and(|word| CONVERSATION.contains(&word));
            value.as_mut().is_none_or(|value| self.keeps(value, is_conversation))
        });
    }

    /// Masks a value, and tells whether it may go.
    fn keeps(self, value: &mut AnyValue, is_conversation: bool) -> bool {
        let is_open = self.content == Content::Included;
        match &mut value.value {
            Some(Value::StringValue(text)) => {
                self.mask(text);
                is_open
                    || !is_conversation && text.len() <= MAX_WORD_BYTES && !text.contains(char::is_whitespace)
            }
            Some(Value::ArrayValue(list)) => {
                list.values.iter_mut().all(|item| self.keeps(item, is_conversation))
            }
            Some(Value::KvlistValue(table)) => {
                self.pairs(&mut table.values);
                is_open || !is_conversation
            }
            Some(Value::BytesValue(_)) => is_open,
            _ => true,
        }
    }

    fn mask(self, text: &mut String) {
        if let std::borrow::Cow::Owned(masked) = self.secrets.mask(text) {
            *text = masked;
        }
    }

    /// These describe a program, and may do so in several words.
    fn resource(self, resource: &mut Option<Resource>) {
        let open = Self { content: Content::Included, ..self };
        for Resource { attributes, .. } in resource.iter_mut() {
            open.pairs(attributes);
            // An agent's prompt is often one of its arguments.
            attributes
                .retain(|pair| self.content == open.content || !pair.key.starts_with("process.command"));
        }
    }

    fn scope(self, scope: &mut Option<InstrumentationScope>) {
        scope.iter_mut().for_each(|scope| self.pairs(&mut scope.attributes));
    }
}

impl Forwarded for TracesData {
    fn sift(&mut self, sieve: Sieve<'_>) {
        for group in &mut self.resource_spans {
            sieve.resource(&mut group.resource);
            group.scope_spans.iter_mut().for_each(|scope| sieve.scope(&mut scope.scope));
            for span in group.scope_spans.iter_mut().flat_map(|scope| &mut scope.spans) {
                sieve.mask(&mut span.name);
                sieve.pairs(&mut span.attributes);
                span.links.iter_mut().for_each(|link| sieve.pairs(&mut link.attributes));
                for event in &mut span.events {
                    sieve.mask(&mut event.name);
                    sieve.pairs(&mut event.attributes);
                }
                match (&mut span.status, sieve.content) {
                    (Some(status), Content::Included) => sieve.mask(&mut status.message),
                    (Some(status), Content::Withheld) => status.message.clear(),
                    (None, _) => {}
                }
            }
        }
    }
}

impl Forwarded for LogsData {
    fn sift(&mut self, sieve: Sieve<'_>) {
        for group in &mut self.resource_logs {
            sieve.resource(&mut group.resource);
            group.scope_logs.iter_mut().for_each(|scope| sieve.scope(&mut scope.scope));
            for log in group.scope_logs.iter_mut().flat_map(|scope| &mut scope.log_records) {
                sieve.mask(&mut log.event_name);
                sieve.pairs(&mut log.attributes);
                log.body.take_if(|body| !sieve.keeps(body, false));
            }
        }
    }
}

impl Forwarded for MetricsData {
    fn sift(&mut self, sieve: Sieve<'_>) {
        macro_rules! points {
            ($data:ident) => {
                for point in &mut $data.data_points {
                    sieve.pairs(&mut point.attributes);
                    point.exemplars.iter_mut().for_each(|one| sieve.pairs(&mut one.filtered_attributes));
                }
            };
        }
        for group in &mut self.resource_metrics {
            sieve.resource(&mut group.resource);
            group.scope_metrics.iter_mut().for_each(|scope| sieve.scope(&mut scope.scope));
            for metric in group.scope_metrics.iter_mut().flat_map(|scope| &mut scope.metrics) {
                sieve.pairs(&mut metric.metadata);
                match &mut metric.data {
                    Some(Data::Gauge(data)) => points!(data),
                    Some(Data::Sum(data)) => points!(data),
                    Some(Data::Histogram(data)) => points!(data),
                    Some(Data::ExponentialHistogram(data)) => points!(data),
                    Some(Data::Summary(data)) => {
                        data.data_points.iter_mut().for_each(|point| sieve.pairs(&mut point.attributes));
                    }
                    None => {}
                }
            }
        }
    }
}
