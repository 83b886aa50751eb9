//! What can go wrong with a batch, or on the way to Temporal.

use tiller_core::fault::{Code, Fault};

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("this Tiller was built without the feature `cluster`")]
    NotBuilt,
    #[error("{0}")]
    Unfit(String),
    #[error("Temporal at {address}: {cause}")]
    Server { address: String, cause: String },
    #[error("Temporal knows no task or batch `{0}`")]
    Unknown(String),
}

impl Fault for ClusterError {
    fn code(&self) -> Code {
        match self {
            Self::NotBuilt | Self::Server { .. } => Code::Unavailable,
            Self::Unfit(_) => Code::Usage,
            Self::Unknown(_) => Code::UnknownId,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotBuilt => "build it with `cargo install --locked --path crates/cli --features cluster`",
            Self::Unfit(_) => "docs/queue.md describes tasks",
            Self::Server { .. } => {
                "TEMPORAL_ADDRESS names the server, and `temporal server start-dev` runs one"
            }
            Self::Unknown(_) => "`tiller queue list` shows those that it does",
        };
        Some(hint.into())
    }
}
