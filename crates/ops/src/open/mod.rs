//! One open session, as every front end drives it: `run`, the terminal, an editor.

mod turns;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use tiller_agent::executor::OWN;
use tiller_agent::undo::{Restoration, Scope};
use tiller_agent::{Controls, Fill, Host, Session, history};
use tiller_core::event::{Direction, Event};
use tiller_core::id::SessionId;
use tiller_core::ledger::{Ledger, net};
use tiller_core::report::CheckReport;
use tiller_core::settings::{Layer, Settings};
use tiller_host::Running;
use tiller_store::Store;
use tiller_workspace::Jail;
use tokio::sync::{Mutex, MutexGuard};

use crate::memory::Recollection;
use crate::{Context, Error, Mode, Modes, diff, executor, model, serve, test};

/// Completion offers this many paths at most.
const MAX_PATHS: usize = 200_000;
const MAX_PROMPTS: u32 = 500;

/// A workspace, and one of its sessions unless it is to be a new one.
pub(crate) type Place = (PathBuf, Option<SessionId>);

/// Updates, questions and the interrupt go through the [`Front`](tiller_agent::Front) of the context that it
/// was opened with. Its methods may be called at any time: those that need the agent wait for their turn.
pub struct OpenSession {
    context: Context,
    host: RefCell<Rc<Host>>,
    agent: Mutex<Session>,
    controls: Controls,
    id: RefCell<Option<SessionId>>,
    executor: RefCell<String>,
    mode: RefCell<Option<String>>,
    /// The mode that it was opened in, and that new sessions start in.
    first_mode: Option<Mode>,
    /// A flag chose that one, so it holds for a session that is resumed at once, too.
    is_mode_flagged: bool,
    /// `Some` once there is known to be a model server. Tiller's own stays up while it is held.
    server: Mutex<Option<Option<Running>>>,
    /// Held while the server's cache is warmed.
    warming: Mutex<()>,
    is_leaving: Cell<bool>,
    recollection: Recollection,
}

/// A session that can be resumed.
pub struct Earlier {
    pub id: SessionId,
    pub first_prompt: String,
    pub idle: Duration,
}

impl OpenSession {
    /// Opens the session with this id or prefix, or else a new one in `folder`. Nothing is recorded, started or
    /// sent until it is needed.
    pub fn open(
        context: &Context,
        folder: &Path,
        session: Option<&str>,
        flags: Layer,
    ) -> Result<Self, Error> {
        let store = context.store()?;
        let place = match session {
            Some(prefix) => store.find_session(prefix).map(|found| (found.workspace, Some(found.id)))?,
            None => (tiller_workspace::locate(folder, std::env::home_dir().as_deref())?, None),
        };
        Self::at(context, store, place, flags, None)
    }

