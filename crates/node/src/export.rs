//! Sending OTLP on: Tiller's own sessions from the log, and what the node has received from its outbox.
//! Either is marked as sent only once the endpoint has answered.

use std::time::Duration;

use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode, Url};
use serde::Serialize;
use tiller_core::fault::{Code, Fault};
use tiller_core::settings::OtlpSettings;
use tiller_model::http;
use tiller_observe::otlp::{self, Content, Encoding, Signal};
use tiller_store::{Store, StoreError};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Exporter {
    http: Client,
    /// It ends with `/v1/`.
    base: Url,
    content: Content,
    host: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Exported {
    /// Of Tiller's own sessions.
    pub spans: usize,
    /// Exports that were passed on.
    pub forwarded: usize,
    /// Requests that the endpoint will never take, which are not sent again.
    pub rejected: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("{0}")]
    Setting(String),
    #[error("the OTLP endpoint {origin} does not take the export ({cause})")]
    Undelivered { origin: String, cause: String },
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Fault for ExportError {
    fn code(&self) -> Code {
        match self {
            Self::Setting(_) => Code::Usage,
            Self::Undelivered { .. } => Code::Unavailable,
            Self::Store(error) => error.code(),
        }
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::Setting(_) => Some("an endpoint takes OTLP over HTTP, as in http://localhost:4318".into()),
            Self::Undelivered { .. } => Some("it is kept, and sent later".into()),
            Self::Store(error) => error.hint(),
        }
    }
}

impl Exporter {
    /// `None` if the settings name no endpoint. It sends nothing.
    pub fn new(settings: &OtlpSettings, host: String) -> Result<Option<Self>, ExportError> {
        let Some(given) = settings.endpoint.as_deref().map(str::trim).filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        let parsed = Url::parse(given).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut base =
            parsed.ok_or_else(|| ExportError::Setting("otlp.endpoint is not an HTTP URL".into()))?;
        let folder = base.path().trim_end_matches('/').trim_end_matches("/traces").trim_end_matches("/v1");
        base.set_path(&format!("{folder}/v1/"));
        let mut headers = HeaderMap::new();
        for (name, value) in &settings.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) = header
                .ok_or_else(|| ExportError::Setting(format!("otlp.headers.{name} cannot be a header")))?;
            headers.insert(name, value);
        }
        let http = http::direct(&base).default_headers(headers).timeout(PATIENCE).build();
        let http = http.map_err(|error| ExportError::Setting(http::root_cause(error)))?;
        Ok(Some(Self { http, base, content: Content::of(settings), host }))
    }

    /// Whether the endpoint is the node that listens at this URL.
    pub fn is_at(&self, node: &str) -> bool {
        http::is_loopback(&self.base)
            && self.base.port().is_some_and(|port| node.ends_with(&format!(":{port}")))
    }

    /// Sends all that is new. Only one should do so at a time.
    pub async fn send(&self, store: &Store) -> Result<Exported, ExportError> {
        let (endpoint, mut done) = (self.base.as_str(), Exported::default());
        while let Some(traces) = otlp::traces(store, store.reach_of(endpoint)?, &self.host, self.content)? {
            match traces.spans == 0 || self.post(Signal::Traces.path(), traces.body).await? {
                true => done.spans += traces.spans,
                false => done.rejected += 1,
            }
            store.set_reach(endpoint, traces.reach)?;
        }
        while let Some(export) = store.oldest_export()? {
            match self.post(&export.path, export.body).await? {
                true => done.forwarded += 1,
                false => done.rejected += 1,
            }
            store.forget_export(export.id)?;
        }
        Ok(done)
    }

    /// `false` means that trying again is of no use.
    async fn post(&self, path: &str, body: Vec<u8>) -> Result<bool, ExportError> {
        let undelivered =
            |cause| ExportError::Undelivered { origin: self.base.origin().ascii_serialization(), cause };
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        let request = self.http.post(url).header(CONTENT_TYPE, Encoding::Protobuf.media_type());
        let answer = request.header(CONTENT_ENCODING, "gzip").body(body).send().await;
        match answer.map_err(|error| undelivered(http::root_cause(error)))?.status() {
            status if status.is_success() => Ok(true),
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY => {
                Ok(false)
            }
            // Some backends take only traces.
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED if path != Signal::Traces.path() => {
                Ok(false)
            }
            status => Err(undelivered(format!("it answered {status}"))),
        }
    }
}
