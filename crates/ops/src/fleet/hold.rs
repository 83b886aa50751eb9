//! `hold`: the brake. A hold lies in the store, so it binds every process and outlasts them all.

use std::time::Duration;

use clap::Args;
use jiff::tz::TimeZone;
use serde::Serialize;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_core::standing::{State, Wish};
use tiller_core::units::count;
use tiller_store::{Hold, Member, Store};

use super::{commit, member, project, true_store, until};
use crate::confirm::{Confirmation, Previewed};
use crate::list::{self, Paging, Row};
use crate::operation::{Operation, Output};
use crate::record::show::Time;
use crate::{About, Context, Error, View};

/// How often a turn outside the node looks for a hold that stops it.
const LOOK: Duration = Duration::from_millis(250);
const MAX_REASON_BYTES: usize = 1000;

/// Refuses new work in a project, or through a connection, that is held.
pub(crate) fn admit(store: &Store, project: &str, connection: Option<&str>) -> Result<(), Error> {
    let Some(hold) = store.holds()?.into_iter().find(|hold| hold.covers(project, connection)) else {
        return Ok(());
    };
    let what =
        connection.filter(|it| hold.bars(it)).map_or(project.into(), |it| format!("the connection {it}"));
    let error = Error::new(Code::RetryLater, format!("{what} is under hold {}: {}", hold.id, hold.reason));
    Err(error.hint(format!("the user can lift it with `tiller hold release {}`", hold.id)))
}

/// What stops such work, in words for the reason of its outcome.
pub(crate) fn stopping(
    store: &Store,
    project: &str,
    connection: Option<&str>,
) -> Result<Option<String>, Error> {
    let hold = store.holds()?.into_iter().find(|hold| hold.stops && hold.covers(project, connection));
    Ok(hold.map(|hold| format!("hold {} ({})", hold.id, hold.reason)))
}

pub(crate) async fn until_stopping(store: &Store, project: &str, connection: Option<&str>) -> String {
    loop {
        tokio::time::sleep(LOOK).await;
        // A store that fails ends the turn at its next step.
        if let Ok(Some(hold)) = stopping(store, project, connection) {
            return hold;
        }
    }
}

/// List the holds that are in force
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    paging: Paging,
}

/// Refuse new work in projects or through connections, and with --stop end what runs there
#[derive(Args)]
pub struct Place {
    /// A project's name, or a folder of it; may be repeated
    #[arg(long, value_name = "PROJECT", required_unless_present = "connection")]
    project: Vec<String>,
    /// A connection, or a pool for all of its own; may be repeated
    #[arg(long, value_name = "NAME")]
    connection: Vec<String>,
    /// Why; each refusal quotes it
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Also interrupt running turns and end their processes; files and queued prompts stay
    #[arg(long)]
    stop: bool,
    #[command(flatten)]
    confirmation: Confirmation,
}

/// Lift a hold
#[derive(Args)]
pub struct Release {
    /// Its id, or the start of that
    hold: String,
    #[command(flatten)]
    confirmation: Confirmation,
}

#[derive(Serialize)]
pub struct Placed {
    #[serde(flatten)]
    hold: Hold,
    /// The node's sessions that it stopped.
    stopped: Vec<SessionId>,
}

#[derive(Serialize)]
pub struct Released(Hold);

impl Operation for List {
    const ABOUT: About = About::reads("hold list", "tiller hold list");
    type Output = list::List<Hold>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        Ok(self.paging.page(context.store()?.holds()?))
    }
}

