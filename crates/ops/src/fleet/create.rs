//! `session create`: a session in the node, in a worktree of its own.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use clap::Args;
use serde::Serialize;
use tiller_agent::Host;
use tiller_core::environment;
use tiller_core::id::SessionId;
use tiller_core::role::Role;
use tiller_core::standing::Wish;
use tiller_store::{Store, Worktree, project_of};
use tiller_workspace::worktree::Checkout;

use super::launch::{Ceilings, Launch};
use super::{Brief, admit_work, check_name, child, christen, commit, control, ensure_node, guard};
use crate::context::Folder;
use crate::operation::{Operation, Output, one_of};
use crate::turn::{Limits, Proving};
use crate::{About, Context, Error, View, account, denied};

/// Create a session that works in the background, in a worktree of its own
#[derive(Args)]
pub struct Create {
    #[command(flatten)]
    folder: Folder,
    /// Work on a project from `tiller project list` [default: the current folder's]
    #[arg(long, value_name = "NAME", conflicts_with = "workspace")]
    project: Option<String>,
    /// Start from this commit or branch [default: the current commit]
    #[arg(long, value_name = "REVISION")]
    base: Option<String>,
    /// Work in the folder itself, with no worktree and no commits
    #[arg(long, conflicts_with = "base")]
    in_place: bool,
    #[command(flatten)]
    terms: Terms,
}

/// What a session is handed to the node with.
#[derive(Args)]
#[group(id = "NodeTerms")]
pub(crate) struct Terms {
    /// Start it, and send this as its first prompt; `-` reads it from stdin
    #[arg(long, value_name = "TEXT")]
    pub message: Option<String>,
    /// A name that commands accept in place of its id
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
    /// What it may call: an orchestrator also creates and drives children
    #[arg(long, value_name = "ROLE", default_value = "worker", value_parser = one_of::<Role>(&["worker", "orchestrator"]))]
    pub role: Role,
    #[command(flatten)]
    proving: Proving,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    ceilings: Ceilings,
}

impl Create {
    /// For a command that creates sessions of its own.
    pub(crate) fn of(origin: &Path, base: Option<String>, terms: Terms) -> Self {
        Self { folder: origin.into(), project: None, base, in_place: false, terms }
    }
}

impl Terms {
    pub fn of(name: Option<String>, task: &str, proving: Proving, limits: Limits) -> Self {
        let (message, role, ceilings) = (Some(task.into()), Role::Worker, Ceilings::default());
        Self { message, name, role, proving, limits, ceilings }
    }

    pub fn within(self, ceilings: Ceilings) -> Self {
        Self { ceilings, ..self }
    }

    /// What the session is to keep, and the agent's view of the folder under those settings.
    pub fn launch(
        self,
        context: &Context,
        origin: &Path,
        executor: Option<String>,
    ) -> Result<(Rc<Host>, Launch), Error> {
        let flags = self.ceilings.onto(self.limits.flags()).with("executor", executor);
        if let Some(parent) = &context.caller {
            if self.proving != Proving::default() {
                return Err(
                    denied("a child is checked as its parent is").hint("leave out options about the check")
                );
            }
            let launch = child::inherit(context, parent, flags)?;
            return Ok((context.host(context.store()?, origin.into(), launch.layer())?, launch));
        }
        let [names_mode, names_model] = ["mode", "model.name"].map(|key| flags.sets(key));
        let host = context.host(context.store()?, origin.into(), flags)?;
        let mut settings = host.settings.clone();
        if let Some(mode) = &settings.mode {
            let modes = crate::Modes::read(context, origin);
            if names_mode { modes.for_flag(mode) } else { modes.for_setting(mode) }?;
        }
        if crate::executor::of(&host, None, None)?.is_some() && !names_model {
            // A model in the settings is one of Tiller's, which another executor need not have.
            settings.model.name = None;
        }
        let (variables, mode) = (environment::all().into_iter().collect(), settings.mode.clone());
        Ok((host, Launch { settings, variables, proving: self.proving, mode }))
    }
}

/// Refuses a new session that a hold or a guard forbids. Returns the connection that it would work through.
pub(super) fn admit(
    context: &Context,
    store: &Store,
    origin: &Path,
    launch: &Launch,
) -> Result<Option<String>, Error> {
    let connection = account::of(store, &launch.settings, launch.executor(), None)?;
    admit_work(context, store, &project_of(origin), connection.as_deref())?;
    context.caller.iter().try_for_each(|parent| guard::admit_child(store, parent))?;
    Ok(connection)
}

/// Within a transaction: names a session that has just been enlisted, and starts it on its first prompt.
pub(super) fn open_with(
    store: &Store,
    id: &SessionId,
    name: Option<&str>,
    prompt: Option<&str>,
) -> Result<Brief, Error> {
    name.iter().try_for_each(|name| christen(store, id, name))?;
    let turn = prompt.map(|text| store.queue_prompt(id, Some(text), false)).transpose()?;
    if turn.is_some() {
        store.set_wish(id, Wish::Run)?;
    }
    Brief::of(store, id, turn)
}

