//! Operations as tools: for other agents over MCP, and for Tiller's own through `more`.
//!
//! A tool is a row here that names an operation. Its `arguments` derive from that operation's definition, and
//! its result is the operation's JSON, `bounded`.

mod arguments;
mod bounded;
mod coordinator;
pub mod server;
mod toolbox;
pub mod worker;

use std::path::Path;

pub(crate) use arguments::Signature;
use serde_json::{Map, Value};
use tiller_core::message::ToolSpec;
use tiller_core::role::Role;
pub use toolbox::Record;

use crate::{Context, Entry, Error, call_as_session};

pub struct Tool {
    pub name: &'static str,
    /// The operation's name, and then any flags that it gets unless the caller gives them.
    command: &'static str,
    /// The operation's arguments that a caller may give. A new flag reaches no model until it is named here.
    arguments: &'static [&'static str],
    /// When a model should call it.
    purpose: &'static str,
}

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "get_context_bundle",
        command: "context",
        arguments: &["session"],
        purpose: "Everything at once: a short digest, this session, its findings, builds, other agents and the \
            project's shape. Use it to get your bearings.",
    },
    Tool {
        name: "get_session_state",
        command: "context --only=session",
        arguments: &["session"],
        purpose: "A session's duration, tool counts, tokens, focus and recent work.",
    },
    Tool {
        name: "get_findings",
        command: "findings",
        arguments: &["session", "cleared", "all", "limit", "from"],
        purpose: "Problems that Tiller noticed, such as a stale edit or a repeated failure, with evidence and a \
            suggestion.",
    },
    Tool {
        name: "get_build_status",
        command: "builds",
        arguments: &[],
        purpose: "The status and last error of each build or dev server that runs under `tiller build`.",
    },
    Tool {
        name: "get_external_changes",
        command: "context --only=changes",
        arguments: &["session"],
        purpose: "What a person or another agent changed outside this session, and it has not seen since.",
    },
    Tool {
        name: "get_project_state",
        command: "context --only=project",
        arguments: &[],
        purpose: "The project's shape: branch, languages, largest folders and manifests.",
    },
    Tool {
        name: "get_peer_sessions",
        command: "peers",
        arguments: &["all", "limit", "from"],
        purpose: "The agents that have a session open in this project, and whether each is working.",
    },
    Tool {
        name: "search_sessions",
        command: "search",
        arguments: &["query", "tools", "session", "since", "until", "agent", "limit", "from"],
        purpose: "Find words in the past conversations of every agent in this project.",
    },
    Tool {
        name: "get_session_transcript",
        command: "session show --limit=30",
        arguments: &["session", "full", "limit", "from"],
        purpose: "A page of a past or present session's messages, with its figures.",
    },
    Tool {
        name: "exec_query",
        command: "sql --limit=200 --timeout=5s",
        arguments: &["query", "limit"],
        purpose: "One read-only SQL SELECT, of at most 5 seconds, over this project's record. The views are \
            sessions, turns, outcomes, events, usage, findings, spans, logs and metrics; \
            `SELECT * FROM turns LIMIT 0` shows one's columns.",
    },
    Tool {
        name: "memory_add",
        command: "memory add",
        arguments: &["text", "category", "tags"],
        purpose: "Remember something for later sessions in this project: a decision, a recipe, or the cause of an \
            error.",
    },
    Tool {
        name: "memory_search",
        command: "memory search --limit=5",
        arguments: &["query", "category", "tags", "all", "limit", "from"],
        purpose: "Recall the notes that people and agents have left. They may be out of date.",
    },
];

impl Tool {
    /// The operation, and the flags that the row gives it.
    fn operation(&self) -> Result<(&'static Entry, Vec<&'static str>), Error> {
        let (flags, name): (Vec<_>, Vec<_>) =
            self.command.split(' ').partition(|word| word.starts_with("--"));
        Ok((Entry::named(&name.join(" "))?, flags))
    }

    pub fn reads_only(&self) -> bool {
        self.operation().is_ok_and(|(entry, _)| !entry.about.mutates)
    }

    fn role(&self) -> Role {
        self.operation().map_or(Role::Operator, |(entry, _)| entry.about.role)
    }

    pub fn ends_work(&self) -> bool {
        ["session interrupt", "session stop", "session archive"].contains(&self.command)
    }

    pub fn spec(&self) -> Result<ToolSpec, Error> {
        let parameters = self.signature()?.schema();
        Ok(ToolSpec { name: self.name.into(), description: self.purpose.into(), parameters })
    }

    /// Runs it for a caller that works in `folder`. Both the result and the error are text for a model.
    pub async fn call(
        &self,
        context: Context,
        folder: &Path,
        given: &Map<String, Value>,
        as_session: bool,
    ) -> Result<String, String> {
        let run = async {
            let (entry, matches) =
                (self.operation()?.0, self.signature()?.parse(given, (!as_session).then_some(folder))?);
            match as_session {
                true => call_as_session(entry, &matches, &context).await,
                false => (entry.call)(&matches, &context.confined_to(folder)?).await,
            }
        };
        match run.await {
            Ok(reply) => Ok(bounded::text(reply.json)),
            Err(error) => Err(bounded::error(&error)),
        }
    }

    fn signature(&self) -> Result<arguments::Signature, Error> {
        let (entry, flags) = self.operation()?;
        Ok(arguments::Signature::new(entry, self.arguments, flags))
    }
}
