//! `port`: leases of ports on the host's loopback.

use clap::Args;
use serde::Serialize;
use tiller_core::fault::Code;
use tiller_core::units::Span;
use tiller_fleet::ports;
use tiller_store::database::now;
use tiller_store::{PortLease, Store};

use super::{commit, find, guard};
use crate::list::{self, Paging, Row};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, View, denied};

#[derive(Args)]
struct Term {
    /// How long the lease lasts unless it is renewed
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    ttl: Span,
}

impl Term {
    fn end(&self) -> Option<i64> {
        Some(now().saturating_add(self.ttl.0.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

/// List the ports that are leased
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    paging: Paging,
}

/// Lease a free port, and print it
#[derive(Args)]
pub struct Acquire {
    /// This port and no other [default: any that is free]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Lease this many in a row
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=100))]
    count: u16,
    /// What it is for
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    label: String,
    /// The session that holds it
    #[arg(long, value_name = "SESSION")]
    session: Option<String>,
    #[command(flatten)]
    term: Term,
}

/// Extend a lease
#[derive(Args)]
pub struct Renew {
    /// The lease's first port
    port: u16,
    #[command(flatten)]
    term: Term,
}

/// End a lease
#[derive(Args)]
pub struct Release {
    /// The lease's first port
    port: u16,
}

#[derive(Serialize)]
pub struct Leased {
    #[serde(flatten)]
    lease: PortLease,
    #[serde(skip)]
    words: String,
}

impl Operation for List {
    const ABOUT: About = About::reads("port list", "tiller port list").for_worker();
    type Output = list::List<PortLease>;

    async fn run(self, context: &Context) -> Result<Self::Output, Error> {
        let is_shown = |lease: &PortLease| {
            context.caller.as_ref().is_none_or(|it| lease.session.as_ref() == Some(&it.id))
        };
        Ok(self.paging.page(ports::in_force(&context.store()?)?.into_iter().filter(is_shown)))
    }
}

impl Operation for Acquire {
    const ABOUT: About =
        About::changes("port acquire", "tiller port acquire --label preview --ttl 2h").for_worker().atomic();
    type Output = Leased;

    async fn run(self, context: &Context) -> Result<Leased, Error> {
        let (store, Self { port, count, label, session, term }) = (context.store()?, self);
        let named = session.map(|named| find(context, &store, &named)).transpose()?.map(|member| member.id);
        let session = match (context.caller.as_ref().map(|caller| caller.id.clone()), named) {
            (Some(own), Some(other)) if own != other => {
                return Err(denied("a session leases ports for itself only"));
            }
            (own, named) => own.or(named),
        };
        let wish = PortLease { port: port.unwrap_or(0), count, session, label, expires: term.end() };
        commit(context, &store, || {
            wish.session.iter().try_for_each(|holder| guard::admit_lease(&store, holder))?;
            let lease = ports::acquire(&store, wish)?;
            Ok(Leased { words: lease.port.to_string(), lease })
        })
    }
}

impl Operation for Renew {
    const ABOUT: About =
        About::changes("port renew", "tiller port renew 12000 --ttl 2h").for_worker().atomic();
    type Output = Leased;

    async fn run(self, context: &Context) -> Result<Leased, Error> {
        let store = context.store()?;
        commit(context, &store, || {
            let lease = PortLease { expires: self.term.end(), ..acquired(context, &store, self.port)? };
            store.save_port_lease(&lease)?;
            Ok(Leased { words: format!("Port {} is leased for {} more.", self.port, self.term.ttl), lease })
        })
    }
}

impl Operation for Release {
    const ABOUT: About = About::changes("port release", "tiller port release 12000").for_worker().atomic();
    type Output = Leased;

    async fn run(self, context: &Context) -> Result<Leased, Error> {
        let store = context.store()?;
        commit(context, &store, || {
            let lease = acquired(context, &store, self.port)?;
            store.end_port_lease(self.port)?;
            Ok(Leased { words: format!("Port {} is free.", self.port), lease })
        })
    }
}

/// A lease that somebody asked for. Tiller's own end with what they serve.
fn acquired(context: &Context, store: &Store, port: u16) -> Result<PortLease, Error> {
    match ports::in_force(store)?.into_iter().find(|lease| lease.port == port) {
        Some(lease) if context.caller.as_ref().is_some_and(|it| lease.session.as_ref() != Some(&it.id)) => {
            Err(denied(format!("port {port} is not this session's")))
        }
        Some(lease) if lease.expires.is_some() => Ok(lease),
        Some(_) => Err(Error::usage(format!("port {port} is held by a running session"))
            .hint("stopping the session frees it")),
        None => Err(Error::new(Code::UnknownId, format!("no lease starts at port {port}"))
            .hint("it may have expired; acquire it again")),
    }
}

impl Output for Leased {
    fn view(&self) -> View {
        View::Text(self.words.clone())
    }
}

impl Row for PortLease {
    const HEADINGS: &[&str] = &["ports", "session", "left", "label"];

    fn cells(&self) -> Vec<String> {
        let last = (self.count > 1).then(|| format!("-{}", self.port + (self.count - 1)));
        vec![
            format!("{}{}", self.port, last.unwrap_or_default()),
            self.session.as_ref().map(ToString::to_string).unwrap_or_default(),
            self.expires
                .map(|at| Span::seconds((at - now()).max(0) as u64 / 1000).to_string())
                .unwrap_or_default(),
            self.label.clone(),
        ]
    }
}
