//! Runs an agent's commands, and ends every process that they start.
//!
//! Three processes take part. Tiller holds a [`Sandbox`]. It starts a *keeper*, which stays unconfined and
//! cleans up, and the keeper starts the *runner*, which confines itself once and then starts each command.
//! Both are Tiller's own binary, re-executed: see [`enter_if_runner`].

mod blocked;
mod command;
mod enforcement;
mod error;
mod inside;
mod lease;
mod link;
mod meter;
mod network;
mod output;
mod plan;
mod policy;
mod sandbox;
mod wire;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;
// Tests build the macOS module everywhere, so that it cannot rot unseen.
#[cfg(all(test, not(target_os = "macos")))]
#[allow(dead_code)]
mod macos;

pub use blocked::Blocked;
pub use command::{CommandId, Exit, Finished, Piped};
pub use enforcement::{Enforcement, Level};
pub use error::SandboxError;
pub use inside::enter_if_runner;
pub use lease::remove as remove_state;
pub use meter::cpu_time;
pub use network::{Forward, Lessor};
pub use platform::memory_by_thread;
pub use sandbox::{Sandbox, Spec, View};
