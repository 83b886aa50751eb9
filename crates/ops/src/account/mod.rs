//! What a session works through: a vendor's account, a model endpoint, or one of a pool of them.

pub mod commands;
pub mod program;

use std::path::{Path, PathBuf};

use tiller_agent::executor::OWN;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::settings::{Layer, Settings};
use tiller_core::units::some_of;
use tiller_executor::{Account, Gateway};
use tiller_store::Store;
use tiller_store::database::private_folder;

use crate::{Context, Error};

/// Each also names the connection that is the user's own login with that vendor.
pub const VENDORS: [&str; 2] = ["claude-code", "codex"];

fn folder(data: &Path, vendor: &str, name: &str) -> PathBuf {
    data.join("accounts").join(vendor).join(name)
}

/// The accounts that were signed in through Tiller, each with its vendor. An account is its folder.
pub fn accounts(data: &Path) -> Vec<(String, &'static str)> {
    let of = |vendor: &'static str| {
        let names = crate::settings::entries(&folder(data, vendor, ""));
        names.filter_map(move |path| Some((path.file_name()?.to_str()?.to_owned(), vendor)))
    };
    let mut all: Vec<_> = VENDORS.into_iter().flat_map(of).collect();
    all.sort();
    all
}

/// Whose account this is, if it is one.
fn vendor_of(data: &Path, name: &str) -> Option<&'static str> {
    let is_its = |vendor: &&str| {
        *vendor == name || crate::places::is_plain(name) && folder(data, vendor, name).is_dir()
    };
    VENDORS.into_iter().find(is_its)
}

/// The connections that a name stands for: itself, or a pool's.
pub fn members(context: &Context, name: &str) -> Result<Vec<String>, Error> {
    members_in(&context.places.data, &context.settings_here(Layer::default())?, name)
}

fn members_in(data: &Path, settings: &Settings, name: &str) -> Result<Vec<String>, Error> {
    let endpoints = tiller_model::connections(&settings.model)?.into_iter().map(|known| known.name);
    let accounts = accounts(data).into_iter().map(|(name, _)| name);
    let known: Vec<_> = accounts.chain(VENDORS.map(String::from)).chain(endpoints).collect();
    let members = settings.fleet.pools.get(name).cloned().unwrap_or_else(|| vec![name.into()]);
    match members.iter().find(|member| !known.contains(member)) {
        None if members.is_empty() => Err(Error::usage(format!("the pool {name} is empty"))),
        None => Ok(members),
        Some(unknown) => Err(Error::new(Code::UnknownId, format!("there is no connection `{unknown}`"))
            .hint(format!("there are {}; `tiller connection list` has them all", some_of(known)))),
    }
}

/// Turns the setting `connection` into one connection, and the executor or the model server that goes with it.
pub fn settle(data: &Path, store: &Store, settings: &mut Settings) -> Result<(), Error> {
    if settings.model.fallback.iter().any(|spare| spare.connection.is_some()) {
        let holds = store.holds()?;
        let is_held = |name: &String| holds.iter().any(|hold| hold.bars(name));
        settings.model.fallback.retain(|spare| !spare.connection.as_ref().is_some_and(is_held));
    }
    let Some(name) = &settings.connection else { return Ok(()) };
    let chosen = least_busy(store, settings, members_in(data, settings, name)?)?;
    match (vendor_of(data, &chosen), settings.executor.as_deref()) {
        (Some(vendor), Some(other)) if other != vendor => {
            let error =
                Error::usage(format!("{chosen} is an account for {vendor}, and the executor is {other}"));
            return Err(error.hint("name only one of the two"));
        }
        (Some(vendor), _) => settings.executor = Some(vendor.into()),
        (None, None | Some(OWN)) => {
            let model = &mut settings.model;
            (model.base_url, model.api_key, model.api_key_env, model.wire) = Default::default();
            model.connection = Some(chosen.clone());
        }
        (None, Some(_)) => {}
    }
    settings.connection = Some(chosen);
    Ok(())
}

/// The one with the least work for its cap. One that is held comes last.
fn least_busy(store: &Store, settings: &Settings, mut pool: Vec<String>) -> Result<String, Error> {
    if pool.len() > 1 {
        let (holds, fleet) = (store.holds()?, store.fleet(false)?);
        // Commands that choose at the same moment see the same counts.
        fastrand::shuffle(&mut pool);
        pool.sort_by_cached_key(|name| {
            let on_it = || fleet.iter().filter(|member| member.connection.as_ref() == Some(name));
            let cap = settings.fleet.caps.get(name).unwrap_or(&settings.fleet.max_sessions).max(&1);
            let busy = on_it().filter(|member| member.standing.has_work).count();
            (holds.iter().any(|hold| hold.bars(name)), busy * 1000 / *cap as usize, on_it().count())
        });
    }
    Ok(pool.swap_remove(0))
}

/// The connection that a session works through, if it has a name.
pub fn of(
    store: &Store,
    settings: &Settings,
    executor: &str,
    id: Option<&SessionId>,
) -> Result<Option<String>, Error> {
    if executor == OWN {
        return Ok(settings.model.connection.clone().filter(|_| settings.model.base_url.is_none()));
    }
    // A vendor keeps a conversation in the account's folder, so a session stays with its first.
    let bound = id.map(|id| store.binding(id)).transpose()?.flatten();
    Ok(bound.or(settings.connection.clone()).or(VENDORS.contains(&executor).then(|| executor.into())))
}

/// What another vendor's program needs in order to use a connection. `None` is the user's own login.
pub fn open(data: &Path, settings: &Settings, executor: &str, name: &str) -> Result<Option<Account>, Error> {
    let (folder, gateway) = match vendor_of(data, name) {
        _ if name == executor => return Ok(None),
        Some(vendor) if vendor == executor => (folder(data, vendor, name), None),
        None if VENDORS.contains(&executor) => {
            let endpoint = tiller_model::named_connection(&settings.model, name)?;
            let key = tiller_model::connection_key(&endpoint)?;
            // It has no login, so that none can be sent to the gateway.
            let folder = data
                .join("gateways")
                .join(executor)
                .join(format!("{:.16}", tiller_core::id::Digest::of(name.as_bytes())));
            private_folder(&folder).map_err(Error::failed)?;
            (folder, Some(Gateway { url: endpoint.base_url.unwrap_or_default(), key }))
        }
        _ => return Err(Error::usage(format!("{executor} cannot work through the connection {name}"))),
    };
    Ok(Some(Account { folder, gateway }))
}
