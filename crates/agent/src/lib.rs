//! The turn: snapshot, work, check, outcome, record. And taking a turn back.
//!
//! A [`Session`] holds what outlives a turn, [`turn`] the lifecycle and `work` the loop. None of them knows
//! any front end: see [`Front`] and [`Controls`].

mod clearance;
mod commands;
mod compact;
mod controls;
mod conversation;
mod error;
pub mod executor;
mod fill;
mod front;
pub mod history;
mod instructions;
pub mod intake;
mod journal;
pub mod lint;
mod lookout;
pub mod patch;
mod permit;
mod plan;
mod prompt;
mod proof;
mod recover;
mod secrets;
mod session;
mod stall;
pub mod toolbox;
mod tools;
mod tracker;
pub mod turn;
pub mod undo;
mod work;

use std::path::PathBuf;

use tiller_core::settings::Settings;
use tiller_guard::secret::Secrets;
use tiller_store::Store;

pub use commands::try_sandbox;
pub use controls::{Controls, Served};
pub use conversation::Mode;
pub use error::AgentError;
pub use fill::Fill;
pub use front::{Answer, Front, Question, Update};
pub use lookout::Lookout;
pub use permit::{Always, Petition};
pub use plan::PLAN_ACTION;
pub use proof::choose_check;
pub use secrets::{learn_top_dotenvs, mask_event};
pub use session::Session;
pub use tools::{Listed, Trial, TrialStatus, catalogue, prepare_trials, verify};

/// Everything that the agent needs from above to work in one workspace.
pub struct Host {
    /// A canonical path.
    pub workspace: PathBuf,
    pub settings: Settings,
    pub store: Store,
    /// Where the store, the snapshots and the sandbox's layers live.
    pub data: PathBuf,
    /// Tiller's own folders, which the model may neither read nor write.
    pub hidden: Vec<PathBuf>,
    /// What is masked. The agent adds what it finds in the project's `.env` files.
    pub secrets: Secrets,
    /// Gives the ports of jobs their places on the host.
    pub lessor: tiller_sandbox::Lessor,
    pub front: Front,
    pub toolboxes: toolbox::Toolboxes,
    pub lookout: Box<dyn Lookout>,
}

impl Host {
    /// The folder in which the workspace's sandboxes keep what outlives them.
    pub fn sandbox_folder(&self) -> PathBuf {
        self.data.join("sandbox").join(tiller_workspace::key(&self.workspace))
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        self.secrets.mask(text).into_owned()
    }

    pub fn notice(&self, text: &str) {
        self.front.show(Update::Notice(&self.secrets.mask(text)));
    }

    /// Learns the secrets in all of the project's `.env` files. A turn does this by itself.
    pub async fn learn_secrets(&self) {
        secrets::Dotenvs::find(&self.workspace, &self.secrets).refresh().await;
    }
}
