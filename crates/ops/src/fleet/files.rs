//! `session files` and `session diff`: what a session has changed.

use clap::Args;
use serde::Serialize;
use tiller_core::change::Change;
use tiller_core::ledger::net;

use super::control::Subject;
use crate::context::ledger;
use crate::list::{List, Paging, Row};
use crate::operation::Operation;
use crate::{About, Context, Error, diff};

/// List the files that a session has changed
#[derive(Args)]
pub struct Files {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
pub struct File {
    path: String,
    /// `added`, `changed` or `deleted`.
    change: &'static str,
}

impl Operation for Files {
    const ABOUT: About = About::reads("session files", "tiller session files login").for_worker();
    type Output = List<File>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let store = context.store()?;
        let changes =
            net(ledger(&store, &super::reachable(context, &store, &self.subject.session)?)?.turns());
        let file = |change: Change| File { path: change.path.to_string(), change: change.kind() };
        Ok(self.paging.page(changes.into_iter().filter(Change::touches_file).map(file)))
    }
}

impl Row for File {
    const HEADINGS: &[&str] = &["change", "path"];

    fn cells(&self) -> Vec<String> {
        vec![self.change.into(), self.path.clone()]
    }
}

/// Show what a session has changed, as a patch
#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    subject: Subject,
    /// Show only this turn, counting from 1
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
}

impl Operation for Diff {
    const ABOUT: About = About::reads("session diff", "tiller session diff login").for_worker();
    type Output = diff::Patch;

    async fn run(self, context: &Context) -> Result<diff::Patch, Error> {
        let store = context.store()?;
        let session = super::reachable(context, &store, &self.subject.session)?;
        diff::of_session(context, store, session, self.turn).await
    }
}