    pub(crate) fn at(
        context: &Context,
        store: Store,
        (workspace, id): Place,
        flags: Layer,
        mode: Option<&str>,
    ) -> Result<Self, Error> {
        let names_executor = flags.sets("executor");
        let flags = crate::fleet::launch::beneath(&context.places, &store, id.as_ref(), flags)?;
        let names_model = flags.sets("model.name");
        let host = context.host(store, workspace, flags)?;
        let modes = || Modes::read(context, &host.workspace);
        let is_mode_flagged = mode.is_some();
        let mode = match (mode, host.settings.mode.as_deref().filter(|_| id.is_none())) {
            (Some(name), _) => Some(modes().for_flag(name)?),
            (None, Some(name)) => Some(modes().for_setting(name)?),
            (None, None) => None,
        };
        let mut agent = Session::open(host.clone(), id.clone());
        // A model in the settings is one of Tiller's, which another executor need not have.
        agent.employ(executor::of(
            &host,
            id.as_ref(),
            host.settings.model.name.as_deref().filter(|_| names_model),
        )?);
        if names_executor && host.settings.executor.as_deref() != Some(agent.executor()) {
            let message = format!("the session's executor is {}, and it keeps that", agent.executor());
            return Err(Error::usage(message).hint("leave --executor out, or start another session"));
        }
        if let Some(mode) = &mode {
            agent.set_mode(Some(mode.contract()));
        }
        Ok(Self {
            context: context.clone(),
            host: host.into(),
            controls: agent.controls(),
            executor: agent.executor().to_owned().into(),
            agent: agent.into(),
            id: id.into(),
            mode: mode.as_ref().map(Mode::path).into(),
            first_mode: mode,
            is_mode_flagged,
            server: Mutex::default(),
            warming: Mutex::default(),
            is_leaving: Cell::default(),
            recollection: Recollection::default(),
        })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The workspace, the settings and the store.
    pub fn host(&self) -> Rc<Host> {
        self.host.borrow().clone()
    }

    /// `None` until a first turn has ended, or [`OpenSession::start`] was called.
    pub fn id(&self) -> Option<SessionId> {
        self.id.borrow().clone()
    }

    /// The name of what does the session's work.
    pub fn executor(&self) -> String {
        self.executor.borrow().clone()
    }

    /// Steering and the approval level, which work while a turn runs.
    pub fn controls(&self) -> &Controls {
        &self.controls
    }

    /// Gives a new session its id now, for a front end that must name it before the first turn.
    pub async fn start(&self) -> Result<SessionId, Error> {
        let id = self.agent().await?.start()?;
        self.id.replace(Some(id.clone()));
        Ok(id)
    }

    /// Has a local server read the start of the next request while the person types.
    pub async fn warm(&self) -> Result<(), Error> {
        // A hold is for the first prompt to report.
        if self.executor() != OWN || self.unheld_connection().is_err() {
            return Ok(());
        }
        let (warm, _held) = {
            let mut agent = self.served().await?;
            let Ok(held) = self.warming.try_lock() else { return Ok(()) };
            (agent.warm().await?, held)
        };
        warm.await;
        Ok(())
    }

    /// Closes the session's last turn if a crash left it open.
    pub(crate) async fn recover(&self) -> Result<(), Error> {
        Ok(self.agent().await?.recover()?)
    }

    /// Ends the session's jobs and MCP servers. Dropping it does so too, but without waiting.
    pub async fn close(&self) {
        self.agent.lock().await.close().await;
        self.host().toolboxes.close().await;
    }

    /// Goes on with the workspace's session that has this id or prefix, or with a new one.
    pub async fn switch(&self, session: Option<&str>) -> Result<(), Error> {
        let (host, mut agent) = (self.host(), self.agent().await?);
        let found = session.map(|prefix| host.store.find_session(prefix)).transpose()?;
        if let Some(other) = found.as_ref().filter(|found| found.workspace != host.workspace) {
            let message = format!("session {} works in {}", other.id, other.workspace.display());
            return Err(Error::usage(message).hint("start Tiller there"));
        }
        let takes_first_mode = found.is_none() || self.is_mode_flagged && self.id().is_none();
        let id = found.map(|found| found.id);
        // A new session goes on with the executor of this one.
        let other = id.as_ref().map(|id| executor::of(&host, Some(id), None)).transpose()?;
        agent.switch(id).await;
        other.into_iter().for_each(|executor| agent.employ(executor));
        self.executor.replace(agent.executor().into());
        if let Some(mode) = self.first_mode.as_ref().filter(|_| takes_first_mode) {
            agent.set_mode(Some(mode.contract()));
        }
        self.id.replace(agent.id().cloned());
        self.mode.replace(agent.mode()?);
        Ok(())
    }

    /// Goes on in a new session with the same conversation.
    pub async fn fork(&self) -> Result<SessionId, Error> {
        let id = self.agent().await?.fork()?;
        self.id.replace(Some(id.clone()));
        Ok(id)
    }

    /// The workspace's other sessions, the most recently active first.
    pub fn others(&self) -> Result<Vec<Earlier>, Error> {
        let (host, mut others) = (self.host(), Vec::new());
        for session in
            host.store.sessions_in(&host.workspace)?.into_iter().filter(crate::context::can_be_resumed)
        {
            if let (Some(first_prompt), Some(at)) = host.store.gist(&session.id)?
                && Some(&session.id) != self.id().as_ref()
            {
                let idle = Duration::from_millis((tiller_store::database::now() - at).max(0) as u64);
                others.push(Earlier { id: session.id, first_prompt, idle });
            }
        }
        Ok(others)
    }

    /// The prompts that were given in the workspace lately, latest first.
    pub fn prompts(&self) -> Result<Vec<String>, Error> {
        let host = self.host();
        Ok(host.store.prompts_in(&host.workspace, MAX_PROMPTS)?)
    }

    /// The events of the conversation as it stands, each with its turn. A fork's inheritance is turn 0.
    pub fn history(&self) -> Result<Vec<(u32, Event)>, Error> {
        Ok(history::in_effect(&self.host().store, self.events(None)?)?)
    }

    pub fn ledger(&self) -> Result<Ledger, Error> {
        Ok(self.events(Some(&Event::LEDGER_KINDS))?.iter().collect())
    }

    /// The changes of `turn` and later ones that are in effect, as a diff. `reversed` shows taking them back.
    pub async fn patch_since(&self, turn: u32, reversed: bool) -> Result<String, Error> {
        let ledger = self.ledger()?;
        let changes = net(ledger.turns().get((turn as usize).saturating_sub(1)..).unwrap_or_default());
        let changes: Vec<_> = changes.into_iter().map(|c| if reversed { c.reversed() } else { c }).collect();
        Ok(String::from_utf8_lossy(&diff::patch(&self.host(), &changes).await?).into())
    }

    /// Undoes the latest turn in effect, or reverses the latest undo.
    pub async fn restore(&self, direction: Direction) -> Result<Restoration, Error> {
        Ok(self.agent().await?.restore(direction, None).await?)
    }

    /// Goes back to before `turn`.
    pub async fn rewind(&self, turn: u32, scope: Scope) -> Result<Vec<Restoration>, Error> {
        Ok(self.agent().await?.rewind(turn, scope).await?)
    }

    pub async fn compact(&self, focus: &str) -> Result<(), Error> {
        self.unheld_connection()?;
        Ok(self.served().await?.compact(focus).await?)
    }

    /// What fills the window.
    pub async fn fill(&self) -> Result<Fill, Error> {
        let mut agent = self.served().await?;
        self.context.front.unless_stopped(async { Ok(agent.fill().await?) }).await
    }

    /// The command that the next turn would be checked with.
    pub async fn check(&self) -> Result<Option<String>, Error> {
        let check = self.agent().await?.check()?;
        Ok(check.map(|check| self.host().secrets.mask(&check).into()))
    }

    /// Runs the given command as a check, or else the session's own.
    pub async fn test(&self, command: Option<String>) -> Result<CheckReport, Error> {
        Ok(test::test(&mut *self.agent().await?, command).await?.1)
    }

    /// Runs a command that the person typed, unconfined. The model hears of it with the next prompt.
    /// Returns how it failed, if it did.
    pub async fn run_own(&self, script: &str) -> Result<Option<String>, Error> {
        Ok(self.agent().await?.run_own(script).await?)
    }

    pub fn modes(&self) -> Modes {
        Modes::read(&self.context, &self.host().workspace)
    }

    /// The mode's family and name, as in `research/deep`.
    pub fn mode(&self) -> Option<String> {
        self.mode.borrow().clone()
    }

    pub async fn set_mode(&self, mode: Option<&Mode>) -> Result<(), Error> {
        self.agent().await?.set_mode(mode.map(Mode::contract));
        self.mode.replace(mode.map(Mode::path));
        Ok(())
    }

    /// The names of the models that can be used, with their windows.
    pub async fn models(&self) -> Result<Vec<(String, Option<u64>)>, Error> {
        if self.executor() != OWN {
            return Err(Error::usage(format!("Tiller cannot list the models of {}", self.executor()))
                .hint("name one"));
        }
        let served = model::served(&self.context, None).await?;
        Ok(served.into_iter().map(|model| (model.info.name, model.info.window)).collect())
    }

    /// Goes on with the model that has this name, or the only one whose name holds it.
    pub async fn use_model(&self, name: &str) -> Result<String, Error> {
        if self.executor() != OWN {
            let (host, mut agent) = (self.host(), self.agent().await?);
            let executor = executor::named(&host, agent.executor(), agent.id(), Some(name))?;
            agent.close().await;
            agent.employ(Some(executor));
            return Ok(name.into());
        }
        let name = model::named(&self.context, None, name).await?.info.name;
        let mut settings = self.host().settings.clone();
        settings.model.name = Some(name.clone());
        self.rehost(&mut *self.agent().await?, settings).map(|()| name)
    }

    /// The workspace's files and folders that are not ignored.
    pub async fn paths(&self) -> Result<Vec<String>, Error> {
        let jail = Jail::new(&self.host().workspace)?;
        let list = move || tiller_workspace::search::paths(&jail, MAX_PATHS);
        tokio::task::spawn_blocking(list).await.map_err(Error::failed)
    }

    /// How many of its files are not ignored, and the time of the latest change to one, in milliseconds.
    pub async fn census(&self) -> Result<(usize, i64), Error> {
        let jail = Jail::new(&self.host().workspace)?;
        let count = move || tiller_workspace::search::census(&jail).map_err(Error::failed);
        tokio::task::spawn_blocking(count).await.map_err(Error::failed)?
    }

    /// Runs the operation of [`TABLE`](crate::TABLE) that has this name, with these arguments.
    pub async fn call(&self, name: &'static str, arguments: &[&str]) -> Result<crate::Reply, Error> {
        self.context.call(name, arguments).await
    }

    fn events(&self, kinds: Option<&[&str]>) -> Result<Vec<Event>, Error> {
        Ok(self.id().map(|id| self.host().store.events(&id, kinds)).transpose()?.unwrap_or_default())
    }

    async fn agent(&self) -> Result<MutexGuard<'_, Session>, Error> {
        self.context.front.unless_stopped(async { Ok(self.agent.lock().await) }).await
    }

    /// The agent, once a model server has been seen to.
    async fn served(&self) -> Result<MutexGuard<'_, Session>, Error> {
        let lock = async { Ok::<_, Error>(self.server.lock().await) };
        let mut server = self.context.front.unless_stopped(lock).await?;
        let is_lost = match &*server {
            Some(Some(own)) => tiller_host::running(&self.context.places.data)?.as_ref() != Some(own),
            _ => false,
        };
        if (server.is_none() || is_lost) && self.executor() == OWN {
            let mut settings = self.host().settings.clone();
            if is_lost {
                // Tiller's own server was stopped or has crashed, and starts again on another port.
                settings.model.base_url = None;
            }
            let own = serve::for_a_session(&self.context, &mut settings).await?;
            if own.is_some() || is_lost {
                self.rehost(&mut *self.agent().await?, settings)?;
            }
            *server = Some(own);
        }
        self.agent().await
    }

    fn rehost(&self, agent: &mut Session, settings: Settings) -> Result<(), Error> {
        let Host { workspace, toolboxes, .. } = &*self.host();
        let host =
            self.context.host_with(self.context.store()?, workspace.clone(), settings, toolboxes.clone())?;
        agent.rehost(host.clone());
        self.host.replace(host);
        Ok(())
    }
}