impl Operation for Place {
    const ABOUT: About =
        About::changes("hold place", "tiller hold place --project . --stop --reason 'runaway spend'")
            .atomic();
    type Output = Previewed<Placed>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let reason = self.reason.split_whitespace().collect::<Vec<_>>().join(" ");
        if !(1..=MAX_REASON_BYTES).contains(&reason.len()) {
            return Err(Error::usage(format!("a reason has 1 to {MAX_REASON_BYTES} bytes")));
        }
        // The brake must not wait for a node, so the store is taken as it is.
        let store = context.store()?;
        let projects = self.project.iter().map(|named| project::exactly(&store, named));
        let connections = self.connection.iter().map(|named| crate::account::members(context, named));
        let connections = connections.collect::<Result<Vec<_>, _>>()?.concat();
        let hold = Hold::new(reason, self.stop, projects.collect::<Result<_, _>>()?, connections);
        // It names no session, since a busy fleet would outdate any such preview before it was read.
        let plan = format!("Hold {}: {}.\nReason: {}", targets(&hold), effect(&hold), hold.reason);
        if let Err(preview) = self.confirmation.obtain(context, &plan).await? {
            return Ok(preview);
        }
        let mut stopped = Vec::new();
        let placed = commit(context, &store, || {
            store.place_hold(&hold)?;
            for Member { id, project, connection, standing, .. } in store.roster()? {
                let runs = matches!(standing.wish, Wish::Run | Wish::Pause);
                if hold.stops && runs && hold.covers(&project, connection.as_deref()) {
                    store.set_wish(&id, Wish::Stop).and_then(|()| store.revise(&id))?;
                    stopped.push(id);
                }
            }
            Ok(Previewed::Done(Placed { hold, stopped: stopped.clone() }))
        })?;
        for id in &stopped {
            until(context, || Ok((member(&store, id)?.standing.state() != State::Stopping).then_some(())))
                .await?;
        }
        Ok(placed)
    }
}

impl Operation for Release {
    const ABOUT: About = About::changes("hold release", "tiller hold release h3f9").atomic();
    type Output = Previewed<Released>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let store = true_store(context).await?;
        let plan = || {
            let hold =
                super::the_one("hold", &self.hold, store.holds()?, |hold| hold.id.starts_with(&self.hold))?;
            Ok::<_, Error>((
                format!("Release hold {} on {}.\nIts reason: {}", hold.id, targets(&hold), hold.reason),
                hold,
            ))
        };
        let consent = match self.confirmation.obtain(context, &plan()?.0).await? {
            Ok(consent) => consent,
            Err(preview) => return Ok(preview),
        };
        commit(context, &store, || {
            let (plan, hold) = plan()?;
            consent.covers(&plan)?;
            Ok(store.release_hold(&hold.id).map(|()| Previewed::Done(Released(hold)))?)
        })
    }
}

fn targets(hold: &Hold) -> String {
    let connections = hold.connections.iter().map(|name| format!("the connection {name}"));
    hold.projects.iter().cloned().chain(connections).collect::<Vec<_>>().join(", ")
}

fn effect(hold: &Hold) -> &'static str {
    if hold.stops { "stop all that runs, and refuse new work" } else { "refuse new work" }
}

impl Row for Hold {
    const HEADINGS: &[&str] = &["id", "since", "stops", "on", "reason"];

    fn cells(&self) -> Vec<String> {
        let (since, stops) =
            (Time::new(self.at, &TimeZone::system()), if self.stops { "all" } else { "new work" });
        vec![self.id.clone(), since.to_string(), stops.into(), targets(self), self.reason.clone()]
    }
}

impl Output for Placed {
    fn view(&self) -> View {
        let (id, stopped) = (&self.hold.id, count(self.stopped.len(), "session"));
        let stopped =
            if self.hold.stops { format!(" It stopped {stopped} in the node.") } else { String::new() };
        View::Text(format!("Hold {id} is in force.{stopped} `tiller hold release {id}` lifts it."))
    }
}

impl Output for Released {
    fn view(&self) -> View {
        let next = if self.0.stops {
            " `tiller session resume` goes on with a session that it stopped."
        } else {
            ""
        };
        View::Text(format!("Hold {} is released.{next}", self.0.id))
    }
}
