//! The model's tools: how one is defined, and the table of all of them.

mod apply;
mod change;
mod checkpoint;
mod dispatch;
mod done;
mod explore;
mod git;
mod glob;
mod jobs;
mod lint;
mod machine;
mod more;
mod page;
mod project;
mod rank;
mod read;
mod run_tests;
mod search;
mod shell;
mod signature;
mod supplied;
mod verify;

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tiller_core::event::Sight;
use tiller_core::message::ToolSpec;
use tiller_core::path::WorkPath;
use tiller_core::spelling::nearest;
use tiller_core::units::some_of;
use tiller_guard::secret::Secrets;
use tiller_model::Client;
use tiller_workspace::text::{Text, clipped};
use tiller_workspace::{FileError, Jail};

pub(crate) use self::jobs::OUTPUT_PATH;
pub use self::more::{Listed, catalogue, for_session};
pub(crate) use self::page::head_and_tail;
pub(crate) use self::shell::describe;
use self::signature::signature;
pub use self::verify::{Trial, TrialStatus, prepare_trials, verify};
use crate::turn::Turn;
use crate::{AgentError, secrets};

/// A tool is its arguments. Their doc comments reach the model, so every word costs.
trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;
    /// What models call it after training on other agents.
    const ALIASES: &[&str] = &[];
    const DESCRIPTION: &str;

    fn action(self) -> Result<Action, ToolError>;
}

type Outcome = Result<Output, ToolError>;
type Look = Box<dyn FnOnce(&Desk) -> Outcome + Send>;
type Act = Box<dyn for<'a> FnOnce(&'a mut Turn) -> LocalBoxFuture<'a, Outcome>>;
type Consult = Box<dyn for<'a> FnOnce(&'a mut Turn, &'a Client) -> LocalBoxFuture<'a, Outcome>>;

enum Action {
    /// It only reads, so it runs side by side with its neighbours.
    Look(Look),
    Act(Act),
    /// It asks the model something itself.
    Consult(Consult),
}

/// What a tool that only reads has to work with.
#[derive(Clone)]
struct Desk {
    jail: Arc<Jail>,
    /// Where the index lives.
    data: std::path::PathBuf,
    hidden: Vec<std::path::PathBuf>,
    secrets: Secrets,
    /// The most bytes that one result may hold.
    limit: usize,
}

