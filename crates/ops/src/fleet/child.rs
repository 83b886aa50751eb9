//! What an orchestrator may do with sessions: create children that are no freer than itself, and drive those.

use serde_json::Value;
use tiller_agent::executor::OWN;
use tiller_core::settings::{Layer, Settings};
use tiller_core::units::some_of;
use tiller_store::{Member, Store};

use super::launch::Launch;
use crate::access::denied;
use crate::{Context, Error};

/// Refuses a session that does not lie under the caller.
pub(super) fn own(context: &Context, store: &Store, member: Member) -> Result<Member, Error> {
    match &context.caller {
        Some(caller) if !store.ancestors(&member.id)?.contains(&caller.id) => {
            Err(denied(format!("session {} is not under this one", member.id))
                .hint("`session message` reaches it"))
        }
        _ => Ok(member),
    }
}

/// The launch of a new child: its parent's, with what `flags` tighten.
pub(super) fn inherit(context: &Context, parent: &Member, mut flags: Layer) -> Result<Launch, Error> {
    let mut launch = Launch::read(&context.places, &parent.id)?;
    let mut take = |key: &[&str]| {
        let value = flags.values.remove(&key.iter().map(|name| name.to_string()).collect::<Vec<_>>());
        value.and_then(|value| value.as_str().map(String::from))
    };
    let (executor, model) = (take(&["executor"]), take(&["model", "name"]));
    let settings = &mut launch.settings;
    if let Some(other) = executor.filter(|name| *name != parent.executor) {
        // Another vendor's program has the network and a login.
        if other != OWN && !settings.fleet.child_executors.contains(&other) {
            return Err(denied(format!("a child of this session cannot use {other}"))
                .hint("the user can list it in fleet.child_executors"));
        }
        (settings.executor, settings.connection, settings.model.name) = (Some(other), None, None);
    }
    settings.model.name = model.or(settings.model.name.take());
    launch.settings = Layer::stack([&launch.layer(), &tightening(&launch.settings, flags)?])?;
    launch.mode = launch.settings.mode.clone();
    Ok(launch)
}

/// `flags`, unless one of them is looser than `settings`.
pub(super) fn tightening(settings: &Settings, mut flags: Layer) -> Result<Layer, Error> {
    let base = Layer::of("", settings);
    let is_granted = |asked: &Value, held: &Value| match (asked, held) {
        (Value::Array(asked), Value::Array(held)) => asked.iter().all(|item| held.contains(item)),
        _ => asked == held,
    };
    let mut looser = flags.hold_back(&base)?.values;
    looser.retain(|key, asked| !base.values.get(key).is_some_and(|held| is_granted(asked, held)));
    match looser.is_empty() {
        true => Ok(flags),
        false => Err(denied(format!(
            "a child cannot have a looser {} than this session",
            some_of(looser.keys().map(|key| key.join(".")))
        ))),
    }
}
