//! `status`: the machine, the model server and the store.

use clap::Args;
use serde::Serialize;
use tiller_core::settings::{Layer, Settings};
use tiller_core::units::{count, some_of};
use tiller_model::{Listing, ModelError};

use crate::operation::{Operation, Output};
use crate::record::import::Holdings;
use crate::{About, Context, Error, View, serve};

/// Show CPU, memory, disk, GPUs, the model server and the size of the store
#[derive(Args)]
pub struct Status {}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    machine: tiller_host::Status,
    server: Server,
    store: Holdings,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Server {
    Up(Listing),
    /// Tiller's own, which starts when it is needed.
    Idle {
        model: String,
    },
    Down {
        reason: String,
        #[serde(skip)]
        error: ModelError,
    },
}

/// Looks at the server that a turn would use, and starts none.
pub async fn server(context: &Context) -> Result<Server, Error> {
    server_for(context, context.settings_here(Layer::default())?).await
}

pub async fn server_for(context: &Context, mut settings: Settings) -> Result<Server, Error> {
    if serve::own_is_stopped(context, &mut settings)? {
        return Ok(Server::Idle { model: tiller_host::served_name(&settings.server)? });
    }
    let look = async {
        let listing = tiller_model::list_models(&settings.model, None).await;
        Ok(listing.map_or_else(|error| Server::Down { reason: error.to_string(), error }, Server::Up))
    };
    context.front.unless_stopped(look).await
}

impl std::fmt::Display for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Up(Listing { url, slots, models, .. }) => {
                let describe = |model: &tiller_model::ModelInfo| match model.window {
                    Some(window) => format!("{} ({window} tokens)", model.name),
                    None => model.name.clone(),
                };
                write!(f, "{url} serves {}", some_of(models.iter().map(describe)))?;
                slots.map_or(Ok(()), |slots| write!(f, ", with {}", count(slots, "slot")))
            }
            Self::Idle { model } => write!(f, "stopped; Tiller starts it with {model} when needed"),
            Self::Down { reason, .. } => f.write_str(reason),
        }
    }
}

impl Operation for Status {
    const ABOUT: About = About::reads("status", "tiller status");
    type Output = Report;

    async fn run(self, context: &Context) -> Result<Report, Error> {
        let (machine, server) = tokio::join!(tiller_host::status(&context.places.data), server(context));
        Ok(Report { machine: machine?, server: server?, store: Holdings::of(&context.store()?)? })
    }
}

impl Output for Report {
    fn view(&self) -> View {
        View::Text(format!(
            "{}\nServer  {}\nStore   {}",
            self.machine.to_string().trim_end(),
            self.server,
            self.store
        ))
    }
}
