//! `session list`, `show` and `delete`, for the sessions of every executor.

use clap::Args;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::Value;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::opinion::Opinion;
use tiller_core::standing::Wish;
use tiller_core::units::{Size, count, some_of};
use tiller_observe::{Conversation, Depth, Prices, Spending, gist};
use tiller_store::{Filter, Listed, OUTCOMES, Store, Summary};

use super::metrics;
use super::scope::Scope;
use super::show::{Time, dollars, project_name, short};
use crate::fleet::{self, Brief};
use crate::list::{self, Paging, Row, table};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// List the sessions of every agent, the latest first
#[derive(Args)]
pub struct List {
    /// Only those of which a turn had this outcome
    #[arg(long, value_parser = OUTCOMES[..5].to_vec())]
    outcome: Option<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    paging: Paging,
}

/// Show a session's figures and its transcript
#[derive(Args)]
pub struct Show {
    /// A session's name, its id or the start of that, or one of its turns' ids [default: the latest]
    session: Option<String>,
    /// Show the output of tools whole
    #[arg(long)]
    full: bool,
    /// Show only this many messages
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Where to go on: the `next` of the page before
    #[arg(long, value_name = "NEXT", default_value_t = 0, hide_default_value = true)]
    from: usize,
}

/// Delete a session from the record, with its subagents and its usage
#[derive(Args)]
pub struct Delete {
    /// A session's id, or the start of one
    session: String,
    /// Even if Tiller may still be working in it
    #[arg(long)]
    force: bool,
}

#[derive(Serialize)]
pub struct Overview {
    id: SessionId,
    executor: String,
    parent: Option<String>,
    project: String,
    title: String,
    started_at: Time,
    active_at: Time,
    turns: u32,
    /// That of its last turn.
    outcome: Option<String>,
    /// With that of its subagents.
    #[serde(flatten)]
    spending: Spending,
    /// For one that the node runs.
    #[serde(flatten)]
    member: Option<Brief>,
}

#[derive(Serialize)]
pub struct Shown {
    #[serde(flatten)]
    overview: Overview,
    /// The turn that was asked about.
    #[serde(flatten)]
    turn: Option<fleet::Progress>,
    record: Summary,
    /// A model's grades, if `session judge` has asked for any.
    opinion: Option<Opinion>,
    subagents: Vec<SessionId>,
    messages: Vec<Value>,
    next: Option<usize>,
    #[serde(skip)]
    transcript: String,
}

#[derive(Serialize)]
pub struct Deleted {
    session: SessionId,
    subagents: usize,
    store_bytes: u64,
}

pub(super) fn only(session: &SessionId) -> Filter {
    Filter { session: Some(session.clone()), ..Filter::default() }
}

impl Overview {
    pub(super) fn of(
        store: &Store,
        session: Listed,
        zone: &TimeZone,
        prices: &mut Prices,
    ) -> Result<Self, Error> {
        let Listed { id, executor, parent, project, title, started_at, active_at } = session;
        let spending = Spending::of_session(store, &id, prices)?;
        let (turns, outcome) = store.last_turn(&id)?.map_or((0, None), |turn| (turn.number, turn.outcome));
        let [started_at, active_at] = [started_at, active_at].map(|at| Time::new(at, zone));
        let member = store.member(&id)?.map(Brief::from);
        Ok(Self {
            id,
            executor,
            parent,
            project,
            title,
            started_at,
            active_at,
            turns,
            outcome,
            spending,
            member,
        })
    }
}

impl Operation for List {
    const ABOUT: About =
        About::reads("session list", "tiller session list --agent codex --project .").for_worker();
    type Output = list::List<Overview>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let ((mut filter, zone), mut prices, paging) =
            (self.scope.resolve()?, context.prices()?.warm(), self.paging);
        filter.project = context.within(filter.project.or(context.readable().project))?;
        fleet::true_store(context).await?;
        let draw = move |store: &Store| {
            let sessions =
                store.sessions_that_had(self.outcome.as_deref(), &filter, paging.from, paging.limit + 1)?;
            let overviews =
                sessions.into_iter().map(|session| Overview::of(store, session, &zone, &mut prices));
            Ok(paging.rest(overviews.collect::<Result<Vec<_>, _>>()?))
        };
        context.report(Depth::Outcomes, draw).await
    }
}

impl Row for Overview {
    const HEADINGS: &[&str] = &["id", "active", "agent", "project", "state", "tokens", "cost", "title"];

    fn cells(&self) -> Vec<String> {
        vec![
            // Enough of a UUID to tell apart those that begin with their time.
            self.member.as_ref().map_or_else(|| self.id.0.chars().take(18).collect(), Brief::handle),
            self.active_at.to_string(),
            self.executor.clone(),
            project_name(&self.project),
            self.member
                .as_ref()
                .and_then(Brief::notable_state)
                .or(self.outcome.clone())
                .or(self.member.as_ref().map(|_| "idle".into()))
                .unwrap_or("open".into()),
            short(self.spending.usage.total()),
            dollars(&self.spending),
            gist(&self.title, 40),
        ]
    }
}

