//! What can be changed while a turn runs: the prompts that wait, the approval level, and whether it may go on.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use tiller_core::settings::Approval;
use tiller_model::Client;
use tokio::sync::watch;

/// A local server, and how many requests it works on at once.
pub struct Served {
    pub url: String,
    pub slots: u64,
}

/// Held for as long as a request lasts.
pub type Pass = Box<dyn Any>;
/// Waits until a request may go out, or gives the reason why none may.
pub type Gate = dyn Fn(Option<Served>) -> LocalBoxFuture<'static, Result<Pass, String>>;

/// Clones are handles on the same controls.
#[derive(Clone)]
pub struct Controls {
    prompts: watch::Sender<Vec<String>>,
    level: Rc<Cell<Approval>>,
    gate: Rc<OnceCell<Rc<Gate>>>,
    halted: watch::Sender<Option<Halt>>,
}

#[derive(Clone)]
pub(crate) enum Halt {
    Failed(String),
    /// By this, which a person has set up.
    Interrupted(String),
}

impl Controls {
    pub(crate) fn new(level: Approval) -> Self {
        Self {
            prompts: watch::Sender::default(),
            level: Rc::new(level.into()),
            gate: Rc::default(),
            halted: watch::Sender::default(),
        }
    }

    /// Puts a gate before each of the session's requests, for good.
    pub fn set_gate(&self, gate: Rc<Gate>) {
        self.gate.get_or_init(|| gate);
    }

    /// Fails the running turn at once, and ends its command.
    pub fn halt(&self, reason: String) {
        self.halted.send_replace(Some(Halt::Failed(reason)));
    }

    /// Interrupts the running turn, and names `cause` in its reason.
    pub fn interrupt(&self, cause: String) {
        self.halted.send_replace(Some(Halt::Interrupted(cause)));
    }

    pub(crate) fn take_interruption(&self) -> Option<String> {
        if let Some(Halt::Interrupted(cause)) = self.halted.send_replace(None) { Some(cause) } else { None }
    }

    pub(crate) async fn pass(&self, client: Option<&Client>) -> Result<Option<Pass>, String> {
        let Some(gate) = self.gate.get() else { return Ok(None) };
        let mut served = None;
        if let Some(client) = client.filter(|client| client.is_local()) {
            client.survey().await;
            served = client.slots().map(|slots| Served { url: client.url(), slots });
        }
        gate(served).await.map(Some)
    }

    /// The reason for a halt that comes from now on.
    pub(crate) async fn until_halted(&self) -> Option<Halt> {
        let mut halted = self.halted.subscribe();
        // The sender is in `self`, so waiting cannot fail.
        let _ = halted.changed().await;
        halted.borrow().clone()
    }

    /// The model reads this before its next step. If it has none left, this cancels the check, and is still
    /// waiting when the turn ends.
    pub fn steer(&self, prompt: String) {
        self.prompts.send_modify(|prompts| prompts.push(prompt));
    }

    /// The prompts that the model has not read yet, oldest first.
    pub fn prompts(&self) -> Vec<String> {
        self.prompts.borrow().clone()
    }

    pub fn take_prompts(&self) -> Vec<String> {
        self.prompts.send_replace(Vec::new())
    }

    pub fn level(&self) -> Approval {
        self.level.get()
    }

    /// It counts from the next thing that may need approval.
    pub fn set_level(&self, level: Approval) {
        self.level.set(level);
    }

    pub(crate) fn is_prompted(&self) -> bool {
        !self.prompts.borrow().is_empty()
    }

    pub(crate) async fn until_prompted(&self) {
        // The sender is in `self`, so waiting cannot fail.
        let _ = self.prompts.subscribe().wait_for(|prompts| !prompts.is_empty()).await;
    }
}
