//! Turns a server's refusal into an error for a person, and a decision on what to try next.

use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, LOCATION, RETRY_AFTER};
use serde_json::Value;

use crate::ModelError;
use crate::quirks::{self, Meaning, Quirk};
use crate::server::Server;
use crate::server::address::Address;

/// A failed try.
#[derive(Debug)]
pub struct Setback {
    pub error: ModelError,
    pub remedy: Remedy,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Remedy {
    None,
    /// The same request may work later: after this long, if the server said.
    Retry(Option<Duration>),
    /// The server is well, and the model may do better if it is asked again.
    Resample,
    /// The server is starting up.
    Await,
    /// A request that allows for one of these may work.
    Adapt(Vec<Quirk>),
}

impl Setback {
    pub fn passing(error: ModelError) -> Self {
        Self { error, remedy: Remedy::Retry(None) }
    }
}

impl From<ModelError> for Setback {
    fn from(error: ModelError) -> Self {
        Self { error, remedy: Remedy::None }
    }
}

pub struct Refusal {
    status: u16,
    body: String,
    retry_after: Option<Duration>,
    location: Option<Address>,
}

impl Refusal {
    pub fn new(status: u16, headers: &HeaderMap, body: String) -> Self {
        // Both headers are advice, so one that cannot be read is passed over.
        let header = |name| headers.get(name)?.to_str().ok();
        let retry_after = header(RETRY_AFTER).and_then(|text| match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
        });
        let location = header(LOCATION).and_then(|url| Some(Address::parse(url).ok()?.0));
        Self { status, body, retry_after, location }
    }

    /// An error that arrived in the body of a successful response.
    pub fn in_stream(error: &Value) -> Self {
        let stated = error["code"].as_u64().filter(|code| (400..600).contains(code)).map(|code| code as u16);
        let named =
            [&error["code"], &error["type"], error].into_iter().filter_map(Value::as_str).find_map(|name| {
                quirks::STATUSES
                    .into_iter()
                    .find_map(|(start, status)| name.starts_with(start).then_some(status))
            });
        Self::new(stated.or(named).unwrap_or(500), &HeaderMap::new(), error.to_string())
    }

    pub fn diagnose(&self, server: &Server, model: &str) -> Setback {
        let (url, status, retry_after) = (server.address.to_string(), self.status, self.retry_after);
        let (text, message) = (self.body.to_lowercase(), server.quote(&self.message()));
        tracing::debug!(url, status, message, "the model server refused");
        let remedy = match (quirks::meaning(&text), status) {
            (_, 401 | 403) => return ModelError::Auth { url, key_sent: server.has_key(), message }.into(),
            (_, 300..=399) => {
                let target = self.location.as_ref().map_or("another address".into(), Address::to_string);
                return ModelError::WrongUrl {
                    url,
                    cause: server.quote(&format!("it redirects to {target}")),
                }
                .into();
            }
            (Some(Meaning::Lasting), _) => Remedy::None,
            (Some(Meaning::Unparsed), _) => Remedy::Resample,
            (Some(Meaning::OutputTooLong), _) => {
                // Go's encoder, which gateways use, writes `>` as an escape.
                let cap = number_after(&message.to_lowercase(), &quirks::BEFORE_OUTPUT);
                Remedy::Adapt(Vec::from_iter(cap.map(Quirk::OutputCap)))
            }
            (_, 429) => {
                let error = ModelError::RateLimited { url, retry_after, message };
                return Setback { error, remedy: Remedy::Retry(retry_after) };
            }
            (Some(Meaning::Overflow), _) | (_, 413) => {
                let window = number_after(&text, &quirks::BEFORE_WINDOW);
                return ModelError::Overflow { window, prompt: number_after(&text, &quirks::BEFORE_PROMPT) }
                    .into();
            }
            (Some(Meaning::UnknownModel), 400..500) if !model.is_empty() => {
                return ModelError::UnknownModel { url, name: model.into(), served: Vec::new() }.into();
            }
            (Some(Meaning::Loading), 503) => Remedy::Await,
            (Some(Meaning::Needs(quirk)), _) => Remedy::Adapt(vec![quirk]),
            (_, 404 | 405 | 501) => {
                return ModelError::WrongUrl { url, cause: format!("it answered {status}") }.into();
            }
            (_, 408 | 500..) => Remedy::Retry(retry_after),
            _ => {
                let named = quirks::OPTIONAL_FIELDS.into_iter().filter(|field| text.contains(field));
                Remedy::Adapt(named.map(Quirk::Without).collect())
            }
        };
        Setback { error: ModelError::Refused { url, status, message }, remedy }
    }

    /// The sentence inside the body, in whichever envelope it came.
    fn message(&self) -> String {
        // A body that is not JSON is its own message.
        let json: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let places = ["/error/message", "/0/error/message", "/error", "/message", "/detail", ""];
        places.iter().find_map(|place| json.pointer(place)?.as_str()).unwrap_or(&self.body).into()
    }
}

/// The number that follows the first of `leads` to be followed by one.
fn number_after(text: &str, leads: &[&str]) -> Option<u64> {
    leads.iter().flat_map(|lead| text.split(lead).skip(1)).find_map(|after| {
        let after = after.trim_start_matches([' ', ':', '"', '=', '(', '`']);
        let digits = after.chars().take_while(|c| matches!(c, '0'..='9' | ',')).filter(|c| *c != ',');
        digits.collect::<String>().parse().ok().filter(|&number| number > 0)
    })
}
