//! `help` and `completion`: the command tree, described for a person, a program or a shell.

use clap::{Arg, Command};
use clap_complete::Shell;
use serde_json::{Value, json};
use tiller_ops::{Error, Reply, TABLE, View};

use crate::command::{tree, usage};

const EXAMPLE: &str = "Example: ";

pub fn with_example(command: Command, example: &str) -> Command {
    command.after_help(format!("{EXAMPLE}{example}"))
}

pub fn text(text: String) -> Reply {
    Reply { json: json!({"text": text}), view: View::Text(text), exit: 0 }
}

pub fn completion(shell: Shell) -> Reply {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut tree(), "tiller", &mut script);
    text(String::from_utf8_lossy(&script).into())
}

/// Help on the command that these words name, or on Tiller if there are none.
pub fn about(words: &[&String]) -> Result<Reply, Error> {
    let mut root = tree();
    root.build();
    let mut command = &root;
    for word in words {
        command = command.find_subcommand(word).ok_or_else(|| {
            match command.clone().try_get_matches_from(["", word]) {
                Err(error) => usage(&error),
                Ok(_) => Error::usage(format!("there is no command `{word}` here")),
            }
        })?;
    }
    let options: Vec<_> =
        root.get_arguments().filter(|arg| arg.is_global_set() && !arg.is_hide_set()).map(argument).collect();
    let json = json!({"commands": describe(command), "global_options": options});
    Ok(Reply { json, ..text(command.clone().render_help().to_string()) })
}

fn describe(command: &Command) -> Vec<Value> {
    if command.has_subcommands() {
        return command.get_subcommands().flat_map(describe).collect();
    }
    let name = command.get_bin_name().unwrap_or_default().trim_start_matches("tiller ");
    let about = TABLE.iter().map(|entry| entry.about).find(|about| about.name == name);
    let own = command
        .get_arguments()
        .filter(|arg| !arg.is_global_set() && !arg.is_hide_set() && arg.get_id() != "help");
    vec![json!({
        "name": name,
        "summary": command.get_about().map(ToString::to_string),
        "example": command.get_after_help().map(|after| after.to_string().replace(EXAMPLE, "")),
        "mutates": about.is_some_and(|about| about.mutates),
        "role": about.map_or(tiller_core::role::Role::Operator, |about| about.role),
        "arguments": own.map(argument).collect::<Vec<_>>(),
    })]
}

fn argument(arg: &Arg) -> Value {
    let takes_value = arg.get_action().takes_values();
    let choices = arg.get_possible_values();
    json!({
        "name": arg.get_long().map_or_else(|| arg.get_id().to_string(), |long| format!("--{long}")),
        "form": arg.get_short().map_or_else(|| arg.to_string(), |short| format!("-{short}, {arg}")),
        "default": arg.get_default_values().first().filter(|_| takes_value).map(|value| value.to_string_lossy()),
        "help": arg.get_help().map(ToString::to_string),
        "required": arg.is_required_set(),
        "takes_value": takes_value,
        "choices": choices.iter().filter(|_| takes_value).map(|choice| choice.get_name()).collect::<Vec<_>>(),
    })
}
