//! What the agent needs from above in order to learn of what happens around it.

use tiller_core::event::Event;
use tiller_core::id::SessionId;
use tiller_store::StoreError;

use crate::Host;

/// It sees each event as it is recorded, and is asked before each request what the model should hear.
pub trait Lookout {
    fn saw(&self, host: &Host, session: &SessionId, event: &Event) -> Result<(), StoreError>;

    /// The part of the news that other agents have sent. Another vendor's program hears it between steps.
    fn mail(&self, host: &Host, session: &SessionId) -> Result<Option<String>, StoreError>;

    fn news(&self, host: &Host, session: &SessionId) -> Result<Option<String>, StoreError>;
}
