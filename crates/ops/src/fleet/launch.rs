//! What a session keeps from the command that created it. It may hold keys, so it has a private file to itself.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use serde::{Deserialize, Serialize};
use tiller_core::id::SessionId;
use tiller_core::settings::{Layer, Settings};
use tiller_core::standing::Wish;
use tiller_core::units::{Size, Span};
use tiller_store::Store;
use tiller_store::database::private_folder;

use crate::turn::Proving;
use crate::{Error, Places};

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub settings: Settings,
    pub variables: Vec<(OsString, OsString)>,
    pub proving: Proving,
    pub mode: Option<String>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Limits over the whole session")]
pub(crate) struct Ceilings {
    /// Time spent working, such as 2h
    #[arg(long, value_name = "DURATION")]
    limit_time: Option<Span>,
    /// Tokens read and written
    #[arg(long, value_name = "N")]
    limit_tokens: Option<u64>,
    /// US dollars
    #[arg(long, value_name = "AMOUNT")]
    limit_cost: Option<f64>,
    /// Resident memory of its commands, such as 2GiB
    #[arg(long, value_name = "SIZE")]
    limit_memory: Option<Size>,
    /// CPU time of its commands
    #[arg(long, value_name = "DURATION")]
    limit_cpu: Option<Span>,
    /// Size of its workspace and caches
    #[arg(long, value_name = "SIZE")]
    limit_disk: Option<Size>,
}

impl Ceilings {
    pub fn onto(self, flags: Layer) -> Layer {
        flags
            .with("fleet.limits.time", self.limit_time)
            .with("fleet.limits.tokens", self.limit_tokens)
            .with("fleet.limits.cost", self.limit_cost)
            .with("sandbox.max_memory", self.limit_memory)
            .with("fleet.limits.cpu", self.limit_cpu)
            .with("fleet.limits.disk", self.limit_disk)
    }
}

impl Launch {
    pub fn read(places: &Places, id: &SessionId) -> Result<Self, Error> {
        let path = file(places, id);
        let read = || Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().map_err(|error: io::Error| Error::failed(format!("cannot read {}: {error}", path.display())))
    }

    pub fn write(&self, places: &Places, id: &SessionId) -> Result<(), Error> {
        let (folder, path) = (places.data.join("fleet"), file(places, id));
        let write = || {
            private_folder(&folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(&serde_json::to_vec(self)?)?;
            draft.persist(&path)?.sync_all()
        };
        write().map_err(|error: io::Error| Error::failed(format!("cannot write {}: {error}", path.display())))
    }

    pub fn forget(places: &Places, id: &SessionId) -> Result<(), Error> {
        match std::fs::remove_file(file(places, id)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::failed(error)),
            _ => Ok(()),
        }
    }

    pub fn executor(&self) -> &str {
        self.settings.executor.as_deref().unwrap_or(tiller_agent::executor::OWN)
    }

    /// Its settings, as a layer above whatever the files say now.
    pub fn layer(&self) -> Layer {
        Layer::of("the command that created the session", &self.settings)
    }
}

/// `flags`, over the settings that the session was created with if the node runs it.
pub(crate) fn beneath(
    places: &Places,
    store: &Store,
    id: Option<&SessionId>,
    flags: Layer,
) -> Result<Layer, Error> {
    match id.map(|id| store.member(id)).transpose()?.flatten() {
        Some(member) if member.standing.wish != Wish::Archive => {
            let mut layer = Launch::read(places, &member.id)?.layer();
            layer.values.extend(flags.values);
            Ok(layer)
        }
        _ => Ok(flags),
    }
}

fn file(places: &Places, id: &SessionId) -> PathBuf {
    places.data.join(format!("fleet/{id}.json"))
}
