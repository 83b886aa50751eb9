//! What an operation is given by its front end, and how it finds a workspace and a session from that.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use clap::Args;
use tiller_agent::toolbox::Toolboxes;
use tiller_agent::{Front, Host, Update};
use tiller_core::environment;
use tiller_core::event::Event;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::ledger::Ledger;
use tiller_core::settings::{Layer, Settings};
use tiller_core::units::some_of;
use tiller_guard::secret::Secrets;
use tiller_store::{Filter, Member, Permission, Session, Store, project_of};

use crate::receipt::Retry;
use crate::settings::Sources;
use crate::{Error, Places, skills, toolboxes};

type Print = dyn Fn(&serde_json::Value, &str) -> bool;

#[derive(Clone)]
pub struct Context {
    pub places: Places,
    pub front: Front,
    /// Reads what was piped in. `None` where nothing can have been.
    pub piped: Option<fn() -> Result<String, Error>>,
    /// Prints one item of a result that comes piece by piece, given as JSON and as text. `false` means that
    /// nobody is reading.
    pub print: Option<Rc<Print>>,
    pub retry: Retry,
    /// The session that is calling. `None` is the user.
    pub caller: Option<Member>,
    /// The only project whose record the caller may read, as the record names it.
    pub confinement: Option<String>,
}

#[derive(Args)]
pub(crate) struct Folder {
    /// Work in this folder instead of the current one
    #[arg(short, long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

impl From<&Path> for Folder {
    fn from(folder: &Path) -> Self {
        Self { workspace: Some(folder.into()) }
    }
}

impl Folder {
    pub fn given(&self) -> &Path {
        self.workspace.as_deref().unwrap_or(Path::new("."))
    }

    /// The folder, which need not be fit for a workspace.
    pub fn any(&self) -> Result<PathBuf, Error> {
        self.given()
            .canonicalize()
            .map_err(|error| Error::usage(format!("{}: {error}", self.given().display())))
    }

    pub fn locate(&self) -> Result<PathBuf, Error> {
        Ok(tiller_workspace::locate(self.given(), std::env::home_dir().as_deref())?)
    }
}

#[derive(Args)]
pub(crate) struct Which {
    /// A session's id, or the start of one [default: this folder's latest]
    pub session: Option<String>,
    #[command(flatten)]
    pub folder: Folder,
}

impl Which {
    /// The session named, or else the folder's latest that `suits`, or else its latest.
    pub fn find(&self, store: &Store, suits: impl Fn(&Ledger) -> bool) -> Result<Session, Error> {
        self.find_among(store, |_| true, suits)
    }

    /// The same, where only some of the folder's sessions count.
    pub fn find_among(
        &self,
        store: &Store,
        counts: fn(&Session) -> bool,
        suits: impl Fn(&Ledger) -> bool,
    ) -> Result<Session, Error> {
        if let Some(prefix) = &self.session {
            return Ok(store.find_session(prefix)?);
        }
        let here = self.folder.locate()?;
        // Like git, these commands work from a subfolder too.
        for folder in here.ancestors() {
            let mut sessions = store.sessions_in(folder)?;
            sessions.retain(counts);
            for (at, session) in sessions.iter().enumerate() {
                if suits(&ledger(store, session)?) {
                    return Ok(sessions.swap_remove(at));
                }
            }
            if let Some(latest) = sessions.into_iter().next() {
                return Ok(latest);
            }
            if folder.join(".git").exists() {
                break;
            }
        }
        let error = Error::new(Code::UnknownId, format!("no session has worked in {}", here.display()));
        Err(error.hint("start one with `tiller run TASK`"))
    }
}

pub(crate) fn can_be_resumed(session: &Session) -> bool {
    session.executor != tiller_agent::lint::EXECUTOR
}

pub(crate) fn ledger(store: &Store, session: &Session) -> Result<Ledger, Error> {
    Ok(store.events(&session.id, Some(&Event::LEDGER_KINDS))?.iter().collect())
}

impl Context {
    /// For a front end with no stdin or stdout of its own.
    pub fn new(places: Places, front: Front) -> Self {
        Self {
            places,
            front,
            piped: None,
            print: None,
            retry: Retry::default(),
            caller: None,
            confinement: None,
        }
    }

    /// For a model that works in `folder`. It may be a cloud's, so it sees no other project unless the user
    /// has said that it may.
    pub(crate) fn confined_to(self, folder: &Path) -> Result<Self, Error> {
        let confinement = (!self.user_settings()?.mcp.all_projects).then(|| project_of(folder));
        Ok(Self { confinement, ..self })
    }

    /// The part of the record that the caller may read.
    pub(crate) fn readable(&self) -> Filter {
        Filter { project: self.confinement.clone(), ..Filter::default() }
    }

    /// Lets the caller read the project that it asks for, or with `None` every project, or else refuses.
    pub(crate) fn within(&self, project: Option<String>) -> Result<Option<String>, Error> {
        match &self.confinement {
            Some(own) if project.as_ref() != Some(own) && self.caller.is_some() => {
                Err(crate::denied("a session acts in its own project only"))
            }
            Some(own) if project.as_ref() != Some(own) => {
                let error =
                    Error::new(Code::NotPermitted, "only this project's record can be read from here");
                Err(error.hint("the user can set mcp.all_projects"))
            }
            _ => Ok(project),
        }
    }

