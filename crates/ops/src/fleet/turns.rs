//! `session turns`: the turns of all the node's sessions, for whoever must hear of each one's end.

use clap::Args;
use serde::Serialize;
use tiller_core::id::SessionId;
use tiller_store::Prompt;

use super::{Progress, member, true_store};
use crate::list::table;
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

/// List the turns that are queued or running in the node, or those sent since an earlier call
#[derive(Args)]
pub struct Turns {
    /// These turns too, whatever has become of them
    #[arg(value_name = "TURN")]
    turns: Vec<String>,
    /// Those that were sent after an earlier call: its `next`
    #[arg(long, value_name = "NEXT")]
    from: Option<i64>,
}

#[derive(Serialize)]
pub struct Sent {
    items: Vec<Item>,
    /// Where to go on. It stays the same until a prompt is sent.
    next: i64,
}

#[derive(Serialize)]
struct Item {
    session: SessionId,
    name: Option<String>,
    #[serde(flatten)]
    progress: Progress,
}

impl Operation for Turns {
    const ABOUT: About = About::reads("session turns", "tiller session turns");
    type Output = Sent;

    async fn run(self, context: &Context) -> Result<Sent, Error> {
        let store = true_store(context).await?;
        let (new, next) = store.prompts_after(self.from)?;
        let mut prompts = Vec::new();
        for id in self.turns.iter().filter(|id| new.iter().all(|prompt| prompt.id != **id)) {
            // One whose session has been deleted is left out.
            prompts.extend(store.prompts_like(id)?.into_iter().filter(|prompt| prompt.id == *id));
        }
        let item = |prompt: Prompt| {
            let (session, name) = (prompt.session.clone(), member(&store, &prompt.session)?.name);
            Ok(Item { session, name, progress: Progress::of(&store, prompt)? })
        };
        Ok(Sent { items: prompts.into_iter().chain(new).map(item).collect::<Result<_, Error>>()?, next })
    }
}

impl Output for Sent {
    fn view(&self) -> View {
        let row = |Item { session, name, progress }: &Item| {
            vec![name.clone().unwrap_or_else(|| session.to_string()), progress.fact().1]
        };
        View::Text(match self.items.is_empty() {
            true => "No turn is queued or running.".into(),
            false => table(self.items.iter().map(row).collect()),
        })
    }
}
