//! Gathering settings: the user's file, the project's, and the environment.

use std::path::{Path, PathBuf};

use tiller_core::id::Digest;
use tiller_core::settings::{Layer, Settings};
use tiller_core::units::Size;
use tiller_store::{Permission, Store};
use tiller_workspace::text::Text;

use crate::{Error, Places};

const MAX_FILE: Size = Size::mib(1);
/// Each key, and the end of the name of the variable that sets it.
const VARIABLES: [(&str, &str); 3] =
    [("model.base_url", "BASE_URL"), ("model.name", "MODEL"), ("model.api_key", "API_KEY")];
const EMBEDDING_VARIABLES: [(&str, &str); 3] =
    [("embedding.base_url", "BASE_URL"), ("embedding.model", "MODEL"), ("embedding.api_key", "API_KEY")];
const SHARING_VARIABLES: [(&str, &str); 2] =
    [("postgres.url", "POSTGRES_URL"), ("otlp.endpoint", "OTLP_ENDPOINT")];
/// They bear on the notes and the record of every project, so no one project's file may set them.
const USERS_ONLY: [&str; 6] = ["embedding.", "mcp.all_projects", "nodes.", "otlp.", "postgres.", "telegram."];

pub struct Sources {
    /// The layers in force. A later one wins.
    pub layers: Vec<Layer>,
    /// The project's keys that loosen something.
    pub needs_trust: Layer,
    pub is_trusted: bool,
}

impl Sources {
    pub fn read(places: &Places, store: &Store, workspace: &Path) -> Result<Self, Error> {
        let user = layer(&places.settings_file())?;
        let mut project = layer(&project_file(workspace))?;
        let mut keys = project.values.keys().map(|key| key.join("."));
        if let Some(key) = keys.find(|key| USERS_ONLY.iter().any(|start| key.starts_with(start))) {
            let error = Error::usage(format!("{}: a project cannot set `{key}`", project.origin));
            return Err(error.hint(format!("move it to {}", user.origin)));
        }
        let needs_trust = project.hold_back(&user)?;
        let is_trusted = needs_trust.values.is_empty()
            || store.permitted(workspace, Permission::Trust)?.contains(&fingerprint(&needs_trust));
        if is_trusted {
            project.values.extend(needs_trust.values.clone());
        }
        let mut layers = vec![user, project];
        let (vllm, own) = (environment("VLLM", VARIABLES), environment("TILLER", VARIABLES));
        // vLLM's key and model go only to vLLM's address, or to a server that is found on this machine.
        let names_server = |layers: &[Layer]| {
            layers.iter().any(|layer| layer.sets("model.base_url") || layer.sets("model.connection"))
        };
        if !names_server(&own) && (names_server(&vllm) || !names_server(&layers)) {
            layers.extend(vllm);
        }
        layers.extend(own);
        layers.extend(machine_variables());
        Ok(Self { layers, needs_trust, is_trusted })
    }

    /// The user's own file.
    pub fn user(&self) -> &Layer {
        &self.layers[0]
    }

    /// The settings, with these layers on top.
    pub fn settings<const N: usize>(&self, above: [Layer; N]) -> Result<Settings, Error> {
        Ok(Layer::stack(self.layers.iter().chain(&above))?)
    }
}

/// The variables that set what no project may.
pub fn machine_variables() -> Vec<Layer> {
    [environment("EMBEDDING", EMBEDDING_VARIABLES), environment("TILLER", SHARING_VARIABLES)].concat()
}

fn environment<const N: usize>(prefix: &str, variables: [(&str, &str); N]) -> Vec<Layer> {
    let layer = |(key, suffix)| {
        let name = format!("{prefix}_{suffix}");
        let value = tiller_core::environment::text(&name);
        Layer::named(name).with(key, value)
    };
    variables.map(layer).into()
}

/// What `tiller trust` records. It changes with any key that needs trust, and with nothing else.
pub fn fingerprint(needs_trust: &Layer) -> String {
    Digest::of(serde_json::json!(needs_trust.values.iter().collect::<Vec<_>>()).to_string().as_bytes())
        .to_string()
}

pub fn project_file(workspace: &Path) -> PathBuf {
    workspace.join(".tiller/config.toml")
}

pub fn layer(file: &Path) -> Result<Layer, Error> {
    Ok(Layer::parse(&file.display().to_string(), &text(file)?)?)
}

/// A settings file's text. One that does not exist is empty.
pub fn text(file: &Path) -> Result<String, Error> {
    text_within(file, MAX_FILE)
}

pub fn text_within(file: &Path, limit: Size) -> Result<String, Error> {
    let unusable =
        |why: String| Error::usage(format!("{}: {why}", file.display())).hint("mend or remove the file");
    let bytes = match file.metadata() {
        Err(error)
            if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) =>
        {
            Vec::new()
        }
        Ok(about) if !about.is_file() || about.len() > limit.0 => {
            return Err(unusable(format!("not a regular file of at most {limit}")));
        }
        _ => std::fs::read(file).map_err(|error| unusable(error.to_string()))?,
    };
    let text = Text::of(&bytes).ok_or_else(|| unusable("not a text file".into()))?;
    String::from_utf8(text.body.into_owned()).map_err(|error| unusable(format!("{error}; save it as UTF-8")))
}

/// What is in a folder of modes or skills. One that is missing, or is no folder, holds nothing.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