    pub(crate) fn store(&self) -> Result<Store, Error> {
        Ok(Store::open(&self.places.data)?)
    }

    pub(crate) fn notice(&self, text: &str) {
        self.front.show(Update::Notice(text));
    }

    /// The same, but its front end is shown only the updates that pass.
    pub(crate) fn showing(&self, passes: impl Fn(&Update<'_>) -> bool + 'static) -> Self {
        let outer = self.front.show.clone();
        let show = Rc::new(move |update: Update<'_>| {
            if passes(&update) {
                outer(update)
            }
        });
        Self { front: Front { show, ..self.front.clone() }, ..self.clone() }
    }

    /// The same, for what must still be done after an interrupt.
    pub(crate) fn calm(&self) -> Self {
        Self {
            front: Front { stop: tokio::sync::watch::channel(false).1, ..self.front.clone() },
            ..self.clone()
        }
    }

    pub(crate) fn phase(&self, text: &str) {
        self.front.show(Update::Phase(text));
    }

    /// Runs the operation of [`TABLE`](crate::TABLE) that has this name, with these arguments.
    pub(crate) async fn call(&self, name: &str, arguments: &[&str]) -> Result<crate::Reply, Error> {
        let entry = crate::Entry::named(name)?;
        (entry.call)(&entry.command().try_get_matches_from(arguments).map_err(Error::usage)?, self).await
    }

    /// The settings in force in a workspace.
    pub(crate) fn settings(&self, store: &Store, workspace: &Path, flags: Layer) -> Result<Settings, Error> {
        let sources = Sources::read(&self.places, store, workspace)?;
        if !sources.is_trusted {
            let keys = some_of(sources.needs_trust.values.keys().map(|key| key.join(".")));
            self.notice(&format!(".tiller/config.toml sets {keys}, which counts only after `tiller trust`"));
        }
        let grants = store.permitted(workspace, Permission::Network)?;
        sources.settings([Layer::named("an earlier approval").with("sandbox.network", Some(grants)), flags])
    }

    /// The settings in force in the current folder, which need not be fit for a workspace.
    pub(crate) fn settings_here(&self, flags: Layer) -> Result<Settings, Error> {
        self.settings(&self.store()?, &std::env::current_dir().map_err(Error::failed)?, flags)
    }

    /// Sets the agent up for a workspace.
    pub(crate) fn host(&self, store: Store, workspace: PathBuf, flags: Layer) -> Result<Rc<Host>, Error> {
        let mut settings = self.settings(&store, &workspace, flags)?;
        crate::account::settle(&self.places.data, &store, &mut settings)?;
        skills::open_to_commands(&self.places, &mut settings);
        self.host_with(store, workspace, settings, toolboxes::all(self.places.clone()))
    }

    pub(crate) fn host_with(
        &self,
        store: Store,
        workspace: PathBuf,
        settings: Settings,
        toolboxes: Toolboxes,
    ) -> Result<Rc<Host>, Error> {
        let data = self.places.data.clone();
        if data.starts_with(&workspace) {
            // Otherwise each snapshot would hold the one before.
            std::fs::write(data.join(".gitignore"), "*\n").map_err(Error::failed)?;
        }
        let secrets = secrets(&store, &settings)?;
        Ok(Rc::new(Host {
            lessor: tiller_fleet::ports::lessor(
                &data,
                environment::text(crate::access::SESSION).map(SessionId),
            ),
            workspace,
            settings,
            store,
            data,
            hidden: self.places.all(),
            secrets,
            front: self.front.clone(),
            toolboxes,
            lookout: Box::<crate::watch::Lookout>::default(),
        }))
    }

    /// Text that was given as an argument, or else piped in. `-` stands for the latter.
    pub(crate) async fn text(&self, given: Option<String>, what: &str) -> Result<String, Error> {
        let text = match (given.filter(|text| text != "-").or(self.retry.piped.clone()), self.piped) {
            (Some(text), _) => text,
            (None, Some(read)) => {
                let reading = async { tokio::task::spawn_blocking(read).await.map_err(Error::failed)? };
                self.front.unless_stopped(reading).await?
            }
            (None, None) => String::new(),
        };
        match text.trim_start_matches('\u{FEFF}').trim() {
            "" => Err(Error::usage(format!("the {what} is missing"))
                .hint("give it as one quoted argument, or pipe it in")),
            text => Ok(text.replace("\r\n", "\n")),
        }
    }
}

/// What is to be masked, before any project's `.env` files are read.
pub(crate) fn secrets(store: &Store, settings: &Settings) -> Result<Secrets, Error> {
    let keys = keys(settings);
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    Ok(Secrets::gather(environment::all().into_iter(), &[], &keys, store.salt()?))
}

/// The keys to model servers that the settings hold, or whose variables they name.
fn keys(settings: &Settings) -> Vec<String> {
    let model = &settings.model;
    let connections =
        model.connections.values().map(|connection| (&connection.api_key, &connection.api_key_env));
    // A variable that is not set holds no key.
    let named = |variable: &Option<String>| environment::text(variable.as_ref()?);
    let all = connections.chain([(&model.api_key, &model.api_key_env)]);
    all.flat_map(|(stored, variable)| [stored.clone(), named(variable)])
        .chain([settings.embedding.api_key.clone(), environment::text(crate::access::CREDENTIAL)])
        .flatten()
        .chain(crate::share::keys(settings))
        .collect()
}
