//! OTLP over HTTP. Bodies wait in a bounded queue, and one thread decodes and stores them in turn, so
//! memory stays flat however many exporters there are. An exporter hears 200 only after the commit.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tiller_guard::secret::Secrets;
use tiller_observe::otlp::{
    self, Compression, Content, Encoding, Export, MAX_BODY, OtlpError, Signal, Taken,
};
use tiller_store::Store;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::held;

const QUEUED_REQUESTS: usize = 64;
const QUEUED_BYTES: usize = 2 * MAX_BODY.0 as usize;
/// A sender that stalls for this long gives its room back.
const SENDING: Duration = Duration::from_secs(30);

/// What has come in since the node started.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Intake {
    pub spans: u64,
    pub logs: u64,
    pub points: u64,
    /// Items that were unusable, in requests that were otherwise stored.
    pub skipped: u64,
    /// Requests whose sender was told to try again.
    pub deferred: u64,
    /// Requests that were malformed or too large.
    pub refused: u64,
    pub last_refusal: Option<String>,
}

#[derive(Clone)]
pub struct Queue {
    jobs: mpsc::Sender<Job>,
    room: Arc<Semaphore>,
    intake: Arc<Mutex<Intake>>,
}

struct Job {
    export: Export,
    _room: OwnedSemaphorePermit,
    done: oneshot::Sender<Result<Taken, OtlpError>>,
}

struct Refusal(StatusCode, String);

impl Refusal {
    /// Every exporter retries a 503, and not all retry a 429.
    fn busy() -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, "the node's queue is full".into())
    }
}

impl From<OtlpError> for Refusal {
    fn from(error: OtlpError) -> Self {
        let status = match error {
            OtlpError::Unsupported(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            OtlpError::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            OtlpError::Malformed(_) => StatusCode::BAD_REQUEST,
            OtlpError::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl Queue {
    pub fn start(store: Store, secrets: Secrets, forward: Option<Content>) -> Self {
        let (jobs, mut waiting) = mpsc::channel::<Job>(QUEUED_REQUESTS);
        std::thread::spawn(move || {
            while let Some(job) = waiting.blocking_recv() {
                // An exporter that has hung up sends the same again, which counts once.
                drop(job.done.send(otlp::take(&store, &secrets, job.export, forward)));
            }
        });
        Self { jobs, room: Arc::new(Semaphore::new(QUEUED_BYTES)), intake: Arc::default() }
    }

    pub fn routes(&self) -> Router {
        let route = |signal| {
            post(move |State(queue): State<Self>, headers, body| queue.answer(signal, headers, body))
        };
        Router::new()
            .route("/v1/traces", route(Signal::Traces))
            .route("/v1/logs", route(Signal::Logs))
            .route("/v1/metrics", route(Signal::Metrics))
            .with_state(self.clone())
    }

    pub fn intake(&self) -> Intake {
        held(&self.intake).clone()
    }

    async fn answer(self, signal: Signal, headers: HeaderMap, body: Body) -> Response {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let encoding = Encoding::named(header(CONTENT_TYPE));
        let spoken = *encoding.as_ref().unwrap_or(&Encoding::Json);
        let stored = async {
            let stalled = |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".into());
            let (body, room) = tokio::time::timeout(SENDING, self.receive(body)).await.map_err(stalled)??;
            let compression = Compression::named(header(CONTENT_ENCODING))?;
            let export = Export { signal, encoding: encoding?, compression, body };
            let (done, taken) = oneshot::channel();
            self.jobs.try_send(Job { export, _room: room, done }).map_err(|_| Refusal::busy())?;
            Ok::<_, Refusal>(taken.await.map_err(|_| Refusal::busy())??)
        };
        let (stored, mut intake) = (stored.await, held(&self.intake));
        let kind = [(CONTENT_TYPE, spoken.media_type())];
        match stored {
            Ok(taken) => {
                intake.skipped += taken.skipped;
                *match signal {
                    Signal::Traces => &mut intake.spans,
                    Signal::Logs => &mut intake.logs,
                    Signal::Metrics => &mut intake.points,
                } += taken.stored;
                (kind, spoken.receipt(signal, taken)).into_response()
            }
            Err(Refusal(status, why)) => {
                let mut response = (status, kind, spoken.complaint(&why)).into_response();
                if status.is_server_error() {
                    intake.deferred += 1;
                    response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
                } else {
                    intake.refused += 1;
                }
                intake.last_refusal = Some(why);
                response
            }
        }
    }

    /// Reads a body, for as long as there is room for it.
    async fn receive(&self, body: Body) -> Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
        let room = |bytes: usize| {
            self.room.clone().try_acquire_many_owned(bytes as u32).map_err(|_| Refusal::busy())
        };
        let (mut pieces, mut size, mut kept) =
            (body.into_data_stream(), 0, room(0).map(|taken| (Vec::new(), taken)));
        // A refused body is still read, within reason, since a sender that is cut off never sees the answer.
        while size <= 8 * MAX_BODY.0
            && let Some(piece) = pieces.next().await
        {
            let piece = piece.map_err(|error| OtlpError::Malformed(error.to_string()))?;
            size += piece.len() as u64;
            kept = if size > MAX_BODY.0 { Err(OtlpError::TooLarge.into()) } else { kept };
            kept = kept.and_then(|(mut bytes, mut taken)| {
                taken.merge(room(piece.len())?);
                bytes.extend_from_slice(&piece);
                Ok((bytes, taken))
            });
        }
        kept
    }
}
