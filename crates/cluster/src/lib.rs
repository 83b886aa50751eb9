//! Batches of tasks across machines. Temporal keeps the queue, notices a worker that is lost, and retries.
//!
//! A `task` is one workflow with one activity. What that activity does is the caller's.
//! Without the feature `temporal` the API is the same, and nothing connects.

mod error;
mod task;

#[cfg_attr(feature = "temporal", path = "temporal/mod.rs")]
#[cfg_attr(not(feature = "temporal"), path = "absent.rs")]
mod backend;

pub use backend::Cluster;
pub use error::ClusterError;
pub use task::{Handler, Job, Report, Setback, Shift, State, Status, Summary, Task};
