//! What Tiller's tests share. Anything that goes wrong here panics, and so fails the test.

#![allow(clippy::unwrap_used)]

mod fuzz;
mod model;
mod node;
mod offline;
mod process;
mod project;
mod terminal;
mod vendor;

pub use fuzz::*;
pub use model::*;
pub use node::*;
pub use offline::*;
pub use process::*;
pub use project::*;
pub use terminal::*;
pub use vendor::*;
