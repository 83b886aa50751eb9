//! One try at landing: merge in the project's scratch worktree, judge the result, and advance the branch.

use std::path::{Path, PathBuf};

use tiller_agent::executor::OWN;
use tiller_agent::intake::Intake;
use tiller_agent::turn::Order;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::outcome::{Outcome, TurnResult};
use tiller_core::settings::{Layer, Settings};
use tiller_core::units::some_of;
use tiller_store::{Landing, LandingState, Member, Store, Worktree, project_of};
use tiller_workspace::merge::{Merge, Scratch};
use tiller_workspace::worktree::Checkout;
use tiller_workspace::{Lock, WorkspaceError};

use super::queue::Ticket;
use super::setback::Setback;
use super::{Standard, Take};
use crate::{Context, Error, OpenSession, fleet};

/// How often the merge is made afresh because somebody committed to the branch during the check.
const MAX_RACES: usize = 5;

pub(super) struct Lander<'a> {
    pub context: &'a Context,
    pub store: Store,
    pub id: SessionId,
    /// The one that the session was created in.
    pub checkout: Checkout,
    pub target: String,
    pub take: Option<Take>,
    pub standard: Standard,
    pub flags: Layer,
}

struct Ending {
    state: LandingState,
    reason: String,
    setback: Option<Setback>,
}

impl Ending {
    fn of(state: LandingState, reason: String) -> Self {
        Self { state, reason, setback: None }
    }
}

