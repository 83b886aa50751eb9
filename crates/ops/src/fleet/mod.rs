//! Sessions in the node. A command changes the store in one transaction, and the node does the rest.

pub mod adopt;
pub mod approval;
pub mod archive;
mod attend;
pub mod board;
mod brief;
mod child;
pub mod control;
pub mod create;
pub mod files;
pub mod guard;
pub mod hold;
mod inbox;
pub(crate) mod launch;
pub(crate) mod ledger;
pub mod logs;
pub mod mail;
pub mod moving;
mod oversee;
pub mod port;
pub mod project;
pub(crate) mod relay;
pub(crate) mod socket;
pub mod tree;
pub mod turns;
pub mod wait;

use std::time::{Duration, Instant};

use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::spelling::name_of;
use tiller_core::standing::{Activity, Command, State};
use tiller_fleet::{Room, bell};
use tiller_node::Node;
use tiller_store::{Member, Prompt, Session, Store, StoreError};
use tokio::sync::watch;

pub(crate) use self::attend::set_up;
pub(crate) use self::brief::{Brief, Progress};
use crate::operation::Output;
use crate::{Context, Error};

/// With less memory than this free, no turn begins beside another.
const MEMORY_RESERVE: u64 = 256 << 20;
/// How often a command that waits makes sure that the node is alive.
const NODE_CHECK: Duration = Duration::from_millis(500);

/// Runs the node's sessions until `closing`.
pub(crate) fn start(
    context: &Context,
    closing: watch::Receiver<bool>,
) -> Result<impl Future<Output = ()>, Error> {
    let places = &context.places;
    let room = || {
        // A file that is being edited must not stop the fleet, and every command reports what is wrong with it.
        let fleet = context.user_settings().unwrap_or_default().fleet;
        let is_short_of_memory = tiller_host::free_memory().is_some_and(|free| free < MEMORY_RESERVE);
        Room { max_sessions: fleet.max_sessions.max(1) as usize, is_short_of_memory, caps: fleet.caps }
    };
    let own = places.clone();
    Ok(tiller_fleet::supervise(places.data.clone(), room, move |post| attend::attend(&own, post), closing)?)
}

/// Starts the node unless it is running.
pub(crate) async fn ensure_node(context: &Context) -> Result<(), Error> {
    let node = Node::of(&context.places.data);
    let running = match node.running()? {
        Some(running) => running,
        None => node.start(&mut crate::node::in_foreground(&context.places)?, None).await?,
    };
    let own = env!("CARGO_PKG_VERSION");
    if running.version != own {
        let error = Error::new(
            Code::Unavailable,
            format!("the node is Tiller {}, and this is {own}", running.version),
        );
        return Err(error.hint(
            "run `tiller node stop` and repeat this; it interrupts running turns, and `tiller session resume` goes on",
        ));
    }
    Ok(())
}

/// The store, once what it says of the sessions is true: a node that died has been replaced, and the new one
/// has closed the turns that were running.
pub(crate) async fn true_store(context: &Context) -> Result<Store, Error> {
    let store = context.store()?;
    if store.has_activity(None)? {
        if Node::of(&context.places.data).running()?.is_none() {
            ensure_node(context).await?;
        }
        until(context, || Ok((!store.has_activity(Some(Activity::Recovering))?).then_some(()))).await?;
    }
    Ok(store)
}

/// Asks `look` until it has something, and keeps the node running meanwhile.
async fn until<T>(context: &Context, mut look: impl FnMut() -> Result<Option<T>, Error>) -> Result<T, Error> {
    let wait = async {
        let (started, mut checked) = (Instant::now(), None::<Instant>);
        loop {
            if let Some(found) = look()? {
                return Ok(found);
            }
            if checked.is_none_or(|at| at.elapsed() > NODE_CHECK) {
                ensure_node(context).await?;
                checked = Some(Instant::now());
            }
            // What is about to happen is seen at once, and a long wait costs next to nothing.
            tokio::time::sleep(
                (started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)),
            )
            .await;
        }
    };
    context.front.unless_stopped(wait).await
}

fn member(store: &Store, id: &SessionId) -> Result<Member, Error> {
    store.member(id)?.ok_or_else(|| {
        let error = Error::usage(format!("the node does not run session {id}"));
        error.hint(format!("`tiller session adopt {id}` hands it over"))
    })
}

/// The node's session that has this name or id, or whose id starts so.
pub(crate) fn find(context: &Context, store: &Store, named: &str) -> Result<Member, Error> {
    member(store, &reachable(context, store, named)?.id)
}

/// The same, if the caller may drive it.
fn driven(context: &Context, store: &Store, named: &str) -> Result<Member, Error> {
    child::own(context, store, find(context, store, named)?)
}

