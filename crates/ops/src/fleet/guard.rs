//! Guards: a project's limits on its fleet, which no session can lift.
//!
//! Each is tested in the transaction that would pass it, so it holds however many call at once.

use clap::Args;
use serde::Serialize;
use tiller_core::fault::Code;
use tiller_core::id::SessionId;
use tiller_observe::Prices;
use tiller_store::database::now;
use tiller_store::{Filter, Guards, Member, Store};

use super::{commit, project};
use crate::confirm::{Confirmation, Previewed};
use crate::list::table;
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

fn full(flag: &str, message: String) -> Error {
    Error::new(Code::RetryLater, format!("the guard on {flag} is full: {message}"))
        .hint(format!("the user can raise it with `tiller project guard set --{flag}`"))
}

pub(super) fn admit_child(store: &Store, parent: &Member) -> Result<(), Error> {
    let Guards { depth, children, .. } = store.guards(&parent.project)?;
    if store.ancestors(&parent.id)?.len() >= depth as usize {
        return Err(full("depth", format!("no session may lie more than {depth} below the user's")));
    }
    match store.live_children(&parent.id)? >= children {
        true => Err(full("children", format!("a session may have {children} that are not archived"))),
        false => Ok(()),
    }
}

/// Counts a message, a prompt or a question, if a session is the caller.
pub(super) fn admit_message(context: &Context, store: &Store) -> Result<(), Error> {
    let Some(Member { project, .. }) = &context.caller else { return Ok(()) };
    let most = store.guards(project)?.messages_per_minute;
    match store.count_utterance(project)? > most {
        true => Err(full("messages-per-minute", format!("the project's agents may send {most}"))),
        false => Ok(()),
    }
}

pub(super) fn admit_lease(store: &Store, holder: &SessionId) -> Result<(), Error> {
    let most = store.guards(&super::member(store, holder)?.project)?.leases_per_session;
    let leases = store.port_leases()?;
    let held =
        leases.iter().filter(|lease| lease.session.as_ref() == Some(holder) && lease.expires.is_some());
    match held.count() >= most as usize {
        true => Err(full("leases-per-session", format!("a session may hold {most}"))),
        false => Ok(()),
    }
}

pub(super) fn admit_spending(store: &Store, project: &str, prices: &mut Prices) -> Result<(), Error> {
    let (most, spent) = (store.guards(project)?.spend_per_day, spent(store, project, prices)?);
    match spent > 0.0 && spent >= most {
        true => Err(full(
            "spend-per-day",
            format!("the project's fleet spent ${spent:.2} of ${most} in 24 hours"),
        )),
        false => Ok(()),
    }
}

/// What the node's sessions in a project have cost in the last 24 hours, as far as prices are known.
fn spent(store: &Store, project: &str, prices: &mut Prices) -> Result<f64, Error> {
    let (in_node, mut sum) = (store.numbers_in_node(project)?, 0.0);
    store.tallies(&Filter { since: Some(now() - DAY_MS), ..Filter::default() }, |session, tally| {
        if in_node.contains(&session) {
            sum += prices.cost(&tally).unwrap_or_default();
        }
    })?;
    Ok(sum)
}

#[derive(Args)]
struct Whose {
    /// A project's name, or a folder of it [default: the current folder's]
    #[arg(long, value_name = "PROJECT")]
    project: Option<String>,
}

impl Whose {
    fn project(&self, context: &Context, store: &Store) -> Result<String, Error> {
        match (&context.confinement, self.project.as_deref()) {
            (Some(own), None) => Ok(own.clone()),
            (_, named) => {
                Ok(context.within(Some(project::exactly(store, named.unwrap_or("."))?))?.unwrap_or_default())
            }
        }
    }
}

/// Show a project's limits on its fleet
#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    whose: Whose,
}

