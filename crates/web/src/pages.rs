//! The files of `pages/`, built into the binary as they are.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use crate::Passes;

macro_rules! files {
    ($($name:literal,)*) => { &[$((concat!("/pages/", $name), include_str!(concat!("../pages/", $name))),)*] };
}

const FILES: &[(&str, &str)] = files![
    "address.js",
    "api.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "main.js",
    "parts/chart.js",
    "parts/controls.js",
    "parts/diff.js",
    "parts/events.js",
    "parts/layout.js",
    "parts/markdown.js",
    "parts/replay.js",
    "parts/scope.js",
    "parts/steering.js",
    "parts/waterfall.js",
    "style/base.css",
    "style/charts.css",
    "style/layout.css",
    "style/tables.css",
    "style/controls.css",
    "style/replay.css",
    "style/views.css",
    "views/compare.js",
    "views/findings.js",
    "views/fleet.js",
    "views/memory.js",
    "views/overview.js",
    "views/session.js",
    "views/sessions.js",
    "views/sql.js",
    "views/traces.js",
];

pub fn routes() -> Router<Passes> {
    let all = [("/", include_str!("../pages/index.html"))].into_iter().chain(FILES.iter().copied());
    all.fold(Router::new(), |routes, (path, text)| {
        let kind = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        routes.route(path, get(([(CONTENT_TYPE, kind)], text)))
    })
}
