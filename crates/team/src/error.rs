//! What can go wrong with the team's database.

use std::error::Error;

use tiller_core::fault::{Code, Fault};
use tiller_memory::MemoryError;
use tiller_store::StoreError;
use tokio_postgres::error::SqlState;

#[derive(Debug, thiserror::Error)]
pub enum TeamError {
    #[error("the PostgreSQL URL is unusable: {0}")]
    Address(String),
    #[error("PostgreSQL at {place}: {}", root_cause(cause))]
    Server { place: String, cause: tokio_postgres::Error },
    #[error("PostgreSQL at {0} does not answer in time")]
    Silent(String),
    #[error("the team's database was set up by a newer Tiller (format {found}; this one knows {known})")]
    Newer { found: usize, known: usize },
    #[error("the team's database holds a row that Tiller cannot read: {0}")]
    Row(#[from] serde_json::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Memory(#[from] MemoryError),
}

impl TeamError {
    pub(crate) fn at(place: &str) -> impl Fn(tokio_postgres::Error) -> Self {
        move |cause| Self::Server { place: place.into(), cause }
    }

    pub(crate) fn state(&self) -> Option<&SqlState> {
        if let Self::Server { cause, .. } = self { cause.code() } else { None }
    }
}

pub(crate) fn root_cause(error: &tokio_postgres::Error) -> String {
    let innermost = std::iter::successors(Some(error as &dyn Error), |&error| error.source()).last();
    match (error.as_db_error(), innermost) {
        (Some(said), _) => said.message().into(),
        (None, cause) => {
            let cause = cause.map(ToString::to_string).unwrap_or_default();
            cause.split(" (os error").next().unwrap_or_default().to_lowercase()
        }
    }
}

impl Fault for TeamError {
    fn code(&self) -> Code {
        match self {
            Self::Address(_) => Code::Usage,
            Self::Server { .. } | Self::Silent(_) => Code::Unavailable,
            Self::Newer { .. } | Self::Row(_) => Code::Failed,
            Self::Store(error) => error.code(),
            Self::Memory(error) => error.code(),
        }
    }

    fn hint(&self) -> Option<String> {
        let says = |words| self.to_string().contains(words);
        let hint = match self {
            Self::Store(error) => return error.hint(),
            Self::Memory(error) => return error.hint(),
            Self::Address(_) => "write it as postgres://USER@HOST/DATABASE",
            Self::Newer { .. } | Self::Row(_) => "upgrade Tiller",
            _ if says("\"vector\"") || says("halfvec") => {
                "install pgvector 0.8 or later, and have an administrator run `CREATE EXTENSION vector`"
            }
            _ if says("password") => "give the password in PGPASSWORD, or in the URL",
            _ if says("certificate") => "name the authority's certificate with `sslrootcert=FILE` in the URL",
            _ if says("support tls") => "if the network is safe, add `sslmode=disable` to the URL",
            _ => "nothing is lost: this machine keeps it all, and sends it later",
        };
        Some(hint.into())
    }
}