/// Change a project's limits on its fleet
#[derive(Args)]
pub struct Set {
    #[command(flatten)]
    whose: Whose,
    /// How many generations may lie under a session of yours
    #[arg(long, value_name = "N")]
    depth: Option<u32>,
    /// How many children of one session may be live, which they are until archived
    #[arg(long, value_name = "N")]
    children: Option<u32>,
    /// How many messages, prompts and questions the project's agents may send
    #[arg(long, value_name = "N")]
    messages_per_minute: Option<u32>,
    /// How many port leases a session may hold
    #[arg(long, value_name = "N")]
    leases_per_session: Option<u32>,
    /// US dollars that the node's sessions may spend in 24 hours
    #[arg(long, value_name = "AMOUNT", value_parser = dollars)]
    spend_per_day: Option<f64>,
    #[command(flatten)]
    confirmation: Confirmation,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>();
    amount.ok().filter(|it| it.is_finite() && *it >= 0.0).ok_or("give an amount such as 20 or 7.50")
}

#[derive(Serialize)]
pub struct Guarded {
    project: String,
    #[serde(flatten)]
    guards: Guards,
    spent_usd: f64,
}

impl Guarded {
    fn of(context: &Context, store: &Store, project: String) -> Result<Self, Error> {
        let spent_usd = spent(store, &project, &mut context.prices()?)?;
        Ok(Self { guards: store.guards(&project)?, spent_usd, project })
    }
}

impl Operation for Show {
    const ABOUT: About = About::reads("project guard show", "tiller project guard show").for_orchestrator();
    type Output = Guarded;

    async fn run(self, context: &Context) -> Result<Guarded, Error> {
        let store = context.store()?;
        Guarded::of(context, &store, self.whose.project(context, &store)?)
    }
}

impl Operation for Set {
    const ABOUT: About =
        About::changes("project guard set", "tiller project guard set --children 8").atomic();
    type Output = Previewed<Guarded>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let store = context.store()?;
        let project = self.whose.project(context, &store)?;
        let consent = match self.confirmation.obtain(context, &self.plan(&store, &project)?.0).await? {
            Ok(consent) => consent,
            Err(preview) => return Ok(preview),
        };
        commit(context, &store, || {
            let (plan, guards) = self.plan(&store, &project)?;
            consent.covers(&plan)?;
            store.set_guards(&project, &guards)?;
            Guarded::of(context, &store, project).map(Previewed::Done)
        })
    }
}

impl Set {
    fn plan(&self, store: &Store, project: &str) -> Result<(String, Guards), Error> {
        let counts = [self.depth, self.children, self.messages_per_minute, self.leases_per_session];
        if counts == [None; 4] && self.spend_per_day.is_none() {
            return Err(Error::usage("no guard is named").hint("give one, such as --children 8"));
        }
        let was = store.guards(project)?;
        let next = Guards {
            depth: self.depth.unwrap_or(was.depth),
            children: self.children.unwrap_or(was.children),
            messages_per_minute: self.messages_per_minute.unwrap_or(was.messages_per_minute),
            leases_per_session: self.leases_per_session.unwrap_or(was.leases_per_session),
            spend_per_day: self.spend_per_day.unwrap_or(was.spend_per_day),
        };
        let row = |([name, was], [_, next]): ([String; 2], [String; 2])| {
            vec![name, if was == next { was } else { format!("{was} -> {next}") }]
        };
        let rows = table(rows(&was).into_iter().zip(rows(&next)).map(row).collect());
        Ok((format!("Set the guards of {project}:\n{rows}"), next))
    }
}

fn rows(guards: &Guards) -> [[String; 2]; 5] {
    [
        ("depth", guards.depth.to_string()),
        ("children", guards.children.to_string()),
        ("messages-per-minute", guards.messages_per_minute.to_string()),
        ("leases-per-session", guards.leases_per_session.to_string()),
        ("spend-per-day", format!("${}", guards.spend_per_day)),
    ]
    .map(|(name, value)| [name.into(), value])
}

impl Output for Guarded {
    fn view(&self) -> View {
        let (project, rows) = (&self.project, table(rows(&self.guards).map(Vec::from).into()));
        View::Text(format!(
            "The guards of {project}:\n{rows}Its fleet spent ${:.2} in the last 24 hours.",
            self.spent_usd
        ))
    }
}