/// The only one of `all` that the user means by `named`. `tiller NOUN list` shows them.
fn the_one<T>(noun: &str, named: &str, mut all: Vec<T>, is_meant: impl Fn(&T) -> bool) -> Result<T, Error> {
    all.retain(|one| !named.is_empty() && is_meant(one));
    match (all.pop(), all.is_empty()) {
        (Some(one), true) => Ok(one),
        (Some(_), false) => Err(Error::new(Code::UnknownId, format!("`{named}` names several {noun}s"))
            .hint("give more of the id")),
        (None, _) => Err(not_open(noun, named)),
    }
}

fn not_open(noun: &str, named: &str) -> Error {
    Error::new(Code::UnknownId, format!("no {noun} is open under `{named}`"))
        .hint(format!("`tiller {noun} list` shows those that are"))
}

/// Refuses new work that a hold or the guard on spending forbids.
fn admit_work(
    context: &Context,
    store: &Store,
    project: &str,
    connection: Option<&str>,
) -> Result<(), Error> {
    hold::admit(store, project, connection)?;
    guard::admit_spending(store, project, &mut context.prices()?)
}

/// Any session that Tiller has run, if it is in a project that the caller may see.
fn reachable(context: &Context, store: &Store, named: &str) -> Result<Session, Error> {
    let session = store.find_session(named)?;
    match store.look_up(&session.id.0, &context.readable()) {
        Err(StoreError::NoSuchSession(_)) => Err(StoreError::NoSuchSession(named.into()).into()),
        found => Ok(found.map(|_| session)?),
    }
}

/// The turn with this id or prefix, unless a session has that name.
pub(crate) fn find_turn(store: &Store, named: &str) -> Result<Option<Prompt>, Error> {
    let mut found = if named.starts_with('t') && store.named(named)?.is_none() {
        store.prompts_like(named)?
    } else {
        Vec::new()
    };
    match found.len() {
        0 | 1 => Ok(found.pop()),
        _ => Err(Error::new(Code::UnknownId, format!("`{named}` is the start of several turns' ids"))
            .hint("give more of the id")),
    }
}

/// Makes a change that lasts, together with its receipt, and tells the node.
fn commit<T: Output>(
    context: &Context,
    store: &Store,
    work: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    store.make_durable()?;
    let output =
        store.attempt(|| work().and_then(|output| context.retry.record(store, &output).map(|()| output)))?;
    bell::ring(&context.places.data);
    Ok(output)
}

/// Within a transaction: counts a change to the session, if the caller's revision and the state allow it.
fn revise(
    context: &Context,
    store: &Store,
    id: &SessionId,
    command: Option<Command>,
) -> Result<Member, Error> {
    let before = obey(context, store, id, command)?;
    Ok(store.revise(id).map(|()| before)?)
}

/// The same, without counting it yet.
fn obey(context: &Context, store: &Store, id: &SessionId, command: Option<Command>) -> Result<Member, Error> {
    let member = member(store, id)?;
    if let Some(expected) = context.retry.revision.filter(|expected| *expected != member.revision) {
        let message = format!("session {id} is at revision {}, not {expected}", member.revision);
        return Err(Error::new(Code::RetryLater, message)
            .hint(format!("`tiller session show {id}` says what changed")));
    }
    if let Some(Command::Start | Command::Send | Command::Resume) = command {
        admit_work(context, store, &member.project, member.connection.as_deref())?;
        guard::admit_message(context, store)?;
    }
    if let Some(command) = command {
        store.set_wish(id, member.standing.after(command).ok_or_else(|| refusal(&member))?)?;
    }
    Ok(member)
}

fn refusal(Member { id, standing, .. }: &Member) -> Error {
    let (code, hint) = match standing.state() {
        State::Archived => {
            (Code::Usage, "`tiller session create --base BRANCH` goes on from its branch".into())
        }
        State::Created => (Code::Usage, format!("`tiller session start {id}` starts it")),
        State::Paused | State::Stopped => {
            (Code::Usage, format!("`tiller session resume {id}` goes on with it"))
        }
        State::Stopping => (Code::RetryLater, "try again in a moment".into()),
        _ => (Code::RetryLater, format!("wait for it, or end its work with `tiller session stop {id}`")),
    };
    Error::new(code, format!("session {id} is {}", name_of(&standing.state()))).hint(hint)
}

/// Gives a session a name that no other in use has.
fn christen(store: &Store, id: &SessionId, name: &str) -> Result<(), Error> {
    check_name(store, name, Some(id))?;
    Ok(store.set_name(id, name)?)
}

fn check_name(store: &Store, name: &str, owner: Option<&SessionId>) -> Result<(), Error> {
    if !crate::places::is_plain(name) || name.starts_with('-') || name.len() > 64 {
        return Err(Error::usage(format!("`{name}` cannot name a session"))
            .hint("use up to 64 letters, digits, `-` and `_`"));
    }
    match store.named(name)? {
        Some(other) if other.standing.state() != State::Archived && Some(&other.id) != owner => {
            Err(Error::usage(format!("another session is named {name}"))
                .hint("choose another name, or archive that one"))
        }
        _ => Ok(()),
    }
}
