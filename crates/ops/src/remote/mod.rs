//! Tiller on other machines. Each command is one `ssh`, which runs the binary there with an `errand`.
//! Nothing listens for it, and nothing is kept here but the settings that name each node.

pub mod errand;
mod everywhere;
pub mod nodes;
mod ssh;
pub(crate) mod whereabouts;

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, IsTerminal, Seek, SeekFrom};
use std::net::{Ipv4Addr, TcpListener};
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

pub use everywhere::everywhere;
use serde::de::DeserializeOwned;
use tiller_core::fault::Code;
use tiller_core::settings::RemoteNode;

use self::errand::{ANSWER, Errand, Inquiry};
use self::ssh::{Link, Ssh};
use self::whereabouts::Whereabouts;
use crate::api::Request;
use crate::{Context, Error, Reply};

/// What `--node` takes for this machine, and for this one and all others.
pub const LOCAL: &str = "local";
pub const ALL: &str = "all";
const TUNNEL_RETRY: Duration = Duration::from_millis(20);

/// This machine's Tiller, or another's.
#[derive(Clone)]
pub struct Site {
    pub name: String,
    node: Option<RemoteNode>,
    /// The folder of the socket through which its calls share a link.
    socket: Option<Rc<tempfile::TempDir>>,
}

/// A command line that is to run on another node, as if it had been typed there.
pub struct Order {
    pub words: Vec<OsString>,
    /// The id of a command that changes something.
    pub id: Option<String>,
    /// A person is at a terminal, and may be asked.
    pub is_attended: bool,
    pub no_input: bool,
}

impl Site {
    pub fn local() -> Self {
        Self { name: LOCAL.into(), node: None, socket: None }
    }

    fn at(name: String, node: RemoteNode) -> Self {
        Self { name, node: Some(node), socket: None }
    }

    pub fn named(context: &Context, name: &str) -> Result<Self, Error> {
        let mut all = Self::all(context)?.into_iter();
        all.find(|site| site.name == name).ok_or_else(|| {
            Error::new(Code::Unavailable, format!("no node named `{name}` is known"))
                .hint("`tiller node list` shows them, and `tiller node install USER@HOST` adds one")
        })
    }

    /// This one comes first.
    pub fn all(context: &Context) -> Result<Vec<Self>, Error> {
        let others = context.user_settings()?.nodes.into_iter().map(|(name, node)| Self::at(name, node));
        Ok([Self::local()].into_iter().chain(others).collect())
    }

    pub fn is_local(&self) -> bool {
        self.node.is_none()
    }

    /// Runs a command there with this process's stdio, and returns its exit code.
    pub async fn run(&self, context: &Context, order: Order) -> Result<u8, Error> {
        let errand = Errand { whereabouts: Whereabouts::here(), inquiry: None, words: order.words };
        let (mut ssh, program) = self.ssh(context)?;
        if order.is_attended && std::io::stderr().is_terminal() {
            ssh.with_terminal();
        } else if std::io::stdin().is_terminal() {
            ssh.command.stdin(Stdio::null());
        }
        let link = context.front.unless_stopped(ssh.run(&errand.line(program, order.no_input)?)).await;
        let settle = |id| {
            let name = &self.name;
            format!(
                "`tiller receipt show {id} --node {name}` tells; with `--command-id {id}`, a repeat acts once"
            )
        };
        match (link, order.id) {
            (Ok(Link::Ended(exit)), _) => self.ended(exit),
            (Ok(link), id) => Err(self.trouble(link, id.map(settle))),
            (Err(error), Some(id)) if error.code == Code::Interrupted => Err(error.hint(settle(id))),
            (Err(error), _) => Err(error),
        }
    }

    /// Runs an operation there, and returns its result without showing it.
    pub async fn call(&self, context: &Context, request: Request) -> Result<Reply, Error> {
        Ok(self.ask(context, Inquiry::Call(request), None).await?.0)
    }

    /// From now on its calls share one link, for as long as they follow each other closely.
    pub fn keep_link(&mut self) -> Result<(), Error> {
        self.socket = Some(Rc::new(tempfile::tempdir().map_err(Error::failed)?));
        Ok(())
    }

