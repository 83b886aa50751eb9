//! The `[sandbox]` table: how commands are run.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Size;

/// A path here may start with `~`. A relative one starts at the workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Whether commands are confined at all.
    pub enabled: bool,
    /// Whether Linux namespaces are used where they are allowed. Without them, Landlock and seccomp remain.
    pub namespaces: bool,
    /// What commands may reach beyond their own loopback: `registries`, `all`, or a port such as `port:5432`.
    pub network: Vec<Grant>,
    /// More hosts for the `registries` grant, as `host`, `*.domain` or `host:port`.
    pub registries: Vec<String>,
    /// More paths that commands may change, or Unix sockets that they may use.
    pub writable: Vec<PathBuf>,
    /// Paths that commands may read although they are hidden by default.
    pub readable: Vec<PathBuf>,
    /// More paths that commands may not read.
    pub hidden: Vec<PathBuf>,
    /// More folders whose changes go to a layer of Tiller's.
    pub caches: Vec<PathBuf>,
    /// How much of one command's output is kept to page through.
    pub max_output: Size,
    /// The resident memory of all commands together.
    pub max_memory: Size,
    /// The processes of all commands together.
    pub max_processes: u32,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            namespaces: true,
            network: Vec::new(),
            registries: Vec::new(),
            writable: Vec::new(),
            readable: Vec::new(),
            hidden: Vec::new(),
            caches: Vec::new(),
            max_output: Size::mib(16),
            max_memory: Size::mib(16 << 10),
            max_processes: 1024,
        }
    }
}

/// A part of the network that commands may reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Grant {
    /// The package registries, through a proxy that allows only them.
    Registries,
    /// One TCP port on the host's loopback.
    Port(u16),
    All,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a network grant: use `registries`, `all`, or a port such as `port:5432`")]
pub struct GrantError(String);

impl FromStr for Grant {
    type Err = GrantError;

    fn from_str(text: &str) -> Result<Self, GrantError> {
        match (text, text.strip_prefix("port:").map(str::parse)) {
            ("registries", _) => Ok(Self::Registries),
            ("all", _) => Ok(Self::All),
            (_, Some(Ok(port @ 1..))) => Ok(Self::Port(port)),
            _ => Err(GrantError(text.into())),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registries => f.write_str("registries"),
            Self::Port(port) => write!(f, "port:{port}"),
            Self::All => f.write_str("all"),
        }
    }
}

crate::serde_as_text!(Grant);

#[cfg(test)]
mod tests {
    use super::Grant;

    #[test]
    fn grants_read_as_they_are_written() {
        for text in ["registries", "port:5432", "all"] {
            assert_eq!(text.parse::<Grant>().unwrap().to_string(), text);
        }
        for text in ["", "port:", "port:0", "port:65536", "5432", "everything"] {
            assert!(text.parse::<Grant>().is_err(), "{text}");
        }
    }
}
