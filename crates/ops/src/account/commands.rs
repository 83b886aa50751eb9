//! `connection login`, `cap`, `pool` and `usage`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use tiller_core::settings::{Layer, Settings};
use tiller_observe::{By, Spending};
use tiller_store::database::{now, private_folder};

use super::{VENDORS, accounts, folder, members_in, program, vendor_of};
use crate::editor::Editor;
use crate::list::{List, Paging, Row};
use crate::operation::{Operation, Output};
use crate::places::is_plain;
use crate::record::scope::Scope;
use crate::record::show::{dollars, short};
use crate::{About, Context, Error, View};

const FIRST_CAP: u32 = 4;

#[derive(Serialize)]
pub struct Changed {
    name: String,
    #[serde(skip)]
    words: String,
}

impl Output for Changed {
    fn view(&self) -> View {
        View::Text(self.words.clone())
    }
}

fn key(table: &str, name: &str) -> String {
    format!("fleet.{table}.{}", toml_edit::Key::new(name))
}

fn set(context: &Context, key: &str, value: toml_edit::Value) -> Result<(), Error> {
    let mut file = Editor::open(context.places.settings_file())?;
    file.set(key, value)?;
    file.save().map(drop)
}

/// Accounts, endpoints and pools share one set of names.
pub fn check_is_free(context: &Context, settings: &Settings, name: &str) -> Result<(), Error> {
    if !is_plain(name) {
        return Err(Error::usage("that cannot name a connection").hint("use letters, digits, `-` and `_`"));
    }
    match members_in(&context.places.data, settings, name) {
        Ok(_) => {
            Err(Error::usage(format!("there is a connection {name} already")).hint("choose another name"))
        }
        Err(_) => Ok(()),
    }
}

/// Whether this names an account or a pool.
pub fn is_taken(context: &Context, settings: &Settings, name: &str) -> bool {
    vendor_of(&context.places.data, name).is_some() || settings.fleet.pools.contains_key(name)
}

/// Takes a name out of the caps and the pools, and puts its account's folder away. Returns whether it was an
/// account or a pool.
pub fn forget(context: &Context, file: &mut Editor, name: &str) -> Result<bool, Error> {
    let (data, settings) = (&context.places.data, context.user_settings()?);
    if let Some((pool, _)) =
        settings.fleet.pools.iter().find(|(_, members)| members.iter().any(|it| it == name))
    {
        return Err(Error::usage(format!("{name} is in the pool {pool}")).hint("change or remove that first"));
    }
    file.remove(&key("caps", name))?;
    let Some(vendor) = vendor_of(data, name).filter(|vendor| *vendor != name) else {
        return file.remove(&key("pools", name));
    };
    if let Some(user) =
        context.store()?.fleet(false)?.iter().find(|it| it.connection.as_deref() == Some(name))
    {
        return Err(
            Error::usage(format!("session {} works through {name}", user.id)).hint("archive it first")
        );
    }
    // It holds the vendor's transcripts too.
    let shelter = data.join(format!("rescued/account-{name}-{}", now()));
    private_folder(&data.join("rescued"))
        .and_then(|()| std::fs::rename(folder(data, vendor, name), &shelter))
        .map_err(Error::failed)?;
    context.notice(&format!("its login and transcripts are in {} until you delete that", shelter.display()));
    Ok(true)
}

/// Sign in to a vendor with its own program, in a folder that is this account's alone
#[derive(Args)]
pub struct Login {
    /// Whose account it is
    #[arg(value_parser = VENDORS)]
    vendor: String,
    /// What to call the account [default: claude-code-1, codex-1 and so on]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Options for the vendor's sign-in, such as --device-auth; with any, it needs no terminal
    #[arg(last = true, value_name = "OPTION")]
    options: Vec<String>,
}

impl Operation for Login {
    const ABOUT: About = About::changes("connection login", "tiller connection login codex --name work");
    type Output = Changed;

    async fn run(self, context: &Context) -> Result<Changed, Error> {
        let (Self { vendor, name, options }, data) = (self, &context.places.data);
        if context.front.ask.is_none() && options.is_empty() {
            return Err(Error::usage("signing in needs a terminal")
                .hint("or give the vendor's own options after `--`"));
        }
        let settings = context.settings_here(Layer::default())?;
        let unused =
            || (1..).map(|n| format!("{vendor}-{n}")).find(|it| members_in(data, &settings, it).is_err());
        let name = name.or_else(unused).unwrap_or_default();
        let is_new = !accounts(data).iter().any(|(known, its)| *known == name && *its == vendor);
        if is_new {
            check_is_free(context, &settings, &name)?;
        }
        program::vet(context, &settings, &vendor, Path::new("."), true).await?;
        let home: PathBuf = folder(data, &vendor, &name);
        let sign_in = tiller_executor::sign_in(&vendor, &settings.executors, &home)?;
        private_folder(&home).map_err(Error::failed)?;
        // Stdout is for the result.
        let status =
            tokio::process::Command::from(sign_in).args(options).stdout(std::io::stderr()).status().await;
        if !status.as_ref().is_ok_and(|status| status.success()) {
            if is_new {
                std::fs::remove_dir_all(&home).map_err(Error::failed)?;
            }
            let why = status.map_or_else(|error| error.to_string(), |status| status.to_string());
            return Err(Error::failed(format!("the sign-in of {vendor} did not succeed ({why})")));
        }
        if is_new {
            set(context, &key("caps", &name), i64::from(FIRST_CAP).into())?;
        }
        Ok(Changed { words: format!("Signed in as {name}. `--connection {name}` works through it."), name })
    }
}

