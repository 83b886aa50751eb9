//! `connection detect`: the vendors' programs, and the user's approval of each.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use tiller_agent::{Answer, Question};
use tiller_core::fault::Code;
use tiller_core::id::Digest;
use tiller_core::settings::{Layer, Settings};
use tiller_store::{Approved, Store};

use super::VENDORS;
use crate::confirm::{Confirmation, Previewed};
use crate::list::{List, Row};
use crate::operation::Operation;
use crate::{About, Context, Error};

#[derive(Serialize)]
pub struct Program {
    executor: &'static str,
    path: Option<PathBuf>,
    /// `approved`, `new`, `replaced` or `missing`.
    state: &'static str,
    #[serde(skip)]
    seen: Option<Approved>,
}

impl Program {
    fn find(
        store: &Store,
        settings: &Settings,
        executor: &'static str,
        folder: &Path,
    ) -> Result<Self, Error> {
        let Some(path) = tiller_executor::program(executor, &settings.executors, folder) else {
            return Ok(Self { executor, path: None, state: "missing", seen: None });
        };
        let approved = store.approved_program(executor)?;
        let seen = look(&path, approved.as_ref())
            .map_err(|error| Error::failed(format!("cannot read {}: {error}", path.display())))?;
        let state = match approved {
            None => "new",
            Some(approved) if approved.digest != seen.digest => "replaced",
            Some(approved) if approved == seen => "approved",
            // The same bytes were installed again.
            Some(_) => store.approve_program(executor, &seen).map(|()| "approved")?,
        };
        Ok(Self { executor, path: Some(path), state, seen: Some(seen) })
    }

    /// What approving it means, unless there is nothing to approve.
    fn plan(&self) -> Option<String> {
        let (path, seen) = self.path.as_ref().zip(self.seen.as_ref()).filter(|_| self.state != "approved")?;
        let Self { executor, state, .. } = self;
        Some(format!("Approve {} as {executor} ({state}; BLAKE3 {:.16})\n", path.display(), seen.digest))
    }

    fn approve(&mut self, store: &Store) -> Result<(), Error> {
        if let Some(seen) = &self.seen {
            store.approve_program(self.executor, seen)?;
            self.state = "approved";
        }
        Ok(())
    }
}

/// A file that still has the stamp of the approved one is not read again.
fn look(path: &Path, approved: Option<&Approved>) -> io::Result<Approved> {
    let file = std::fs::File::open(path)?;
    let about = file.metadata()?;
    let stamp =
        format!("{} {} {} {}.{}", about.dev(), about.ino(), about.len(), about.ctime(), about.ctime_nsec());
    Ok(match approved.filter(|approved| approved.stamp == stamp) {
        Some(same) => same.clone(),
        None => Approved { digest: Digest::of_file(file)?.to_string(), stamp },
    })
}

/// Refuses a program that has replaced an approved one, and one that is new if it is to be handed a connection.
/// A person at a terminal can approve it on the spot.
pub async fn vet(
    context: &Context,
    settings: &Settings,
    executor: &str,
    folder: &Path,
    is_handed_one: bool,
) -> Result<(), Error> {
    let Some(vendor) = VENDORS.into_iter().find(|vendor| *vendor == executor) else { return Ok(()) };
    let store = context.store()?;
    if !is_handed_one && store.approved_program(vendor)?.is_none() {
        return Ok(());
    }
    let mut program = Program::find(&store, settings, vendor, folder)?;
    let Some(plan) = program.plan() else { return Ok(()) };
    let ask = async { Ok::<_, Error>(context.front.ask(Question::Confirm(plan)).await) };
    if context.front.unless_stopped(ask).await? == Some(Answer::Yes) {
        return program.approve(&store);
    }
    let how =
        if program.state == "new" { "has not been approved" } else { "is not the program that was approved" };
    let message = format!("{} {how} as {vendor}", program.path.unwrap_or_default().display());
    Err(Error::new(Code::NotPermitted, message).hint("`tiller connection detect` approves it"))
}

/// Find the installed claude and codex, and approve them
#[derive(Args)]
pub struct Detect {
    #[command(flatten)]
    confirmation: Confirmation,
}

impl Operation for Detect {
    const ABOUT: About = About::changes("connection detect", "tiller connection detect");
    type Output = Previewed<List<Program>>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let (store, settings) = (context.store()?, context.settings_here(Layer::default())?);
        let found = VENDORS.map(|vendor| Program::find(&store, &settings, vendor, Path::new(".")));
        let mut items = found.into_iter().collect::<Result<Vec<_>, _>>()?;
        let plan: String = items.iter().filter_map(Program::plan).collect();
        if !plan.is_empty() {
            // What is approved is the digest that was shown, so a later swap gains nothing.
            if let Err(preview) = self.confirmation.obtain(context, &plan).await? {
                return Ok(preview);
            }
            items.iter_mut().try_for_each(|program| program.approve(&store))?;
        }
        Ok(Previewed::Done(List { items, next: None }))
    }
}

impl Row for Program {
    const HEADINGS: &[&str] = &["executor", "state", "path"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.executor.into(),
            self.state.into(),
            self.path.clone().unwrap_or_default().display().to_string(),
        ]
    }
}
