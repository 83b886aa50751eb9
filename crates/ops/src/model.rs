//! `model`: see what the server has, choose, try, and set one up.

use clap::Args;
use serde::Serialize;
use tiller_core::fault::Code;
use tiller_core::settings::{Layer, ModelSettings};
use tiller_core::units::some_of;
use tiller_model::{Listing, ModelInfo};
use tiller_workspace::text::clipped;

use crate::editor::Editor;
use crate::list::{self, Paging, Row, table};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View, serve};

const KEYS: [&str; 2] = ["model.api_key", "model.api_key_env"];
const STOPPED: &str = "its own server, started when needed";

#[derive(Serialize)]
pub struct Served {
    #[serde(flatten)]
    pub info: ModelInfo,
    /// `None` for Tiller's own while it is stopped.
    server: Option<String>,
    pub chosen: bool,
}

impl Row for Served {
    const HEADINGS: &[&str] = &["model", "window", "server", ""];

    fn cells(&self) -> Vec<String> {
        let window = self.info.window.map_or("?".into(), |tokens| tokens.to_string());
        vec![
            self.info.name.clone(),
            window,
            self.server.as_deref().unwrap_or(STOPPED).into(),
            if self.chosen { "chosen" } else { "" }.into(),
        ]
    }
}

/// The models of the named connection, of the chosen server, or else of every server on this machine.
pub async fn served(context: &Context, connection: Option<&str>) -> Result<Vec<Served>, Error> {
    let mut settings = context.settings_here(Layer::default())?;
    if connection.is_none() && serve::own_is_stopped(context, &mut settings)? {
        let (name, window) = (tiller_host::served_name(&settings.server)?, settings.server.window.into());
        let info = ModelInfo { name, window: Some(window), ..ModelInfo::default() };
        return Ok(vec![Served { info, server: None, chosen: true }]);
    }
    let model = &settings.model;
    let in_use =
        connection.is_none() || model.base_url.is_none() && connection == model.connection.as_deref();
    let (mut rows, mut seeking) = (Vec::new(), in_use);
    for listing in context.front.unless_stopped(listings(model, connection)).await? {
        let chosen = listing.chosen(model.name.as_deref()).filter(|_| seeking);
        seeking &= chosen.is_none();
        rows.extend(listing.models.iter().map(|info| Served {
            chosen: chosen == Some(info),
            info: info.clone(),
            server: Some(listing.url.clone()),
        }));
    }
    Ok(rows)
}

/// The served model with this name, or the only one whose name holds it.
pub async fn named(context: &Context, connection: Option<&str>, name: &str) -> Result<Served, Error> {
    let all = served(context, connection).await?;
    let names = some_of(all.iter().map(|model| &model.info.name));
    let exact = all.iter().any(|model| model.info.name == name);
    let is_meant = |model: &Served| match exact {
        true => model.info.name == name,
        false => model.info.name.to_lowercase().contains(&name.to_lowercase()),
    };
    let mut meant: Vec<_> = all.into_iter().filter(is_meant).collect();
    if meant.is_empty() || meant.len() > 1 && !exact {
        let (problem, names) = match meant.len() {
            0 => ("no model", names),
            _ => ("more than one model", some_of(meant.iter().map(|model| &model.info.name))),
        };
        return Err(Error::new(Code::UnknownId, format!("{problem} is named like `{name}`"))
            .hint(format!("choose from {names}")));
    }
    Ok(Served { chosen: true, ..meant.remove(0) })
}

async fn listings(settings: &ModelSettings, connection: Option<&str>) -> Result<Vec<Listing>, Error> {
    if connection.is_none() && !serve::names_a_server(settings) {
        let found = tiller_model::discover(settings).await?;
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Ok(vec![tiller_model::list_models(settings, connection).await?])
}

/// List the models that can be used
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    paging: Paging,
}

impl Operation for List {
    const ABOUT: About = About::reads("model list", "tiller model list");
    type Output = list::List<Served>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        Ok(self.paging.page(served(context, None).await?))
    }
}

/// Choose the model for later sessions
#[derive(Args)]
pub struct Use {
    /// A model's name, or a part that only one has
    name: String,
    /// Take it from this connection
    #[arg(long, value_name = "NAME")]
    connection: Option<String>,
}

impl Operation for Use {
    const ABOUT: About = About::changes("model use", "tiller model use qwen");
    type Output = Served;

