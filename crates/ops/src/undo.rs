//! `undo` and `redo`.

use clap::Args;
use serde::Serialize;
use tiller_agent::Session;
use tiller_agent::undo::{OnConflict, Restoration};
use tiller_core::event::Direction;
use tiller_core::ledger::Ledger;
use tiller_core::settings::Layer;
use tiller_core::units::count;

use crate::context::Which;
use crate::operation::{Operation, Output, one_of};
use crate::{About, Context, Error, View};

#[derive(Args)]
struct Restore {
    #[command(flatten)]
    which: Which,
    /// What to do with a path that somebody else may have changed [default: ask]
    #[arg(long, value_name = "CHOICE", value_parser = one_of::<OnConflict>(&["keep", "overwrite"]))]
    on_conflict: Option<OnConflict>,
}

#[derive(Serialize)]
pub struct Restored {
    #[serde(flatten)]
    restoration: Restoration,
    #[serde(skip)]
    direction: Direction,
}

impl Restore {
    async fn run(
        self,
        context: &Context,
        direction: Direction,
        suits: fn(&Ledger) -> bool,
    ) -> Result<Restored, Error> {
        let store = context.store()?;
        let session = self.which.find(&store, suits)?;
        let host = context.host(store, session.workspace, Layer::default())?;
        Ok(Restored {
            restoration: Session::open(host, Some(session.id)).restore(direction, self.on_conflict).await?,
            direction,
        })
    }
}

impl Output for Restored {
    fn view(&self) -> View {
        let Restoration { session, turn, restored, kept, uncaptured } = &self.restoration;
        let (did, opposite) =
            if self.direction == Direction::Redo { ("Redid", "undo") } else { ("Undid", "redo") };
        let files = count(restored.len(), "file");
        let mut text =
            format!("{did} turn {turn} of session {session} ({files}); `tiller {opposite}` reverses this.\n");
        for (label, paths) in [("restored", restored), ("kept", kept), ("no copy", uncaptured)] {
            text.extend(paths.iter().map(|path| format!("  {label:9}{path}\n")));
        }
        View::Text(text)
    }

    /// Keeping a file is the person's choice, but having no copy of one is not.
    fn exit(&self) -> u8 {
        (!self.restoration.uncaptured.is_empty()).into()
    }
}

/// Take back the latest turn's changes, and nobody else's
#[derive(Args)]
pub struct Undo {
    #[command(flatten)]
    restore: Restore,
}

impl Operation for Undo {
    const ABOUT: About = About::changes("undo", "tiller undo");
    type Output = Restored;

    async fn run(self, context: &Context) -> Result<Restored, Error> {
        // A turn that was killed may have changed more than it recorded.
        let suits = |ledger: &Ledger| {
            ledger.undoable().is_some()
                || ledger.turns().last().is_some_and(|turn| turn.captured && turn.outcome.is_none())
        };
        self.restore.run(context, Direction::Undo, suits).await
    }
}

/// Bring back what an undo, or a failed run, took away
#[derive(Args)]
pub struct Redo {
    #[command(flatten)]
    restore: Restore,
}

impl Operation for Redo {
    const ABOUT: About = About::changes("redo", "tiller redo");
    type Output = Restored;

    async fn run(self, context: &Context) -> Result<Restored, Error> {
        self.restore.run(context, Direction::Redo, |ledger| ledger.redoable().is_some()).await
    }
}
