//! `top`: every open session and what it is doing. At a terminal, the front end of that name keeps it live.

use std::collections::HashSet;

use clap::Args;
use serde::{Deserialize, Serialize};
use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_core::outcome::Outcome;
use tiller_core::spelling::name_of;
use tiller_core::standing::State;
use tiller_observe::{Prices, Spending, gist};
use tiller_show::words;
use tiller_store::{Activity, Filter, Inquiry, Member, Request, Store};

use super::true_store;
use crate::list::{List, Paging, Row};
use crate::operation::Operation;
use crate::record::show::{dollars, short};
use crate::{About, Context, Error};

/// Watch and steer the open sessions; with no terminal, list them once
#[derive(Args)]
#[command(mut_arg("limit", |limit| limit.default_value("1000")))]
pub struct Top {
    #[command(flatten)]
    paging: Paging,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tile {
    /// Another machine's name, where `top` shows those of several.
    #[serde(skip)]
    pub node: Option<String>,
    pub session: SessionId,
    pub name: Option<String>,
    /// The session that created it.
    pub parent: Option<SessionId>,
    pub state: State,
    /// The others were started elsewhere, and can only be watched.
    pub in_node: bool,
    pub executor: String,
    pub project: String,
    pub branch: Option<String>,
    pub title: String,
    /// What it is doing or waiting for, or between turns, the reason for its outcome.
    pub action: String,
    /// That of its last turn, unless another has begun.
    pub outcome: Option<Outcome>,
    #[serde(flatten)]
    pub spending: Spending,
    pub approval: Option<Request>,
    pub question: Option<Inquiry>,
}

impl Operation for Top {
    const ABOUT: About = About::reads("top", "tiller top");
    type Output = List<Tile>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let (store, mut prices) = (true_store(context).await?, context.prices()?);
        let (members, inbox) = (store.fleet(false)?, (store.open_requests()?, store.open_questions()?));
        let own: HashSet<_> = members.iter().map(|member| member.id.clone()).collect();
        // A session that has asked a question goes idle, but it needs a person as much as any.
        let state = |member: &Member| match member.standing.state() {
            State::Idle if inbox.1.iter().any(|question| question.session == member.id) => State::Waiting,
            state => state,
        };
        let mut open: Vec<_> =
            members.into_iter().rev().map(|it| (it.id.clone(), state(&it), Some(it))).collect();
        for peer in store.live_sessions()?.into_iter().filter(|peer| !own.contains(&peer.session)) {
            // A subagent, or a vendor's side of a session that Tiller runs, is part of its parent.
            if store.look_up(&peer.session.0, &Filter::default())?.parent.is_none()
                && store.member(&peer.session)?.is_none()
            {
                let state = if peer.activity == Activity::Working { State::Working } else { State::Idle };
                open.push((peer.session, state, None));
            }
        }
        open.sort_by_key(|(_, state, _)| urgency(*state));
        let List { items, next } = self.paging.page(open);
        let tile = |(session, state, member)| Tile::of(&store, session, state, member, &inbox, &mut prices);
        Ok(List { items: store.snapshot(|| items.into_iter().map(tile).collect())?, next })
    }
}

fn urgency(state: State) -> u8 {
    match state {
        State::Waiting => 0,
        State::Working | State::Pausing | State::Stopping => 1,
        State::Queued => 2,
        State::Paused | State::Idle | State::Created => 3,
        State::Stopped | State::Archived => 4,
    }
}

impl Tile {
    fn of(
        store: &Store,
        session: SessionId,
        state: State,
        member: Option<Member>,
        (requests, questions): &(Vec<Request>, Vec<Inquiry>),
        prices: &mut Prices,
    ) -> Result<Self, tiller_store::StoreError> {
        let listed = store.look_up(&session.0, &Filter::default())?;
        let title = match Some(listed.title).filter(|title| !title.is_empty()) {
            None => store.gist(&session)?.0,
            title => title,
        };
        let title = match title {
            None => store.latest_prompt(&session)?.and_then(|prompt| prompt.text),
            title => title,
        };
        let approval = requests.iter().find(|request| request.session == session).cloned();
        let question = questions.iter().find(|question| question.session == session).cloned();
        let awaited = approval.as_ref().map(|it| &it.action).or(question.as_ref().map(|it| &it.text));
        let (action, outcome) = match (store.last_move(&session)?, awaited) {
            (_, Some(awaited)) if state == State::Waiting => (awaited.clone(), None),
            (Some((Event::TurnEnded { result }, _)), _) if state != State::Working => {
                (result.reason, Some(result.outcome))
            }
            (Some((Event::Replied { reply, .. }, answered)), _) if urgency(state) <= 1 => {
                let action = match reply.calls.get(answered) {
                    Some(call) => format!("{} {}", call.name, words::subject(call)),
                    None if reply.calls.is_empty() => "checking".into(),
                    None => "thinking".into(),
                };
                (action, None)
            }
            _ => (if urgency(state) == 1 { "thinking" } else { "" }.into(), None),
        };
        Ok(Self {
            node: None,
            state,
            in_node: member.is_some(),
            name: member.as_ref().and_then(|member| member.name.clone()),
            parent: member.as_ref().and_then(|member| member.parent.clone()),
            branch: member.and_then(|member| Some(member.worktree?.branch)),
            executor: listed.executor,
            project: listed.project,
            title: gist(&title.unwrap_or_default(), 120),
            action: gist(&action, 200),
            outcome,
            spending: Spending::of_session(store, &session, prices)?,
            approval,
            question,
            session,
        })
    }

    /// The lowest comes first in a list.
    pub fn urgency(&self) -> u8 {
        urgency(self.state)
    }

    /// Its name, or else enough of its id, after any node.
    pub fn handle(&self) -> String {
        let node = self.node.as_ref().map(|node| format!("{node}:")).unwrap_or_default();
        node + &self.name.clone().unwrap_or_else(|| format!("{:.12}", self.session.0))
    }

    /// Its state, or while it only waits for a prompt, its outcome.
    pub fn standing(&self) -> String {
        self.outcome
            .filter(|_| self.state == State::Idle)
            .map_or_else(|| name_of(&self.state), |it| it.name().into())
    }
}

impl Row for Tile {
    const HEADINGS: &[&str] = &["session", "state", "agent", "tokens", "cost", "action"];

    fn cells(&self) -> Vec<String> {
        let (tokens, cost) = (short(self.spending.usage.total()), dollars(&self.spending));
        vec![self.handle(), self.standing(), self.executor.clone(), tokens, cost, gist(&self.action, 60)]
    }
}
