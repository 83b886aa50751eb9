//! `findings`: what agents were told, or are about to be, and how often they acted on it.

use clap::Args;
use serde::Serialize;
use tiller_core::spelling::name_of;
use tiller_store::{Heeded, Noticed, Whose, project_of};

use super::context::refreshed;
use crate::context::Folder;
use crate::list::{List, Paging, Row, table};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// List this project's findings, and how often agents acted on each kind
#[derive(Args)]
pub struct Findings {
    /// Only this session's: its id, or the start of that
    session: Option<String>,
    /// List those that have been cleared too
    #[arg(long)]
    cleared: bool,
    /// List those of every project
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    list: List<Noticed>,
    kinds: Vec<Heeded>,
}

impl Operation for Findings {
    const ABOUT: About = About::reads("findings", "tiller findings --cleared").for_worker();
    type Output = Found;

    async fn run(self, context: &Context) -> Result<Found, Error> {
        let store = context.store()?;
        let session = self.session.map(|prefix| super::named(context, &store, &prefix)).transpose()?;
        let project = (!self.all && session.is_none())
            .then(|| self.folder.locate())
            .transpose()?
            .as_deref()
            .map(project_of);
        let project = if session.is_some() { None } else { context.within(project)? };
        for peer in store
            .live_sessions()?
            .iter()
            .filter(|peer| project.as_ref().is_none_or(|own| *own == peer.project))
        {
            refreshed(&store, &peer.session)?;
        }
        let whose = Whose { project: project.as_deref(), session: session.as_ref() };
        let list = self.paging.page(store.findings(
            whose,
            self.cleared,
            self.paging.from.saturating_add(self.paging.limit + 1),
        )?);
        Ok(Found { list, kinds: store.heeded(whose)? })
    }
}

impl Row for Noticed {
    const HEADINGS: &[&str] = &["session", "severity", "state", "finding"];

    fn cells(&self) -> Vec<String> {
        let state = match (self.delivered_at, self.cleared_at) {
            (None, None) => "waiting",
            (Some(_), None) => "delivered",
            (Some(_), Some(_)) => "acted on",
            (None, Some(_)) => "cleared",
        };
        let text = format!("{} {}", self.finding.subject, self.finding.evidence);
        vec![format!("{:.12}", self.session.0), name_of(&self.finding.severity), state.into(), text]
    }
}

impl Output for Found {
    fn view(&self) -> View {
        let row = |Heeded { kind, raised, delivered, acted_on }: &Heeded| {
            vec![name_of(kind), raised.to_string(), delivered.to_string(), acted_on.to_string()]
        };
        let headings = ["KIND", "RAISED", "DELIVERED", "ACTED ON"].map(String::from).into();
        let kinds = table([headings].into_iter().chain(self.kinds.iter().map(row)).collect());
        View::Text(match (self.kinds.is_empty(), self.list.items.is_empty()) {
            (true, _) => "There are no findings.".into(),
            (_, true) => format!("No finding is open.\n\n{kinds}"),
            _ => format!("{}\n{kinds}", self.list.text()),
        })
    }
}
