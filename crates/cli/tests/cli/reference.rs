//! Writes the two references from what the binary says of itself, and checks that docs/reference holds them.
//! `scripts/reference` saves them there.

use serde_json::Value;
use tiller_testkit::*;

use crate::manual::checkout;

#[track_caller]
fn is_current(name: &str, title: &str, body: &str) {
    let file = checkout().join("docs/reference").join(name);
    let page = format!("<!-- scripts/reference writes this page. -->\n\n# {title}\n\n{body}");
    if std::env::var_os("TILLER_WRITE_REFERENCE").is_some() {
        std::fs::write(&file, &page).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == page, "{name} is out of date; run scripts/reference");
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn row<const N: usize>(cells: [&str; N]) -> String {
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|").replace('\n', " ")).join(" | "))
}

fn table<const N: usize>(headings: [&str; N], rows: String) -> String {
    if rows.is_empty() { rows } else { format!("\n{}{}{rows}", row(headings), row(["---"; N])) }
}

fn arguments(listed: &Value) -> String {
    let describe = |argument: &Value| {
        let mut help = text(&argument["help"]).replace('<', "&lt;");
        let choices: Vec<_> = items(&argument["choices"]).iter().map(text).collect();
        if !choices.iter().all(|choice| help.contains(choice)) {
            help += &format!(": `{}`", choices.join("`, `"));
        }
        help.extend(argument["default"].as_str().map(|default| format!(" [default: {default}]")));
        row([&format!("`{}`", text(&argument["form"])), &help])
    };
    table(["Argument", "Meaning"], items(listed).iter().map(describe).collect())
}

#[test]
fn the_commands_are_current() {
    let help = Project::empty().tiller(&["help"]).result;
    let mut body = format!(
        "[The command line](../commands.md) has the JSON and the exit codes. Every command takes these options:\n{}",
        arguments(&help["global_options"])
    );
    for command in items(&help["commands"]) {
        let [name, summary, example] = ["name", "summary", "example"].map(|key| text(&command[key]));
        body += &format!(
            "\n## tiller {name}\n\n{summary}.\n\n```sh\n{example}\n```\n{}",
            arguments(&command["arguments"])
        );
    }
    is_current("commands.md", "Every command", &body);
}

/// What a value of this schema is, in a few words.
fn form(schema: &Value) -> Vec<String> {
    let alternatives = [&schema["oneOf"], &schema["anyOf"]].into_iter().flat_map(items).flat_map(form);
    let choices = items(&schema["enum"]).iter().chain(schema.get("const")).filter(|choice| !choice.is_null());
    let listed: Vec<_> = alternatives.chain(choices.map(|choice| format!("`{choice}`"))).collect();
    let kind = schema["title"].as_str().or(schema["type"].as_str()).or(schema["type"][0].as_str());
    match kind.unwrap_or_default() {
        _ if !listed.is_empty() => listed,
        "null" => Vec::new(),
        "array" => vec![format!("list of {}", form(&schema["items"]).join(", "))],
        kind => vec![kind.into()],
    }
}

/// A row for each key at or under `key`.
fn keys(key: &str, schema: &Value, meaning: &str) -> String {
    let inner = |(name, schema): (&String, &Value)| {
        keys(&format!("{key}.{name}"), schema, text(&schema["description"]))
    };
    let own = |form: &str, default: &str| row([&format!("`{key}`"), form, default, meaning]);
    match (schema["properties"].as_object(), &schema["additionalProperties"], &schema["items"]) {
        (Some(properties), ..) => properties.iter().map(inner).collect(),
        (_, each @ Value::Object(_), _) => keys(&format!("{key}.NAME"), each, meaning),
        (.., each) if each["type"] == "object" => {
            own("list of tables", "") + &keys(&format!("{key}[]"), each, meaning)
        }
        _ => {
            let default = schema.get("default").filter(|default| !default.is_null());
            own(&form(schema).join(", "), &default.map(|default| format!("`{default}`")).unwrap_or_default())
        }
    }
}

#[test]
fn the_settings_are_current() {
    let schema = Project::empty().tiller(&["config", "schema"]).result;
    let (mut loose, mut tables) = (String::new(), String::new());
    let headings = ["Key", "Form", "Default", "Meaning"];
    for (name, schema) in schema["properties"].as_object().unwrap() {
        let meaning = text(&schema["description"]);
        let rows = keys(name, schema, meaning);
        match text(&schema["type"]) {
            "object" => {
                tables += &format!("\n## {name}\n\n{}\n{}", meaning.replace('\n', " "), table(headings, rows))
            }
            _ => loose += &rows,
        }
    }
    let opening = "[Settings](../settings.md) says where they are kept. A duration reads `\"30s\"`, `\"10m\"` or `\"1h\"`, and a \
        size `\"64MiB\"`.\n";
    is_current("settings.md", "Every setting", &[opening, &table(headings, loose), &tables].concat());
}
