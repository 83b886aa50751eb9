//! Talks to model servers, and tolerates what they really send.
//!
//! A [`Client`] tries each model of its pool in turn (`failover`). For one model (`model`), the request
//! becomes a `prompt`, goes out on a `wire`, and streams back (`exchange`) into a `draft`, from which calls
//! are recovered (`recover`). A refusal is looked up in `quirks`, and the request is adapted to it.

mod client;
mod diagnose;
mod draft;
mod embed;
mod error;
mod exchange;
mod failover;
pub mod http;
mod model;
mod ping;
mod prompt;
mod quirks;
mod recover;
mod repetition;
mod server;
mod tokens;
mod wire;

use tiller_core::message::{Message, Reply, ToolSpec, Usage};

pub use client::Client;
pub use embed::{EmbedError, Embedder};
pub use error::ModelError;
pub use ping::Ping;
pub use server::connections::{
    KnownConnection, connections, key as connection_key, named as named_connection,
};
pub use server::discover::{discover, list_models};
pub use server::survey::{Listing, ModelInfo, Software};
pub use tokens::estimate_tokens;

/// Everything that the model reads in one step.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
}

/// Something to show while a reply is on its way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// More of a call has been written. It is shown only once it is whole.
    Call,
    /// For the person, never the model: a retry, a fallback, a long wait.
    Notice(&'a str),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Completion {
    pub reply: Reply,
    /// Estimated if the server gives none.
    pub usage: Usage,
    pub finish: Finish,
}

/// Why a reply ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finish {
    Stop,
    /// It reached the output limit, the reasoning budget or the end of the window.
    Length,
    /// It was cancelled for repeating itself without end.
    Repetition,
}

/// Where deltas go.
type Show<'a> = &'a mut dyn FnMut(Delta<'_>);
