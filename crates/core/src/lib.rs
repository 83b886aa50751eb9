//! Tiller's vocabulary: the types that every other crate speaks. Nothing here does I/O.

pub mod change;
pub mod environment;
pub mod event;
pub mod fault;
pub mod finding;
pub mod id;
pub mod ledger;
pub mod message;
pub mod opinion;
pub mod outcome;
pub mod path;
pub mod report;
pub mod role;
pub mod rpc;
pub mod settings;
pub mod spelling;
pub mod standing;
pub mod units;
