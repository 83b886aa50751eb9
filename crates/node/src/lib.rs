//! The node: one background process for each profile. It takes telemetry on loopback, follows
//! transcripts as they grow, and serves the API to whoever holds the user's token.

mod api;
mod door;
mod error;
mod export;
mod follow;
mod identity;
mod ingest;
mod life;
mod sense;
mod serve;

pub use api::Operations;
pub use error::NodeError;
pub use export::{ExportError, Exported, Exporter};
pub use ingest::Intake;
pub use life::{Node, Running};
pub use serve::{Duties, Status};

/// What the node's threads share is counts and paths, which are valid whatever was under way in a panic.
fn held<T>(shared: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
