//! The part of the node that a session comes to.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use tiller_agent::executor::OWN;
use tiller_core::environment;
use tiller_core::settings::Layer;
use tiller_core::standing::Wish;
use tiller_store::{Store, Worktree, checkout_of, project_of};
use tiller_workspace::snapshot::Vault;
use tiller_workspace::transfer;
use tiller_workspace::worktree::Checkout;

use super::Berth;
use super::parcel::{Manifest, Terms};
use crate::fleet::create::{admit, open_with};
use crate::fleet::launch::Launch;
use crate::fleet::{Brief, check_name, commit, project};
use crate::{Context, Error};

/// In the home folder. A sandbox would hide a repository that lay among Tiller's own files.
const NEW_PROJECTS: &str = "tiller";

/// Commits that this node has of the project.
pub fn survey(context: &Context, berth: &Berth) -> Result<Vec<String>, Error> {
    let top = repository(&context.store()?, berth)?;
    Ok(if top.join(".git").exists() { transfer::landmarks(&top)? } else { Vec::new() })
}

/// The project's folder, which may be yet to be made.
fn repository(store: &Store, Berth { session, was, project }: &Berth) -> Result<PathBuf, Error> {
    let found = match project {
        Some(name) => Some(project::locate(store, name)?),
        None => {
            let earlier = store.member(session)?.map(|member| checkout_of(&member.origin).to_owned());
            let current = std::env::current_dir().ok().map(|folder| project_of(&folder));
            let current = current.filter(|project| was.is_of(project)).map(PathBuf::from);
            [earlier, current, was.project(store)?]
                .into_iter()
                .flatten()
                .find(|top| top.join(".git").exists())
        }
    };
    let new = || Some(std::env::home_dir()?.join(NEW_PROJECTS).join(Path::new(&was.name).file_name()?));
    found
        .or_else(new)
        .ok_or_else(|| Error::usage("there is no folder for the project").hint("give --project"))
}

pub async fn unpack(context: &Context, berth: &Berth, input: File) -> Result<Brief, Error> {
    let (store, mut input, mut line) = (context.store()?, BufReader::new(input), Vec::new());
    input.read_until(b'\n', &mut line).map_err(Error::failed)?;
    let manifest: Manifest = serde_json::from_slice(&line).map_err(|error| {
        Error::failed(format!("the session cannot be read: {error}"))
            .hint("both nodes need the same version of Tiller")
    })?;
    if has_arrived(&store, &manifest)? {
        io::copy(&mut input, &mut io::sink()).map_err(Error::failed)?;
        return Brief::of(&store, &manifest.session, None);
    }
    let Manifest { session: id, name, .. } = &manifest;
    name.iter().try_for_each(|name| check_name(&store, name, None))?;
    let folder = tempfile::tempdir_in(&context.places.data).map_err(Error::failed)?;
    let mut receive = |size: u64, name: String| {
        let (path, mut part) = (folder.path().join(name), input.by_ref().take(size));
        let mut file = File::create(&path)?;
        match io::copy(&mut part, &mut file)? == size {
            true => file.flush().map(|()| path),
            false => Err(io::Error::other("the session did not arrive whole")),
        }
    };
    let files = manifest.files.iter().zip(0..).map(|(size, number)| receive(*size, number.to_string()));
    let files = files.collect::<Result<Vec<_>, _>>().map_err(Error::failed)?;
    let bundle = receive(manifest.bundle, "bundle".into()).map_err(Error::failed)?;

    let top = repository(&store, berth)?;
    let is_new = !top.join(".git").exists();
    transfer::unbundle(&top, &bundle, &manifest.base)?;
    let top = top.canonicalize().map_err(Error::failed)?;
    if is_new && store.named_projects()?.iter().all(|(name, _)| *name != berth.was.name) {
        store.name_project(&berth.was.name, &project_of(&top))?;
    }
    let origin = Some(top.join(&berth.was.inside)).filter(|it| it.is_dir()).unwrap_or(top.clone());
    let origin: PathBuf = origin.components().collect();
    let launch = launch(context, &store, &origin, &manifest.terms)?;
    let connection = admit(context, &store, &origin, &launch)?;
    let checkout =
        Checkout::around(&top)?.ok_or_else(|| Error::failed("the project is no git repository"))?;
    transfer::vacate(&top, &manifest.branch, &manifest.tip)?;
    let place = format!("worktrees/{}-{id}", top.file_name().unwrap_or_default().to_string_lossy());
    let branches = [manifest.branch.clone(), format!("tiller/{id}-{:.8}", manifest.tip)];
    let made = checkout.add_worktree(&context.places.data.join(place), &manifest.tip, &branches)?;
    let worktree = Worktree { base: manifest.base.clone(), ..made };
    let workspace: PathBuf = worktree.top.join(&berth.was.inside).components().collect();

    let enlist = || {
        store.take_in(id, &workspace, &manifest.events)?;
        store.enlist(id, &origin, Some(&worktree))?;
        store.appoint(id, manifest.role, None)?;
        connection.iter().try_for_each(|connection| store.bind(id, connection))?;
        store.save_spent(id, manifest.worked, manifest.cpu)?;
        store.set_wish(id, Wish::Run)?;
        open_with(&store, id, name.as_deref(), None)
    };
    let settle = || {
        std::fs::create_dir_all(&workspace).map_err(Error::failed)?;
        Vault::open(&context.places.data, &workspace)?.keep(&files)?;
        launch.write(&context.places, id)?;
        commit(context, &store, enlist)
    };
    settle().or_else(|error| {
        checkout.discard(&worktree)?;
        Launch::forget(&context.places, id).and(Err(error))
    })
}

/// Whether an earlier try has brought the session. A copy from an earlier stay is to be brought up to date.
fn has_arrived(store: &Store, Manifest { session, events, .. }: &Manifest) -> Result<bool, Error> {
    let here = store.events(session, None)?;
    let agree = here.iter().zip(events).all(|(own, (_, theirs))| own == theirs);
    match store.member(session)?.is_some_and(|member| member.standing.wish != Wish::Archive) {
        true if agree && here.len() >= events.len() => Ok(true),
        false if agree && here.len() <= events.len() => Ok(false),
        _ => Err(Error::usage(format!("both nodes have a session {session}, and they differ"))
            .hint("archive and delete the one that is not wanted")),
    }
}

/// This node's settings and variables, under the session's terms.
fn launch(context: &Context, store: &Store, origin: &Path, terms: &Terms) -> Result<Launch, Error> {
    let mut settings = context.settings(store, origin, Layer::default().with("executor", Some(OWN)))?;
    crate::skills::open_to_commands(&context.places, &mut settings);
    (settings.approval.level, settings.fleet.limits) = (terms.approval, terms.limits);
    (settings.budget, settings.mode) = (terms.budget.clone(), terms.mode.clone());
    terms.mode.iter().try_for_each(|mode| crate::Modes::read(context, origin).for_flag(mode).map(drop))?;
    let variables = environment::all().into_iter().collect();
    Ok(Launch { settings, variables, proving: terms.proving.clone(), mode: terms.mode.clone() })
}
