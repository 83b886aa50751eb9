//! `diff`: what a session changed.

use clap::Args;
use serde::Serialize;
use tiller_agent::Host;
use tiller_core::change::Change;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::ledger::{Ledger, net};
use tiller_core::settings::Layer;
use tiller_core::units::count;
use tiller_guard::secret::Secrets;
use tiller_store::{Session, Store};
use tiller_workspace::snapshot::Vault;

use crate::context::{Which, ledger};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// JSON carries this much of a diff. The text form is never cut.
const MAX_JSON_BYTES: usize = 1 << 20;

/// Show what a session changed, as a patch
#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    which: Which,
    /// Show only this turn, counting from 1
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
}

#[derive(Serialize)]
pub struct Patch {
    session: SessionId,
    changed: Vec<String>,
    /// These changes are not in the files now; `redo` brings them back.
    undone: bool,
    diff: String,
    truncated: bool,
    #[serde(skip)]
    bytes: Vec<u8>,
}

impl Operation for Diff {
    const ABOUT: About = About::reads("diff", "tiller diff");
    type Output = Patch;

    async fn run(self, context: &Context) -> Result<Patch, Error> {
        let store = context.store()?;
        let session =
            self.which.find(&store, |ledger| ledger.undoable().is_some() || ledger.redoable().is_some())?;
        of_session(context, store, session, self.turn).await
    }
}

pub async fn of_session(
    context: &Context,
    store: Store,
    session: Session,
    turn: Option<u32>,
) -> Result<Patch, Error> {
    let (mut changes, undone) = select(&ledger(&store, &session)?, turn)?;
    changes.retain(Change::touches_file);
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    if undone {
        context.notice("these changes were undone; `tiller redo` brings them back");
    }
    let bytes = patch(&*context.host(store, session.workspace, Layer::default())?, &changes).await?;
    Ok(Patch {
        session: session.id,
        changed: changes.iter().map(|change| change.path.to_string()).collect(),
        undone,
        diff: String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_JSON_BYTES)]).into(),
        truncated: bytes.len() > MAX_JSON_BYTES,
        bytes,
    })
}

/// Changes as one diff, with secrets masked.
pub async fn patch(host: &Host, changes: &[Change]) -> Result<Vec<u8>, Error> {
    Patcher::of(host).await?.patch(changes)
}

/// Makes many diffs for the price of one look at the workspace's secrets.
pub struct Patcher {
    vault: Vault,
    secrets: Secrets,
}

impl Patcher {
    pub async fn of(host: &Host) -> Result<Self, Error> {
        host.learn_secrets().await;
        Ok(Self { vault: Vault::open(&host.data, &host.workspace)?, secrets: host.secrets.clone() })
    }

    pub fn patch(&self, changes: &[Change]) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        for change in changes.iter().filter(|change| change.touches_file()) {
            bytes.extend(tiller_agent::patch::of(&self.vault, change, &self.secrets)?);
        }
        Ok(bytes)
    }
}

/// The changes in effect, or else the ones last undone.
fn select(ledger: &Ledger, turn: Option<u32>) -> Result<(Vec<Change>, bool), Error> {
    let turns = match turn {
        None => ledger.turns(),
        Some(number) => {
            ledger.turns().iter().find(|t| t.number == number).map(std::slice::from_ref).ok_or_else(|| {
                Error::new(
                    Code::UnknownId,
                    format!("the session has only {}", count(ledger.turns().len(), "turn")),
                )
            })?
        }
    };
    let in_effect = net(turns);
    Ok(
        match ledger.redoable().filter(|undone| in_effect.is_empty() && turn.is_none_or(|n| n == undone.turn))
        {
            Some(undone) => (undone.changes.iter().map(Change::reversed).collect(), true),
            None => (in_effect, false),
        },
    )
}

impl Output for Patch {
    fn view(&self) -> View {
        View::Patch(self.bytes.clone())
    }
}
