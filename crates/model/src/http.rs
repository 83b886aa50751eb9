//! HTTP clients, for model servers and for the places that models come from.

use std::net::IpAddr;

use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Url};

/// A client for `url` alone. A redirect would carry a prompt to a place that the user never named.
pub fn direct(url: &Url) -> ClientBuilder {
    let builder = redirected(url).redirect(Policy::none());
    // Reading the system's certificates takes longer than all the rest of start-up.
    if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) }
}

/// A client that starts at `url` and follows its redirects. It sends no credentials to another host.
pub fn redirected(url: &Url) -> ClientBuilder {
    // An error only means that a provider is installed already.
    #[allow(deprecated, reason = "the alternative to ring needs cmake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder().user_agent(concat!("tiller/", env!("CARGO_PKG_VERSION")));
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

/// The innermost error says what happened, such as "connection refused".
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string().split(" (os error").next().unwrap_or_default().to_lowercase()
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        // Servers print `0.0.0.0` as their address, and connecting to it stays on this machine.
        Ok(ip) => ip.to_canonical().is_loopback() || ip.is_unspecified(),
        Err(_) => host.rsplit('.').next() == Some("localhost"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_this_machine_is_loopback() {
        let loopback = |host: &str| super::is_loopback(&format!("http://{host}").parse().unwrap());
        assert!(["localhost", "127.0.0.2", "[::1]", "0.0.0.0", "llm.localhost"].into_iter().all(loopback));
        assert!(!["localhost.example", "192.0.2.1"].into_iter().any(loopback));
    }
}
