//! Who gets in. Any web page can make a browser call loopback, so a page's requests are told from a program's.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use subtle::ConstantTimeEq;
use tiller_core::fault::Code;

const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// Refuses a name that merely resolves to loopback, and a page from anywhere else. Any port will do, so
/// that the node can be reached through a tunnel.
pub async fn local_only(request: Request, next: Next) -> Response {
    let host = header(&request, HOST);
    let is_loopback = |host: Authority| LOOPBACK.iter().any(|name| host.host().eq_ignore_ascii_case(name));
    if !host.parse().is_ok_and(is_loopback) {
        return refusal(StatusCode::FORBIDDEN, "the node answers only to localhost and 127.0.0.1");
    }
    if request.headers().contains_key(ORIGIN)
        && header(&request, ORIGIN).strip_prefix("http://") != Some(host)
    {
        return refusal(StatusCode::FORBIDDEN, "the node takes no requests from other web origins");
    }
    next.run(request).await
}

pub async fn user_only(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    match bearer(request.headers()) {
        Some(shown) if is_same(shown, &token) => next.run(request).await,
        _ => unauthorized(),
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, shown) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| shown.trim())
}

pub fn is_same(shown: &str, token: &str) -> bool {
    shown.as_bytes().ct_eq(token.as_bytes()).into()
}

pub fn unauthorized() -> Response {
    let why = "send `Authorization: Bearer TOKEN`, with the token in node/token of Tiller's data folder";
    ([(WWW_AUTHENTICATE, "Bearer")], refusal(StatusCode::UNAUTHORIZED, why)).into_response()
}

fn header(request: &Request, name: HeaderName) -> &str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn refusal(status: StatusCode, message: &str) -> Response {
    error(status, Code::NotPermitted, message)
}

pub fn error(status: StatusCode, code: Code, message: &str) -> Response {
    let error = json!({"code": code, "message": message, "retryable": code.retryable(), "hint": null});
    (status, Json(json!({"ok": false, "error": error}))).into_response()
}