impl Operation for Show {
    const ABOUT: About = About::reads("session show", "tiller session show 3f2a").for_worker();
    type Output = Shown;

    async fn run(self, context: &Context) -> Result<Shown, Error> {
        let (mut prices, readable) = (context.prices()?.warm(), context.readable());
        let store = fleet::true_store(context).await?;
        let turn = self.session.as_ref().map(|named| fleet::find_turn(&store, named)).transpose()?.flatten();
        let named = turn.as_ref().map(|turn| turn.session.0.clone()).or(self.session);
        let turn = turn.map(|turn| fleet::Progress::of(&store, turn)).transpose()?;
        let draw = move |store: &Store| {
            let session = match &named {
                Some(prefix) => store.look_up(prefix, &readable)?,
                None => store.list_sessions(&readable, 0, 1)?.pop().ok_or_else(|| {
                    Error::new(Code::UnknownId, "no session is recorded")
                        .hint("start one with `tiller run TASK`")
                })?,
            };
            let mut conversation = Conversation::of(store, session.clone())?;
            let next = conversation.page(self.from, self.limit.map_or(usize::MAX, |limit| limit as usize));
            if !self.full {
                conversation.abridge();
            }
            Ok(Shown {
                turn,
                record: store.summary(&only(&session.id))?,
                opinion: super::judge::opinion(store, &session.id)?,
                subagents: store.subagents(&session.id)?.into_iter().map(|subagent| subagent.id).collect(),
                messages: conversation.messages().collect(),
                next,
                transcript: conversation.transcript(),
                overview: Overview::of(store, session, &TimeZone::system(), &mut prices)?,
            })
        };
        context.report(Depth::Events, draw).await
    }
}

impl Output for Shown {
    fn view(&self) -> View {
        let Overview { id, executor, parent, project, title, started_at, active_at, spending, .. } =
            &self.overview;
        let facts = [
            ("session", format!("{id} ({executor})")),
            ("title", gist(title, 120)),
            ("parent", parent.clone().unwrap_or_default()),
            ("project", project.clone()),
            ("time", format!("{started_at} to {active_at}")),
            ("cost", dollars(spending)),
        ];
        let facts = facts.into_iter().chain(self.overview.member.iter().flat_map(Brief::facts));
        let facts = facts
            .chain(self.turn.iter().map(fleet::Progress::fact))
            .filter(|(_, fact)| !fact.is_empty())
            .map(|(name, fact)| [name.into(), fact]);
        let opinion = self.opinion.iter().map(|opinion| ["grades".into(), opinion.to_string()]);
        let subagents = self.subagents.iter().map(|id| ["subagent".into(), id.to_string()]);
        let rows = facts.chain(metrics::summary(&self.record)).chain(opinion).chain(subagents).map(Vec::from);
        let more = self.next.map(|next| format!("\nMore with --from {next}\n")).unwrap_or_default();
        View::Text(table(rows.collect()) + &self.transcript + &more)
    }
}

impl Operation for Delete {
    const ABOUT: About = About::changes("session delete", "tiller session delete 3f2a");
    type Output = Deleted;

    async fn run(self, context: &Context) -> Result<Deleted, Error> {
        if self.session.trim().is_empty() {
            return Err(Error::usage("the session's id is empty").hint("`tiller session list` shows the ids"));
        }
        // What is not yet imported would bring the session back.
        let delete = move |store: &Store| {
            let Listed { id, .. } = store.look_up(&self.session, &Filter::default())?;
            if store.member(&id)?.is_some_and(|member| {
                member.standing.wish != Wish::Archive || member.worktree.is_some_and(|it| it.top.exists())
            }) {
                let error = Error::usage(format!("the node still runs {id}"));
                return Err(error.hint(format!("`tiller session archive {id}` saves its work first")));
            }
            let forks: Vec<_> =
                store.forks()?.into_iter().filter(|(_, from)| *from == id).map(|(fork, _)| fork).collect();
            if !forks.is_empty() {
                let error =
                    Error::usage(format!("{id} holds the start of the conversation of {}", some_of(&forks)));
                return Err(error.hint("delete its forks first"));
            }
            if store.foreign_session(&id)?.is_none()
                && !self.force
                && store.last_turn(&id)?.is_some_and(|turn| turn.outcome.is_none())
            {
                let error = Error::new(Code::RetryLater, format!("the last turn of {id} has not ended"));
                return Err(error.hint("wait for it; or if it crashed, give --force"));
            }
            let subagents = store.subagents(&id)?.len();
            store.delete_sessions(std::slice::from_ref(&id))?;
            Ok(Deleted { session: id, subagents, store_bytes: store.size() })
        };
        context.report(Depth::Events, delete).await
    }
}

impl Output for Deleted {
    fn view(&self) -> View {
        let with = if self.subagents > 0 {
            format!(" and its {}", count(self.subagents, "subagent"))
        } else {
            String::new()
        };
        View::Text(format!("Deleted {}{with}. The store takes {}.", self.session, Size(self.store_bytes)))
    }
}
