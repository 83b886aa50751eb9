//! Tests of the crate's public functions.

mod fuzz;
mod original;
mod read;
