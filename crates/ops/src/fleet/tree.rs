//! `session tree`: who started whom.

use std::collections::HashMap;

use clap::Args;
use serde::Serialize;
use tiller_core::id::SessionId;
use tiller_core::role::Role;
use tiller_core::spelling::name_of;
use tiller_observe::Spending;
use tiller_store::Member;

use super::{Brief, find, true_store};
use crate::list::{List, Paging, Row};
use crate::operation::Operation;
use crate::record::show::{dollars, short};
use crate::{About, Context, Error};

/// Show who started whom, with outcomes and spend rolled up
#[derive(Args)]
pub struct Tree {
    /// Only this session and those under it [default: every tree that is not wholly archived]
    session: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

/// A session, which the sessions under it follow in the list.
#[derive(Serialize)]
pub struct Branch {
    #[serde(flatten)]
    brief: Brief,
    parent: Option<SessionId>,
    depth: usize,
    role: Role,
    /// That of its last turn.
    outcome: Option<String>,
    own: Spending,
    /// With all under it.
    total: Spending,
    /// How many, of it and all under it, last ended with each outcome.
    outcomes: std::collections::BTreeMap<String, u32>,
}

impl Operation for Tree {
    const ABOUT: About = About::reads("session tree", "tiller session tree").for_worker();
    type Output = List<Branch>;

    async fn run(self, context: &Context) -> Result<List<Branch>, Error> {
        let store = true_store(context).await?;
        let top = self.session.map(|named| find(context, &store, &named)).transpose()?.map(|it| it.id);
        let mut prices = context.prices()?;
        let mut members = store.fleet(true)?;
        members.retain(|member| context.confinement.as_ref().is_none_or(|own| *own == member.project));
        let known: std::collections::HashSet<_> = members.iter().map(|member| member.id.clone()).collect();
        let mut children = HashMap::<Option<SessionId>, Vec<Member>>::new();
        for member in members {
            let parent = member
                .parent
                .clone()
                .filter(|parent| known.contains(parent) && top.as_ref() != Some(&member.id));
            children.entry(parent).or_default().push(member);
        }
        let mut all = Vec::new();
        for root in children
            .remove(&None)
            .into_iter()
            .flatten()
            .filter(|it| top.as_ref().is_none_or(|top| *top == it.id))
        {
            let (mut tree, mut pending) = (Vec::<Branch>::new(), vec![(root, Vec::<usize>::new())]);
            while let Some((member, mut line)) = pending.pop() {
                let (own, below) = (
                    Spending::of_session(&store, &member.id, &mut prices)?,
                    children.remove(&Some(member.id.clone())),
                );
                let outcome = store.last_outcome(&member.id)?;
                let (parent, depth, role) = (member.parent.clone(), line.len(), member.role);
                let (total, outcomes) = Default::default();
                line.push(tree.len());
                tree.push(Branch {
                    brief: member.into(),
                    parent,
                    depth,
                    role,
                    outcome: outcome.clone(),
                    own,
                    total,
                    outcomes,
                });
                for &above in &line {
                    tree[above].total += own;
                    outcome
                        .iter()
                        .for_each(|name| *tree[above].outcomes.entry(name.clone()).or_default() += 1);
                }
                pending.extend(below.into_iter().flatten().rev().map(|child| (child, line.clone())));
            }
            if top.is_some() || !tree.iter().all(|branch| branch.brief.is_archived()) {
                all.extend(tree);
            }
        }
        Ok(self.paging.page(all))
    }
}

impl Row for Branch {
    const HEADINGS: &[&str] =
        &["session", "role", "state", "outcome", "tokens", "cost", "with those under it"];

    fn cells(&self) -> Vec<String> {
        let outcomes = self.outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}"));
        let sums = [format!("{} tokens", short(self.total.usage.total())), dollars(&self.total)];
        let has_more =
            self.total != self.own || self.outcomes.values().sum::<u32>() > self.outcome.is_some().into();
        vec![
            format!("{}{}", "  ".repeat(self.depth), self.brief.handle()),
            name_of(&self.role),
            self.brief.notable_state().unwrap_or("idle".into()),
            self.outcome.clone().unwrap_or_default(),
            short(self.own.usage.total()),
            dollars(&self.own),
            if has_more { outcomes.chain(sums).collect::<Vec<_>>().join(", ") } else { String::new() },
        ]
    }
}
