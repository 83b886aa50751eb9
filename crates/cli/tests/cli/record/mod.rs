//! The record: other agents' transcripts, and the reports on every session.

mod counting;
mod damage;
mod fuzz;
mod real;
mod replay;
mod reports;
pub mod rows;
mod sessions;
mod sql;
mod trends;
