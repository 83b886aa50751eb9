//! `connection`: named model endpoints, and their keys.

use std::os::unix::fs::PermissionsExt;

use clap::Args;
use tiller_core::fault::Code;
use tiller_core::settings::{Connection, Layer, Wire};
use tiller_model::KnownConnection;

use crate::editor::Editor;
use crate::list::{self, Paging, Row};
use crate::model::{Served, served};
use crate::operation::{Operation, Output, one_of};
use crate::places::is_plain;
use crate::{About, Context, Error, View, account};

impl Row for KnownConnection {
    const HEADINGS: &[&str] = &["name", "address", "key"];

    fn cells(&self) -> Vec<String> {
        let key = match (&self.key_variable, self.has_key) {
            (Some(variable), true) => format!("${variable}"),
            (Some(variable), false) => format!("${variable}, not set"),
            (None, true) => "stored".into(),
            (None, false) => "none".into(),
        };
        vec![self.name.clone(), self.url.clone(), key]
    }
}

/// List your connections, then the hosted providers known by name
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    paging: Paging,
}

impl Operation for List {
    const ABOUT: About = About::reads("connection list", "tiller connection list");
    type Output = list::List<KnownConnection>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let settings = context.settings_here(Layer::default())?;
        let row =
            |name, url, has_key| KnownConnection { name, url, configured: true, key_variable: None, has_key };
        let accounts = account::accounts(&context.places.data).into_iter();
        let accounts = accounts.map(|(name, vendor)| row(name, format!("an account for {vendor}"), true));
        let pools = settings.fleet.pools.into_iter();
        let pools =
            pools.map(|(name, members)| row(name, format!("a pool of {}", members.join(", ")), false));
        Ok(self.paging.page(accounts.chain(pools).chain(tiller_model::connections(&settings.model)?)))
    }
}

/// Add a connection, or replace one
#[derive(Args)]
pub struct Add {
    /// A name of your own, or a hosted provider's, such as openrouter
    name: String,
    /// The server's address; a hosted provider needs none
    url: Option<String>,
    /// Take the key from this variable at each use
    #[arg(long, value_name = "VARIABLE")]
    key_env: Option<String>,
    /// Read the key from stdin, and store it in your settings
    #[arg(long, conflicts_with = "key_env")]
    key_stdin: bool,
    /// The API that it speaks [default: detected]
    #[arg(long, value_parser = one_of::<Wire>(&["chat", "ollama", "messages", "responses"]))]
    wire: Option<Wire>,
}

impl Operation for Add {
    const ABOUT: About =
        About::changes("connection add", "tiller connection add lab http://lab:8000/v1 --key-env LAB_KEY");
    type Output = KnownConnection;

    async fn run(self, context: &Context) -> Result<KnownConnection, Error> {
        if !is_plain(&self.name) {
            return Err(Error::usage("that cannot name a connection")
                .hint("give a name of letters, digits, `-` and `_`, then the address"));
        }
        // A key that is pasted here by mistake must not be echoed.
        if self.key_env.as_ref().is_some_and(|name| !is_plain(name) || name.contains('-')) {
            return Err(Error::usage("--key-env takes the name of a variable")
                .hint("pipe the key itself to --key-stdin"));
        }
        let unpiped = |error: Error| error.hint("pipe it in, or name its variable with --key-env");
        let api_key = match self.key_stdin {
            true => Some(context.text(None, "key").await.map_err(unpiped)?),
            false => None,
        };
        if api_key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Error::usage(
                "that is no key: it holds a space, a line break or a character outside ASCII",
            )
            .hint("pipe in the key alone"));
        }
        let connection =
            Connection { base_url: self.url, wire: self.wire, api_key, api_key_env: self.key_env };
        let settings = context.settings_here(Layer::default())?;
        if account::commands::is_taken(context, &settings, &self.name) {
            return Err(
                Error::usage(format!("{} names an account or a pool", self.name)).hint("choose another name")
            );
        }
        let mut settings = settings.model;
        settings.connections.insert(self.name.clone(), connection.clone());
        let known = tiller_model::connections(&settings)?.into_iter().find(|known| known.name == self.name);

        let (mut file, key) = (Editor::open(context.places.settings_file())?, key(&self.name));
        file.remove(&key)?;
        file.set_all(&key, &connection)?;
        file.save()?;
        if connection.api_key.is_some() {
            let private = std::fs::Permissions::from_mode(0o600);
            std::fs::set_permissions(context.places.settings_file(), private).map_err(Error::failed)?;
        }
        if let Some(KnownConnection { key_variable: Some(variable), has_key: false, .. }) = &known {
            context.notice(&format!("{variable} holds no key yet"));
        }
        known.ok_or_else(|| Error::failed("the connection was saved, but cannot be read back"))
    }
}

impl Output for KnownConnection {
    fn view(&self) -> View {
        let name = &self.name;
        View::Text(format!(
            "Added {name} at {}. `tiller connection models {name}` lists its models.",
            self.url
        ))
    }
}

fn key(name: &str) -> String {
    format!("model.connections.{}", toml_edit::Key::new(name))
}

/// Remove a connection and its stored key
#[derive(Args)]
pub struct Remove {
    /// The connection's name
    name: String,
}

#[derive(serde::Serialize)]
pub struct Removed {
    removed: String,
}

impl Operation for Remove {
    const ABOUT: About = About::changes("connection remove", "tiller connection remove lab");
    type Output = Removed;

    async fn run(self, context: &Context) -> Result<Removed, Error> {
        let mut model = context.settings_here(Layer::default())?.model;
        let was_chosen = model.connection.as_ref() == Some(&self.name);
        let is_fallback = model.fallback.iter().any(|spare| spare.connection.as_ref() == Some(&self.name));
        if is_fallback && model.connections.remove(&self.name).is_some_and(|it| it.base_url.is_some()) {
            return Err(Error::usage(format!("`model.fallback` names `{}`", self.name))
                .hint("take it out there first; `tiller config path` shows the file"));
        }
        let mut file = Editor::open(context.places.settings_file())?;
        let was_account = account::commands::forget(context, &mut file, &self.name)?;
        if !file.remove(&key(&self.name))? && !was_chosen && !was_account {
            let error =
                Error::new(Code::UnknownId, format!("your settings have no connection `{}`", self.name));
            return Err(error.hint("`tiller connection list` shows them"));
        }
        if was_chosen {
            file.remove("model.connection")?;
            file.remove("model.name")?;
        }
        file.save().map(|_| Removed { removed: self.name })
    }
}

impl Output for Removed {
    fn view(&self) -> View {
        View::Text(format!("Removed {}.", self.removed))
    }
}

/// List a connection's models
#[derive(Args)]
pub struct Models {
    /// The connection's name
    name: String,
    #[command(flatten)]
    paging: Paging,
}

impl Operation for Models {
    const ABOUT: About = About::reads("connection models", "tiller connection models lab");
    type Output = list::List<Served>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        Ok(self.paging.page(served(context, Some(&self.name)).await?))
    }
}
