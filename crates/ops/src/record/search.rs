//! `search`: words in any agent's conversations.

use clap::Args;
use serde::Serialize;
use tiller_core::id::SessionId;
use tiller_observe::{Depth, Hit};
use tiller_store::{Filter, Store};

use super::scope::Scope;
use super::show::{Time, project_name};
use crate::list::{List, Paging};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

const MAX_QUERY_BYTES: usize = 2000;

/// Find words in the conversations of every agent
#[derive(Args)]
pub struct Search {
    /// A message must hold every word; "two words" in double quotes are a phrase, and word* is a prefix
    #[arg(required = true, value_name = "WORDS")]
    query: Vec<String>,
    /// Also look in what tools were given and answered, which is slower
    #[arg(long)]
    tools: bool,
    /// Only this session and its subagents
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    page: List<Item>,
    #[serde(skip)]
    has_tools: bool,
}

#[derive(Serialize)]
struct Item {
    session: SessionId,
    executor: String,
    project: String,
    /// The session's.
    title: String,
    at: Time,
    role: &'static str,
    snippet: String,
}

impl Operation for Search {
    const ABOUT: About = About::reads("search", "tiller search 'connection refused' --since 30d");
    type Output = Found;

    async fn run(self, context: &Context) -> Result<Found, Error> {
        let query = self.query.join(" ");
        if query.len() > MAX_QUERY_BYTES {
            return Err(
                Error::usage(format!("the query is over {MAX_QUERY_BYTES} bytes")).hint("give a few words")
            );
        }
        let search = tiller_observe::Search::parse(&query).ok_or_else(|| {
            Error::usage("the query holds no word")
                .hint("punctuation is not searched; give letters or digits")
        })?;
        let (mut filter, zone) = self.scope.resolve()?;
        filter.project = context.within(filter.project.or(context.readable().project))?;
        let draw = move |store: &Store| {
            filter.session = self
                .session
                .map(|prefix| store.look_up(&prefix, &filter.timeless()))
                .transpose()?
                .map(|found| found.id);
            let Paging { from, limit } = self.paging;
            let hits = search.run(store, &filter, self.tools, from as usize + limit as usize + 1)?;
            let List { items, next } = self.paging.page(hits);
            let item = |Hit { session, at, role, snippet }| {
                let about = store.look_up(&session.0, &Filter::default())?;
                Ok(Item {
                    session,
                    executor: about.executor,
                    project: about.project,
                    title: about.title,
                    at: Time::new(at, &zone),
                    role,
                    snippet,
                })
            };
            let items = items.into_iter().map(item).collect::<Result<_, Error>>()?;
            Ok(Found { page: List { items, next }, has_tools: self.tools })
        };
        context.report(if self.tools { Depth::Events } else { Depth::Search }, draw).await
    }
}

impl Output for Found {
    fn view(&self) -> View {
        let hit = |Item { session, executor, project, at, role, snippet, .. }: &Item| {
            format!("{at}  {executor}  {}  {session}\n  {role}: {snippet}\n", project_name(project))
        };
        View::Text(match (&*self.page.items, self.has_tools) {
            ([], true) => "Nothing matches.".into(),
            ([], false) => "No message matches. --tools looks in commands and their output too.".into(),
            (items, _) => items.iter().map(hit).collect::<String>() + &self.page.more(),
        })
    }
}
