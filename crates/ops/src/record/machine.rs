//! `metrics machine`: how busy the hardware is, and with which sessions.

use std::collections::BTreeMap;

use clap::Args;
use serde::{Deserialize, Serialize};
use tiller_core::units::Size;
use tiller_node::Node;

use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// Show how busy the CPU and the GPUs are, and the memory that each session holds
#[derive(Args)]
pub struct Machine {}

#[derive(Default, Serialize, Deserialize)]
pub struct Load {
    #[serde(flatten)]
    pub machine: tiller_host::Status,
    /// The bytes that each session's processes hold, by its id. Known only on Linux.
    pub sessions: BTreeMap<String, u64>,
}

impl Operation for Machine {
    const ABOUT: About = About::reads("metrics machine", "tiller metrics machine");
    type Output = Load;

    async fn run(self, context: &Context) -> Result<Load, Error> {
        let (node, store) = (Node::of(&context.places.data).running()?, context.store()?);
        // In the node, a session's thread has its id for a name.
        let mut held = node.map(|node| tiller_sandbox::memory_by_thread(node.pid)).unwrap_or_default();
        let sessions =
            store.roster()?.into_iter().filter_map(|member| held.remove_entry(&member.id.0)).collect();
        Ok(Load { machine: tiller_host::status(&context.places.data).await?, sessions })
    }
}

impl Output for Load {
    fn view(&self) -> View {
        let sessions = self.sessions.iter().map(|(id, bytes)| format!("\nSession {id}, {}", Size(*bytes)));
        View::Text(self.machine.to_string() + &sessions.collect::<String>())
    }
}
