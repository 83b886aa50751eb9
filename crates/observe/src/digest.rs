//! The figures of each turn, counted from its events. No model has a say in them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::ControlFlow::{Break, Continue};

use tiller_agent::PLAN_ACTION;
use tiller_core::event::{Decision, Direction, Event, Subject};
use tiller_core::message::{ToolCall, Usage};
use tiller_core::opinion::Stance;
use tiller_core::outcome::Outcome;
use tiller_core::report::Tests;
use tiller_store::Counter::*;
use tiller_store::{Calls, Counters, Detail, Logged, Store, StoreError, Turn};

use crate::text::gist;
use crate::watch::Script;

const KINDS: &[&str] = &[
    "turn_started",
    "replied",
    "tool_answered",
    "faulted",
    "decided",
    "compacted",
    "explored",
    "checked",
    "restored",
    "reviewed",
    "turn_ended",
];
/// So that a transaction has few turns to write.
const BATCH_EVENTS: usize = 1000;
const MAX_TESTING: usize = 50;
const MAX_TOOL_NAME: usize = 80;
const SHELL_TOOLS: [&str; 7] =
    ["shell", "bash", "exec_command", "shell_command", "powershell", "run_command", "run_shell_command"];

/// Takes in every event up to the one with the id `last`.
pub fn digest(store: &Store, last: i64) -> Result<(), StoreError> {
    let (mut reach, mut bulk) = (store.digested()?, store.bulk());
    while reach < last {
        let (mut open, mut ended, mut seen, mut failure) = (HashMap::new(), Vec::new(), 0, Ok(()));
        store.events_between((std::mem::replace(&mut reach, last), last), KINDS, |logged| {
            let turn = match open.entry(logged.session.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => match store.last_turn(&logged.session) {
                    Ok(turn) => place.insert(turn),
                    Err(error) => {
                        failure = Err(error);
                        return Break(());
                    }
                },
            };
            if matches!(logged.event, Event::TurnStarted { .. }) || turn.is_none() {
                let number = turn.as_ref().map_or(1, |before| before.number + 1);
                ended.extend(turn.replace(begin(&logged, number)));
            }
            turn.iter_mut().for_each(|turn| count(turn, &logged));
            seen += 1;
            if seen < BATCH_EVENTS {
                return Continue(());
            }
            reach = logged.id;
            Break(())
        })?;
        failure?;
        ended.extend(open.into_values().flatten());
        bulk.write(|| store.save_turns(&ended, reach))?;
    }
    Ok(())
}

fn begin(logged: &Logged, number: u32) -> Turn {
    Turn {
        session: logged.session.clone(),
        executor: String::new(),
        number,
        started_at: logged.at,
        outcome: None,
        reason: None,
        model: String::new(),
        prompt: if let Event::TurnStarted { prompt, .. } = &logged.event {
            gist(prompt, 120)
        } else {
            String::new()
        },
        counters: Counters::default(),
        usage: Usage::default(),
        testing: Vec::new(),
        detail: Detail::default(),
    }
}

fn count(turn: &mut Turn, Logged { at, event, .. }: &Logged) {
    time(&mut turn.detail, *at, event);
    let counters = &mut turn.counters;
    if turn.outcome.is_none() || matches!(event, Event::TurnEnded { .. }) {
        counters[DurationMs] = counters[DurationMs].max(at.saturating_sub(turn.started_at).max(0) as u64);
    }
    match event {
        Event::Replied { model, reply, usage, .. } => {
            turn.model.clone_from(model);
            turn.usage += *usage;
            counters[Steps] += 1;
            counters[ToolCalls] += reply.calls.len() as u64;
            for call in &reply.calls {
                let script = Script::parse(&command(call).unwrap_or_default());
                counters[LintRuns] += u64::from(call.name == "lint" || script.lints());
                if (call.name == "test" || script.tests()) && turn.testing.len() < MAX_TESTING {
                    turn.testing.push(call.id.clone());
                }
            }
        }
        Event::ToolAnswered { result, .. } => {
            counters[if is_shell(&result.name) { FailedCommands } else { ToolErrors }] +=
                u64::from(!result.ok);
            let tool = gist(&result.name, MAX_TOOL_NAME);
            *turn.detail.tools.entry(tool).or_default() += Calls { calls: 1, failures: (!result.ok).into() };
            if let Some(at) = turn.testing.iter().position(|call| *call == result.call) {
                turn.testing.remove(at);
                tested(counters, tiller_check::read((!result.ok).into(), &result.text).tests.as_ref());
            }
        }
        Event::Checked { subject: Subject::Work, report, .. } => tested(counters, report.tests.as_ref()),
        Event::Decided { decision: Decision::Refused, action, .. } => {
            counters[if action == PLAN_ACTION { PlanRefusals } else { Denials }] += 1;
        }
        Event::Explored { usage, .. } => turn.usage += *usage,
        Event::Faulted { .. } => counters[EngineErrors] += 1,
        Event::Compacted { usage, .. } => {
            counters[Compactions] += 1;
            turn.usage += *usage;
        }
        Event::Restored { direction: Direction::Rollback, .. } => counters[Rollbacks] += 1,
        Event::Reviewed(review) => {
            counters[Reviews] += 1;
            counters[ReviewsPassed] += u64::from(review.verdict == Stance::Approved);
        }
        Event::TurnEnded { result } => {
            (turn.outcome, turn.reason) = (Some(result.outcome.name().into()), Some(result.reason.clone()));
            counters[Interrupts] += u64::from(result.outcome == Outcome::Interrupted);
            counters[FilesChanged] = result.changed.len() as u64;
            (counters[Steps], turn.usage) = (result.steps.into(), result.usage);
        }
        _ => {}
    }
}

/// Another agent's request is timed from the prompt or the result that it follows.
fn time(detail: &mut Detail, at: i64, event: &Event) {
    match event {
        Event::TurnStarted { .. } | Event::ToolAnswered { .. } => detail.asked_at = Some(at),
        Event::Replied { timing, .. } => {
            let gap = detail.asked_at.take().and_then(|asked| u32::try_from(at.saturating_sub(asked)).ok());
            detail.latencies.extend(timing.map(|timing| timing.total_ms).or(gap));
            detail.first_tokens.extend(timing.map(|timing| timing.first_token_ms));
        }
        _ => {}
    }
}

fn tested(counters: &mut Counters, tests: Option<&Tests>) {
    counters[TestRuns] += 1;
    counters[TestsRun] = counters[TestsRun].saturating_add(tests.map_or(0, Tests::ran));
    counters[TestsPassed] = counters[TestsPassed].saturating_add(tests.map_or(0, |tests| tests.passed));
}

fn is_shell(tool: &str) -> bool {
    SHELL_TOOLS.iter().any(|name| name.eq_ignore_ascii_case(tool))
}

/// The command line of a call to any agent's shell.
pub(crate) fn command(call: &ToolCall) -> Option<String> {
    // Arguments are always JSON.
    let arguments: serde_json::Value =
        is_shell(&call.name).then(|| serde_json::from_str(&call.arguments).ok())??;
    let command = arguments.get("command").or(arguments.get("cmd"))?;
    // In a list such as `bash -lc SCRIPT`, the script comes last.
    command.as_array().map_or(Some(command), |words| words.last())?.as_str().map(String::from)
}
