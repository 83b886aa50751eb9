//! An operation's clap definition as a JSON Schema, and JSON arguments as its command line.

use std::any::TypeId;
use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value, json};
use tiller_core::spelling::nearest;

use crate::{Entry, Error};

/// Ends the help of an argument that only a pipe can stand in for. A tool has none.
const PIPED: &str = " [default: what is piped in]";
/// The value name of words that together make one text.
const WORDS: &str = "WORDS";

pub struct Signature {
    command: Command,
    open: Vec<String>,
    flags: Vec<&'static str>,
}

impl Signature {
    pub fn new(entry: &Entry, open: &'static [&'static str], flags: Vec<&'static str>) -> Self {
        let mut command = entry.command().args_override_self(true);
        command.build();
        Self { command, open: open.iter().map(|name| name.to_string()).collect(), flags }
    }

    /// With every argument open.
    pub fn whole(entry: &Entry) -> Self {
        let closed = Self::new(entry, &[], Vec::new());
        let names = closed.command.get_arguments().map(name).filter(|name| *name != "help");
        Self { open: names.map(String::from).collect(), ..closed }
    }

    /// In the operation's order, which its positional arguments depend on.
    fn arguments(&self) -> impl Iterator<Item = &Arg> {
        self.command.get_arguments().filter(|argument| self.open.iter().any(|open| open == name(argument)))
    }

    pub fn schema(&self) -> Value {
        let properties: Map<_, _> = self.arguments().map(|it| (name(it).into(), self.property(it))).collect();
        let required: Vec<_> = self.arguments().filter(|it| is_required(it)).map(name).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }

    fn property(&self, argument: &Arg) -> Value {
        let (kind, mut property) = (kind(argument), json!({}));
        property["type"] = kind.into();
        let choices: Vec<_> =
            argument.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
        if kind == "string" && !choices.is_empty() {
            property["enum"] = choices.into();
        }
        if is_list(argument) {
            property = json!({"type": "array", "items": property});
        }
        property["description"] = help(argument).trim_end_matches(PIPED).into();
        let preset = |flag: &&str| {
            Some(flag.strip_prefix("--")?.strip_prefix(argument.get_long()?)?.strip_prefix('=')?.to_owned())
        };
        let own = || Some(argument.get_default_values().first()?.to_str()?.to_owned());
        if let Some(default) = self.flags.iter().find_map(preset).or_else(own) {
            let typed = serde_json::from_str(&default).ok().filter(|_| kind != "string");
            property["default"] = typed.unwrap_or(default.into());
        }
        property
    }

    /// Each value is joined to its flag or follows `--`, so none can be taken for another flag.
    pub fn parse(&self, given: &Map<String, Value>, folder: Option<&Path>) -> Result<ArgMatches, Error> {
        if let Some(unknown) = given.keys().find(|field| !self.open.contains(field)) {
            let hint = match (nearest(unknown, &self.open), &self.open[..]) {
                (Some(near), _) => format!("did you mean `{near}`?"),
                (None, []) => "this tool takes none".into(),
                (None, all) => format!("the arguments are {}", all.join(", ")),
            };
            return Err(Error::usage(format!("there is no argument `{unknown}`")).hint(hint));
        }
        let (mut line, mut positional): (Vec<OsString>, _) =
            (self.flags.iter().map(Into::into).collect(), Vec::new());
        if let Some(folder) =
            folder.filter(|_| self.command.get_arguments().any(|it| name(it) == "workspace"))
        {
            line.extend(["--workspace".into(), folder.into()]);
        }
        for argument in self.arguments() {
            let values = values(argument, given.get(name(argument)).unwrap_or(&Value::Null))?;
            match argument.get_long() {
                _ if values.is_empty() && is_required(argument) => {
                    return Err(Error::usage(format!("`{}` is missing", name(argument))));
                }
                None => positional.extend(values),
                Some(flag) if kind(argument) == "boolean" => {
                    line.extend((values == ["true"]).then(|| format!("--{flag}").into()));
                }
                Some(flag) => line.extend(values.iter().map(|value| format!("--{flag}={value}").into())),
            }
        }
        line.extend(["--".to_owned()].into_iter().chain(positional).map(Into::into));
        self.command.clone().try_get_matches_from(line).map_err(|error| self.explain(&error))
    }

    /// Clap's complaint, about fields in place of flags.
    fn explain(&self, error: &clap::Error) -> Error {
        let text = error.to_string();
        let complaint = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
        let rename = |text: String, it: &Arg| text.replace(&format!("'{it}'"), &format!("`{}`", name(it)));
        Error::usage(self.arguments().fold(complaint, rename))
    }
}

/// Models send `null` and `""` for what they leave out, `"5"` for 5, and one item for a list of one.
fn values(argument: &Arg, given: &Value) -> Result<Vec<String>, Error> {
    let items = match given {
        Value::Array(items) if matches!(argument.get_action(), ArgAction::Append) => &items[..],
        one => std::slice::from_ref(one),
    };
    let text =
        |item: &Value| match (kind(argument), item.as_str().map_or_else(|| item.to_string(), String::from)) {
            ("boolean", text) if text == "true" || text == "false" => Ok(text),
            ("integer", text) if item.is_number() => Ok(text.trim_end_matches(".0").into()),
            ("integer" | "string", text) if item.is_string() || item.is_number() => Ok(text),
            (kind, _) => {
                let form = if is_list(argument) { format!("array of {kind}s") } else { kind.into() };
                Err(Error::usage(format!("`{}` must be of type {form}", name(argument))))
            }
        };
    items.iter().filter(|item| !item.is_null() && **item != "").map(text).collect()
}

fn name(argument: &Arg) -> &str {
    argument.get_id().as_str()
}

fn help(argument: &Arg) -> String {
    argument.get_help().map(ToString::to_string).unwrap_or_default()
}

fn is_required(argument: &Arg) -> bool {
    argument.is_required_set() || help(argument).ends_with(PIPED)
}

fn is_list(argument: &Arg) -> bool {
    let is_text = argument.get_value_names().is_some_and(|names| names.iter().any(|name| name == WORDS));
    matches!(argument.get_action(), ArgAction::Append) && !is_text
}

fn kind(argument: &Arg) -> &'static str {
    let integers = [
        TypeId::of::<u16>(),
        TypeId::of::<u32>(),
        TypeId::of::<u64>(),
        TypeId::of::<usize>(),
        TypeId::of::<i64>(),
    ];
    match argument.get_action() {
        ArgAction::SetTrue => "boolean",
        _ if integers.iter().any(|integer| argument.get_value_parser().type_id() == *integer) => "integer",
        _ => "string",
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_row_names_an_operation_and_arguments_that_exist() {
        for tool in crate::served::TOOLS.iter().chain(crate::served::worker::all()) {
            assert_eq!(tool.signature().unwrap().arguments().count(), tool.arguments.len(), "{}", tool.name);
        }
    }
}
