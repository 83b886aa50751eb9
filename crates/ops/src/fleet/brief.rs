//! A session of the node's, and one of its turns, as commands report them.

use serde::Serialize;
use tiller_core::id::SessionId;
use tiller_core::outcome::TurnResult;
use tiller_core::spelling::name_of;
use tiller_core::standing::State;
use tiller_store::{Member, Prompt, Store};

use super::{ledger, member};
use crate::operation::Output;
use crate::{Error, View};

#[derive(Serialize)]
pub struct Brief {
    pub(super) session: SessionId,
    name: Option<String>,
    state: State,
    revision: u32,
    executor: String,
    pub(super) workspace: String,
    pub(super) branch: Option<String>,
    pub(super) base: Option<String>,
    /// The turn that the command began or concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) turn: Option<String>,
}

impl Brief {
    pub(super) fn of(store: &Store, id: &SessionId, turn: Option<String>) -> Result<Self, Error> {
        Ok(Self { turn, ..member(store, id)?.into() })
    }

    /// Its name, or else its id.
    pub(crate) fn handle(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.session.to_string())
    }

    pub(super) fn is_archived(&self) -> bool {
        self.state == State::Archived
    }

    /// Its state, unless it only waits for a prompt.
    pub(crate) fn notable_state(&self) -> Option<String> {
        (self.state != State::Idle).then(|| name_of(&self.state))
    }

    /// What `session show` says of it.
    pub(crate) fn facts(&self) -> [(&'static str, String); 4] {
        let branch = self
            .branch
            .as_ref()
            .zip(self.base.as_ref())
            .map(|(branch, base)| format!("{branch}, from {base:.12}"));
        [
            ("name", self.name.clone().unwrap_or_default()),
            ("state", format!("{}, at revision {}", name_of(&self.state), self.revision)),
            ("workspace", self.workspace.clone()),
            ("branch", branch.unwrap_or_default()),
        ]
    }

    pub(super) fn headline(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let turn =
            self.turn.as_ref().map(|turn| format!("; `tiller session wait {turn}` gives the turn's result"));
        format!("Session {}{name} is {}{}.", self.session, name_of(&self.state), turn.unwrap_or_default())
    }
}

impl From<Member> for Brief {
    fn from(Member { id, name, executor, standing, revision, workspace, worktree, .. }: Member) -> Self {
        let (branch, base) = worktree.map(|worktree| (worktree.branch, worktree.base)).unzip();
        let (state, workspace) = (standing.state(), workspace.to_string_lossy().into());
        Self { session: id, name, state, revision, executor, workspace, branch, base, turn: None }
    }
}

impl Output for Brief {
    fn view(&self) -> View {
        View::Text(self.headline())
    }
}

#[derive(Serialize)]
pub struct Progress {
    turn: String,
    /// `queued`, `running` or `ended`.
    turn_state: &'static str,
    result: Option<TurnResult>,
    error: Option<Error>,
}

impl Progress {
    pub(crate) fn of(store: &Store, prompt: Prompt) -> Result<Self, Error> {
        let (turn_state, result, error) =
            match prompt.has_ended.then(|| ledger::ending(store, &prompt)).transpose()? {
                Some(Ok(result)) => ("ended", Some(result), None),
                Some(Err(error)) => ("ended", None, Some(error)),
                None => (if prompt.turn.is_some() { "running" } else { "queued" }, None, None),
            };
        Ok(Self { turn: prompt.id, turn_state, result, error })
    }

    pub(crate) fn fact(&self) -> (&'static str, String) {
        let ending =
            self.result.as_ref().map(|result| format!("{}: {}", result.outcome.name(), result.reason));
        let ending = ending.or(self.error.as_ref().map(|error| error.message.clone()));
        ("turn", format!("{} {}", self.turn, ending.unwrap_or(self.turn_state.into())))
    }
}
