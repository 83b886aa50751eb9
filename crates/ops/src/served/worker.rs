//! The tools with which a session acts as itself. Its role, and not this list, decides what goes through.

use tiller_core::environment;
use tiller_core::role::Role;

use super::coordinator::tool;
use super::{TOOLS, Tool, coordinator};
use crate::access;

const OWN: &[Tool] = &[
    tool("node_status", "node status", &[], "Whether the node that runs this session is well."),
    tool("session_tree", "session tree", &["session", "limit", "from"], "Who started whom in this project."),
    tool(
        "session_message",
        "session message",
        &["session", "text"],
        "Tell another session in this project something. It reads it at its next step.",
    ),
    tool(
        "question_ask",
        "question ask",
        &["text", "choices"],
        "Ask the user a question. It returns at once: go on or end your turn, and the answer comes as a prompt.",
    ),
    tool("guard_show", "project guard show", &[], "This project's limits on children, messages and spend."),
];

/// Every tool that some session may call.
pub fn all() -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().chain(OWN).chain(coordinator::TOOLS).filter(|tool| tool.role() < Role::Operator)
}

pub fn of(role: Role) -> impl Iterator<Item = &'static Tool> {
    all().filter(move |tool| tool.role() <= role)
}

/// Those of the session that this works for.
pub fn own() -> impl Iterator<Item = &'static Tool> {
    let role = environment::text(access::ROLE).and_then(|name| serde_json::from_value(name.into()).ok());
    of(role.unwrap_or_default())
}
