//! OpenTelemetry's protocol: an export is decoded, masked and kept as it came, joined to the session that it
//! speaks of, and its tokens are counted. It may be passed on too, beside Tiller's `own` sessions.

mod attributes;
mod census;
mod dialect;
mod forward;
mod item;
mod own;
mod points;
mod record;
mod wire;

use serde::de::DeserializeOwned;
use tiller_core::id::Digest;
use tiller_core::settings::OtlpSettings;
use tiller_core::units::Size;
use tiller_guard::secret::Secrets;
use tiller_store::{Store, StoreError};

use forward::{Forwarded, Sieve};
use item::Batch;
pub use own::{Traces, traces};
pub use wire::{Compression, Encoding};

/// For a body, and again for what it unpacks to. Codex's largest exports are a tenth of this.
pub const MAX_BODY: Size = Size::mib(16);
/// For what waits to be passed on, packed.
const MAX_OUTBOX: Size = Size::mib(256);
/// Spans, log records or metrics in one export. The Collector's batches hold 8,192.
const MAX_ITEMS: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Traces,
    Logs,
    Metrics,
}

impl Signal {
    /// Its place under `/v1/`.
    pub fn path(self) -> &'static str {
        match self {
            Self::Traces => "traces",
            Self::Logs => "logs",
            Self::Metrics => "metrics",
        }
    }
}

/// Whether conversation leaves with the figures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Withheld,
    Included,
}

impl Content {
    pub fn of(settings: &OtlpSettings) -> Self {
        if settings.content { Self::Included } else { Self::Withheld }
    }
}

/// One request of an exporter's.
pub struct Export {
    pub signal: Signal,
    pub encoding: Encoding,
    pub compression: Compression,
    pub body: Vec<u8>,
}

/// Counts of spans, log records or data points. One that was stored before is in neither.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Taken {
    pub stored: u64,
    pub skipped: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum OtlpError {
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("the body is over {MAX_BODY} or {MAX_ITEMS} items; export smaller batches")]
    TooLarge,
    #[error("the body is not OTLP: {0}")]
    Malformed(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Stores all of an export or none of it, and with `forward` queues it to be passed on. Taking it again changes
/// nothing, so an export that comes round in a circle stops here.
pub fn take(
    store: &Store,
    secrets: &Secrets,
    export: Export,
    forward: Option<Content>,
) -> Result<Taken, OtlpError> {
    let Export { signal, encoding, compression, body } = export;
    let body = compression.unpack(body)?;
    if body.len() > 2 * MAX_ITEMS && encoding.decode::<census::Census>(&body)?.items() > MAX_ITEMS {
        return Err(OtlpError::TooLarge);
    }
    let mut batch = Batch::new(secrets);
    let sieve = forward.map(|content| Sieve { secrets, content });
    let onward = match signal {
        Signal::Traces => open(encoding, &body, sieve, |spans| batch.add_spans(spans)),
        Signal::Logs => open(encoding, &body, sieve, |logs| batch.add_logs(logs)),
        Signal::Metrics => open(encoding, &body, sieve, |points| batch.add_points(points)),
    }?;
    // Spans and points name themselves. Log records do not, but an exporter retries with the same bytes.
    let digest = (signal == Signal::Logs).then(|| Digest::of(&body));
    let skipped = batch.skipped;
    let stored = store.transaction(|| {
        let stored = match digest {
            Some(digest) if !store.note_export(digest)? => 0,
            _ => record::record(store, batch)?,
        };
        if let Some(onward) = onward.filter(|_| stored > 0) {
            store.queue_export(signal.path(), &onward, MAX_OUTBOX.0)?;
        }
        Ok(stored)
    })?;
    Ok(Taken { stored, skipped })
}

/// Decodes an export for `add`, and with a sieve returns it as it may be passed on.
fn open<T: Forwarded + Default + DeserializeOwned>(
    encoding: Encoding,
    body: &[u8],
    sieve: Option<Sieve<'_>>,
    add: impl FnOnce(T),
) -> Result<Option<Vec<u8>>, OtlpError> {
    let export: T = encoding.decode(body)?;
    let onward = sieve.map(|sieve| {
        let mut copy = export.clone();
        copy.sift(sieve);
        wire::pack(&copy)
    });
    add(export);
    Ok(onward)
}
