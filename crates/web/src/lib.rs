//! The dashboard, as the node serves it. The pages in `pages/` hold no data, so anybody may have them; they get
//! it all from operations, which take a browser's [`Passes`].

mod pages;
mod passes;

use axum::Router;
use axum::extract::State;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, SET_COOKIE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

pub use passes::Passes;

/// Nothing but the node is reached, no other page frames this one, and no string can become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
const SIGN_IN: &str = "/sign-in";

pub fn routes(passes: Passes) -> Router {
    let guard = async |response: Response| {
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "same-origin"),
            (CACHE_CONTROL, "no-store"),
        ];
        (headers, response)
    };
    pages::routes().route(SIGN_IN, get(sign_in)).with_state(passes).route_layer(map_response(guard))
}

/// A spent link leads to the dashboard too, which says what to do unless the browser is signed in.
async fn sign_in(State(passes): State<Passes>, method: Method, uri: Uri, headers: HeaderMap) -> Response {
    let ticket =
        uri.query().and_then(|query| query.strip_prefix("ticket=")).filter(|_| method == Method::GET);
    match ticket.map_or(Ok(None), |ticket| passes.redeem(ticket, &headers)) {
        Ok(Some((cookie, key))) => {
            ([(SET_COOKIE, cookie)], Redirect::to(&format!("/#key={key}"))).into_response()
        }
        Ok(None) => Redirect::to("/").into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("cannot sign in: {error}")).into_response(),
    }
}
