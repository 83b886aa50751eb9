//! What an operation is, and its type-erased row in the table.

use clap::{ArgMatches, Args, Command};
use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tiller_core::outcome::{Intent, TurnResult};

use tiller_core::role::Role;

use crate::{Context, Error, audit, receipt};

/// An operation is its input. The doc comments on the type and its fields are its help.
pub(crate) trait Operation: Args + 'static {
    const ABOUT: About;
    type Output: Output;

    async fn run(self, context: &Context) -> Result<Self::Output, Error>;
}

pub(crate) trait Output: Serialize {
    /// How a person sees it.
    fn view(&self) -> View;

    fn exit(&self) -> u8 {
        0
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct About {
    /// A verb, or a noun and a verb.
    pub name: &'static str,
    pub example: &'static str,
    /// The least role that may call it.
    pub role: Role,
    pub mutates: bool,
    /// It records events as it goes, which a caller can follow.
    pub streams: bool,
    #[serde(skip)]
    pub manner: Manner,
    /// It acts and writes its receipt in one transaction, so its outcome is never unknown.
    #[serde(skip)]
    pub is_atomic: bool,
    /// It changes one session, whose revision the caller can make sure of.
    #[serde(skip)]
    pub is_revised: bool,
}

/// How an operation behaves as a process.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Manner {
    #[default]
    Usual,
    /// It exits 0 whatever goes wrong, because its caller would take anything else for an order.
    Unfailing,
    /// It stands in for a command that it runs, so signals are that command's.
    Wrapping,
}

impl About {
    pub(crate) const fn reads(name: &'static str, example: &'static str) -> Self {
        Self {
            name,
            example,
            role: Role::Operator,
            mutates: false,
            streams: false,
            manner: Manner::Usual,
            is_atomic: false,
            is_revised: false,
        }
    }

    pub(crate) const fn changes(name: &'static str, example: &'static str) -> Self {
        Self { mutates: true, ..Self::reads(name, example) }
    }

    /// Any session may call it, so it must keep to [`Context::within`].
    pub(crate) const fn for_worker(self) -> Self {
        Self { role: Role::Worker, ..self }
    }

    pub(crate) const fn for_orchestrator(self) -> Self {
        Self { role: Role::Orchestrator, ..self }
    }

    /// It runs commands or spends tokens, but it changes no file.
    pub(crate) const fn read_only(self) -> Self {
        Self { mutates: false, ..self }
    }

    pub(crate) const fn in_manner(self, manner: Manner) -> Self {
        Self { manner, ..self }
    }

    pub(crate) const fn atomic(self) -> Self {
        Self { is_atomic: true, ..self }
    }

    pub(crate) const fn revised(self) -> Self {
        Self { is_revised: true, ..self.atomic() }
    }

    pub(crate) const fn streaming(self) -> Self {
        Self { streams: true, ..self }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    Text(String),
    /// A unified diff, in the files' own bytes.
    Patch(Vec<u8>),
    Turn(Box<TurnResult>, Intent),
}

/// An operation's output in each form that a front end may want.
#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub json: Value,
    pub view: View,
    pub exit: u8,
}

impl Reply {
    pub(crate) fn of(output: &impl Output) -> Result<Self, Error> {
        let json = serde_json::to_value(output).map_err(Error::failed)?;
        Ok(Self { json, view: output.view(), exit: output.exit() })
    }
}

pub struct Entry {
    pub about: About,
    /// Adds the operation's summary and arguments to a command.
    pub describe: fn(Command) -> Command,
    pub call: Call,
}

pub(crate) type Call = for<'a> fn(&'a ArgMatches, &'a Context) -> LocalBoxFuture<'a, Result<Reply, Error>>;

impl Entry {
    pub(crate) fn named(name: &str) -> Result<&'static Self, Error> {
        let entry = crate::TABLE.iter().find(|entry| entry.about.name == name);
        entry.ok_or_else(|| Error::usage(format!("there is no command `{name}`")))
    }

    /// It parses the operation's arguments alone.
    pub(crate) fn command(&self) -> Command {
        (self.describe)(Command::new(self.about.name)).no_binary_name(true)
    }
}

pub(crate) const fn entry<O: Operation>() -> Entry {
    Entry { about: O::ABOUT, describe: describe::<O>, call: call::<O> }
}

fn describe<O: Operation>(command: Command) -> Command {
    receipt::with_flags(O::augment_args(command), O::ABOUT)
}

fn call<'a, O: Operation>(
    matches: &'a ArgMatches,
    context: &'a Context,
) -> LocalBoxFuture<'a, Result<Reply, Error>> {
    Box::pin(audit::keep(O::ABOUT, matches, context, run::<O>))
}

fn run<'a, O: Operation>(
    matches: &'a ArgMatches,
    context: &'a Context,
) -> LocalBoxFuture<'a, Result<Reply, Error>> {
    Box::pin(
        async move { Reply::of(&O::from_arg_matches(matches).map_err(Error::usage)?.run(context).await?) },
    )
}

/// Parses a flag's value by the names that serde gives an enum.
pub(crate) fn one_of<T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl clap::builder::TypedValueParser<Value = T> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}
