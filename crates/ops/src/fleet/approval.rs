//! `approval`: the one inbox of the node's sessions.

use clap::Args;
use serde::Serialize;
use tiller_core::event::Decision;
use tiller_core::settings::Layer;
use tiller_store::{Request, Ruling, Store};

use super::{commit, control, member, not_open, revise, the_one, true_store};
use crate::list::{self, Paging, Row};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// List what sessions are waiting for you to allow
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    paging: Paging,
}

impl Operation for List {
    const ABOUT: About = About::reads("approval list", "tiller approval list");
    type Output = list::List<Request>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        Ok(self.paging.page(true_store(context).await?.open_requests()?))
    }
}

impl Row for Request {
    const HEADINGS: &[&str] = &["id", "session", "action", "because"];

    fn cells(&self) -> Vec<String> {
        vec![self.id.clone(), self.session.to_string(), self.action.replace('\n', "\\n"), self.reason.clone()]
    }

    fn details(&self) -> Option<&str> {
        self.patch.as_deref()
    }
}

/// Allow what a session is waiting for
#[derive(Args)]
pub struct Allow {
    /// The approval's id, or the session that waits
    approval: String,
    /// Do not ask again for this prefix in this project
    #[arg(long)]
    always: bool,
}

/// Refuse what a session is waiting for
#[derive(Args)]
pub struct Deny {
    /// The approval's id, or the session that waits
    approval: String,
    /// Tell the model what to do instead
    #[arg(long, value_name = "TEXT")]
    message: Option<String>,
}

#[derive(Serialize)]
pub struct Ruled {
    #[serde(flatten)]
    request: Request,
    decision: Decision,
}

impl Operation for Allow {
    const ABOUT: About = About::changes("approval allow", "tiller approval allow a51c").revised();
    type Output = Ruled;

    async fn run(self, context: &Context) -> Result<Ruled, Error> {
        let store = true_store(context).await?;
        let request = find(&store, &self.approval)?;
        if self.always && request.always.is_none() {
            return Err(Error::usage("this can only be allowed once").hint("leave out --always"));
        }
        rule(
            context,
            &store,
            request,
            (if self.always { Decision::Always } else { Decision::Once }, String::new()),
        )
    }
}

impl Operation for Deny {
    const ABOUT: About =
        About::changes("approval deny", "tiller approval deny a51c --message 'do not push'").revised();
    type Output = Ruled;

    async fn run(self, context: &Context) -> Result<Ruled, Error> {
        let store = true_store(context).await?;
        let request = find(&store, &self.approval)?;
        let message = match self.message {
            Some(message) => {
                let host = context.host(
                    context.store()?,
                    member(&store, &request.session)?.origin,
                    Layer::default(),
                )?;
                control::prompt(context, &host, message).await?
            }
            None => String::new(),
        };
        rule(context, &store, request, (Decision::Refused, message))
    }
}

pub(super) fn rule(
    context: &Context,
    store: &Store,
    request: Request,
    ruling: Ruling,
) -> Result<Ruled, Error> {
    commit(context, store, || {
        revise(context, store, &request.session, None)?;
        match store.rule_on(&request.id, &ruling)? {
            true => Ok(Ruled { request, decision: ruling.0 }),
            false => Err(not_open("approval", &request.id)),
        }
    })
}

fn find(store: &Store, named: &str) -> Result<Request, Error> {
    // What is no session's name may still be an approval's.
    let session = store.find_session(named).ok().map(|session| session.id);
    let is_named = |it: &Request| it.id.starts_with(named) || Some(&it.session) == session.as_ref();
    the_one("approval", named, store.open_requests()?, is_named)
}

impl Output for Ruled {
    fn view(&self) -> View {
        View::Text(match (self.decision, &self.request.always) {
            (Decision::Refused, _) => format!("Refused: {}", self.request.action),
            (Decision::Always, Some(always)) => format!("Allowed from now on: {always}"),
            _ => format!("Allowed: {}", self.request.action),
        })
    }
}