#[derive(Default)]
struct Output {
    text: String,
    failed: bool,
    /// The lines of a file that the text shows, after `skipped` others.
    sight: Option<(usize, Sight)>,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Output {
    /// Adds a line of Tiller's own.
    fn and(mut self, note: impl std::fmt::Display) -> Self {
        let gap = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
        self.text += &format!("{gap}[{note}]");
        self
    }
}

enum ToolError {
    /// For the model: what went wrong, and what to do next.
    Refused(String),
    /// The turn cannot go on.
    Fatal(AgentError),
}

impl From<String> for ToolError {
    fn from(refusal: String) -> Self {
        Self::Refused(refusal)
    }
}

impl From<FileError> for ToolError {
    fn from(error: FileError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<AgentError> for ToolError {
    fn from(error: AgentError) -> Self {
        Self::Fatal(error)
    }
}

impl Desk {
    /// Where a path that the model typed leads, if the model may go there.
    fn resolve(&self, typed: &str) -> Result<WorkPath, ToolError> {
        let path = self.jail.resolve(typed)?;
        if self.is_hidden(&path) {
            return Err(ToolError::Refused(format!("{path} is Tiller's own, and closed to tools")));
        }
        Ok(path)
    }

    /// The same, for a path that must exist. None stands for the top folder.
    fn existing(&self, typed: Option<&str>) -> Result<WorkPath, ToolError> {
        let path = self.resolve(typed.unwrap_or("."))?;
        if self.jail.root().join(path.as_path()).exists() { Ok(path) } else { Err(self.missing(&path)) }
    }

    /// As many lines as fit in one result, and then how to get the `rest`.
    fn list(&self, lines: impl Iterator<Item = String>, rest: &str) -> Output {
        const MAX_LINE_BYTES: usize = 320;
        let (mut text, mut used, mut lines) = (String::new(), 0, lines.fuse());
        while used < self.limit
            && let Some(line) = lines.next()
        {
            let line = format!("{}\n", clipped(&self.secrets.mask(&line), MAX_LINE_BYTES));
            used += page::weight(&line);
            text += &line;
        }
        match lines.count() {
            0 => text.into(),
            left => Output::from(text).and(format_args!("{left} more. For those, {rest}.")),
        }
    }

    fn is_hidden(&self, path: &WorkPath) -> bool {
        let location = self.jail.root().join(path.as_path());
        self.hidden.iter().any(|hidden| location.starts_with(hidden) && !self.jail.root().starts_with(hidden))
    }

    /// A text file as the model may see it. It is masked whole, before any of it is cut.
    fn text(&self, path: &WorkPath, bytes: &[u8]) -> Option<String> {
        if secrets::is_dotenv(path) {
            secrets::learn(&self.secrets, bytes);
        }
        Some(self.secrets.mask(&String::from_utf8_lossy(&Text::of(bytes)?.body)).into_owned())
    }

    /// Says that `path` does not exist, and which real file is most like it.
    fn missing(&self, path: &WorkPath) -> ToolError {
        ToolError::Refused(match tiller_workspace::search::nearest_path(&self.jail, path) {
            Some(real) => format!("{path} does not exist; did you mean {real}?"),
            None => format!("{path} does not exist; read a folder to list its files"),
        })
    }
}

struct Entry {
    name: &'static str,
    aliases: &'static [&'static str],
    /// The system prompt names the groups, so that the model knows what to ask `more` for.
    group: &'static str,
    spec: fn() -> ToolSpec,
    parse: fn(Value) -> Result<Action, ToolError>,
    accepts: fn(Value) -> bool,
}

/// The first six are advertised. The rest are found through `more`, so the list never changes.
/// A group's rows stay together.
const CATALOGUE: &[Entry] = &[
    entry::<read::Read>("files"),
    entry::<search::Search>("files"),
    entry::<change::Edit>("files"),
    entry::<change::Write>("files"),
    entry::<shell::Shell>("system"),
    entry::<more::More>("system"),
    entry::<glob::Glob>("files"),
    entry::<apply::ApplyPatch>("files"),
    entry::<git::GitDiff>("git"),
    entry::<git::GitLog>("git"),
    entry::<git::GitBranch>("git"),
    entry::<git::GitCommit>("git"),
    entry::<checkpoint::Checkpoint>("git"),
    entry::<checkpoint::Rollback>("git"),
    entry::<run_tests::RunTests>("tests"),
    entry::<project::ProjectIndex>("project"),
    entry::<project::Dependencies>("project"),
    entry::<project::Outline>("project"),
    entry::<project::Symbol>("project"),
    entry::<project::ProjectMap>("project"),
    entry::<lint::Lint>("lint"),
    entry::<lint::Format>("lint"),
    entry::<machine::Environment>("system"),
    entry::<machine::SystemStatus>("system"),
    entry::<jobs::Jobs>("jobs"),
    entry::<jobs::JobOutput>("jobs"),
    entry::<jobs::JobStop>("jobs"),
    entry::<explore::Explore>("explore"),
    entry::<done::Done>("done"),
];
const ADVERTISED: usize = 6;

const fn entry<T: Tool>(group: &'static str) -> Entry {
    let accepts = |arguments| T::deserialize(arguments).is_ok();
    Entry { name: T::NAME, aliases: T::ALIASES, group, spec: spec::<T>, parse: parse::<T>, accepts }
}

fn advertised() -> Vec<ToolSpec> {
    CATALOGUE[..ADVERTISED].iter().map(|entry| (entry.spec)()).collect()
}

/// The groups of the tools that are not advertised.
pub fn groups() -> Vec<&'static str> {
    let mut groups: Vec<_> = CATALOGUE[ADVERTISED..].iter().map(|entry| entry.group).collect();
    groups.dedup();
    groups
}

/// The other tools, and all under the names that other agents give them, for recovering calls sent as text.
pub fn unadvertised() -> Vec<ToolSpec> {
    let named = |(at, entry): (usize, &'static Entry)| {
        let (spec, names) =
            ((entry.spec)(), entry.aliases.iter().chain((at >= ADVERTISED).then_some(&entry.name)));
        names.map(move |name| ToolSpec { name: name.to_string(), ..spec.clone() })
    };
    CATALOGUE.iter().enumerate().flat_map(named).collect()
}

/// The tool's schema, cut down to what a model needs.
fn spec<T: Tool>() -> ToolSpec {
    let full = schemars::schema_for!(T).to_value();
    let lean = |property: &Value| {
        let mut lean = json!({"type": property["type"].get(0).unwrap_or(&property["type"])});
        if let Some(description) = property.get("description") {
            lean["description"] = description.clone();
        }
        lean
    };
    let properties = full["properties"].as_object().into_iter().flatten();
    let properties: Map<_, _> = properties.map(|(name, property)| (name.clone(), lean(property))).collect();
    let mut parameters = json!({"type": "object", "properties": properties});
    if let Some(required) = full.get("required") {
        parameters["required"] = required.clone();
    }
    ToolSpec { name: T::NAME.into(), description: T::DESCRIPTION.into(), parameters }
}

fn parse<T: Tool>(arguments: Value) -> Result<Action, ToolError> {
    let invalid =
        |error| ToolError::Refused(format!("invalid arguments: {error}. Call {}", signature(&spec::<T>())));
    T::deserialize(arguments).map_err(invalid)?.action()
}

fn entry_named(name: &str) -> Option<&'static Entry> {
    CATALOGUE
        .iter()
        .find(|entry| entry.aliases.iter().chain([&entry.name]).any(|n| n.eq_ignore_ascii_case(name)))
}

