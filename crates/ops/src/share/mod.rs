//! What leaves the machine if the settings say so: the record and the notes for the team's PostgreSQL, and
//! telemetry for an OTLP endpoint. It is sent after each turn, by the node's `courier`, and by `sync`.
//! None of its troubles fails a turn.

pub mod courier;
mod report;
pub mod sync;

use std::fs::{File, TryLockError};
use std::time::Duration;

pub(crate) use report::Whose;
use tiller_agent::{Front, Host, Update};
use tiller_core::fault::Code;
use tiller_core::settings::Settings;
use tiller_core::units::Span;
use tiller_memory::{Filter, Meaning, Shared};
use tiller_node::{Exported, Exporter, Node};
use tiller_store::Store;
use tiller_store::database::private_folder;
use tiller_team::{Address, Sent, Team};

use crate::Error;

const LOCK_RETRY: Duration = Duration::from_millis(5);

/// What the settings hold that must be masked.
pub(crate) fn keys(settings: &Settings) -> impl Iterator<Item = String> {
    // A URL that is unusable is reported by whatever tries to use it.
    let password = settings.postgres.url.as_ref().and_then(|url| Address::parse(url).ok()?.password());
    let headers =
        settings.otlp.headers.iter().filter(|(name, value)| tiller_mcp::is_literal_secret(name, value));
    password.into_iter().chain(headers.filter_map(|(_, value)| Some(value.rsplit(' ').next()?.into())))
}

/// A machine that does not know its name still has its work to send.
pub(crate) fn host_name() -> String {
    whoami::hostname().unwrap_or_default()
}

pub(crate) async fn required_team(store: &Store, settings: &Settings) -> Result<Team, Error> {
    let url = settings.postgres.url.as_ref().ok_or_else(|| {
        Error::new(Code::Unavailable, "no team's database is set")
            .hint("set TILLER_POSTGRES_URL, or `postgres.url`")
    })?;
    Ok(Team::connect(Address::parse(url)?, &settings.postgres, store).await?)
}

/// Sends the team what is new. The connection may be used for as long as the lock is held.
async fn send(store: &Store, settings: &Settings, is_thorough: bool) -> Result<(Sent, Team, File), Error> {
    let (alone, team) = (alone(store, "postgres").await?, required_team(store, settings).await?);
    let own = || format!("{}@{}", whoami::username().unwrap_or_default(), host_name());
    let name = settings.postgres.name.clone().unwrap_or_else(own);
    Ok((team.send(store, &name, is_thorough).await?, team, alone))
}

/// `None` if there is no endpoint.
async fn export(store: &Store, settings: &Settings) -> Result<Option<Exported>, Error> {
    let Some(exporter) = Exporter::new(&settings.otlp, host_name())? else { return Ok(None) };
    if Node::of(store.folder()).running()?.is_some_and(|node| exporter.is_at(&node.url)) {
        return Err(Error::usage(
            "otlp.endpoint is this Tiller's own node, which would count everything twice",
        )
        .hint("name another"));
    }
    let _alone = alone(store, "otlp").await?;
    Ok(Some(exporter.send(store).await?))
}

/// Waits until no other process or thread is doing this job.
async fn alone(store: &Store, job: &str) -> Result<File, Error> {
    let folder = store.folder().join("locks");
    let file = private_folder(&folder).and_then(|()| File::create(folder.join(format!("share-{job}"))));
    let file = file.map_err(Error::failed)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_RETRY).await,
            Err(TryLockError::Error(error)) => return Err(Error::failed(error)),
        }
    }
}

/// Gives `work` a little time. If it fails, the person hears what that means and why.
async fn briefly<T>(
    front: &Front,
    wait: Span,
    meaning: &str,
    work: impl Future<Output = Result<T, Error>>,
) -> Option<T> {
    // Boxed, so that a turn that has no need of it does not carry its size.
    let why = match tokio::time::timeout(wait.0, Box::pin(work)).await {
        Ok(Ok(done)) => return Some(done),
        Ok(Err(error)) => advice(&error),
        Err(_) => format!("it took over {wait}"),
    };
    front.show(Update::Notice(&format!("{meaning}: {why}")));
    None
}

fn advice(Error { message, hint, .. }: &Error) -> String {
    hint.as_ref().map_or_else(|| message.clone(), |hint| format!("{message}; {hint}"))
}

/// Sends the team what is new, if there is a team.
pub(crate) async fn with_team(front: &Front, store: &Store, settings: &Settings) {
    if settings.postgres.url.is_some() {
        let meaning = "not yet sent to the team (`tiller sync` sends it)";
        briefly(front, settings.postgres.wait, meaning, send(store, settings, false)).await;
    }
}

pub(crate) async fn after_turn(Host { front, store, settings, .. }: &Host) {
    if settings.postgres.url.is_none() && settings.otlp.endpoint.is_none() {
        return;
    }
    let meaning = "not yet exported (`tiller sync` sends it)";
    let export = briefly(front, settings.otlp.wait, meaning, export(store, settings));
    Box::pin(async { tokio::join!(with_team(front, store, settings), export) }).await;
}

/// The team's notes that may bear on a query, if there is a team and it answers.
pub(crate) async fn notes(
    front: &Front,
    store: &Store,
    settings: &Settings,
    query: &str,
    meaning: Option<&Meaning>,
    filter: &Filter,
) -> Vec<Shared> {
    if settings.postgres.url.is_none() {
        return Vec::new();
    }
    let find = async { Ok(required_team(store, settings).await?.candidates(query, meaning, filter).await?) };
    briefly(front, settings.postgres.wait, "going without the team's notes", find).await.unwrap_or_default()
}
