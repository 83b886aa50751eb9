//! One source of settings, and how sources stack up.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Settings;
use crate::fault::{Code, Fault};
use crate::spelling::nearest;

#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct SettingsError {
    /// The file and line, or the variable or flag.
    pub place: String,
    pub problem: String,
    pub hint: Option<String>,
}

impl Fault for SettingsError {
    fn code(&self) -> Code {
        Code::Usage
    }

    fn hint(&self) -> Option<String> {
        Some(
            self.hint
                .clone()
                .unwrap_or_else(|| "docs/reference/settings.md lists every key and its form".into()),
        )
    }
}

/// The keys that one file, the environment or the flags set.
#[derive(Debug, Clone, Default)]
pub struct Layer {
    pub origin: String,
    /// By the names on the way to each key: `["check", "command"]`.
    pub values: BTreeMap<Vec<String>, Value>,
}

/// Lists that each layer adds to, so that no layer can lift what another forbids.
const ACCUMULATING: [&str; 4] = ["approval.deny", "approval.allow", "sandbox.hidden", "sandbox.network"];

impl Layer {
    pub fn named(origin: impl Into<String>) -> Self {
        Self { origin: origin.into(), values: BTreeMap::new() }
    }

    /// Reads a `config.toml`.
    pub fn parse(origin: &str, text: &str) -> Result<Self, SettingsError> {
        let explain = |error: toml_edit::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            explain(format!("{origin}:{}", before.matches('\n').count() + 1), error.message())
        };
        toml_edit::de::from_str::<Settings>(text).map_err(explain)?;
        Ok(Self::flatten(origin, toml_edit::de::from_str(text).map_err(explain)?))
    }

    /// Every key of these settings, set or not.
    pub fn of(origin: &str, settings: &Settings) -> Self {
        Self::flatten(origin, serde_json::json!(settings))
    }

    fn flatten(origin: &str, tree: Value) -> Self {
        let mut layer = Self::named(origin);
        let mut pending = vec![(Vec::new(), tree)];
        while let Some((key, value)) = pending.pop() {
            match value {
                Value::Object(table) => {
                    pending
                        .extend(table.into_iter().map(|(name, value)| ([&key[..], &[name]].concat(), value)));
                }
                leaf => drop(layer.values.insert(key, leaf)),
            }
        }
        layer
    }

    pub fn sets(&self, key: &str) -> bool {
        self.values.keys().any(|names| names.iter().eq(key.split('.')))
    }

    /// Sets a dotted key, if there is a value for it.
    pub fn with(mut self, key: &str, value: Option<impl serde::Serialize>) -> Self {
        if let Some(value) = value {
            self.values.insert(key.split('.').map(String::from).collect(), serde_json::json!(value));
        }
        self
    }

    /// Takes out the keys that would loosen `base`, choose an endpoint or start a program, and returns them.
    pub fn hold_back(&mut self, base: &Self) -> Result<Self, SettingsError> {
        let (was, asked) = (Self::stack([base])?, Self::stack([base, &*self])?);
        let (limits, earlier) = (asked.fleet.limits, was.fleet.limits);
        fn within<T: PartialOrd>(asked: Option<T>, was: Option<T>) -> bool {
            was.is_none() || asked <= was
        }
        let tightens = |key: &str| match key {
            // The check runs the project's own code in any case, and in the sandbox.
            "check.command" | "fleet.setup" => was.sandbox.enabled,
            "check.timeout" | "check.retries" | "shell.timeout" | "approval.deny" | "sandbox.hidden" => true,
            // It can name only a mode that is built in or the user's own.
            "mode" => true,
            "approval.level" => asked.approval.level >= was.approval.level,
            "style.indent" | "style.quotes" | "style.docstrings" => true,
            "memory.recall" => !asked.memory.recall,
            "memory.remember" => !asked.memory.remember,
            "sandbox.enabled" => asked.sandbox.enabled,
            "sandbox.max_memory" => asked.sandbox.max_memory <= was.sandbox.max_memory,
            "sandbox.max_output" => asked.sandbox.max_output <= was.sandbox.max_output,
            "sandbox.max_processes" => asked.sandbox.max_processes <= was.sandbox.max_processes,
            "budget.steps" => asked.budget.steps <= was.budget.steps,
            "budget.time" => within(asked.budget.time, was.budget.time),
            "budget.tokens" => within(asked.budget.tokens, was.budget.tokens),
            "fleet.limits.time" => within(limits.time, earlier.time),
            "fleet.limits.tokens" => within(limits.tokens, earlier.tokens),
            "fleet.limits.cost" => within(limits.cost.map(|it| it.0), earlier.cost.map(|it| it.0)),
            "fleet.limits.cpu" => within(limits.cpu, earlier.cpu),
            "fleet.limits.disk" => within(limits.disk, earlier.disk),
            _ => false,
        };
        let values = self.values.extract_if(.., |key, _| !tightens(&key.join("."))).collect();
        Ok(Self { origin: self.origin.clone(), values })
    }

    /// The settings that these layers make. A later layer wins.
    pub fn stack<'a>(layers: impl IntoIterator<Item = &'a Self>) -> Result<Settings, SettingsError> {
        let mut tree = Value::Object(Map::new());
        let mut place = "";
        for layer in layers.into_iter().filter(|layer| !layer.values.is_empty()) {
            place = &layer.origin;
            for (key, value) in &layer.values {
                let slot = key.iter().fold(&mut tree, |table, name| {
                    if !table.is_object() {
                        *table = Value::Object(Map::new());
                    }
                    &mut table[name]
                });
                match (slot, value) {
                    (Value::Array(list), Value::Array(more))
                        if ACCUMULATING.contains(&key.join(".").as_str()) =>
                    {
                        list.extend(more.iter().cloned());
                    }
                    (slot, _) => *slot = value.clone(),
                }
            }
        }
        Settings::deserialize(tree).map_err(|error| explain(place.into(), &error.to_string()))
    }
}

/// Puts serde's complaint in the user's words, with the nearest key for an unknown one.
fn explain(place: String, message: &str) -> SettingsError {
    let Some(names) = message.strip_prefix("unknown field ") else {
        return SettingsError { place, problem: message.trim().into(), hint: None };
    };
    let mut names = names.split('`').skip(1).step_by(2);
    let typed = names.next().unwrap_or_default();
    let siblings: Vec<_> = names.collect();
    let elsewhere = || {
        let all = Layer::of("", &Settings::default()).values.into_keys();
        let dotted: Vec<_> = all.map(|key| key.join(".")).collect();
        let same_name = dotted.iter().filter(|key| key.rsplit('.').next() == Some(typed));
        // Several tables have a `base_url`, and the model's is the one that most people set.
        let same_name = same_name.min_by_key(|key| !key.starts_with("model."));
        same_name.or_else(|| nearest(typed, &dotted)).cloned()
    };
    let hint = match nearest(typed, &siblings).map(|name| name.to_string()).or_else(elsewhere) {
        Some(key) => format!("did you mean `{key}`?"),
        None => format!("the keys here are {}", siblings.join(", ")),
    };
    SettingsError { place, problem: format!("unknown key `{typed}`"), hint: Some(hint) }
}
