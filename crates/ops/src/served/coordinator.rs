//! The tools with which an agent runs a fleet. None answers an approval or loosens a setting: those are a person's.

use super::Tool;

const CHANGE: &[&str] = &["session", "command_id", "expected_revision"];

pub const fn tool(
    name: &'static str,
    command: &'static str,
    arguments: &'static [&'static str],
    purpose: &'static str,
) -> Tool {
    Tool { name, command, arguments, purpose }
}

pub const TOOLS: &[Tool] = &[
    tool(
        "session_create",
        "session create",
        &["message", "name", "base", "executor", "model", "role", "max_steps", "command_id"],
        "Start a background agent on a task, in a git worktree and branch of its own. It sees only the message.",
    ),
    tool("session_list", "session list", &["limit", "from"], "This project's sessions, with their states."),
    tool(
        "session_status",
        "session show --limit=1",
        &["session"],
        "A session's id, state, revision and branch. It takes a name, the start of an id, or a turn's id.",
    ),
    tool(
        "session_send",
        "session send",
        &["session", "text", "steer", "command_id", "expected_revision"],
        "Give a session its next prompt. Returns the turn's id.",
    ),
    tool(
        "session_wait",
        "session wait --timeout=50s",
        &["turns", "any", "all", "timeout", "stall_after"],
        "Wait for turns to end. Only the outcome `verified` is proof. After a timeout, call it again.",
    ),
    tool("session_start", "session start", CHANGE, "Start a session that was created without a message."),
    tool("session_interrupt", "session interrupt", CHANGE, "End a session's turn at once."),
    tool("session_pause", "session pause", CHANGE, "Hold a session after its current step."),
    tool("session_resume", "session resume", CHANGE, "Go on after a pause, a stop or an unfinished turn."),
    tool("session_stop", "session stop", CHANGE, "End a session's turn, queue and processes."),
    tool("session_archive", "session archive", CHANGE, "Remove a session's worktree. Its branch stays."),
    tool("session_logs", "session logs", &["session", "limit", "from"], "A session's latest events."),
    tool(
        "session_files",
        "session files",
        &["session", "limit", "from"],
        "The files that a session changed.",
    ),
    tool("session_diff", "session diff", &["session", "turn"], "What a session changed, as a patch."),
    tool("port_list", "port list", &["limit", "from"], "The leased ports on this machine."),
    tool(
        "port_acquire",
        "port acquire",
        &["port", "count", "label", "session", "ttl", "command_id"],
        "Lease a free port on this machine.",
    ),
    tool("port_renew", "port renew", &["port", "ttl", "command_id"], "Extend a lease."),
    tool("port_release", "port release", &["port", "command_id"], "End a lease."),
    tool("receipt_show", "receipt show", &["id"], "What became of a call that was given a command_id."),
];
