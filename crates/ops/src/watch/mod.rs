//! What Tiller sees of the agents that are at work, and what it tells them.

pub mod context;
pub mod findings;
pub mod hook;
pub mod peers;
pub mod project;

use std::cell::RefCell;

use tiller_agent::Host;
use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_observe::watch::OwnWatch;
use tiller_store::{Store, StoreError};

use crate::Context;

/// Gives Tiller's own agent the findings that hooks give to others.
#[derive(Default)]
pub struct Lookout(RefCell<OwnWatch>);

impl tiller_agent::Lookout for Lookout {
    fn saw(&self, host: &Host, session: &SessionId, event: &Event) -> Result<(), StoreError> {
        self.0.borrow_mut().saw(&host.store, session, &host.workspace, event)
    }

    fn mail(&self, host: &Host, session: &SessionId) -> Result<Option<String>, StoreError> {
        Ok(Some(host.store.take_messages(session)?.join("\n\n")).filter(|mail| !mail.is_empty()))
    }

    fn news(&self, host: &Host, session: &SessionId) -> Result<Option<String>, StoreError> {
        let findings = self.0.borrow_mut().news(&host.store, session, &host.workspace)?;
        Ok(findings.into_iter().chain(self.mail(host, session)?).reduce(|all, more| all + "\n\n" + &more))
    }
}

/// Any executor's session, by its id or the start of that.
fn named(context: &Context, store: &Store, prefix: &str) -> Result<SessionId, StoreError> {
    Ok(store.look_up(prefix, &context.readable())?.id)
}
