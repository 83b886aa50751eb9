//! A PostgreSQL URL, as `psql` takes it.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use tiller_core::environment;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use crate::TeamError;
use crate::error::root_cause;

pub struct Address {
    pub(crate) config: Config,
    pub(crate) trust: Trust,
}

/// Which certificates the server may show.
#[derive(Debug, PartialEq)]
pub(crate) enum Trust {
    Any,
    System,
    Authority(PathBuf),
}

impl Address {
    /// With no `sslmode`, a server on another machine must prove who it is. `PGPASSWORD` stands in for a password.
    pub fn parse(url: &str) -> Result<Self, TeamError> {
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.trim().starts_with(scheme)) {
            return Err(TeamError::Address("it does not start with postgres://".into()));
        }
        // The library knows neither these keys nor all of their values.
        let (start, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        let (own, rest): (Vec<_>, Vec<_>) = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
        let own = own.join("&");
        let given =
            |key| url::form_urlencoded::parse(own.as_bytes()).find(|pair| pair.0 == key).map(|pair| pair.1);
        let parsed = format!("{start}?{}", rest.join("&")).parse::<Config>();
        let mut config = parsed.map_err(|error| TeamError::Address(root_cause(&error)))?;
        if config.get_hosts().is_empty() {
            return Err(TeamError::Address("it names no host".into()));
        }
        let authority = given("sslrootcert").filter(|file| file != "system");
        let authority = authority.map(|file| Trust::Authority(file.as_ref().into()));
        let (mode, trust) = match given("sslmode").as_deref() {
            None if authority.is_none() && config.get_hosts().iter().all(is_here) => {
                (SslMode::Prefer, Trust::Any)
            }
            None | Some("verify-ca" | "verify-full") => {
                (SslMode::Require, authority.unwrap_or(Trust::System))
            }
            Some("require") => (SslMode::Require, authority.unwrap_or(Trust::Any)),
            Some("prefer" | "allow") => (SslMode::Prefer, Trust::Any),
            Some("disable") => (SslMode::Disable, Trust::Any),
            Some(other) => return Err(TeamError::Address(format!("`{other}` is not an sslmode"))),
        };
        config.ssl_mode(mode).application_name("tiller").keepalives_idle(Duration::from_secs(30));
        if let Some(password) = environment::text("PGPASSWORD").filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        Ok(Self { config, trust })
    }

    /// The server and the database, with nothing secret.
    pub fn place(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let port = self.config.get_ports().first().map(|port| format!(":{port}")).unwrap_or_default();
        format!("{host}{port}/{}", self.config.get_dbname().unwrap_or_default())
    }

    pub fn password(&self) -> Option<String> {
        self.config.get_password().map(|bytes| String::from_utf8_lossy(bytes).into())
    }
}

fn is_here(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()),
        Host::Unix(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distant_server_is_verified_unless_the_url_says_otherwise() {
        for (end, mode, trust) in [
            ("db.example/team", SslMode::Require, Trust::System),
            ("db.example/team?sslmode=require", SslMode::Require, Trust::Any),
            ("db.example/team?sslmode=disable&connect_timeout=3", SslMode::Disable, Trust::Any),
            (
                "db.example/team?sslrootcert=/my%20ca.pem",
                SslMode::Require,
                Trust::Authority("/my ca.pem".into()),
            ),
            ("db.example/team?sslmode=verify-full&sslrootcert=system", SslMode::Require, Trust::System),
            ("[::1]:5433/team", SslMode::Prefer, Trust::Any),
            ("/team?host=/run/postgresql", SslMode::Prefer, Trust::Any),
        ] {
            let address = Address::parse(&format!("postgresql://ann:p%40ss@{end}\r\n")).unwrap();
            assert_eq!(address.password().unwrap(), "p@ss");
            assert_eq!((address.config.get_ssl_mode(), address.trust), (mode, trust), "{end}");
        }
    }
}
