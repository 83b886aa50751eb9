//! `build` and `builds`: running a build or a dev server so that agents can see how it stands.

mod relay;
mod tape;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use serde::Serialize;
use tiller_core::report::CheckStatus;
use tiller_core::spelling::name_of;
use tiller_core::units::Span;
use tiller_guard::secret::Secrets;
use tiller_observe::watch::{headline, report, roughly};
use tiller_store::database::now;
use tiller_store::{Build, BuildStatus, Store, checkout_of};
use tokio::time::Instant;

use crate::context::Folder;
use crate::list::{List, Paging, Row};
use crate::operation::{Operation, Output};
use crate::{About, Context, Error, Manner, View};
use relay::{Heard, Relay};
use tape::Tape;

/// Output that never pauses is judged this often all the same.
const LONGEST_BURST: Duration = Duration::from_secs(5);

/// Run a build or a dev server, and record its status and last error for agents
#[derive(Args)]
pub struct Run {
    /// The command keeps running: judge each burst of its output
    #[arg(long)]
    watch: bool,
    /// The name under which agents see it [default: the command]
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
    /// With --watch, the silence that ends a burst
    #[arg(long, value_name = "DURATION", default_value = "500ms")]
    debounce: Span,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Show how the commands under `tiller build` stand
#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
pub struct Built(Build);

/// Keeps the store told of one build. If it cannot, the build goes on all the same.
struct Scribe<'a> {
    context: &'a Context,
    store: Option<(Store, Secrets)>,
    checkout: PathBuf,
    build: Build,
}

impl Operation for Run {
    const ABOUT: About =
        About::changes("build", "tiller build --watch --tag web -- npm run dev").in_manner(Manner::Wrapping);
    type Output = Built;

    async fn run(self, context: &Context) -> Result<Built, Error> {
        let mut scribe = Scribe::begin(context, &self)?;
        let (mut tape, mut burst) = (Tape::default(), None::<[Instant; 2]>);
        let mut relay = match Relay::start(&self.command) {
            Ok(relay) => relay,
            Err(error) => {
                let why = format!("cannot run {}: {error}", self.command[0].display());
                context.notice(&why);
                // A shell's codes.
                return Ok(scribe.end(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }, &why));
            }
        };
        let status = loop {
            let pause = burst.map(|[first, last]| {
                (last + self.debounce.0).min(first + LONGEST_BURST.max(self.debounce.0))
            });
            tokio::select! {
                heard = relay.next() => match heard.map_err(Error::failed)? {
                    Heard::Output(bytes) => {
                        tape.add(&bytes);
                        burst = self.watch.then(|| [burst.map_or_else(Instant::now, |[first, _]| first), Instant::now()]);
                    }
                    Heard::End(status) => break status,
                },
                () = tokio::time::sleep_until(pause.unwrap_or_else(Instant::now)), if pause.is_some() => {
                    burst = None;
                    if scribe.judge(None, &tape.take()) {
                        scribe.note();
                    }
                }
            }
        };
        let exit = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8;
        let was_stopped =
            relay.was_told_to_stop || [129, 130, 143].contains(&exit) || self.watch && exit == 0;
        Ok(if was_stopped { scribe.stop(exit) } else { scribe.end(exit, &tape.take()) })
    }
}

impl<'a> Scribe<'a> {
    fn begin(context: &'a Context, run: &Run) -> Result<Self, Error> {
        let checkout = checkout_of(&std::env::current_dir().map_err(Error::failed)?).to_owned();
        let open = || {
            let store = context.store()?;
            let secrets = tiller_observe::secrets_in(Some(&checkout), store.salt()?);
            Ok::<_, Error>((store, secrets))
        };
        let store = open()
            .inspect_err(|error| context.notice(&format!("nothing is recorded: {}", error.message)))
            .ok();
        let mask =
            |text: &str| store.as_ref().map_or(text.into(), |(_, secrets)| secrets.mask(text).into_owned());
        let command =
            mask(&run.command.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "));
        let tag = run.tag.as_deref().map_or_else(|| command.clone(), mask);
        let (status, pid, at) = (BuildStatus::Running, Some(std::process::id()), now());
        let build = Build { tag, command, status, last_error: None, exit: None, pid, started_at: at, at };
        let mut scribe = Self { context, store, checkout, build };
        scribe.note();
        Ok(scribe)
    }

    /// Whether the output held a verdict.
    fn judge(&mut self, exit: Option<u8>, output: &str) -> bool {
        let output = self.store.as_ref().map_or(output.into(), |(_, secrets)| secrets.mask(output));
        let Some(report) = report(exit.map(i32::from), &output) else { return false };
        match report.status {
            CheckStatus::Passed => self.build.status = BuildStatus::Passing,
            _ => (self.build.status, self.build.last_error) = (BuildStatus::Failing, Some(report.excerpt)),
        }
        true
    }

    fn end(mut self, exit: u8, output: &str) -> Built {
        self.judge(Some(exit), output);
        self.close(exit)
    }

    fn stop(mut self, exit: u8) -> Built {
        self.build.status = BuildStatus::Stopped;
        self.close(exit)
    }

    fn close(mut self, exit: u8) -> Built {
        (self.build.exit, self.build.pid) = (Some(exit), None);
        self.note();
        Built(self.build)
    }

    fn note(&mut self) {
        self.build.at = now().max(self.build.at + 1);
        if let Some(Err(error)) =
            self.store.as_ref().map(|(store, _)| store.note_build(&self.checkout, &self.build))
        {
            self.context.notice(&format!("the build's status is not recorded: {error}"));
        }
    }
}

impl Output for Built {
    fn view(&self) -> View {
        View::Text(String::new())
    }

    fn exit(&self) -> u8 {
        self.0.exit.unwrap_or(0)
    }
}

impl Operation for Status {
    const ABOUT: About = About::reads("builds", "tiller builds").for_worker();
    type Output = List<Build>;

    async fn run(self, context: &Context) -> Result<List<Build>, Error> {
        Ok(self.paging.page(context.store()?.builds(checkout_of(&self.folder.locate()?))?))
    }
}

impl Row for Build {
    const HEADINGS: &[&str] = &["tag", "status", "age", "last error"];

    fn cells(&self) -> Vec<String> {
        let (age, error) = (roughly(now() - self.at), self.last_error.as_deref().map(headline));
        vec![self.tag.clone(), name_of(&self.status), age.to_string(), error.unwrap_or_default().into()]
    }
}
