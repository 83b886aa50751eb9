//! Safe retries: a mutation that is given an id acts once, and `receipt show` tells what became of it.

use std::fs::{File, TryLockError};

use clap::{Arg, ArgMatches, Args, Command};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tiller_core::fault::Code;
use tiller_core::id::{Digest, SessionId};
use tiller_store::Store;
use tiller_store::database::private_folder;

use crate::operation::{Call, Operation, Output};
use crate::{About, Context, Error, Reply, View};

const ID: &str = "command_id";
const REVISION: &str = "expected_revision";
const MAX_ID_BYTES: usize = 200;

/// What a caller asked for, so that repeating the command is safe.
#[derive(Clone, Default)]
pub struct Retry {
    id: Option<String>,
    pub(crate) revision: Option<u32>,
    /// Stdin, if it had to be read to tell this command from another.
    pub(crate) piped: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Reply(Reply),
    Error(Error),
}

pub(crate) fn with_flags(command: Command, about: About) -> Command {
    let flag = |id, name| Arg::new(id).long(name).help_heading("Safe retries").hide_short_help(true);
    let id =
        flag(ID, "command-id").value_name("ID").value_parser(clap::builder::NonEmptyStringValueParser::new());
    let revision = flag(REVISION, "expected-revision").value_name("N").value_parser(clap::value_parser!(u32));
    command
        .args(about.mutates.then(|| id.help("Act once: a repeat with this id gets the first result")))
        .args(about.is_revised.then(|| revision.help("Exit 75 unless the session is at this revision")))
}

/// Runs an operation, unless one with the same id has run.
pub(crate) async fn once(
    about: About,
    matches: &ArgMatches,
    context: &Context,
    run: Call,
) -> Result<Reply, Error> {
    // An operation that takes no such flag has not been given it.
    let id = matches.try_get_one::<String>(ID).ok().flatten().map(|id| own_id(context, id));
    let revision = matches.try_get_one(REVISION).ok().flatten().copied();
    let mut context = Context {
        retry: Retry { id: id.clone(), revision, piped: context.retry.piped.clone() },
        ..context.clone()
    };
    let Some(id) = id else { return run(matches, &context).await };

    let arguments: Vec<_> = typed(matches).into_iter().filter(|(name, _)| *name != ID).collect();
    if arguments.iter().any(|(_, values)| values == &["-"]) {
        context.retry.piped = Some(context.text(None, "input").await?);
    }
    let command =
        crate::TABLE.iter().find(|it| it.about.name == about.name).map(|it| (it.describe)(Command::new("")));
    let works_here = command.is_some_and(|it| it.get_arguments().any(|flag| flag.get_id() == "workspace"));
    let folder = works_here.then(std::env::current_dir).transpose().map_err(Error::failed)?;
    let input = json!([arguments, context.retry.piped, folder.map(|it| it.to_string_lossy().into_owned())]);
    let input = Digest::of(input.to_string().as_bytes()).to_string();
    let store = context.store()?;
    store.make_durable()?;
    let _running = hold(&context, &id)?.ok_or_else(|| {
        Error::new(Code::RetryLater, format!("command {id} is still running"))
            .hint("repeat it once it has ended")
    })?;
    match store.receipt(&id)? {
        Some(first) if first.operation != about.name || first.input != input => {
            let message =
                format!("the id {id} belongs to another command: `{}`, with other input", first.operation);
            return Err(Error::usage(message).hint("give each command an id of its own"));
        }
        Some(tiller_store::Receipt { reply: Some(ending), .. }) => return read(&ending)?,
        Some(_) if !about.is_atomic => {
            let error =
                Error::new(Code::OutcomeUnknown, format!("command {id} was cut short, and may have acted"));
            return Err(error.hint("look at what it was to change; to run it again, give it a new id"));
        }
        _ => store.open_receipt(&id, about.name, &input)?,
    }
    let ending = match run(matches, &context).await {
        Ok(reply) => Ending::Reply(reply),
        // What a transaction has already recorded stands, whatever happened afterwards.
        Err(error) if error.retryable || about.is_atomic => {
            return store.void_receipt(&id).map(|()| Err(error))?;
        }
        Err(error) => Ending::Error(error),
    };
    store.close_receipt(&id, &json!(ending).to_string())?;
    ending.into()
}

/// Each session has ids of its own, and so can neither read nor use up another caller's.
fn own_id(context: &Context, id: &str) -> String {
    context.caller.as_ref().map_or_else(|| id.into(), |caller| format!("{}/{id}", caller.id))
}

impl Retry {
    /// For a part of a command. It has no receipt, but the key decides the id of a session that it creates.
    pub(crate) fn keyed(key: Option<String>) -> Self {
        Self { id: key, ..Self::default() }
    }

