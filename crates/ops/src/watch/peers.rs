//! `peers`: the agents that are at work now.

use clap::Args;
use tiller_store::{Peer, project_of};

use crate::context::Folder;
use crate::list::{List, Paging, Row};
use crate::operation::Operation;
use crate::{About, Context, Error};

/// List the sessions that are open in this project, and what each is doing
#[derive(Args)]
pub struct Peers {
    /// List those of every project
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    paging: Paging,
}

impl Operation for Peers {
    const ABOUT: About = About::reads("peers", "tiller peers").for_worker();
    type Output = List<Peer>;

    async fn run(self, context: &Context) -> Result<List<Peer>, Error> {
        let project = (!self.all).then(|| self.folder.locate()).transpose()?.as_deref().map(project_of);
        let project = context.within(project)?;
        let live = context.store()?.live_sessions()?.into_iter();
        Ok(self
            .paging
            .page(live.filter(|peer| project.as_ref().is_none_or(|project| peer.project == *project))))
    }
}

impl Row for Peer {
    const HEADINGS: &[&str] = &["session", "agent", "activity", "workspace"];

    fn cells(&self) -> Vec<String> {
        let workspace = self.workspace.display().to_string();
        vec![self.session.to_string(), self.executor.clone(), self.activity.name().into(), workspace]
    }
}