/// Says which of a call's arguments its tool takes no notice of, since the model would believe that they had worked.
fn ignored(name: &str, arguments: &Value) -> Option<String> {
    /// These explain a call to a person, and ask for nothing.
    const REMARKS: [&str; 5] = ["description", "explanation", "instruction", "justification", "reason"];
    if name == more::More::NAME
        && let Ok(Ok((inner, arguments))) = more::More::deserialize(arguments).map(more::More::call)
    {
        return ignored(&inner, &arguments);
    }
    let entry = entry_named(name)?;
    // No parameter takes a list of tables, so a key that can hold one is not read, under any of its names.
    let is_unread = |key: &&String| {
        let mut probe = arguments.clone();
        probe[key] = json!([{}]);
        (entry.accepts)(probe)
    };
    let keys = arguments.as_object()?.keys().filter(|key| !REMARKS.contains(&key.as_str()));
    let keys = some_of(keys.take(16).filter(is_unread));
    (!keys.is_empty()).then(|| format!("Ignored: {keys}. The call is {}", signature(&(entry.spec)())))
}

fn action(name: &str, arguments: Value) -> Result<Action, ToolError> {
    if let Some(entry) = entry_named(name) {
        return (entry.parse)(arguments);
    }
    let name = name.to_owned();
    Ok(Action::Act(Box::new(|turn| Box::pin(async move { turn.call_supplied(&name, arguments).await }))))
}

fn unknown(name: &str) -> String {
    let names = || CATALOGUE.iter().map(|entry| entry.name);
    let guess = nearest(name, names()).map_or_else(String::new, |near| format!(" Did you mean {near}?"));
    let listed = names().take(ADVERTISED).collect::<Vec<_>>().join(", ");
    format!("there is no tool `{name}`.{guess} The tools are {listed}")
}