    /// The id for a new session. A repeat gets the same, and so finds what a try that was killed has left.
    /// The same command on another machine does not, since a team's sessions meet in one table.
    pub(crate) fn session_id(&self, store: &Store) -> Result<SessionId, Error> {
        let Some(id) = &self.id else { return Ok(SessionId::random()) };
        Ok(SessionId(format!("{:.12}", Digest::of(&[&store.salt()?, id.as_bytes()].concat()))))
    }

    /// Records the result in the transaction that acts, so that a crash leaves both or neither.
    pub(crate) fn record(&self, store: &Store, output: &impl Output) -> Result<(), Error> {
        let Some(id) = &self.id else { return Ok(()) };
        Ok(store.close_receipt(id, &json!(Ending::Reply(Reply::of(output)?)).to_string())?)
    }
}

impl From<Ending> for Result<Reply, Error> {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Reply(reply) => Ok(reply),
            Ending::Error(error) => Err(error),
        }
    }
}

fn read(ending: &str) -> Result<Result<Reply, Error>, Error> {
    serde_json::from_str::<Ending>(ending).map(Into::into).map_err(Error::failed)
}

/// What the caller typed, in one order, less what changes only how the result is shown.
pub(crate) fn typed(matches: &ArgMatches) -> Vec<(&str, Vec<String>)> {
    let is_input = |id: &&str| {
        !["json", "verbose", "no_input", "profile", "node", "events"].contains(id)
            // Clap lists each struct of arguments as a group, under the struct's name.
            && !id.starts_with(char::is_uppercase)
            && matches.value_source(id) == Some(clap::parser::ValueSource::CommandLine)
    };
    let values = |id| matches.get_raw(id).into_iter().flatten().map(|value| value.to_string_lossy().into());
    let mut all: Vec<_> =
        matches.ids().map(|id| id.as_str()).filter(is_input).map(|id| (id, values(id).collect())).collect();
    all.sort();
    all
}

/// The lock that a command holds while it runs. `None` means that another has it.
fn hold(context: &Context, id: &str) -> Result<Option<Held>, Error> {
    if id.len() > MAX_ID_BYTES {
        return Err(
            Error::usage(format!("a command id has at most {MAX_ID_BYTES} bytes")).hint("a UUID will do")
        );
    }
    let folder = context.places.data.join("locks");
    let path = folder.join(format!("command-{:.32}", Digest::of(id.as_bytes())));
    let file = private_folder(&folder).and_then(|()| File::create(&path)).map_err(Error::failed)?;
    match file.try_lock() {
        // Its last holder removes it, and a lock on a file that is gone keeps nobody out.
        Ok(()) if std::os::unix::fs::MetadataExt::nlink(&file.metadata().map_err(Error::failed)?) == 0 => {
            hold(context, id)
        }
        Ok(()) => Ok(Some(Held { path, _file: file })),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(Error::failed(error)),
    }
}

struct Held {
    path: std::path::PathBuf,
    _file: File,
}

impl Drop for Held {
    fn drop(&mut self) {
        // One that stays behind is empty, and is used again.
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Show what became of a command that was given an id
#[derive(Args)]
pub struct Show {
    /// What was passed to --command-id
    id: String,
}

#[derive(Serialize)]
pub struct Settled {
    id: String,
    operation: String,
    at: i64,
    /// `done`, `failed`, `running`, `not_applied` or `unknown`.
    state: &'static str,
    result: Option<Value>,
    error: Option<Error>,
}

impl Operation for Show {
    const ABOUT: About =
        About::reads("receipt show", "tiller receipt show 7d1f-create-login").for_orchestrator();
    type Output = Settled;

    async fn run(self, context: &Context) -> Result<Settled, Error> {
        let (id, store) = (own_id(context, &self.id), context.store()?);
        let held = hold(context, &id)?;
        let receipt = store.receipt(&id)?.ok_or_else(|| {
            Error::new(Code::UnknownId, format!("no command with the id {id} has acted"))
                .hint("it is safe to run it")
        })?;
        let is_atomic =
            crate::TABLE.iter().any(|it| it.about.name == receipt.operation && it.about.is_atomic);
        let (state, result, error) = match receipt.reply.as_deref().map(read).transpose()? {
            Some(Ok(reply)) => ("done", Some(reply.json), None),
            Some(Err(error)) => ("failed", None, Some(error)),
            None if held.is_none() => ("running", None, None),
            None if is_atomic => ("not_applied", None, None),
            None => ("unknown", None, None),
        };
        Ok(Settled { id, operation: receipt.operation, at: receipt.at, state, result, error })
    }
}

impl Output for Settled {
    fn view(&self) -> View {
        let what = match (self.state, &self.result, &self.error) {
            (_, Some(result), _) => format!("is done:\n{result:#}"),
            (_, _, Some(error)) => format!("failed: {}", error.message),
            ("running", ..) => "is still running.".into(),
            ("not_applied", ..) => "was cut short before it acted. Repeating it is safe.".into(),
            _ => "was cut short, and may have acted.".into(),
        };
        View::Text(format!("`{}` {what}", self.operation))
    }
}
