//! `config`: show and change settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::Value;
use tiller_core::settings::{Layer, Settings};
use tiller_core::spelling::nearest;

use crate::context::Folder;
use crate::editor::Editor;
use crate::operation::{Operation, Output};
use crate::settings::{Sources, project_file};
use crate::{About, Context, Error, View};

#[derive(Serialize)]
pub struct Setting {
    value: Value,
    /// The file or variable that set it.
    origin: String,
}

/// A value as it may be shown: a key never is.
pub fn shown(key: &[String], value: &Value) -> Value {
    let is_hidden = match (key, value.as_str()) {
        ([.., table, name], Some(text)) if table == "env" || table == "headers" => {
            tiller_mcp::is_literal_secret(name, text)
        }
        ([table, name], Some(url)) if table == "postgres" && name == "url" => {
            url.contains("password=")
                || url.split_once('@').is_some_and(|(user, _)| user.matches(':').count() > 1)
        }
        ([.., name], Some(_)) => name == "api_key",
        _ => false,
    };
    if is_hidden { "(hidden)".into() } else { value.clone() }
}

fn in_force(context: &Context, folder: &Folder) -> Result<BTreeMap<String, Setting>, Error> {
    let sources = Sources::read(&context.places, &context.store()?, &folder.any()?)?;
    let setting = |(key, value): (Vec<String>, Value)| {
        let origin = sources.layers.iter().rfind(|layer| layer.values.contains_key(&key));
        let origin = origin.map_or("default", |layer| &layer.origin).into();
        (key.join("."), Setting { value: shown(&key, &value), origin })
    };
    Ok(Layer::of("", &sources.settings([])?).values.into_iter().map(setting).collect())
}

fn unknown_key<'a>(key: &str, known: impl Iterator<Item = &'a String>) -> Error {
    let hint = nearest(key, known)
        .map_or("`tiller config` lists the keys".into(), |near| format!("did you mean `{near}`?"));
    Error::usage(format!("unknown key `{key}`")).hint(hint)
}

/// Show every setting in force, and where it comes from
#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    folder: Folder,
}

impl Operation for Show {
    const ABOUT: About = About::reads("config show", "tiller config show");
    type Output = BTreeMap<String, Setting>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        in_force(context, &self.folder)
    }
}

impl Output for BTreeMap<String, Setting> {
    fn view(&self) -> View {
        let line = |(key, Setting { value, origin }): (&String, &Setting)| match (value, origin.as_str()) {
            (Value::Null, _) => format!("# {key} is not set\n"),
            (_, "default") => format!("{key} = {value}\n"),
            _ => format!("{key} = {value}  # {origin}\n"),
        };
        View::Text(self.iter().map(line).collect())
    }
}

/// Print one setting
#[derive(Args)]
pub struct Get {
    /// A dotted key, such as check.command
    key: String,
    #[command(flatten)]
    folder: Folder,
}

impl Operation for Get {
    const ABOUT: About = About::reads("config get", "tiller config get budget.steps");
    type Output = Setting;

    async fn run(self, context: &Context) -> Result<Setting, Error> {
        let mut all = in_force(context, &self.folder)?;
        all.remove(&self.key).ok_or_else(|| unknown_key(&self.key, all.keys()))
    }
}

impl Output for Setting {
    fn view(&self) -> View {
        View::Text(match &self.value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        })
    }
}

#[derive(Args)]
pub(crate) struct Target {
    /// Use the project's .tiller/config.toml instead of your own file
    #[arg(long)]
    pub project: bool,
    #[command(flatten)]
    pub folder: Folder,
}

impl Target {
    pub fn file(&self, context: &Context) -> Result<PathBuf, Error> {
        Ok(if self.project { project_file(&self.folder.locate()?) } else { context.places.settings_file() })
    }
}

#[derive(Serialize)]
pub struct File {
    pub path: String,
}

impl Output for File {
    fn view(&self) -> View {
        View::Text(self.path.clone())
    }
}

/// Print the path of the settings file
#[derive(Args)]
pub struct Path {
    #[command(flatten)]
    target: Target,
}

impl Operation for Path {
    const ABOUT: About = About::reads("config path", "tiller config path --project");
    type Output = File;

    async fn run(self, context: &Context) -> Result<File, Error> {
        Ok(File { path: self.target.file(context)?.display().to_string() })
    }
}

/// Print the JSON Schema of a settings file, by which an editor can complete and check one
#[derive(Args)]
pub struct Schema;

#[derive(Serialize)]
pub struct Described(Value);

impl Operation for Schema {
    const ABOUT: About = About::reads("config schema", "tiller config schema > tiller.schema.json");
    type Output = Described;

    async fn run(self, _: &Context) -> Result<Described, Error> {
        Ok(Described(Settings::schema()))
    }
}

impl Output for Described {
    fn view(&self) -> View {
        View::Text(format!("{:#}", self.0))
    }
}

/// Change one setting, keeping the file's comments
#[derive(Args)]
pub struct Set {
    /// A dotted key, such as check.command
    key: String,
    /// Plain text, or a TOML value such as 50 or ["a", "b"]; `-` reads it from stdin
    value: String,
    #[command(flatten)]
    target: Target,
}

impl Operation for Set {
    const ABOUT: About = About::changes("config set", "tiller config set check.command 'make test'");
    type Output = File;

    async fn run(self, context: &Context) -> Result<File, Error> {
        let text = context.text(Some(self.value), "value").await?;
        let mut file = Editor::open(self.target.file(context)?)?;
        // `true` is a boolean to one key and a command to another, so the key decides.
        let as_toml = text.parse::<toml_edit::Value>().ok().filter(|value| !value.is_str());
        match as_toml.map(|value| file.set(&self.key, value)) {
            Some(Ok(())) => {}
            Some(Err(error)) => file.set(&self.key, text.into()).map_err(|_| error)?,
            None => file.set(&self.key, text.into())?,
        }
        file.save()
    }
}

/// Remove one setting, so that its default applies
#[derive(Args)]
pub struct Unset {
    /// A dotted key, such as check.command
    key: String,
    #[command(flatten)]
    target: Target,
}

impl Operation for Unset {
    const ABOUT: About = About::changes("config unset", "tiller config unset check.command");
    type Output = File;

    async fn run(self, context: &Context) -> Result<File, Error> {
        let mut file = Editor::open(self.target.file(context)?)?;
        let known: Vec<_> =
            Layer::of("", &Settings::default()).values.into_keys().map(|key| key.join(".")).collect();
        if !file.remove(&self.key)? && !known.contains(&self.key) {
            return Err(unknown_key(&self.key, known.iter()));
        }
        file.save()
    }
}