/// Set how many of the node's sessions may be in a turn at once on a connection
#[derive(Args)]
pub struct Cap {
    /// The connection, or a pool for each of its own
    name: String,
    /// The rest queue
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    sessions: u32,
}

impl Operation for Cap {
    const ABOUT: About = About::changes("connection cap", "tiller connection cap work 2");
    type Output = Changed;

    async fn run(self, context: &Context) -> Result<Changed, Error> {
        let members = super::members(context, &self.name)?;
        members
            .iter()
            .try_for_each(|name| set(context, &key("caps", name), i64::from(self.sessions).into()))?;
        tiller_fleet::bell::ring(&context.places.data);
        Ok(Changed {
            words: format!("The cap of {} is {}.", members.join(" and "), self.sessions),
            name: self.name,
        })
    }
}

/// Name a set of connections, over which new sessions are spread
#[derive(Args)]
pub struct Pool {
    /// The pool's name
    name: String,
    /// Its connections, which replace any that it had
    #[arg(required = true)]
    connection: Vec<String>,
}

impl Operation for Pool {
    const ABOUT: About = About::changes("connection pool", "tiller connection pool team work home");
    type Output = Changed;

    async fn run(self, context: &Context) -> Result<Changed, Error> {
        let (Self { name, connection }, mut settings) = (self, context.settings_here(Layer::default())?);
        settings.fleet.pools.remove(&name);
        check_is_free(context, &settings, &name)?;
        settings.fleet.pools.insert(name.clone(), connection);
        let members = members_in(&context.places.data, &settings, &name)?;
        set(context, &key("pools", &name), members.iter().collect())?;
        Ok(Changed {
            words: format!("`--connection {name}` spreads sessions over {}.", members.join(", ")),
            name,
        })
    }
}

/// Show each connection's sessions, cap, tokens and cost
#[derive(Args)]
pub struct Usage {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Default, Serialize)]
pub struct Load {
    name: String,
    /// The node's sessions that are in a turn, and those that wait for one.
    working: u32,
    queued: u32,
    cap: u32,
    #[serde(flatten)]
    spending: Spending,
}

impl Operation for Usage {
    const ABOUT: About = About::reads("connection usage", "tiller connection usage --since 5h");
    type Output = List<Load>;

    async fn run(self, context: &Context) -> Result<List<Load>, Error> {
        let (store, settings, (filter, zone)) =
            (context.store()?, context.user_settings()?, self.scope.resolve()?);
        let report = tiller_observe::usage(&store, &filter, By::Session, &zone, &mut context.prices()?)?;
        let spent: HashMap<_, _> = report.items.into_iter().collect();
        let named = accounts(&context.places.data).into_iter().map(|(name, _)| name);
        let named = named.chain(settings.model.connections.keys().cloned());
        let mut loads: BTreeMap<_, _> = named.map(|name| (name, Load::default())).collect();
        for (session, name) in store.bindings()? {
            loads.entry(name).or_default().spending += spent.get(&session).copied().unwrap_or_default();
        }
        for member in store.roster()? {
            let Some(load) = member.connection.and_then(|name| loads.get_mut(&name)) else { continue };
            let is_working = member.standing.activity.is_in_turn();
            load.working += u32::from(is_working);
            load.queued += u32::from(!is_working && member.standing.has_work);
        }
        let cap = |name: &str| *settings.fleet.caps.get(name).unwrap_or(&settings.fleet.max_sessions);
        Ok(self.paging.page(loads.into_iter().map(|(name, load)| Load { cap: cap(&name), name, ..load })))
    }
}

impl Row for Load {
    const HEADINGS: &[&str] = &["name", "working", "queued", "responses", "tokens", "cost"];

    fn cells(&self) -> Vec<String> {
        let Self { name, working, queued, cap, spending } = self;
        let [responses, tokens] = [spending.responses, spending.usage.total()].map(short);
        vec![
            name.clone(),
            format!("{working} of {cap}"),
            queued.to_string(),
            responses,
            tokens,
            dollars(spending),
        ]
    }
}
