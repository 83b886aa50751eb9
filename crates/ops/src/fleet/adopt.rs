//! `session adopt`: handing the node a session that was started elsewhere.

use clap::Args;
use serde::Serialize;
use tiller_core::id::SessionId;
use tiller_core::standing::Wish;
use tiller_observe::{Depth, gist};
use tiller_store::{Filter, Listed, Store};

use super::create::Terms;
use super::{Brief, commit, control, ensure_node};
use crate::account::VENDORS;
use crate::confirm::{Confirmation, Previewed};
use crate::list::{List, Paging, Row};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, OpenSession, View};
use tiller_core::spelling::name_of;

/// How many of each vendor's latest sessions are offered.
const MAX_OFFERED: u32 = 1000;

/// List Claude Code and Codex sessions that were started elsewhere, or go on with one in the node
#[derive(Args)]
pub struct Adopt {
    /// Its id, or the start of that; one of Tiller's own works too [default: list them]
    session: Option<String>,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    confirmation: Confirmation,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Adoption {
    Offered(List<Offer>),
    Done(Previewed<Brief>),
}

#[derive(Serialize)]
pub struct Offer {
    id: SessionId,
    executor: String,
    project: String,
    title: String,
}

impl Operation for Adopt {
    const ABOUT: About = About::changes("session adopt", "tiller session adopt 0198c2 --message 'go on'");
    type Output = Adoption;

    async fn run(self, context: &Context) -> Result<Adoption, Error> {
        let Some(named) = self.session else {
            return Ok(Adoption::Offered(self.paging.page(context.report(Depth::Events, offers).await?)));
        };
        let look = async || {
            let named = named.clone();
            context.report(Depth::Events, move |store| Ok(store.look_up(&named, &Filter::default())?)).await
        };
        let consent = match self.confirmation.obtain(context, &plan(&look().await?, &self.terms)).await? {
            Ok(consent) => consent,
            Err(preview) => return Ok(Adoption::Done(preview)),
        };
        let (found, store) = (look().await?, context.store()?);
        consent.covers(&plan(&found, &self.terms))?;
        super::hold::admit(&store, &found.project, Some(&found.executor))?;
        let found = found.id;
        let id = match store.foreign_session(&found)? {
            Some(_) => OpenSession::adopt(context, &found, Default::default())?.start().await?,
            None => found,
        };
        if store.member(&id)?.is_some() {
            return Err(Error::usage(format!("the node already runs session {id}"))
                .hint(format!("`tiller session send {id} TEXT` goes on with it")));
        }
        // A vendor finds a conversation by its folder, so the session stays where it was.
        let session = store.find_session(&id.0)?;
        let (mut terms, executor) = (self.terms, Some(session.executor));
        let (name, message, role) = (terms.name.take(), terms.message.take(), terms.role);
        let (host, launch) = terms.launch(context, &session.workspace, executor)?;
        let message = control::optional_prompt(context, &host, message).await?;
        ensure_node(context).await?;
        launch.write(&context.places, &id)?;
        commit(context, &store, || {
            let connection = super::create::admit(context, &store, &session.workspace, &launch)?;
            store.enlist(&id, &session.workspace, None)?;
            store.appoint(&id, role, None)?;
            store
                .binding(&id)?
                .or(connection)
                .iter()
                .try_for_each(|connection| store.bind(&id, connection))?;
            store.set_wish(&id, Wish::Run)?;
            super::create::open_with(&store, &id, name.as_deref(), message.as_deref())
                .map(|it| Adoption::Done(Previewed::Done(it)))
        })
    }
}

/// It shows when the session was last active, so one that is still at work elsewhere outdates it.
fn plan(Listed { id, executor, project, title, active_at, .. }: &Listed, terms: &Terms) -> String {
    let (title, role) = (gist(title, 80), name_of(&terms.role));
    let active = jiff::Timestamp::from_millisecond(*active_at).unwrap_or_default();
    format!(
        "Have the node go on with {executor} session {id}, as {role}.\nTitle: {title}\nLast active: {active}\n\
         It works in {project} itself, with no worktree. Close it wherever else it is open."
    )
}

fn offers(store: &Store) -> Result<Vec<Offer>, Error> {
    let mut all = Vec::new();
    for vendor in VENDORS {
        let filter = Filter { executor: Some(vendor.into()), ..Filter::default() };
        for session in store.list_sessions(&filter, 0, MAX_OFFERED)? {
            all.extend(store.foreign_session(&session.id)?.map(|_| session));
        }
    }
    all.sort_by_key(|session| std::cmp::Reverse(session.active_at));
    Ok(all
        .into_iter()
        .map(|Listed { id, executor, project, title, .. }| Offer { id, executor, project, title })
        .collect())
}

impl Row for Offer {
    const HEADINGS: &[&str] = &["id", "agent", "project", "title"];

    fn cells(&self) -> Vec<String> {
        vec![self.id.to_string(), self.executor.clone(), self.project.clone(), gist(&self.title, 50)]
    }
}

impl Output for Adoption {
    fn view(&self) -> View {
        match self {
            Self::Offered(list) => list.view(),
            Self::Done(brief) => brief.view(),
        }
    }
}