#[derive(Serialize)]
pub struct Created(Brief);

impl Operation for Create {
    const ABOUT: About =
        About::changes("session create", "tiller session create --name login --message 'fix the login test'")
            .for_orchestrator()
            .atomic();
    type Output = Created;

    async fn run(self, context: &Context) -> Result<Created, Error> {
        let Self { folder, project, base, in_place, mut terms } = self;
        let (name, message, role) = (terms.name.take(), terms.message.take(), terms.role);
        let (store, parent) = (context.store()?, context.caller.as_ref());
        let origin = match project {
            Some(project) => super::project::locate(&store, &project)?,
            None => folder.locate()?,
        };
        let (origin, base) = match parent {
            None => (origin, base),
            Some(parent) => {
                context.within(Some(project_of(&origin)))?;
                if in_place || Checkout::around(&parent.origin)?.is_none() {
                    return Err(denied("a child works in a git worktree of its own, and nowhere else"));
                }
                (parent.origin.clone(), base.or(parent.worktree.as_ref().map(|it| it.branch.clone())))
            }
        };
        name.iter().try_for_each(|name| check_name(&store, name, None))?;
        let (host, launch) = terms.launch(context, &origin, None)?;
        let message = control::optional_prompt(context, &host, message).await?;
        // It is asked again in the transaction, but most refusals need not wait for a worktree.
        let connection = admit(context, &store, &origin, &launch)?;
        if parent.is_none() {
            let is_handed_one = connection.as_deref() != Some(launch.executor());
            account::program::vet(context, &launch.settings, launch.executor(), &origin, is_handed_one)
                .await?;
        }
        let checkout = if in_place { None } else { checkout(context, &origin, base.is_some())? };
        ensure_node(context).await?;

        let id = context.retry.session_id(&store)?;
        let worktree =
            checkout.as_ref().map(|it| branch_off(context, it, &origin, &id, name.as_deref(), base));
        let worktree = worktree.transpose()?;
        let placed = checkout.as_ref().zip(worktree.as_ref());
        let workspace: PathBuf = match placed {
            Some((checkout, worktree)) => worktree.top.join(&checkout.inside).components().collect(),
            None => origin.clone(),
        };
        let enlist = || {
            admit(context, &store, &origin, &launch)?;
            guard::admit_message(context, &store)?;
            store.create_session_as(id.clone(), &workspace, launch.executor())?;
            store.enlist(&id, &origin, worktree.as_ref())?;
            store.appoint(&id, role, parent.map(|parent| &parent.id))?;
            connection.iter().try_for_each(|connection| store.bind(&id, connection))?;
            open_with(&store, &id, name.as_deref(), message.as_deref()).map(Created)
        };
        let created = launch.write(&context.places, &id).and_then(|()| commit(context, &store, enlist));
        if created.is_err() {
            placed.iter().try_for_each(|(checkout, worktree)| checkout.discard(worktree))?;
            Launch::forget(&context.places, &id)?;
        }
        created
    }
}

fn checkout(context: &Context, origin: &Path, needs_one: bool) -> Result<Option<Checkout>, Error> {
    let (checkout, lack) =
        (Checkout::around(origin)?, format!("{} is in no git repository", origin.display()));
    match checkout {
        None if needs_one => {
            return Err(Error::usage(lack).hint("leave out --base to work in the folder itself"));
        }
        None => context.notice(&format!("{lack}, so the session works in the folder itself")),
        Some(_) => {}
    }
    Ok(checkout)
}

fn branch_off(
    context: &Context,
    checkout: &Checkout,
    origin: &Path,
    id: &SessionId,
    name: Option<&str>,
    base: Option<String>,
) -> Result<Worktree, Error> {
    let commit = checkout.pin(base.as_deref().unwrap_or("HEAD"))?;
    let project = tiller_store::project_of(origin);
    let project = Path::new(&project).file_name().unwrap_or_default().to_string_lossy();
    let top = context.places.data.join(format!("worktrees/{project}-{id}"));
    let branches: Vec<_> = name.into_iter().chain([&*id.0]).map(|name| format!("tiller/{name}")).collect();
    std::thread::scope(|threads| {
        let is_dirty = threads.spawn(|| base.is_none() && checkout.is_dirty().is_ok_and(|is_dirty| is_dirty));
        let worktree = checkout.add_worktree(&top, &commit, &branches)?;
        if is_dirty.join().is_ok_and(|is_dirty| is_dirty) {
            context.notice(&format!(
                "the checkout has uncommitted work; the session starts without it, from {commit:.12}"
            ));
        }
        Ok(worktree)
    })
}

impl Created {
    pub(crate) fn id(self) -> SessionId {
        self.0.session
    }
}

impl Output for Created {
    fn view(&self) -> View {
        let Brief { workspace, branch, base, .. } = &self.0;
        let on =
            branch.as_ref().zip(base.as_ref()).map(|(branch, base)| format!(", on {branch} from {base:.12}"));
        View::Text(format!("{}\nIt works in {workspace}{}.", self.0.headline(), on.unwrap_or_default()))
    }
}
