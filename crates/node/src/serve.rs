//! The node from inside: it claims the profile, listens, and works until it is asked to stop.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use axum::routing::get;
use axum::serve::Serve;
use axum::{Json, Router, middleware};
use serde::{Deserialize, Serialize};
use tiller_guard::secret::Secrets;
use tiller_observe::Importer;
use tiller_observe::otlp::Content;
use tiller_store::Store;
use tiller_store::database::now;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::error::at;
use crate::ingest::{Intake, Queue};
use crate::sense::{self, Sensed};
use crate::{Node, NodeError, Operations, Running, api, door, follow, held};

pub const STATUS_PATH: &str = "/v1/status";
const TICK: Duration = Duration::from_millis(200);
/// How long requests under way may take once the node is to stop. Exporters send the rest again.
const GRACE: Duration = Duration::from_secs(3);

/// What the node is given to do its work.
pub struct Duties {
    /// Replaces the profile's port for good.
    pub port: Option<u16>,
    pub secrets: Secrets,
    pub importer: Importer,
    /// Whether the telemetry that it receives is queued to be passed on, and with what.
    pub forward: Option<Content>,
    pub operations: Operations,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    #[serde(flatten)]
    pub node: Running,
    pub otlp: Intake,
    /// The checkouts whose files it senses.
    pub watching: Vec<String>,
}

impl Node {
    /// Serves until `tiller node stop` or `interrupt`. It runs on the caller's thread, beside whatever else
    /// the caller runs there, and does nothing on it that blocks. The process should end when it returns.
    ///
    /// `sessions` is called before anybody can find the node. What it returns runs beside the server, and is
    /// to end once it is told that the node is closing.
    pub async fn serve<E: From<NodeError>, S: Future<Output = ()>>(
        &self,
        duties: Duties,
        sessions: impl FnOnce(watch::Receiver<bool>) -> Result<S, E>,
        listening: impl FnOnce(&Running),
        interrupt: impl Future<Output = ()>,
    ) -> Result<Running, E> {
        let (gate, node, server) = self.claim(duties).await?;
        let (close, mut closing) = watch::channel(false);
        let sessions = sessions(closing.clone())?;
        self.daemon.record(&node).map_err(NodeError::from)?;
        drop(gate);
        listening(&node);

        let server = server.with_graceful_shutdown(async move { drop(closing.changed().await) });
        let server = tokio::spawn(server.into_future());
        let serve = async {
            tokio::select! {
                () = interrupt => {}
                () = self.asked_to_stop() => {}
            }
            close.send_replace(true);
            // Serving has no error of its own to give.
            drop(tokio::time::timeout(GRACE, server).await);
        };
        tokio::join!(serve, sessions);
        self.daemon.forget().map_err(NodeError::from)?;
        Ok(node)
    }

    /// Becomes the profile's node. Others wait at the gate that is returned.
    async fn claim(
        &self,
        duties: Duties,
    ) -> Result<(File, Running, Serve<TcpListener, Router, Router>), NodeError> {
        self.daemon.create()?;
        let gate = self.daemon.enter().await?;
        if let Some(other) = self.running()? {
            return Err(NodeError::AlreadyRunning(other.url));
        }
        // The lock goes with the process, so whoever waits for it finds every thread gone.
        std::mem::forget(self.daemon.stop().await?);
        let (listener, url) = self.listen(duties.port)?;
        let listener = listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
        let listener = listener.map_err(at(&self.daemon.file("port")))?;
        let node = Running {
            pid: std::process::id(),
            url,
            version: env!("CARGO_PKG_VERSION").into(),
            started: now(),
        };
        let queue = Queue::start(Store::open(&self.data)?, duties.secrets, duties.forward);
        let token: Arc<str> = self.token()?.into();
        let api = api::routes(duties.operations, token.clone(), tiller_web::Passes::of(&self.data));
        let routes = routes(&node, queue, sense::start(Store::open(&self.data)?), token, api);
        follow::start(Store::open(&self.data)?, duties.importer);
        Ok((gate, node, axum::serve(listener, routes)))
    }

    async fn asked_to_stop(&self) {
        while !self.daemon.stop_is_asked() {
            tokio::time::sleep(TICK).await;
        }
    }
}

/// Ingest is open, and operations ask who calls. All else is `private`, even paths that do not exist.
fn routes(node: &Running, queue: Queue, sensed: Sensed, token: Arc<str>, api: Router) -> Router {
    let (ingest, node) = (queue.routes().merge(api), node.clone());
    let status = move || {
        std::future::ready(Json(Status {
            node: node.clone(),
            otlp: queue.intake(),
            watching: held(&sensed).clone(),
        }))
    };
    let private = Router::new()
        .route(STATUS_PATH, get(status))
        .layer(middleware::from_fn_with_state(token, door::user_only));
    ingest.fallback_service(private).layer(middleware::from_fn(door::local_only))
}