    /// Makes a port of the node's loopback one of this machine's, until the work is to stop. `opened` hears which.
    pub(crate) async fn tunnel(
        &self,
        context: &Context,
        port: u16,
        opened: impl FnOnce(u16),
    ) -> Result<(), Error> {
        // A browser stays signed in for as long as the number stays the same.
        let free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr();
        let near = free(port).or_else(|_| free(0)).map_err(Error::failed)?;
        let (mut ssh, _) = self.ssh(context)?;
        ssh.command.stdin(Stdio::null()).args(["-o", "ControlPath=none", "-o", "ExitOnForwardFailure=yes"]);
        ssh.command.args(["-N", "-L", &format!("{near}:127.0.0.1:{port}")]);
        let announce = async {
            while tokio::net::TcpStream::connect(near).await.is_err() {
                tokio::time::sleep(TUNNEL_RETRY).await;
            }
            opened(near.port());
            std::future::pending().await
        };
        let hold = async {
            tokio::select! { link = ssh.run("true") => link, never = announce => never }
        };
        match context.front.unless_stopped(hold).await {
            Ok(link) => Err(self.trouble(link, None)),
            Err(error) if error.code == Code::Interrupted => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// An `ssh` to the node, and the path of its Tiller.
    fn ssh(&self, context: &Context) -> Result<(Ssh, &str), Error> {
        let node = self.node.as_ref().ok_or_else(|| Error::usage("this machine needs no link"))?;
        let mut ssh = Ssh::to(&node.destination, context.front.ask.is_some())?;
        self.socket.iter().for_each(|folder| ssh.share(&folder.path().join("link")));
        Ok((ssh, &node.program))
    }

    /// The answer, and the file that comes with it.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        context: &Context,
        inquiry: Inquiry,
        input: Option<File>,
    ) -> Result<(T, File), Error> {
        let mut output = scratch(context)?;
        if self.is_local() {
            let answer = Box::pin(inquiry.answer(context, input, &mut output)).await?;
            output.rewind().map_err(Error::failed)?;
            return Ok((serde_json::from_value(answer).map_err(Error::failed)?, output));
        }
        let acts = inquiry.acts().then(|| "see what it did there before you repeat it".to_owned());
        let errand = Errand { whereabouts: Whereabouts::here(), inquiry: Some(inquiry), words: Vec::new() };
        let ((mut ssh, program), mut said) = (self.ssh(context)?, scratch(context)?);
        let [stdout, stderr] = [&output, &said].map(|file| file.try_clone().map_err(Error::failed));
        ssh.command.stdin(input.map_or(Stdio::null(), Stdio::from)).stdout(stdout?).stderr(stderr?);
        match context.front.unless_stopped(ssh.run(&errand.line(program, true)?)).await? {
            Link::Ended(exit) => self.ended(exit)?,
            link => return Err(self.trouble(link, acts)),
        };
        let unreadable = |why: String| {
            Error::failed(format!("the answer of node {} cannot be read: {why}", self.name))
                .hint(self.reinstall())
        };
        let answer = answer_in(&mut output).map_err(Error::failed)?;
        let answer = answer.ok_or_else(|| unreadable(ssh::last_words(&mut said)))?;
        match serde_json::from_slice(&answer).map_err(|error| unreadable(error.to_string()))? {
            Ok(answer) => Ok((answer, output)),
            Err::<_, Error>(error) => {
                Err(Error { message: format!("on {}: {}", self.name, error.message), ..error })
            }
        }
    }

    fn ended(&self, exit: u8) -> Result<u8, Error> {
        match exit {
            // The shell's words for a program that cannot be run.
            126 | 127 => {
                let message =
                    format!("a program cannot be run on node {}, which may be Tiller itself", self.name);
                Err(Error::new(Code::Unavailable, message).hint(self.reinstall()))
            }
            exit => Ok(exit),
        }
    }

    fn reinstall(&self) -> String {
        let destination = self.node.as_ref().map_or("", |node| &node.destination);
        format!("`tiller node install {destination} --name {}` puts this version there", self.name)
    }

    /// `settle` says how to find out what became of a command that may have acted.
    fn trouble(&self, link: Link, settle: Option<String>) -> Error {
        match (link, settle) {
            (Link::Dropped(said), Some(hint)) => {
                let message =
                    format!("the link to node {} dropped, and the command may have acted{said}", self.name);
                Error::new(Code::OutcomeUnknown, message).hint(hint)
            }
            (link, _) => link.unavailable(&format!("node {}", self.name)),
        }
    }
}

/// A file with no name. The system's folder for those may be too small for a repository.
pub(crate) fn scratch(context: &Context) -> Result<File, Error> {
    let folder = &context.places.data;
    tiller_store::database::private_folder(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .map_err(Error::failed)
}

/// Finds the answer among whatever the login shell has printed, and leaves the file just after it.
fn answer_in(output: &mut File) -> std::io::Result<Option<Vec<u8>>> {
    output.rewind()?;
    let mut end = 0;
    for line in BufReader::new(&*output).split(b'\n') {
        let line = line?;
        end += line.len() as u64 + 1;
        if let Some(answer) = line.strip_prefix(ANSWER.as_bytes()) {
            return (&*output).seek(SeekFrom::Start(end)).map(|_| Some(answer.into()));
        }
    }
    Ok(None)
}
