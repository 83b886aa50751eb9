//! The part of the node that a session leaves.

use std::fs::File;
use std::io::{self, Seek, Write};

use serde::{Deserialize, Serialize};
use tiller_agent::executor::OWN;
use tiller_core::standing::{Activity, Command, State, Wish};
use tiller_store::{Member, Worktree};
use tiller_workspace::snapshot::Vault;
use tiller_workspace::{WorkspaceError, transfer};

use super::parcel::{Manifest, Terms, contents};
use crate::fleet::launch::Launch;
use crate::fleet::{Brief, commit, find, ledger, member, refusal, revise, true_store, until};
use crate::remote::scratch;
use crate::remote::whereabouts::Whereabouts;
use crate::{Context, Error};

#[derive(Serialize, Deserialize)]
pub struct Leaving {
    pub session: String,
    pub whereabouts: Whereabouts,
}

#[derive(Serialize, Deserialize)]
pub struct Packed {
    pub revision: u32,
    pub was_running: bool,
}

pub async fn describe(context: &Context, named: &str) -> Result<Leaving, Error> {
    let member = find(context, &true_store(context).await?, named)?;
    movable(&member)?;
    Ok(Leaving { whereabouts: Whereabouts::of(&member.origin), session: member.id.0 })
}

fn movable(member: &Member) -> Result<&Worktree, Error> {
    let Member { id, executor, standing, .. } = member;
    if executor != OWN {
        return Err(Error::usage(format!("{executor} keeps the conversation of session {id} itself"))
            .hint("only sessions of Tiller's own agent can move"));
    }
    if standing.has_work || standing.activity.is_in_turn() || standing.state() == State::Archived {
        return Err(refusal(member));
    }
    member.worktree.as_ref().ok_or_else(|| {
        Error::usage(format!("session {id} works in place, and has no branch to take along"))
            .hint("only sessions with a worktree can move")
    })
}

/// Stops the session, and writes it to `output`. The other node has the commits that are `known`.
pub async fn pack(
    context: &Context,
    named: &str,
    known: &[String],
    output: &mut File,
) -> Result<Packed, Error> {
    let store = true_store(context).await?;
    let Member { id, standing, .. } = find(context, &store, named)?;
    commit(context, &store, || {
        movable(&revise(context, &store, &id, Some(Command::Stop))?)?;
        Brief::of(&store, &id, None)
    })?;
    let at_rest = || Ok(Some(member(&store, &id)?).filter(|it| it.standing.activity == Activity::Rest));
    ledger::save(
        &store,
        &until(context, at_rest).await?,
        &format!("Save what session {id} left uncommitted"),
    )?;

    let (member, launch) = (member(&store, &id)?, Launch::read(&context.places, &id)?);
    let (Worktree { top, branch, base }, mut payload) = (movable(&member)?.clone(), scratch(context)?);
    let events: Vec<_> =
        store.events_after(&id, 0, u32::MAX)?.into_iter().map(|(_, at, it)| (at, it)).collect();
    let (vault, mut files) = (Vault::open(&context.places.data, &member.workspace)?, Vec::new());
    for (path, state) in contents(&events) {
        match vault.bytes(path, state) {
            Ok(Some(bytes)) => {
                files.push(payload.write_all(&bytes).map(|()| bytes.len() as u64).map_err(Error::failed)?)
            }
            // What can no longer be undone here cannot be undone there.
            Ok(None) | Err(WorkspaceError::Expired(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let folder = tempfile::tempdir_in(&context.places.data).map_err(Error::failed)?;
    let bundle = folder.path().join("bundle");
    let tip = transfer::bundle(&top, &branch, known, &bundle)?;
    let bundle =
        File::open(bundle).and_then(|mut file| io::copy(&mut file, &mut payload)).map_err(Error::failed)?;
    let Launch { settings, proving, mode, .. } = launch;
    let (approval, limits) = (settings.approval.level, settings.fleet.limits);
    let terms = Terms { proving, mode, approval, budget: settings.budget, limits };
    let Member { name, role, worked, cpu, revision, .. } = member;
    let manifest =
        Manifest { session: id, name, role, branch, base, tip, events, terms, worked, cpu, files, bundle };
    let mut write = || {
        output.write_all(&[serde_json::to_vec(&manifest)?, b"\n".into()].concat())?;
        payload.rewind().and_then(|()| io::copy(&mut payload, output))
    };
    write().map_err(Error::failed)?;
    Ok(Packed { revision, was_running: standing.wish == Wish::Run })
}
