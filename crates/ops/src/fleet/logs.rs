//! `session logs`: a session's events, as they happen.

use clap::Args;
use serde::Serialize;
use serde_json::json;
use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_core::standing::State;
use tiller_show::{Brush, words};
use tiller_store::Store;

use super::control::Subject;
use super::{true_store, until};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// Show a session's latest events
#[derive(Args)]
pub struct Logs {
    #[command(flatten)]
    subject: Subject,
    /// Go on printing them until the session has no more work; with --json, one a line
    #[arg(short, long)]
    follow: bool,
    /// How many to show
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    /// Show those after this one: the `next` of an earlier call
    #[arg(long, value_name = "NEXT")]
    from: Option<i64>,
}

#[derive(Serialize)]
pub struct Logged {
    items: Vec<Item>,
    /// Where to go on. It stays the same until something happens.
    next: i64,
}

#[derive(Serialize)]
struct Item {
    id: i64,
    at: i64,
    #[serde(flatten)]
    event: Event,
}

impl Operation for Logs {
    const ABOUT: About = About::reads("session logs", "tiller session logs login --follow").for_worker();
    type Output = Logged;

    async fn run(self, context: &Context) -> Result<Logged, Error> {
        let store = true_store(context).await?;
        let id = super::reachable(context, &store, &self.subject.session)?.id;
        let mut next = self.from.map_or_else(|| store.event_before_last(&id, self.limit), Ok)?;
        if !self.follow {
            return page(&store, &id, next, self.limit);
        }
        let print = context.print.as_ref().ok_or_else(|| {
            Error::usage("events can be followed only on the command line").hint("call again with `from`")
        })?;
        let look = || loop {
            // The state is read first, so that the turn's last events are in the page.
            let is_over = store.member(&id)?.is_none_or(|member| {
                !member.standing.has_work
                    || matches!(member.standing.state(), State::Created | State::Archived)
            });
            let Logged { items, next: after } = page(&store, &id, next, self.limit)?;
            next = after;
            if items.is_empty() {
                return Ok(is_over.then_some(()));
            }
            if !items.iter().all(|item| print(&json!(item), &text(&item.event))) {
                return Ok(Some(()));
            }
        };
        until(context, look).await?;
        Ok(Logged { items: Vec::new(), next })
    }
}

fn page(store: &Store, session: &SessionId, after: i64, limit: u32) -> Result<Logged, Error> {
    let events = store.events_after(session, after, limit)?;
    let items: Vec<_> = events.into_iter().map(|(id, at, event)| Item { id, at, event }).collect();
    Ok(Logged { next: items.last().map_or(after, |item| item.id), items })
}

fn text(event: &Event) -> String {
    Brush::default().lines(words::event(event))
}

impl Output for Logged {
    fn view(&self) -> View {
        View::Text(self.items.iter().map(|item| text(&item.event)).collect())
    }
}
