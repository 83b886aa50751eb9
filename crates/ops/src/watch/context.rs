//! `context`: a session's digest, and all that it is drawn from.

use std::path::Path;

use clap::{Args, ValueEnum};
use serde::Serialize;
use tiller_core::id::SessionId;
use tiller_observe::watch::{OutsideChange, Summary, Watch, builds_line};
use tiller_store::database::now;
use tiller_store::{Build, Noticed, Peer, Store, checkout_of, project_of};

use super::project::{ProjectState, project_state};
use crate::context::Which;
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// Show the digest that an agent gets: findings, builds, outside changes and recent work
#[derive(Args)]
pub struct Digest {
    #[command(flatten)]
    which: Which,
    /// Print just this part of it, as JSON
    #[arg(long, value_name = "PART")]
    only: Option<Part>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Session,
    Changes,
    Project,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Shown {
    Bundle(Box<Bundle>),
    Session { session: Option<Summary> },
    Changes { session: Option<SessionId>, changes: Vec<OutsideChange>, head_moved: Option<String> },
    Project(ProjectState),
}

#[derive(Serialize)]
pub struct Bundle {
    /// At most 200 tokens.
    pub digest: String,
    pub session: Option<Summary>,
    /// Those that are open.
    pub findings: Vec<Noticed>,
    pub builds: Vec<Build>,
    /// The project's other open sessions.
    pub peers: Vec<Peer>,
    pub project: ProjectState,
}

impl Operation for Digest {
    const ABOUT: About = About::reads("context", "tiller context").for_worker();
    type Output = Shown;

    async fn run(self, context: &Context) -> Result<Shown, Error> {
        let (store, folder) = (context.store()?, self.which.folder.locate()?);
        let session = match self.which.session {
            Some(prefix) => Some(super::named(context, &store, &prefix)?),
            None => store.latest_in(checkout_of(&folder))?,
        };
        let summary = || {
            let watched = session.as_ref().map(|session| refreshed(&store, session)).transpose()?.flatten();
            Ok::<_, Error>(watched.map(|(watch, _)| watch.summary(&store)).transpose()?)
        };
        Ok(match self.only {
            None => Shown::Bundle(bundle(&store, &folder, session)?.into()),
            Some(Part::Session) => Shown::Session { session: summary()? },
            Some(Part::Changes) => {
                let (changes, head_moved) =
                    summary()?.map(|it| (it.outside_changes, it.head_moved)).unwrap_or_default();
                Shown::Changes { session, changes, head_moved }
            }
            Some(Part::Project) => Shown::Project(project_state(checkout_of(&folder))?),
        })
    }
}

/// A session's watch and its open findings, as of this moment. It delivers nothing.
pub fn refreshed(store: &Store, session: &SessionId) -> Result<Option<(Watch, Vec<Noticed>)>, Error> {
    // A session that is over hears of nothing more, so what has changed since is no finding of its own.
    let is_live =
        store.live_sessions()?.iter().any(|peer| peer.session == *session && peer.executor != "tiller");
    Ok(store.transaction(|| {
        let Some(mut watch) = Watch::find(store, session, now())? else { return Ok(None) };
        if is_live {
            watch.look(store)?;
            watch.save(store)?;
            watch.review(store)?;
        }
        Ok(Some((watch, store.recent_findings(session, i64::MAX)?)))
    })?)
}

fn bundle(store: &Store, folder: &Path, session: Option<SessionId>) -> Result<Bundle, Error> {
    let (watch, findings) =
        session.as_ref().map(|session| refreshed(store, session)).transpose()?.flatten().unzip();
    let checkout =
        watch.as_ref().map(Watch::checkout).filter(|top| top.is_dir()).unwrap_or(checkout_of(folder));
    let (findings, builds, project) =
        (findings.unwrap_or_default(), store.builds(checkout)?, project_of(checkout));
    let digest = match &watch {
        Some(watch) => watch.digest(store, &findings)?,
        None => builds_line(&builds, now()),
    };
    let mut peers = store.live_sessions()?;
    peers.retain(|peer| peer.project == project && Some(&peer.session) != session.as_ref());
    Ok(Bundle {
        digest: digest.unwrap_or_default(),
        session: watch.as_ref().map(|watch| watch.summary(store)).transpose()?,
        findings,
        builds,
        peers,
        project: project_state(checkout)?,
    })
}

impl Output for Shown {
    fn view(&self) -> View {
        View::Text(match self {
            Self::Bundle(bundle) if bundle.digest.is_empty() => "There is nothing to tell.".into(),
            Self::Bundle(bundle) => bundle.digest.clone(),
            part => format!("{:#}", serde_json::json!(part)),
        })
    }
}