    async fn run(self, context: &Context) -> Result<Served, Error> {
        let model = named(context, self.connection.as_deref(), &self.name).await?;
        let mut file = Editor::open(context.places.settings_file())?;
        if let Some(connection) = self.connection {
            if file.get("model.base_url").is_none() && KEYS.iter().any(|key| file.get(key).is_some()) {
                return Err(Error::usage("the key under [model] would be sent to this connection")
                    .hint("remove it with `tiller config unset model.api_key`, or `model.api_key_env`"));
            }
            serve::leave_server(context, &mut file)?;
            file.set("model.connection", connection.into())?;
            serve::note_overrides(context, &["BASE_URL", "API_KEY"]);
        }
        file.set("model.name", model.info.name.as_str().into())?;
        serve::note_overrides(context, &["MODEL"]);
        file.save().map(|_| model)
    }
}

impl Output for Served {
    fn view(&self) -> View {
        View::Text(format!(
            "Tiller now uses {} at {}.",
            self.info.name,
            self.server.as_deref().unwrap_or(STOPPED)
        ))
    }
}

/// Try the model: its window, its speed, and whether calls and the cache work
#[derive(Args)]
pub struct Ping {
    /// The model to try [default: the chosen one]
    name: Option<String>,
}

impl Operation for Ping {
    const ABOUT: About = About::changes("model ping", "tiller model ping").read_only();
    type Output = tiller_model::Ping;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let mut settings =
            context.settings_here(Layer::named("the command line").with("model.name", self.name))?;
        let _server = serve::own_server(context, &mut settings).await?;
        context.front.unless_stopped(async { Ok(tiller_model::Ping::run(&settings.model).await?) }).await
    }
}

impl Output for tiller_model::Ping {
    fn view(&self) -> View {
        let or_unknown = |figure: Option<String>| figure.unwrap_or("not reported".into());
        let word = |value: serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let calls = if self.calls_work { "work" } else { "it did not make the call that it was asked for" };
        let rows = [
            ("Model", format!("{} at {}", self.model, self.url)),
            ("Reply", clipped(&self.reply.split_whitespace().collect::<Vec<_>>().join(" "), 80).into()),
            (
                "Wire",
                format!(
                    "{}, with {} calls",
                    word(serde_json::json!(self.wire)),
                    word(serde_json::json!(self.protocol))
                ),
            ),
            ("Window", or_unknown(self.window.map(|tokens| format!("{tokens} tokens")))),
            ("Slots", or_unknown(self.slots.map(|slots| slots.to_string()))),
            ("First token", format!("{} ms", self.first_token_ms)),
            (
                "Speed",
                self.tokens_per_second
                    .map_or("too few tokens to time".into(), |speed| format!("{speed:.0} tokens a second")),
            ),
            ("Calls", calls.into()),
            (
                "Cache",
                or_unknown(
                    self.cache_reuse.map(|share| format!("{:.0}% of the prompt was reused", share * 100.0)),
                ),
            ),
        ];
        View::Text(table(rows.map(|(label, value)| vec![label.into(), value]).into()))
    }
}

/// Install a model server and a coding model that fit this machine
#[derive(Args)]
pub struct Setup {
    /// A Hugging Face name, or a GGUF file [default: the best that fits]
    #[arg(short, long, value_name = "NAME")]
    model: Option<String>,
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
}

impl Operation for Setup {
    const ABOUT: About = About::changes("model setup", "tiller model setup");
    type Output = tiller_model::Ping;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let mut settings = context.settings_here(Layer::default())?;
        let _server = serve::set_up(context, &mut settings, self.model.as_deref(), self.yes).await?;
        serve::note_overrides(context, &["BASE_URL", "MODEL"]);
        context.front.unless_stopped(async { Ok(tiller_model::Ping::run(&settings.model).await?) }).await
    }
}

/// Stop the model server that Tiller started, without waiting for it to fall idle
#[derive(Args)]
pub struct Stop {}

#[derive(Serialize)]
pub struct Stopped {
    stopped: bool,
}

impl Operation for Stop {
    const ABOUT: About = About::changes("model stop", "tiller model stop");
    type Output = Stopped;

    async fn run(self, context: &Context) -> Result<Stopped, Error> {
        Ok(Stopped { stopped: tiller_host::stop(&context.places.data).await?.is_some() })
    }
}

impl Output for Stopped {
    fn view(&self) -> View {
        View::Text(if self.stopped { "Stopped." } else { "No server of Tiller's is running." }.into())
    }
}
