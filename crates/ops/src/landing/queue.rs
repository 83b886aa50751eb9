//! Each project's queue of landings, and `session landings`, which lists it.
//!
//! A landing is worked by the command that asked for it, which holds a lock for as long as it lives. So the queue
//! needs no node, and whoever finds a landing without its lock ends it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use futures_util::FutureExt;
use tiller_core::fault::Code;
use tiller_core::spelling::name_of;
use tiller_observe::gist;
use tiller_store::database::{now, private_folder};
use tiller_store::{Landing, LandingState, Store};
use tiller_workspace::worktree::Checkout;

use crate::list::{self, Paging, Row};
use crate::operation::Operation;
use crate::record::{project_name, scope};
use crate::{About, Context, Error};

const LOOK: Duration = Duration::from_millis(25);

/// A place in the queue.
pub(super) struct Ticket<'a> {
    store: &'a Store,
    pub landing: Landing,
    _lock: File,
}

impl<'a> Ticket<'a> {
    pub fn take(store: &'a Store, landing: Landing) -> Result<Self, Error> {
        let lock = hold(&lock_file(store, &landing)).map_err(Error::failed)?;
        let ticket = Self { store, landing, _lock: lock };
        end_abandoned(store)?;
        store.attempt(|| {
            let session = &ticket.landing.session;
            if store.open_landings()?.iter().any(|other| other.session == *session) {
                let error =
                    Error::new(Code::RetryLater, format!("session {session} is in the queue already"));
                return Err(error.hint("`tiller session landings` shows the queue"));
            }
            ticket.save()
        })?;
        Ok(ticket)
    }

    /// Waits until every earlier landing of the project has ended.
    pub async fn until_first(&mut self, context: &Context) -> Result<(), Error> {
        let mut has_told = false;
        loop {
            let mut queue = self.store.open_landings()?;
            queue.retain(|other| other.project == self.landing.project);
            let Some(first) = queue.first().filter(|first| first.id != self.landing.id) else { break };
            if !std::mem::replace(&mut has_told, true) {
                let ahead = queue.iter().take_while(|other| other.id != self.landing.id).count();
                context.phase(&format!("waiting in the queue, behind {ahead}"));
            }
            while is_held(&lock_file(self.store, first)) {
                context.front.unless_stopped(tokio::time::sleep(LOOK).map(Ok::<_, Error>)).await?;
            }
            end_abandoned(self.store)?;
        }
        self.landing.state = LandingState::Checking;
        self.save()
    }

    pub fn save(&self) -> Result<(), Error> {
        Ok(self.store.save_landing(&self.landing)?)
    }

    pub fn end(mut self, state: LandingState, reason: String) -> Result<Landing, Error> {
        self.landing = ended(self.landing.clone(), state, reason);
        self.save().map(|()| self.landing.clone())
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        // One that stays behind is empty, and its lock ends with this process.
        let _ = std::fs::remove_file(lock_file(self.store, &self.landing));
    }
}

fn ended(landing: Landing, state: LandingState, reason: String) -> Landing {
    let commit = landing.commit.filter(|_| state == LandingState::Landed);
    Landing { state, reason, commit, ended_at: Some(now()), ..landing }
}

fn lock_file(store: &Store, landing: &Landing) -> PathBuf {
    store.folder().join(format!("locks/landing-{}", landing.id))
}

fn hold(path: &Path) -> std::io::Result<File> {
    private_folder(path.parent().unwrap_or(path))?;
    let file = File::create(path).and_then(|_| File::open(path))?;
    file.lock()?;
    // Git inherits the lock, so after a kill the next landing waits for what this one had started.
    rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?;
    Ok(file)
}

fn is_held(path: &Path) -> bool {
    // Its holder removes the file.
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

/// Ends the landings whose commands were killed. The branch says whether each got as far as moving it.
fn end_abandoned(store: &Store) -> Result<(), Error> {
    for seen in store.open_landings()?.iter().filter(|seen| !is_held(&lock_file(store, seen))) {
        // Only now is its row sure to stay as it is.
        let Some(landing) = store.open_landings()?.into_iter().find(|it| it.id == seen.id) else { continue };
        // A repository that cannot be read has not been shown to hold the commit.
        let has_landed = landing.commit.as_ref().is_some_and(|commit| {
            let checkout = Checkout::around(landing.project.as_ref()).ok().flatten();
            let target = format!("refs/heads/{}", landing.target);
            checkout.is_some_and(|checkout| checkout.is_ancestor(commit, &target).unwrap_or(false))
        });
        let (state, reason) = match has_landed {
            true => (LandingState::Landed, landing.reason.clone()),
            false => (LandingState::Interrupted, "its command was killed before the branch moved".into()),
        };
        // Another command may have removed it first.
        let _ = std::fs::remove_file(lock_file(store, &landing));
        store.save_landing(&ended(landing, state, reason))?;
    }
    Ok(())
}

/// List the landing queue, and then the latest landings
#[derive(Args)]
pub struct Landings {
    /// Only the project that holds this folder
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    #[command(flatten)]
    paging: Paging,
}

impl Operation for Landings {
    const ABOUT: About = About::reads("session landings", "tiller session landings --project .");
    type Output = list::List<Landing>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let project = self.project.as_deref().map(scope::project).transpose()?;
        let (project, store) = (context.within(project.or(context.readable().project))?, context.store()?);
        end_abandoned(&store)?;
        Ok(self.paging.rest(store.landings(project.as_deref(), self.paging.from, self.paging.limit + 1)?))
    }
}

impl Row for Landing {
    const HEADINGS: &[&str] = &["session", "project", "into", "state", "commit", "reason"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone().unwrap_or_else(|| self.session.to_string()),
            project_name(&self.project),
            self.target.clone(),
            name_of(&self.state),
            self.commit.as_ref().map(|commit| format!("{commit:.12}")).unwrap_or_default(),
            gist(&self.reason, 80),
        ]
    }
}