impl Lander<'_> {
    /// The session as it stands now.
    pub fn member(&self) -> Result<(Member, Worktree), Error> {
        let member = fleet::find(self.context, &self.store, &self.id.0)?;
        let worktree = member.worktree.clone().ok_or_else(|| Error::failed("the session has no branch"))?;
        Ok((member, worktree))
    }

    /// Goes through the queue once.
    pub async fn try_once(&self) -> Result<(Landing, Option<Setback>), Error> {
        let (tip, (member, _)) = (self.saved_tip()?, self.member()?);
        let landing = Landing::of(
            self.id.clone(),
            member.name.clone(),
            project_of(&member.origin),
            self.target.clone(),
        );
        let mut ticket = Ticket::take(&self.store, Landing { tip: Some(tip.clone()), ..landing })?;
        let ending = async {
            ticket.until_first(self.context).await?;
            for _ in 0..MAX_RACES {
                if let Some(ending) = self.merge_and_advance(&mut ticket, &member, &tip).await? {
                    return Ok(ending);
                }
            }
            Ok::<_, Error>(Ending::of(
                LandingState::Blocked,
                format!("{} kept moving during the check", self.target),
            ))
        };
        match ending.await {
            Ok(Ending { state, reason, setback }) => Ok((ticket.end(state, reason)?, setback)),
            Err(error) => {
                let is_stopped = error.code == Code::Interrupted;
                let state = if is_stopped { LandingState::Interrupted } else { LandingState::Blocked };
                ticket.end(state, error.message.clone()).and(Err(error))
            }
        }
    }

    /// The session's commit, once it holds what a person has left in the worktree too.
    fn saved_tip(&self) -> Result<String, Error> {
        let (member, worktree) = self.member()?;
        if worktree.top.exists() {
            let _alone = Lock::take(&self.context.places.data, &worktree.top)?;
            fleet::ledger::save(
                &self.store,
                &member,
                &format!("Save what session {} left uncommitted", self.id),
            )?;
        }
        let branch = self.member()?.1.branch;
        self.checkout
            .tip(&branch)
            .map_err(|_| Error::failed(format!("the session's branch {branch} is gone")))
    }

    /// `None` if the branch moved meanwhile.
    async fn merge_and_advance(
        &self,
        ticket: &mut Ticket<'_>,
        member: &Member,
        tip: &str,
    ) -> Result<Option<Ending>, Error> {
        let (target, old) = (&self.target, self.checkout.tip(&self.target)?);
        let scratch = self.checkout.scratch(&self.scratch_folder(&ticket.landing.project), &old)?;
        let earlier = self.store.landings_of(&self.id)?;
        let landed = self.latest_in(&earlier, &old)?;
        let since = match landed.and_then(|it| it.tip.as_deref()) {
            None => self.base_to_leave_out(member, &old)?,
            landed => landed,
        };
        let Merge { tree, mut conflicts } = scratch.merge(tip, since)?;
        if conflicts.is_empty() && earlier.iter().any(|it| it.state == LandingState::Conflicted) {
            // No test need read the file in which a marker was left.
            conflicts = self.checkout.marked(&old, &tree)?;
        }
        let setback = |state, reason, advice| {
            let setback = Setback { tip: tip.into(), onto: old.clone(), tree: tree.clone(), advice };
            Ok(Some(Ending { state, reason, setback: Some(setback) }))
        };
        if !conflicts.is_empty() {
            let reason = format!("it conflicts in {}", some_of(&conflicts));
            return setback(LandingState::Conflicted, reason, Setback::conflicts(target, &conflicts));
        }
        if tree == self.checkout.tree_of(&old)? {
            ticket.landing.commit = landed.and_then(|it| it.commit.clone()).or(Some(old));
            let reason = match landed {
                Some(_) => "it has landed already, and has nothing new since",
                None => "the branch has all of its work already",
            };
            return Ok(Some(Ending::of(LandingState::Landed, reason.into())));
        }
        let (TurnResult { outcome, reason, .. }, feedback) =
            self.judge(member, &scratch, &old, &tree).await?;
        match (outcome, feedback) {
            (Outcome::Verified, _) => {}
            (Outcome::Unverified | Outcome::Unchanged, _) if self.standard.unverified => {}
            (Outcome::Unverified | Outcome::Unchanged, _) => {
                return Ok(Some(Ending::of(LandingState::Unverified, unproven(&reason))));
            }
            (Outcome::Failed, Some(feedback)) => {
                return setback(LandingState::Failed, reason, Setback::failure(target, &feedback));
            }
            (Outcome::Failed, None) => return Err(Error::failed(reason)),
            (Outcome::Interrupted, _) => {
                return Err(Error::new(Code::Interrupted, "interrupted; nothing landed"));
            }
        }
        // A hold may have been placed during the check.
        fleet::hold::admit(&self.store, &ticket.landing.project, None)?;
        // The proof is of the files as the check left them.
        let commit = self.checkout.commit(&scratch.tree()?, &self.message(outcome, &reason)?, &[&old])?;
        (ticket.landing.commit, ticket.landing.reason) = (Some(commit.clone()), reason.clone());
        ticket.save()?;
        Ok(match self.checkout.advance(target, &old, &commit) {
            Ok(()) => Some(Ending::of(LandingState::Landed, reason)),
            Err(_) if self.checkout.tip(target)? != old => None,
            Err(WorkspaceError::Git { said, .. }) => {
                Some(Ending::of(LandingState::Blocked, in_the_way(&said)))
            }
            Err(error) => return Err(error.into()),
        })
    }

    /// A base that the target lacks may be another branch's work, or files that the user has never committed.
    fn base_to_leave_out<'m>(&self, member: &'m Member, target: &str) -> Result<Option<&'m str>, Error> {
        let Some(Worktree { base, .. }) = &member.worktree else { return Ok(None) };
        match self.take {
            _ if self.checkout.is_ancestor(base, target)? => Ok(None),
            Some(take) => Ok((take == Take::Own).then_some(base)),
            None => Err(Error::usage(format!(
                "the session started from {base:.12}, which {} does not have",
                self.target
            ))
            .hint(
                "`--take own` lands only what the session changed, and `--take all` what it started from too",
            )),
        }
    }

    fn scratch_folder(&self, project: &str) -> PathBuf {
        let project = Path::new(project);
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        self.context
            .places
            .data
            .join(format!("worktrees/{name}-landing-{:.8}", tiller_workspace::key(project)))
    }

    /// The latest of these landings that the branch still holds.
    fn latest_in<'a>(&self, landings: &'a [Landing], branch: &str) -> Result<Option<&'a Landing>, Error> {
        for landing in landings.iter().filter(|it| it.state == LandingState::Landed) {
            if let Some(commit) = &landing.commit
                && self.checkout.is_ancestor(commit, branch)?
            {
                return Ok(Some(landing));
            }
        }
        Ok(None)
    }

    /// The merge is a turn in the scratch worktree, so the whole diff is held to all that a turn's changes are.
    async fn judge(
        &self,
        member: &Member,
        scratch: &Scratch,
        old: &str,
        tree: &str,
    ) -> Result<(TurnResult, Option<String>), Error> {
        let Self { context, store, standard, .. } = self;
        let flags = fleet::launch::beneath(&context.places, store, Some(&self.id), self.flags.clone())?;
        let own = context.settings(store, &member.origin, flags)?;
        let settings = Settings { executor: Some(OWN.into()), connection: None, mode: None, ..own };
        let workspace = scratch.top.join(&self.checkout.inside).components().collect();
        let flags = Layer::of("the session's settings", &settings);
        let judge = OpenSession::at(context, context.store()?, (workspace, None), flags, None)?;
        store.put_under(&self.id, &judge.start().await?)?;
        let judged = async {
            let check = match &standard.check {
                Some(given) => Some(given.clone()),
                None => tiller_agent::Session::open(judge.host(), Some(self.id.clone())).check()?,
            };
            if let Some(setup) = &settings.fleet.setup {
                fleet::set_up(&judge, setup).await.map_err(|error| error.hint("mend it, and land again"))?;
            }
            scratch.show(old)?;
            let prompt = format!("Merge session {} into {}.", self.id, self.target);
            let order =
                Order { check, accept_test_changes: standard.accept_test_changes, ..Order::of(prompt) };
            let apply = Box::new(|_: &_| scratch.put(tree).map_err(|error| error.to_string()));
            judge.take_in(order, Intake { apply, answer: String::new(), tries_tests: false }).await
        };
        let judged = judged.await;
        judge.close().await;
        judged
    }

    fn message(&self, outcome: Outcome, reason: &str) -> Result<String, Error> {
        let subject = fleet::ledger::subject(self.store.gist(&self.id)?.0.as_deref());
        Ok(format!(
            "{subject}\n\n{reason}\n\nTiller-Outcome: {}\nTiller-Session: {}",
            outcome.name(),
            self.id
        ))
    }
}

/// A turn's reason ends with the next move for a turn, and a landing has others.
fn unproven(reason: &str) -> String {
    let cause = reason.split_once("; ").map_or(reason, |(cause, _)| cause);
    match reason.contains("--accept-test-changes") {
        true => format!("{cause}; if they are right, pass --accept-test-changes"),
        false => format!("{cause}; --unverified lands it without proof"),
    }
}

/// Git lists the paths that are in its way, each after a tab.
fn in_the_way(said: &str) -> String {
    match some_of(said.lines().filter_map(|line| line.strip_prefix('\t'))) {
        paths if paths.is_empty() => format!("git would not move the branch: {said}"),
        paths => {
            format!("it would overwrite uncommitted work in {paths}; commit or move that, and land again")
        }
    }
}
