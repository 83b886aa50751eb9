//! The record of every agent: what others leave behind becomes events, and reports are drawn from those.

mod calendar;
mod catch_up;
mod digest;
mod export;
mod git;
pub mod hook;
mod json;
mod leaders;
pub mod otlp;
mod price;
mod search;
mod secrets;
mod sensor;
mod stride;
mod text;
mod transcript;
pub mod trends;
mod usage;
pub mod watch;

pub use catch_up::{Depth, Importer, derive, digest_turns};
pub use export::{Conversation, markdown};
pub use git::{Head, origin_of};
pub use leaders::{Figure, Leader, leaders};
pub use price::Prices;
pub use search::{Hit, Search};
pub use secrets::secrets_in;
pub use sensor::Sensor;
pub use stride::{Stride, strides};
pub use text::{clip, gist};
pub use transcript::{Folders, Import, Skipped, Unreadable};
pub use usage::{By, Spending, UsageReport, usage};
