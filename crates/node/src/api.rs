//! `POST /v1/ops/NOUN/VERB`: any operation, for the user or for a session that shows its credential.

use std::pin::Pin;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Map, Value, json};
use tiller_core::fault::Code;
use tiller_web::Passes;
use tokio::sync::Semaphore;

use crate::door;

/// Each takes a thread.
const MAX_CALLS: usize = 256;

/// Whether it exited 0, and its result; or its error.
type Answer = Result<(bool, Value), (Code, Value)>;
/// Takes an operation's name, its arguments, and the caller's credential unless that is the user.
pub type Operations = Arc<
    dyn Fn(String, Map<String, Value>, Option<String>) -> Pin<Box<dyn Future<Output = Answer> + Send>>
        + Send
        + Sync,
>;

struct Api {
    operations: Operations,
    token: Arc<str>,
    passes: Passes,
    room: Semaphore,
}

/// With the dashboard, which calls them.
pub fn routes(operations: Operations, token: Arc<str>, passes: Passes) -> Router {
    let dashboard = tiller_web::routes(passes.clone());
    let api = Arc::new(Api { operations, token, passes, room: Semaphore::new(MAX_CALLS) });
    Router::new().route("/v1/ops/{*name}", post(call)).with_state(api).merge(dashboard)
}

async fn call(
    State(api): State<Arc<Api>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    // A browser that has signed in to the dashboard is the user's.
    let shown = door::bearer(&headers).or_else(|| api.passes.admits(&headers).then_some(&*api.token));
    let Some(shown) = shown else { return door::unauthorized() };
    let credential = (!door::is_same(shown, &api.token)).then(|| shown.into());
    let arguments = match serde_json::from_slice(if body.is_empty() { b"{}" } else { &body }) {
        Ok(arguments) => arguments,
        Err(error) => return failure(Code::Usage, &format!("the body must be a JSON object: {error}")),
    };
    let Ok(_room) = api.room.try_acquire() else {
        return failure(Code::RetryLater, &format!("{MAX_CALLS} calls are running"));
    };
    match (api.operations)(name.replace('/', " "), arguments, credential).await {
        Ok((ok, result)) => Json(json!({"ok": ok, "result": result})).into_response(),
        Err((code, error)) => (status(code), Json(json!({"ok": false, "error": error}))).into_response(),
    }
}

fn failure(code: Code, message: &str) -> Response {
    door::error(status(code), code, message)
}

fn status(code: Code) -> StatusCode {
    match code {
        Code::Usage => StatusCode::BAD_REQUEST,
        Code::NotPermitted | Code::RoleDenied => StatusCode::FORBIDDEN,
        Code::UnknownId => StatusCode::NOT_FOUND,
        Code::RetryLater => StatusCode::CONFLICT,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::Deadline | Code::Stalled => StatusCode::GATEWAY_TIMEOUT,
        Code::Failed | Code::OutcomeUnknown | Code::Interrupted => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
