//! `session archive`: put a session away, having saved all that it made.

use std::path::Path;

use clap::Args;
use serde::Serialize;
use tiller_core::settings::Layer;
use tiller_core::standing::{Activity, Command};
use tiller_core::units::some_of;
use tiller_store::{Member, Store};
use tiller_workspace::{Lock, worktree};

use super::control::{Subject, withdraw_all};
use super::launch::Launch;
use super::{Brief, commit, driven, ledger, member, obey, true_store, until};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// Commit whatever is left to the session's branch, and remove its worktree
#[derive(Args)]
pub struct Archive {
    #[command(flatten)]
    subject: Subject,
}

#[derive(Serialize)]
pub struct Archived {
    #[serde(flatten)]
    session: Brief,
    /// What git ignores or cannot hold, and the folder that it was moved to.
    rescued: Vec<String>,
    rescued_to: Option<String>,
}

impl Operation for Archive {
    // It is several steps, but repeating it finishes those that are left.
    const ABOUT: About =
        About::changes("session archive", "tiller session archive login").for_orchestrator().revised();
    type Output = Archived;

    async fn run(self, context: &Context) -> Result<Archived, Error> {
        let store = true_store(context).await?;
        let id = driven(context, &store, &self.subject.session)?.id;
        // No prompt gets in while the files are put away, and the command counts only once they are.
        let before = store.attempt(|| obey(context, &store, &id, Some(Command::Archive)))?;
        tiller_fleet::bell::ring(&context.places.data);
        let shelter = context.places.data.join(format!("rescued/{id}"));
        let rescued = retire(context, &store, &before, &shelter).await.or_else(|error| {
            store.set_wish(&id, before.standing.wish)?;
            Err(error)
        })?;
        let rescued_to = shelter.exists().then(|| shelter.to_string_lossy().into());
        Launch::forget(&context.places, &id)?;
        commit(context, &store, || {
            withdraw_all(&store, &id)?;
            store.revise(&id)?;
            Ok(Archived { session: Brief::of(&store, &id, None)?, rescued, rescued_to })
        })
    }
}

/// Returns the paths that were moved to `shelter`.
async fn retire(context: &Context, store: &Store, of: &Member, shelter: &Path) -> Result<Vec<String>, Error> {
    until(context, || Ok((member(store, &of.id)?.standing.activity == Activity::Rest).then_some(()))).await?;
    let Some(worktree) = &of.worktree else { return Ok(Vec::new()) };
    let _alone = Lock::take(&context.places.data, &worktree.top)?;
    let caches = context.host(context.store()?, of.workspace.clone(), Layer::default())?.sandbox_folder();
    if worktree.top.exists() {
        ledger::save(
            store,
            &member(store, &of.id)?,
            &format!("Save what session {} left uncommitted", of.id),
        )?;
    }
    let rescued = worktree::retire(worktree, &of.origin, shelter)?;
    tiller_sandbox::remove_state(&caches).map_err(Error::failed)?;
    Ok(rescued.iter().map(|path| path.to_string_lossy().into()).collect())
}

impl Output for Archived {
    fn view(&self) -> View {
        let mut text = self.session.headline();
        text.extend(
            self.session.branch.as_ref().map(|branch| format!(" Its work is on the branch {branch}.")),
        );
        if let Some(folder) = self.rescued_to.as_ref().filter(|_| !self.rescued.is_empty()) {
            text += &format!("\nWhat git does not hold was moved to {folder}: {}", some_of(&self.rescued));
        }
        View::Text(text)
    }
}
